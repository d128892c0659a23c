"""The sealed record: everything that an approval is an approval of."""

from datetime import datetime

from pydantic import Field

from counterfoil.canonical import Json
from counterfoil.errors import BrokenIntegrity
from counterfoil.records import FORMAT, commits_to
from ledger import payloads
from ledger.models import Event
from ledger.queries import Query
from sealing import jsonpath
from sealing.checks.values import EarlierStep, Judgement, Proposal, RunHistory, Value, Verdict
from sealing.models import Action, Workspace
from sealing.policy import Policy
from sealing.refusals import Conflict
from sealing.runs.timeline import Timeline

_APPROVALS = Query(lambda action: Event.objects.filter(subject=action, kind="approval"))


class Seen(Value):
    id: str
    tool: str
    outcome: str
    digest: str


class PolicyInForce(Value):
    version: int
    digest: str
    limits: Json
    forbidden: tuple[str, ...]


class OtherSteps(Value):
    earlier: tuple[EarlierStep, ...]
    later: tuple[Proposal, ...]


class Record(Value):
    format: str = FORMAT
    workspace: str
    run: str
    action: str
    sealed_at: datetime
    # What was seen: the first `events` events of the run's stream, which `head`, the last one's hash, commits to.
    events: int
    head: str = ""  # version 1 had none, and listed every message and receipt
    subject: dict[str, Json]
    labels: tuple[str, ...]
    receipts: tuple[Seen, ...]  # those that the decision rests on: `history_in` gives all that were seen
    written_elsewhere: tuple[str, ...]
    # Only in a resolution of several steps: any other action seals the bytes that it always did.
    steps: OtherSteps | None = Field(default=None, exclude_if=lambda steps: steps is None)
    # What was decided, under which policy, and what the checks made of it.
    policy: PolicyInForce
    proposal: Proposal
    tool: str
    input: dict[str, Json]
    checks: Judgement
    verdict: Verdict


def compose(
    *,
    action_id: str,
    workspace: Workspace,
    policy: Policy,
    history: RunHistory,
    proposal: Proposal,
    checks: Judgement,
    now: datetime,
) -> Record:
    steps = OtherSteps(earlier=history.earlier_steps, later=history.later_steps)
    rests_on = {*proposal.evidence, *checks.reread, *(source.origin for source in checks.sources)}
    rests_on.update(leaf for _, leaf in jsonpath.leaves(checks.input))  # an input may name a receipt
    return Record(
        workspace=workspace.slug,
        run=history.run_id,
        action=action_id,
        sealed_at=now,
        events=history.length,
        head=history.head,
        subject=history.subject,
        labels=tuple(sorted(history.labels)),
        receipts=tuple(
            Seen(id=each.id, tool=each.tool, outcome=each.outcome, digest=each.digest)
            for each in history.receipts
            if each.id in rests_on
        ),
        written_elsewhere=history.written_elsewhere,
        steps=steps if steps.earlier or steps.later else None,
        policy=PolicyInForce(
            version=workspace.policy_version,
            digest=workspace.policy_digest,
            limits=policy.model_dump(mode="json", include={"limits", "budgets"}),
            forbidden=tuple(policy.forbidden),
        ),
        proposal=proposal,
        tool=proposal.tool,
        input=checks.input,
        checks=checks,
        verdict=checks.verdict,
    )


def dump(record: Record) -> Json:
    """The input is stored once, at the top: there must be no second copy for a reader to prefer."""
    return record.model_dump(mode="json", exclude={"checks": {"input"}})


def load(stored: Json) -> Record:
    return Record.model_validate(stored | {"checks": stored["checks"] | {"input": stored["input"]}})


def history_in(timeline: Timeline, record: Record) -> RunHistory:
    """Exactly what the checks were given when the record was sealed. Raises if the ledger now shows anything else."""
    history, listed = timeline.history(record.events), [read.digest for read in record.receipts]
    seen = timeline.receipt_digests(record.events)
    if history.length != record.events or not commits_to(record.format, record.head, listed, history.head, seen):
        raise BrokenIntegrity(f"the history of {record.action} is not the one that it sealed")
    sealed = {"written_elsewhere": record.written_elsewhere, "labels": frozenset(record.labels)}
    steps = {"earlier_steps": record.steps.earlier, "later_steps": record.steps.later} if record.steps else {}
    return history.model_copy(update=sealed | steps)


def approvals_of(action: Action) -> list[Json]:
    """The ledger's entry for each approval of its seal."""
    return [event.entry for event in _APPROVALS.all(action.id)]


def record_of(action: Action) -> Record:
    """Read from the bytes that were hashed, and checked against the seal."""
    if (stored := payloads.read(action.seal)) is None:
        raise Conflict("wrong_state", "The action is not sealed yet, or its record was erased.")
    return load(stored)
