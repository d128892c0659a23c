from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path

from django.core.management import CommandError

from agents.logs.conversation import Conversation, Unread
from agents.logs.files import read_logs
from agents.replay.judging import judge_conversation
from agents.replay.values import Judged
from reviewapp.management import reporting
from reviewapp.report.figures import Report
from reviewapp.report.replayed import replayed
from sealing.policy import Policy


class Command(reporting.Command):
    help = "Judge recorded conversations by a policy. Needs no `init`, calls no tool, and stores nothing."
    has_workspace = needs_init = writes = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--policy", type=Path, required=True, metavar="DIR")
        parser.add_argument("files", type=Path, nargs="+", metavar="FILE", help="an agent's logs, in any known layout")

    def handle(self, *, policy: Path, files: list[Path], json: bool, html: Path | None, **_: object) -> None:
        report, self.unread_parts = Report(), 0
        pairs = self._judged(self.read_policy(policy).policy, files, report)
        if json and not html:
            for _pair in pairs:
                pass
        else:
            with replayed(pairs, report) as open:
                self.show(report, open)
        if unread := report.unread + self.unread_parts:
            raise CommandError(f"{unread:,} of the files, lines or parts of conversations could not be read.")

    def _judged(self, policy: Policy, files: list[Path], report: Report) -> Iterator[tuple[Conversation, Judged]]:
        """Under --json, this prints each line as it goes, so that none depends on the rest of the file."""
        for entry in read_logs(files):
            if isinstance(entry, Unread):
                report.add_unread(entry)
                self.warn(f"{entry.place}: {entry.problem}")
                continue
            judged = judge_conversation(policy, entry)
            for part in judged.unread:
                self.unread_parts += 1
                self.warn(f"{entry.id}: {part}")
            if self.options["json"]:
                self.say("", judged.line())
            yield entry, judged
