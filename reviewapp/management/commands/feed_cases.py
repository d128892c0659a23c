from argparse import ArgumentParser
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from django.core.management import CommandError

from cases.files import reader
from cases.intake import feed
from cases.store.settings import store_of
from cases.workflow.agent.proposers import CaseScript, scripts_in
from reviewapp.management import base
from reviewapp.shapes import core
from sealing.refusals import Malformed
from sealing.workspaces import policies
from sealing.workspaces.actors import Actor


class Command(base.Command):
    help = "Take cases from JSON, JSON Lines, folders or a Stripe payments CSV, and print each decision in order."
    has_json = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("paths", nargs="+", type=Path, metavar="PATH")
        parser.add_argument("--play", type=Path, metavar="PATH", help="scripts or recordings to stand in for the model")

    def handle(self, *, paths: list[Path], play: Path | None, **_: object) -> None:
        actor, refused = self.operator(), 0
        within = store_of(policies.current(actor.workspace)).duplicate_within
        scripts = scripts_in(self._entries(play, within) if play else ())
        for entry in (entry for path in paths for entry in self._entries(path, within)):
            if problem := entry.problem or self._feed(entry, scripts, actor):
                self.warn(f"{entry.place}: {problem}")
                refused += 1
        if refused:
            raise CommandError(f"{refused} could not be read; the rest were kept.")

    def _entries(self, path: Path, within: timedelta) -> Iterator[reader.Entry]:
        """Finding none is no error: on most days, an export has no order that was paid twice."""
        entry = None
        for entry in reader.read_cases(path, within):
            yield entry
        if entry is None:
            why = " In a Stripe export, a case is an order that was paid twice." if reader.is_table(path) else ""
            self.warn(f"{path} has no cases.{why}")

    def _feed(self, entry: reader.Entry, scripts: dict[str, CaseScript], actor: Actor) -> str | None:
        try:
            case = feed.feed(document=entry.document, scripts=scripts, actor=actor)
        except Malformed as refusal:
            return refusal.detail
        shape = core.of_case(case, actor)
        outcome = _outcome(shape.action) if shape.action else "undecided"
        self.say(f"{shape.case_id:20} {shape.decided_by or '-':9} {outcome}", shape.model_dump(mode="json"))
        return None


def _outcome(action: core.ActionShape) -> str:
    """The action's summary or, for an escalation, its reasons."""
    escalated = any(reason.code == "escalation" for reason in action.reasons)
    why = " ".join(reason.detail for reason in action.reasons if reason.code != "escalation") if escalated else ""
    return f"{action.state:10} {action.tool:25} {why or action.summary}"
