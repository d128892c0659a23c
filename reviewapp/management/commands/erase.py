from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from cases import erasure
from ledger import erasures
from reviewapp.management import base


class Command(base.Command):
    help = "Remove the personal data of a case, a customer or a run, for good. The ledger records that it did."
    has_json = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        which = parser.add_mutually_exclusive_group(required=True)
        which.add_argument("--case", metavar="CASE_ID")
        which.add_argument("--customer", metavar="ID", help="a payer, or the customer in a run's subject")
        which.add_argument("--run", metavar="RUN_ID", help="with its parents, children and case")
        parser.add_argument("--dry-run", action="store_true", help="list what would be erased")

    def handle(self, *, case: str | None, customer: str | None, run: str | None, dry_run: bool, **_: Any) -> None:
        actor = self.operator()
        if case is not None:
            selection = erasure.of_case(case, actor)
        elif customer is not None:
            selection = erasure.of_customer(customer, actor)
        else:
            selection = erasure.of_run(run or "", actor)
        row = {"cases": [each.id for each in selection.cases], "runs": sorted(selection.roots)}
        if dry_run:
            names = [*(f"case {each}" for each in selection.cases), *row["runs"]]
            if frozen := len(selection.keys) - len(selection.cases):
                names.append(f"{frozen:,} cases that only cohorts hold")
            self.say("\n  ".join(["This would erase:", *names]), row)
            return
        scope = erasure.erase(selection, actor=actor)
        left = erasure.mentions(name, actor.workspace) if (name := case or customer) else []
        words = f"Erased. Cases: {len(selection.keys):,}. Runs: {len(scope.runs):,}. Payloads: {scope.payloads:,}."
        self.say(words, row | {"payloads": scope.payloads, "still_named_in": left})
        if left:
            self.warn(f"warning: that name is also in {', '.join(left)}, which were not erased.")
        if not erasures.scrub():
            raise CommandError("A long read kept the old bytes in SQLite's log. Run the same command again.")
