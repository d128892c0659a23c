from argparse import ArgumentParser

from django.core.management import CommandError

from cases.audit import erasure
from counterfoil.canonical import Json
from ledger import erasures
from reviewapp.management import base
from sealing.refusals import NotFound
from sealing.workspaces.actors import Actor

_KINDS = {
    "case": erasure.of_case,
    "customer": erasure.of_customer,
    "run": erasure.of_run,
    "conversation": erasure.of_conversation,
}


class Command(base.Command):
    help = "Remove the personal data of a case, a customer, a run or an observed conversation, for good."
    has_json = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        which = parser.add_mutually_exclusive_group(required=True)
        which.add_argument("--case", metavar="CASE_ID")
        which.add_argument("--customer", metavar="ID", help="a payer, or the customer in a run's subject")
        which.add_argument("--run", metavar="RUN_ID", help="with its parents, children and case")
        which.add_argument("--conversation", metavar="ID", help="an observed one, by the log's id or the gate's")
        parser.add_argument("--dry-run", action="store_true", help="list what would be erased")

    def handle(self, *, case: str | None, customer: str | None, dry_run: bool, **_: object) -> None:
        actor = self.operator()
        if dry_run:
            self._list(self._select(actor))
            return
        try:
            selection = self._select(actor)
        except NotFound:
            self._finish(actor)  # an earlier `erase` may have removed the name, and been cut short
            raise
        scope = erasure.erase(selection, actor=actor)
        count = scope.payloads + self._finish(actor)
        left = erasure.mentions(name, actor.workspace) if (name := case or customer) else []
        words = f"Erased. Cases: {len(selection.keys):,}. Runs: {len(scope.runs):,}. Payloads: {count:,}."
        words += f" Observed conversations: {len(selection.observations):,}." if selection.observations else ""
        self.say(words, _row(selection) | {"payloads": count, "still_named_in": left})
        if left:
            self.warn(f"warning: that name is also in {', '.join(left)}, which were not erased.")

    def _select(self, actor: Actor) -> erasure.Selection:
        return next(
            select(self.options[kind], actor) for kind, select in _KINDS.items() if self.options[kind] is not None
        )

    def _list(self, selection: erasure.Selection) -> None:
        names = [*(f"case {case}" for case in selection.cases), *sorted({*selection.roots, *selection.observations})]
        if frozen := len(selection.keys) - len(selection.cases):
            names.append(f"{frozen:,} cases that only cohorts hold")
        self.say("\n  ".join(["This would erase:", *names]), _row(selection))

    def _finish(self, actor: Actor) -> int:
        """Remove what any erasure has left behind, and return how many payloads that was."""
        count = erasure.erase_leftovers(actor.workspace)
        if not erasures.scrub():
            raise CommandError("It is erased, but a long read kept the old bytes in SQLite's log. Run this again.")
        return count


def _row(selection: erasure.Selection) -> dict[str, Json]:
    cases = [case.id for case in selection.cases]
    return {"cases": cases, "runs": sorted(selection.roots), "observations": sorted(selection.observations)}
