"""The sealed record: everything that an approval is an approval of."""

from datetime import datetime

from pydantic import Field

from counterfoil.canonical import Json
from ledger import payloads
from sealing.checks.values import EarlierStep, Judgement, Message, Proposal, RunHistory, Value, Verdict
from sealing.models import Action, Workspace
from sealing.policy import Policy
from sealing.refusals import Conflict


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
    format: str = "counterfoil.record/1"
    workspace: str
    run: str
    action: str
    sealed_at: datetime
    # What was seen: the first `events` events of the run's stream, and what those hold.
    events: int
    messages: tuple[Message, ...]
    subject: dict[str, Json]
    labels: tuple[str, ...]
    receipts: tuple[Seen, ...]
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
    return Record(
        workspace=workspace.slug,
        run=history.run_id,
        action=action_id,
        sealed_at=now,
        events=history.length,
        messages=history.messages,
        subject=history.subject,
        labels=tuple(sorted(history.labels)),
        receipts=tuple(
            Seen(id=each.id, tool=each.tool, outcome=each.outcome, digest=each.digest) for each in history.receipts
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


def record_of(action: Action) -> Record:
    """Read from the bytes that were hashed, and checked against the seal."""
    if (stored := payloads.read(action.seal)) is None:
        raise Conflict("wrong_state", "The action is not sealed yet, or its record was erased.")
    return load(stored)
