"""The other actions that bear on a new one: those of its run's family and, if it has a case, of the case's runs."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from counterfoil.canonical import Json
from ledger import payloads
from ledger.locks import lock
from ledger.queries import Query, listed
from sealing.actions import records
from sealing.actions.records import Record
from sealing.checks.binding import in_one_spelling
from sealing.checks.values import Judgement, Reason, hold, refuse
from sealing.models import Action, Resolution, Run
from sealing.policy import ToolRule
from sealing.states import FENCING, OPEN, State, Why

_IN_FAMILIES = Query(lambda roots: Action.objects.filter(run__root__in=listed(roots)).order_by("id"), joined=["run"])


class CustomerMessage(NamedTuple):
    position: int  # the id of its event, which orders it among all others whatever the clock says
    hash: str  # of its event
    stream: str
    text: str


@dataclass(frozen=True)
class CaseFile:
    """What sealing needs to know of a case."""

    id: str
    roots: Callable[[], list[str]]  # the ids of its top-level runs
    messages: Callable[[], list[CustomerMessage]]  # those that came in its revisions


# How a higher app finds a run's case.
case_finders: list[Callable[[Run], CaseFile | None]] = []


class RelatedActions:
    """Make this with the run locked. It locks the run's case too, so no other run of the case seals meanwhile."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.case = next(filter(None, (find(run) for find in case_finders)), None)
        if self.case:
            lock(f"sealing {self.case.id}")
        self.roots = self.case.roots() if self.case else [run.root_id]
        self._stored: dict[str, Json] = {}

    @cached_property
    def actions(self) -> list[Action]:
        return _IN_FAMILIES.among(self.roots)

    def records(self, actions: Iterable[Action]) -> Iterator[tuple[Action, Record]]:
        """Each action with its sealed record. Erased actions, and steps that are not yet sealed, are left out."""
        return ((action, records.load(stored)) for action, stored in self._read(actions))

    def approved_and_sent(self, tool: str, actions: list[Action]) -> list[Judgement]:
        """What the approver was shown, for each of these actions of this tool that was approved and then sent."""
        sent = (action for action in actions if action.tool == tool and action.reviewed_at and action.sends)
        return [record.checks for _, record in self.records(sent)]

    def predecessors(self, action: Action, replacing: Action | None = None) -> list[Action]:
        """The actions whose place this one has taken, by an amendment or a new seal, latest first."""
        replaced = [replacing] if replacing else []
        by_successor = {other.superseded_by: other for other in self.actions if other.superseded_by}
        while other := by_successor.get((replaced[-1] if replaced else action).id):
            replaced.append(other)
        return replaced

    def on_the_same_matter(
        self, action: Action, tool: str, rule: ToolRule, checks: Judgement, replaced: list[Action]
    ) -> list[Action]:
        """The other actions on the same matter. In a case, that is all of the case's actions.

        A run with no case may deal with many matters. There it is the actions of this tool whose identifying arguments
        are the same, and whatever took their place.
        """
        others = apart_from(action, self.actions, but=replaced)
        if self.case:
            return others

        def identity(input: dict[str, Json]) -> Json:
            return in_one_spelling({name: rule.comparable(input).get(name) for name in rule.identifying_arguments})

        same_tool = [other for other in others if other.tool == tool]
        drafts = payloads.read_many(other.draft for other in same_tool if not other.seal)  # of a plan's later steps
        inputs = [
            *self._read(same_tool),
            *((other, drafts[other.draft]) for other in same_tool if other.draft in drafts),
        ]
        ids = {other.id for other, stored in inputs if identity(stored["input"]) == identity(checks.input)}
        ids |= {other.id for other in replaced}
        while successors := {other.superseded_by for other in others if other.id in ids} - ids:
            ids |= successors
        return [other for other in others if other.id in ids]

    def conflicts(self, action: Action, fingerprint: str, replaced: list[Action]) -> Iterator[Reason]:
        """Refusals due to other open actions. A quarantine binds the whole family, since an agent can open a child."""
        others = [other for other in self.actions if other not in (action, *replaced)]
        in_doubt = any(other.state == State.QUARANTINED and other.run.root_id == self.run.root_id for other in others)
        # Resealing is allowed: it adds no action, and `dispatch` sends nothing while the quarantine lasts.
        if in_doubt and not is_resealed(replaced):
            yield refuse("run_quarantined", "Nobody knows yet how an action of this run or a related one ended.")
        if any(
            other.run_id == self.run.id and other.fingerprint == fingerprint and other.state in FENCING
            for other in others
        ):
            yield refuse("fenced", "The same action is still open in this run.")

    def repeats(self, tool: str, rule: ToolRule, checks: Judgement, same_matter: list[Action]) -> Iterator[Reason]:
        """What cannot be undone is neither done a second time nor tried again unless a person says so."""
        if rule.risk != "irreversible" or rule.gate_only:
            return
        for other, stored in self._read(other for other in same_matter if other.tool == tool):
            same = in_one_spelling(rule.comparable(stored["input"])) == in_one_spelling(rule.comparable(checks.input))
            # `judge` finds the repeats within one run, since the run's history shows them.
            if same and other.state in (*OPEN, State.DONE) and other.run_id != self.run.id:
                yield hold("repeat", f"A related run has the same action, {other.id}.", other.id)
            elif other.state == State.FAILED and (same or other.money):
                # A provider can act and then answer with an error.
                yield hold("failed_before", f"An earlier {other.in_words} on this failed.", other.id)

    def _read(self, actions: Iterable[Action]) -> list[tuple[Action, Json]]:
        actions = list(actions)
        self._stored |= payloads.read_many(other.seal for other in actions if other.seal not in self._stored)
        return [(other, self._stored[other.seal]) for other in actions if other.seal in self._stored]


def apart_from(action: Action, actions: list[Action], *, but: Collection[Action] = ()) -> list[Action]:
    """Those that are no part of the decision on this action, and so may hold it.

    Its resolution's other steps are part of it, and so are the unsent steps of that resolution's earlier versions.
    """
    others = [other for other in actions if other.id != action.id]
    if not others or (resolution := action.resolution) is None:
        return others
    versions = set(Resolution.objects.filter(origin=resolution.origin).values_list("id", flat=True))

    def is_part(other: Action) -> bool:
        return other.resolution_id == resolution.id or (other.resolution_id in versions and not other.sends)

    return [other for other in others if other in but or not is_part(other)]


def is_resealed(replaced: list[Action]) -> bool:
    """Whether a new action is a resealed copy, and not an amendment."""
    return bool(replaced) and replaced[0].state == State.SUPERSEDED and replaced[0].why != Why.AMENDED
