"""The code behind a tool. The policy says what may be called; a `Tool` binds, reads, executes and looks up.

Higher apps subclass `Tool`, and list the subclass in their `apps.py`.
The base class has no executor: the agent's host redeems a permit, acts, and reports.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TypedDict

from counterfoil.canonical import Json
from sealing.checks import changes, envelopes
from sealing.checks.binding import bind_by_rule
from sealing.checks.values import Binding, Proposal, Read, Receipt, RunHistory
from sealing.policy import Policy
from sealing.refusals import Unavailable
from sealing.states import State


@dataclass(frozen=True)
class Call:
    """A read, and on whose behalf."""

    workspace: str  # its slug
    run_id: str
    root_id: str  # the top-level run
    arguments: dict[str, Json]


@dataclass(frozen=True)
class Attempt:
    """One sending of an effect. All but `number` and `provider_ref` stay the same on a resend."""

    workspace: str  # its slug
    action_id: str
    input: dict[str, Json]
    request: Json
    idempotency_key: str
    number: int
    first_sent_at: datetime
    provider_ref: str


@dataclass(frozen=True)
class Outcome:
    """DONE, FAILED (surely nothing happened), PENDING, or QUARANTINED (nobody knows)."""

    state: State
    result: Json = None
    provider_ref: str = ""
    # With FAILED: the provider turned the call away only for now, and asks for it again after this long.
    retry_after: timedelta | None = None
    # With PENDING or QUARANTINED: what a person must know or do before it can end.
    attention: str = ""
    # With `attention`: the parts that surely failed while others did not, such as one tender of a refund.
    failed_parts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Partial:
    """A read's output that is only part of the answer, such as one page of several."""

    output: Json


class Change(TypedDict):
    """A difference between what was sealed and what the recheck finds."""

    what: str
    was: Json
    now: Json


class Tool:
    has_executor = False
    # Whether `bind` works out the input and the fences itself, ignoring a rule's `schema`, `bind` and `fence`.
    derives_input = False
    # The longest that one `execute` can take.
    timeout = timedelta(seconds=30)
    # Set only where the provider deduplicates by idempotency key, and well inside the key's life.
    resend_within: timedelta | None = None

    def __init__(self, name: str, policy: Policy) -> None:
        self.name = name
        self.policy = policy
        self.rule = policy.tools[name]
        # Whether the gate can find its effects again after a restore, by asking a rail.
        self.is_reconciled = self.rule.builtin is not None

    def check_rule(self) -> None:
        """Raise ValueError, naming the place, if the policy asks what this tool cannot do."""

    def definition(self) -> Json:
        """All that decides where an effect goes. It is sealed, and a change voids the approval."""
        return {"builtin": self.rule.builtin, "schema": self.rule.arguments, **(self.rule.model_extra or {})}

    def input_schema(self) -> Json:
        """The JSON Schema of what an agent sends."""
        return self.rule.arguments or {"type": "object"}

    def bind(self, proposal: Proposal, history: RunHistory, now: datetime) -> Binding:
        """Turn a proposal into the input that will be sealed. Pure: it sees the world through receipts alone."""
        return bind_by_rule(self.rule, proposal, history)

    def foresee(self, input: dict[str, Json], receipt: Receipt) -> Receipt:
        """A read's receipt as it will be once this action, with this sealed input, is done. Pure."""
        return changes.applied(changes.declared(self.policy, self.rule, input, receipt), input, receipt)

    def is_offered(self, at_hand: frozenset[str]) -> bool:
        """Whether it is of any use to a run that has these, such as a `case`. It can be called either way."""
        return True

    def can_be_sent_back(self) -> bool:
        """Whether anything would take a reviewer's question up, as an agent does."""
        return not self.rule.gate_only

    def read_for(self, gap: str, input: dict[str, Json]) -> Read | None:
        """The call that would fill the gap of this name, if there is one."""
        if (need := self.rule.needs.get(gap)) is None or not input.keys() >= set(need.match.values()):
            return None
        given = {theirs: input[ours] for theirs, ours in need.match.items()}
        bound = self.policy.tools[need.tool].bind  # the gate fills these in
        return Read(tool=need.tool, arguments={name: given[name] for name in given if name not in bound})

    def asks_less(self, old: dict[str, Json], new: dict[str, Json]) -> bool:
        """Whether the new sealed input only lowers the old one, for a tool that takes quantities and no amount."""
        return False

    def overlooks(self, change: Change) -> bool:
        """Whether an approval stands in spite of this change in the action's facts."""
        return False

    def read(self, call: Call) -> Json:
        """Serve a read, whole or as a `Partial`, or raise Unavailable. Runs in no transaction."""
        raise Unavailable("this tool has no endpoint; the host must report its output")

    def is_empty(self, output: Json) -> bool:
        return output in (None, "", [], {})

    def request(self, action_id: str, input: dict[str, Json]) -> Json:
        """What will be sent, less secrets. Pure. It is committed before the first send, and reused for any other."""
        return input

    def execute(self, attempt: Attempt) -> Outcome:
        """Act on the world, in no transaction. Any exception means that nobody knows."""
        raise Unavailable("this tool has no executor")

    def doubts(self, returned: Json) -> bool:
        """Whether what the tool returned speaks against its caller's report of success."""
        in_prose = self.rule.risk != "read" and any(tells(returned) for tells in failure_readers)
        return in_prose or self.reads_as_failure(returned)

    def reads_as_failure(self, evidence: Json) -> bool:
        if self.rule.risk == "read":  # a failed record is a good answer to a read
            return bool(envelopes.error_of_read(evidence))
        return bool(envelopes.sign_against_report(evidence, verbs=envelopes.name_of(self.name).split("_")))

    def look_up(self, attempt: Attempt) -> Outcome | None:
        """What the provider now says of the effect: None if it shows nothing. Raises Unavailable if it is silent."""
        return None


class Escalation(Tool):
    """Hands the matter to a person. Approving it closes it, with no effect."""

    has_executor = True

    def execute(self, attempt: Attempt) -> Outcome:
        return Outcome(State.DONE, {"effect": "none"})

    def look_up(self, attempt: Attempt) -> Outcome:
        return self.execute(attempt)


# Each says whether an answer in prose tells of a failure.
failure_readers: list[Callable[[Json], bool]] = []
# By the name in a rule's `builtin = "NAME"`.
builtins: dict[str, type[Tool]] = {}
# By the section that selects the tool in a rule with no `builtin`, as `[tools.NAME.http]` does.
by_section: dict[str, type[Tool]] = {}
# By a section that adds to a tool of any kind, as `[tools.NAME.order]` does. The class goes ahead of the tool's own.
extensions: dict[str, type[Tool]] = {}
_by_bases: dict[tuple[type[Tool], ...], type[Tool]] = {}


def tool_for(policy: Policy, name: str) -> Tool:
    added = tuple(kind for key, kind in extensions.items() if key in (policy.tools[name].model_extra or ()))
    return _extended(_kind_of(policy, name), added)(name, policy)


def _extended(kind: type[Tool], added: tuple[type[Tool], ...]) -> type[Tool]:
    if (bases := (*added, kind)) not in _by_bases:
        _by_bases[bases] = type(kind.__name__, bases, {}) if added else kind
    return _by_bases[bases]


def _kind_of(policy: Policy, name: str) -> type[Tool]:
    rule = policy.tools[name]
    if rule.builtin is not None:
        if rule.builtin not in builtins:
            raise ValueError(f"tools.{name}.builtin: there is no such builtin")
        return builtins[rule.builtin]
    keys = [key for key in by_section if key in (rule.model_extra or ())]
    if len(keys) > 1:
        raise ValueError(f"tools.{name}: has both `{keys[0]}` and `{keys[1]}`; keep one of them")
    return by_section[keys[0]] if keys else Escalation if rule.escalation else Tool
