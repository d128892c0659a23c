from argparse import ArgumentParser, ArgumentTypeError
from datetime import date

from agents.observing.judging import catch_up
from reviewapp.management import reporting
from reviewapp.report.observed import Observed


class Command(reporting.Command):
    help = "Report on the conversations that the workspace has observed."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--since", type=_day, metavar="DATE", help="the first UTC day to include, as YYYY-MM-DD")

    def handle(self, *, since: date | None, **_: object) -> None:
        workspace = self.operator().workspace
        catch_up(workspace)
        observed = Observed(workspace, first=since)
        report = observed.report()
        self.show(report, observed.open)
        if self.options["json"]:
            self.say("", report.json())


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError("give a date as YYYY-MM-DD") from None
