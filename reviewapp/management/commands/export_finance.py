from argparse import ArgumentParser
from datetime import date
from pathlib import Path
from typing import Any

from django.core.management import CommandError
from django.template.defaultfilters import pluralize

from ledger.snapshots import snapshot
from reviewapp.finance import ENCODING, Period
from reviewapp.management import base


class Command(base.Command):
    help = "Write every effect that moved money as CSV. The totals go to standard error."
    writes = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        day: dict[str, Any] = {"type": date.fromisoformat, "metavar": "YYYY-MM-DD"}
        parser.add_argument("--from", dest="first", default=date.min, help="the first day, in UTC", **day)
        parser.add_argument("--to", dest="last", default=date.max, help="the last day, which is included", **day)
        parser.add_argument("--output", type=Path, metavar="FILE", help="a file, marked as UTF-8 for spreadsheets")

    def handle(self, *, first: date, last: date, output: Path | None, **_: object) -> None:
        period = Period(self.operator(), first, last)
        with snapshot():  # so that the totals are those of the rows
            self._write(period, output)
            for tool, count, money in period.totals():
                self.warn(f"{tool}: {money} in {count:,} row{pluralize(count)}")
            sums = {"Paid": period.paid_totals(), "Received": period.received_totals()}
            for label, totals in (sums | {"Store credit": period.credit_totals()}).items():
                for money in totals:
                    self.warn(f"{label}: {money}")
            for kind, money in period.tender_totals():
                self.warn(f"Refunds on orders, to {kind or 'an erased tender'}: {money}")
            if unknown := period.in_doubt().count():
                self.warn(f"Left out, because nobody knows yet whether they were paid: {unknown:,}.")

    def _write(self, period: Period, output: Path | None) -> None:
        if output is None:
            period.write_csv(self.stdout)
            return
        try:
            with output.open("w", encoding=ENCODING, newline="") as file:
                period.write_csv(file)
        except OSError as error:
            raise CommandError(f"{output}: {error.strerror}") from None
