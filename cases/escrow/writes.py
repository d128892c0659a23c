"""Changing an execution's row, and proposing actions in its run."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from cases.escrow.states import NEXT, Stage
from cases.models import Execution
from cases.rails.holds import Step
from cases.workflow.runs import BY_THE_GATE
from counterfoil.canonical import Json
from ledger import payloads, streams
from ledger.models import Payload
from ledger.streams import Stream
from sealing.actions import proposals, transitions
from sealing.actions.records import record_of
from sealing.checks.values import Proposal, Verdict
from sealing.models import Action
from sealing.refusals import Conflict
from sealing.rows import change
from sealing.runs import receipts
from sealing.states import UNDISPATCHED, State, Why
from sealing.workspaces.actors import GATE, gate


@contextmanager
def locked(execution: Execution) -> Iterator[Stream]:
    """Lock the run's stream. Dispatching takes the same lock, so no movement starts while the caller decides."""
    with streams.writing(execution.run_id) as stream:
        execution.refresh_from_db(from_queryset=Execution.objects.select_related("run", "workspace"))
        execution.run.workspace = execution.workspace
        yield stream


def enter(
    stream: Stream,
    execution: Execution,
    to: str,
    why: str = "",
    detail: str = "",
    *,
    actor: str = GATE,
    stored: Mapping[str, Payload] | None = None,
    **columns: Any,
) -> None:
    """Change the execution's state, or only its reason. `stored` has payloads by column name."""
    if to != execution.state and to not in NEXT[execution.state]:
        raise Conflict("wrong_state", f"The execution is {execution.state}.")
    stored = dict(stored or {}) | ({"detail": payloads.salted(detail)} if detail else {})
    columns |= {"state": to, "why": why, "detail": ""} | {name: payload.digest for name, payload in stored.items()}
    where = {"state": execution.state}
    change(stream, execution, f"execution.{to}", actor=actor, where=where, columns=columns, payloads=stored)


def propose(
    execution: Execution, step: Step, *, asked_by: int | None = None, rationale: str = "", **input: Json
) -> Action:
    """Propose on a fresh read of the record. The user `asked_by` may not approve the action."""
    run, actor = execution.run, gate(execution.workspace)
    receipts.read(run=run, tool=Step.RECORD, arguments={}, actor=actor)
    input["hearing"] = execution.hearing
    proposal = Proposal(tool=step.value, input=input, rationale=rationale, decider=BY_THE_GATE)
    return proposals.propose(run=run, proposal=proposal, actor=actor, asked_by=asked_by)


def void_open(execution: Execution, why: str, detail: str, *, actor: str = GATE) -> None:
    for action in execution.run.actions.filter(state__in=UNDISPATCHED):
        transitions.void(action, why=why, detail=detail, actor=actor)


def explain_ending(action: Action) -> str:
    if action.state == State.REFUSED:
        reasons = record_of(action).checks.reasons
        cause = " ".join(reason.words or reason.detail for reason in reasons if reason.verdict == Verdict.REFUSE)
    elif action.state == State.FAILED:
        result = payloads.read(action.result)
        keys = ("error", "message", "failure_reason") if isinstance(result, dict) else ()
        cause = ": ".join(str(result[key]) for key in keys if result.get(key))
    else:
        cause = payloads.read(action.note) or (payloads.read(action.detail) or {}).get("detail", "")
    endings: dict[str, str] = {State.FAILED: "failed", State.EXPIRED: "expired", State.VOID: "was voided"}
    name = "funding" if action.tool == Step.AUTHORIZE else action.tool.removeprefix("escrow_")
    return f"The {name} {endings.get(action.state, f'was {action.state}')}. {cause}".strip()


def refer_to_reviewer(stream: Stream, execution: Execution, why: str, detail: str) -> None:
    """Open a new hearing. Whatever is approved but unsent is voided."""
    captured = execution.run.actions.filter(tool=Step.CAPTURE, state=State.DONE).exists()
    stage = Stage.DISPUTED if execution.state == Stage.DISPUTED else Stage.MANUAL_REVIEW
    void_open(execution, Why.OVERTAKEN, detail)
    enter(stream, execution, Stage.PART_PAID if captured else stage, why, detail, hearing=execution.hearing + 1)


def start_returning(stream: Stream, execution: Execution, why: str, detail: str, *, actor: str = GATE) -> None:
    void_open(execution, why, detail, actor=actor)
    enter(stream, execution, execution.state, why, detail, actor=actor, returning=True)
