"""The plain values that checks take and return. Their field names are sealed into records: never rename one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from counterfoil.canonical import Json
from sealing.money import Money
from sealing.states import OPEN, State

Input = dict[str, Json]  # a tool's arguments, by name
NEEDS_CONFIRMATION = "needs_confirmation"  # the one hold that no approval answers
Derived = TypeVar("Derived")


class Value(BaseModel):
    model_config = ConfigDict(frozen=True)


class Lasting(Value):
    """A value that every later action of its run is checked against, so what the checks derive from it is kept."""

    __slots__ = ("_derived",)  # unlike a field, a slot is neither copied, compared nor stored

    def derived(self, derive: Callable[[Any, Any], Derived], rule: object = None) -> Derived:
        """`derive(self, rule)`, worked out again only when the rule is another."""
        try:
            kept: dict[object, tuple[object, Derived]] = object.__getattribute__(self, "_derived")
        except AttributeError:
            object.__setattr__(self, "_derived", kept := {})
        if (found := kept.get(derive)) is None or found[0] is not rule:
            found = kept[derive] = (rule, derive(self, rule))
        return found[1]


class Verdict(StrEnum):
    CLEAR = "clear"
    HOLD = "hold"
    REFUSE = "refuse"


class Read(Value):
    """A call for an agent to make."""

    tool: str
    arguments: Input = {}


class Reason(Value):
    verdict: Verdict
    code: str
    detail: str
    about: str = ""  # an argument, gap or action; two holds with the same code and `about` are the same hold
    routine: bool = False  # the hold reports nothing wrong, so any approval clears it
    data: Json = None
    reads: tuple[Read, ...] = Field(default=(), exclude_if=lambda reads: not reads)  # those that would mend it
    # For a person, where `detail` speaks to an agent: with no tool's name, path, id or call to make.
    words: str = Field(default="", exclude_if=lambda words: not words)


def hold(code: str, detail: str, about: str = "", data: Json = None, *, words: str = "") -> Reason:
    return Reason(verdict=Verdict.HOLD, code=code, detail=detail, about=about, data=data, words=words)


def routine_hold(code: str, detail: str, about: str = "", *, words: str = "") -> Reason:
    return Reason(verdict=Verdict.HOLD, code=code, detail=detail, about=about, routine=True, words=words)


def refuse(code: str, detail: str, about: str = "", *, words: str = "") -> Reason:
    return Reason(verdict=Verdict.REFUSE, code=code, detail=detail, about=about, words=words)


def verdict_of(reasons: Iterable[Reason]) -> Verdict:
    found = {reason.verdict for reason in reasons}
    if Verdict.REFUSE in found:
        return Verdict.REFUSE
    return Verdict.HOLD if found else Verdict.CLEAR


class Gap(Value):
    name: str
    why: Literal["never_asked", "absent", "errored", "malformed", "partial", "stale", "declared"]


class Message(Value):
    """The task, or a later turn. Only one from the host can be trusted, and only with `trust_task`."""

    text: str
    from_host: bool = True


class Receipt(Lasting):
    id: str
    tool: str
    arguments: Input = {}
    outcome: Literal["ok", "empty", "errored", "malformed"]
    output: Json = None  # for `errored` and `malformed`, {"error": ...}
    at: datetime
    reported: bool = False  # by the host, not served by the gate
    partial: bool = False  # the tool has more than this output shows
    digest: str = ""  # of the payload that holds the fields above

    @property
    def answered(self) -> bool:
        return self.outcome in ("ok", "empty")


class PastAction(Lasting):
    id: str
    tool: str
    input: Input
    state: str
    seal: str = ""
    result: Json = None
    reviewed: bool = False  # a person approved it
    sent_at: datetime | None = None
    superseded_by: str | None = None
    was_done: bool = False  # at some time, whatever the provider has said since
    recent: bool = True  # no message has come since it was proposed
    why: str = ""  # the reason code for its last move
    resolution: str | None = None  # of which it is a step
    supplied: bool = False  # it rests on a fact that a reviewer supplied, so its result vouches for nothing
    awaits_customer: bool = False  # if it is waiting, that is for the customer's yes


class Decider(Value):
    """Who or what decided: `rule:R1` and its version, `agent` and its model, `scripted`, `recorded` or `person`."""

    by: str = "agent"
    version: str = ""


class SuppliedFact(Value):
    """A reviewer's word for a fact that the records lack."""

    name: str  # of the gap
    value: Json
    was: Json = None  # what the records had there, if anything
    by: str  # as the ledger names a person
    evidence: str


class Proposal(Value):
    tool: str
    input: Input = {}
    rationale: str = ""
    evidence: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    repeat_of: str | None = None
    # The rest is set by the gate's own code, never from a request.
    decider: Decider = Decider()
    amends: str | None = None
    holds: tuple[Reason, ...] = ()
    supplied: tuple[SuppliedFact, ...] = Field(default=(), exclude_if=lambda facts: not facts)


class EarlierStep(Value):
    """A step of a resolution, as a later step sees it."""

    id: str
    tool: str
    input: Input  # as sealed
    money: Money | None = None
    shown_by: tuple[str, ...] = ()  # the receipts that were read after it was sent


class RunHistory(Value):
    """All that a run has been told, has read and has done, up to some moment."""

    run_id: str = ""
    agent: str | None = None
    subject: dict[str, Json] = {}
    tools: tuple[str, ...] | None = None  # if set, the only tools that the run may call
    labels: frozenset[str] = frozenset()
    messages: tuple[Message, ...] = ()
    receipts: tuple[Receipt, ...] = ()
    actions: tuple[PastAction, ...] = ()
    # The proposal's grounded values that an agent once made up and wrote unreviewed, in any run.
    written_elsewhere: tuple[str, ...] = ()
    length: int = 0  # how many events of the run's stream this reflects
    head: str = ""  # the hash of the last of them
    # If a step of a resolution is being judged, the steps around it.
    earlier_steps: tuple[EarlierStep, ...] = ()
    later_steps: tuple[Proposal, ...] = ()

    def latest(self, tool: str) -> Receipt | None:
        return next((receipt for receipt in reversed(self.receipts) if receipt.tool == tool), None)

    def open_or_done(self, *, excluding: str | None) -> list[PastAction]:
        states = {*OPEN, State.DONE}
        return [action for action in self.actions if action.state in states and action.id != excluding]


class Draw(Value):
    """What an action asks of a balance or budget. It is granted only if max(total, floor) + amount <= limit."""

    key: str
    amount_minor: int
    limit_minor: int
    floor_minor: int = 0  # what is known to have been spent, inside the gate or outside
    otherwise: Reason  # a hold for a budget, which binds only what runs alone; a refusal for a balance
    # If set, the total is only what was drawn on the key in this many seconds before now. An action may have several
    # such draws on one key, one for each window: each must be granted, and the amount is drawn once.
    within_seconds: int | None = Field(default=None, exclude_if=lambda seconds: seconds is None)


class Binding(Value):
    """What a tool derives from a proposal: the exact input, the money that it moves, and what guards it."""

    input: Input
    summary: str = ""  # what will happen, in plain words
    gaps: tuple[Gap, ...] = ()
    reasons: tuple[Reason, ...] = ()
    fences: tuple[str, ...] = ()
    facts: dict[str, Json] = {}  # must read the same just before the effect
    reread: tuple[str, ...] = ()  # the receipts that those facts came from
    money: Money | None = None
    customer: str | None = None
    draws: tuple[Draw, ...] = ()
    http: dict[str, Json] = {}  # the exact endpoint, for conditions
    mandate: str = ""  # an earlier action of the run whose approval covers this one


class Source(Value):
    """Where the run saw an argument's value."""

    argument: str
    origin: str  # a receipt's or action's id, `message:N` or `subject`
    path: str = ""
    trusted: bool


@dataclass
class Findings:
    """What one step of `judge` adds to the judgement."""

    gaps: list[Gap] = field(default_factory=list)
    reasons: list[Reason] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    draws: list[Draw] = field(default_factory=list)


class Judgement(Binding):
    """A binding, with all that the checks added to it."""

    definition: Json = None
    sources: tuple[Source, ...] = ()

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.reasons)

    def with_reasons(self, reasons: Iterable[Reason]) -> "Judgement":
        return self.model_copy(update={"reasons": (*self.reasons, *reasons)})

    def with_new_reasons(self, reasons: Iterable[Reason]) -> "Judgement":
        had = {(reason.code, reason.about) for reason in self.reasons}
        return self.with_reasons(reason for reason in reasons if (reason.code, reason.about) not in had)
