"""The other actions that bear on a new one: those of its run's family and, if it has a case, of the case's runs."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeVar

from counterfoil.canonical import Json
from counterfoil.limits import MAX_CACHED_INPUTS
from ledger import payloads
from ledger.locks import lock
from ledger.queries import Query, execute, listed
from sealing.actions import records
from sealing.actions.records import Record
from sealing.checks.binding import in_one_spelling
from sealing.checks.values import Judgement, PastAction, Reason, RunHistory, hold, refuse
from sealing.jsonpath import Location
from sealing.models import Action, Resolution, Run
from sealing.policy import ToolRule
from sealing.runs.history import history_of
from sealing.states import FENCING, OPEN, State, Why

_IN_FAMILIES = Query(lambda roots: Action.objects.filter(run__root__in=listed(roots)).order_by("id"), joined=["run"])
_BY_ID = Query(lambda ids: Action.objects.filter(id__in=listed(ids)).order_by("id"), joined=["run"])
_BRIEFS = """SELECT action.id, run_id, tool, action.state, fingerprint, repeat_of, superseded_by, resolution_id, sends,
        COALESCE(NULLIF(seal, ''), draft),
        reviewed_at IS NOT NULL OR amender_id IS NOT NULL OR superseded_by <> '' OR gap_count > 0
    FROM sealing_action AS action JOIN sealing_run AS run ON run.id = run_id WHERE run.root_id IN ({})"""


class Brief(NamedTuple):
    """Enough of an action to tell whether it bears on another, at a small part of the cost of loading its row."""

    id: str
    run_id: str
    tool: str
    state: str
    fingerprint: str
    repeat_of: str
    superseded_by: str
    resolution_id: str | None
    sends: int
    source: str  # the digest of the payload that has its input: its record or, until it is sealed, its draft
    memorable: bool  # a person decided or wrote it, another took its place, or it has a gap


Listed = TypeVar("Listed", Action, Brief)
Spell = Callable[[dict[str, Json], ToolRule], dict[Location, str]]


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

    @cached_property
    def briefs(self) -> list[Brief]:
        """Of `actions`, oldest first."""
        return sorted(map(Brief._make, self.in_families(_BRIEFS)))

    @cached_property
    def history(self) -> RunHistory:
        """The run's own. A caller that has it already may set it."""
        return history_of(self.run)

    def rows(self, ids: Collection[str]) -> list[Action]:
        """These of `actions`, oldest first."""
        return _BY_ID.among(ids)

    def memorable(self, briefs: Iterable[Brief]) -> list[Action]:
        """The rows of those that can carry a person's decision or a declared gap."""
        return self.rows([brief.id for brief in briefs if brief.memorable])

    def in_families(self, sql: str) -> list[tuple[Json, ...]]:
        """The rows of a statement whose `{}` stands for the ids of the top-level runs."""
        return execute(sql.format(", ".join(["%s"] * len(self.roots))), self.roots)

    def records(self, actions: Iterable[Action]) -> Iterator[tuple[Action, Record]]:
        """Each action with its sealed record. Erased actions, and steps that are not yet sealed, are left out."""
        return ((action, records.load(stored)) for action, stored in self._read(actions))

    def approved_and_sent(self, tool: str, actions: list[Action]) -> dict[str, Judgement]:
        """What the approver was shown, for each of these actions of this tool that was approved and then sent."""
        sent = (action for action in actions if action.tool == tool and action.reviewed_at and action.sends)
        return {action.id: record.checks for action, record in self.records(sent)}

    def predecessors(self, action: Action, replacing: Action | None = None) -> list[Action]:
        """The actions whose place this one has taken, by an amendment or a new seal, latest first."""
        replaced = [replacing] if replacing else []
        by_successor = {other.superseded_by: other.id for other in self.briefs if other.superseded_by}
        ids = [(replacing or action).id]
        while other := by_successor.get(ids[-1]):
            ids.append(other)
        return replaced + sorted(self.rows(ids[1:]), key=lambda row: ids.index(row.id))

    def on_the_same_matter(
        self, action: Action, tool: str, rule: ToolRule, checks: Judgement, replaced: list[Action]
    ) -> list[Brief]:
        """The other actions on the same matter. In a case, that is all of the case's actions.

        A run with no case may deal with many matters. There it is the actions of this tool whose identifying arguments
        are the same, and whatever took their place.
        """
        others = apart_from(action, self.briefs, but=replaced)
        if self.case:
            return others
        ids = self._with_identity(checks.input, rule, {it.id: it for it in others if it.tool == tool})
        ids |= {other.id for other in replaced}
        by_id = {other.id: other.superseded_by for other in others}
        while successors := {by_id[id] for id in ids if id in by_id} - ids:
            ids |= successors
        return [other for other in others if other.id in ids]

    def conflicts(self, action: Action, fingerprint: str, replaced: list[Action]) -> Iterator[Reason]:
        """Refusals due to other open actions. A quarantine binds the whole family, since an agent can open a child."""
        its_own = {other.id for other in (action, *replaced)}
        others = [other for other in self.briefs if other.state in FENCING and other.id not in its_own]
        quarantined = self.rows({other.id for other in others if other.state == State.QUARANTINED})
        in_doubt = any(other.run.root_id == self.run.root_id for other in quarantined)
        # Resealing is allowed: it adds no action, and `dispatch` sends nothing while the quarantine lasts.
        if in_doubt and not is_resealed(replaced):
            yield refuse("run_quarantined", "Nobody knows yet how an action of this run or a related one ended.")
        if any(other.run_id == self.run.id and other.fingerprint == fingerprint for other in others):
            yield refuse("fenced", "The same action is still open in this run.")

    def repeats(self, tool: str, rule: ToolRule, checks: Judgement, same_matter: list[Brief]) -> Iterator[Reason]:
        """What cannot be undone is neither done a second time nor tried again unless a person says so."""
        if rule.risk != "irreversible" or rule.gate_only:
            return
        # `judge` finds the repeats within one run, since the run's history shows them.
        rivals = [other for other in same_matter if other.run_id != self.run.id or other.state == State.FAILED]
        rivals = [other for other in rivals if other.tool == tool]
        alike = self._alike(_whole, checks.input, rule, rivals)
        for other, _ in self._read(self.rows(alike | {it.id for it in rivals if it.state == State.FAILED})):
            same = other.id in alike
            if same and other.state in (*OPEN, State.DONE) and other.run_id != self.run.id:
                yield hold("repeat", f"A related run has the same action, {other.id}.", other.id)
            elif other.state == State.FAILED and (same or other.money):
                # A provider can act and then answer with an error.
                yield hold("failed_before", f"An earlier {other.in_words} on this failed.", other.id)

    def _with_identity(self, input: dict[str, Json], rule: ToolRule, by_id: dict[str, Brief]) -> set[str]:
        """Those of these actions whose identifying arguments are this input's."""
        own = {other.id: other for other in self.history.actions if other.id in by_id} if by_id else {}
        rest = [other for other in by_id.values() if other.id not in own]  # of other runs, or a plan's later steps
        identity = _identity(input, rule)
        found = {id for id, other in own.items() if other.derived(_identity_of, rule) == identity}
        return found | self._alike(_identity, input, rule, rest)

    def _alike(self, spell: Spell, input: dict[str, Json], rule: ToolRule, others: list[Brief]) -> set[str]:
        """The ids of those whose input is spelt as this one is. Erased ones are left out.

        An input that this process has seen is read again only if its hash matches, so a hash alone never says yes.
        """
        wanted, found = spell(input, rule), set()
        hashed = hash(frozenset(wanted.items()))
        known = ((other, _hashes_of(other.source).get(spell)) for other in others)
        possible = [other for other, kept in known if kept is None or kept[0] is not rule or kept[1] == hashed]
        stored = self._payloads(other.source for other in possible)
        for other in (other for other in possible if other.source in stored):
            spelling = spell(stored[other.source]["input"], rule)
            _hashes_of(other.source)[spell] = rule, hash(frozenset(spelling.items()))
            if spelling == wanted:
                found.add(other.id)
        return found

    def _read(self, actions: Iterable[Action]) -> list[tuple[Action, Json]]:
        actions = list(actions)
        stored = self._payloads(other.seal for other in actions)
        return [(other, stored[other.seal]) for other in actions if other.seal in stored]

    def _payloads(self, digests: Iterable[str]) -> dict[str, Json]:
        self._stored |= payloads.read_many(digest for digest in digests if digest not in self._stored)
        return self._stored


@lru_cache(maxsize=MAX_CACHED_INPUTS)
def _hashes_of(digest: str) -> dict[Spell, tuple[ToolRule, int]]:
    """Where this process keeps the hashes of a payload's input. A payload never changes, and no text is kept."""
    return {}


def _whole(input: dict[str, Json], rule: ToolRule) -> dict[Location, str]:
    return in_one_spelling(rule.comparable(input))


def _identity(input: dict[str, Json], rule: ToolRule) -> dict[Location, str]:
    return in_one_spelling({name: rule.comparable(input).get(name) for name in rule.identifying_arguments})


def _identity_of(action: PastAction, rule: ToolRule) -> Json:
    return _identity(action.input, rule)


def apart_from(action: Action, actions: Sequence[Listed], *, but: Collection[Action] = ()) -> list[Listed]:
    """Those that are no part of the decision on this action, and so may hold it.

    Its resolution's other steps are part of it, and so are the unsent steps of that resolution's earlier versions.
    """
    others = [other for other in actions if other.id != action.id]
    if not others or (resolution := action.resolution) is None:
        return others
    versions = set(Resolution.objects.filter(origin=resolution.origin).values_list("id", flat=True))

    def is_part(other: Action | Brief) -> bool:
        return other.resolution_id == resolution.id or (other.resolution_id in versions and not other.sends)

    kept = {other.id for other in but}
    return [other for other in others if other.id in kept or not is_part(other)]


def is_resealed(replaced: list[Action]) -> bool:
    """Whether a new action is a resealed copy, and not an amendment."""
    return bool(replaced) and replaced[0].state == State.SUPERSEDED and replaced[0].why != Why.AMENDED
