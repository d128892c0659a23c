"""Actions, runs and cases as programs see them."""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from agents.statement.summaries import summary_of
from cases.models import Case
from cases.workflow import holds
from cases.workflow.decide import decided_by
from cases.workflow.runs import case_of
from counterfoil.canonical import Json
from ledger import payloads
from reviewapp.links import review_url
from sealing.actions import questions
from sealing.actions.confirmations import awaits_confirmation
from sealing.actions.later_messages import LATER_MESSAGE
from sealing.checks.values import Gap, Receipt
from sealing.effects import permits
from sealing.models import Action, Run
from sealing.refusals import Conflict
from sealing.runs.lifecycle import opening_of
from sealing.states import RunState, State
from sealing.workspaces.actors import PEOPLE, Actor


class ReasonShape(BaseModel):
    code: str
    detail: str


class ActionShape(BaseModel):
    id: str
    run: str
    tool: str
    input: dict[str, Any] | None
    state: State
    seal: str | None
    summary: str
    language: str | None = None  # set when `summary` is in the words for the customer
    gaps: list[Gap]
    reasons: list[ReasonShape]
    changes: list[Any]
    later_messages: list[str]
    awaits_confirmation: bool
    resolution: str | None
    review_url: str
    expires_at: datetime | None
    note: str | None
    superseded_by: str | None
    result: Any
    permit: str | None


class RunShape(BaseModel):
    id: str
    state: RunState
    agent: str
    parent: str | None
    case_id: str | None
    ref: str
    ref_url: str
    labels: list[str]
    actions: list[ActionShape]


class QuestionShape(BaseModel):
    action: str
    asked_at: datetime
    note: str
    facts: list[str]
    open: bool


class CaseShape(BaseModel):
    case_id: str
    revision: int
    decided_by: str | None
    action: ActionShape | None
    questions: list[QuestionShape]


class ReceiptShape(BaseModel):
    id: str
    outcome: str
    reported: bool
    partial: bool


class CallShape(BaseModel):
    receipt: ReceiptShape
    output: Any


def of_actions(actions: Sequence[Action], actor: Actor) -> list[ActionShape]:
    values = payloads.read_many(
        digest for row in actions for digest in (row.seal or row.draft, row.note, row.detail, row.result)
    )
    return [_of_action(action, values, actor) for action in actions]


def of_action(action: Action, actor: Actor, language: str | None = None) -> ActionShape:
    shape = of_actions([action], actor)[0]
    asked = language or (shape.awaits_confirmation and not shape.resolution)
    return shape.model_copy(update=for_the_customer([action], language)) if asked else shape


def for_the_customer(actions: Sequence[Action], language: str | None) -> dict[str, Any]:
    """The `summary` to show a customer, and its `language`. There is none for what is refused, unsealed or erased."""
    if all(action.state != State.REFUSED for action in actions):
        with suppress(Conflict):
            summary = summary_of(actions, language or "en")
            return {"summary": summary.text, "language": summary.language}
    return {}


def of_run(run: Run, actor: Actor) -> RunShape:
    case = case_of(run)
    return RunShape(
        id=run.id,
        state=RunState(run.state),
        agent=run.agent,
        parent=run.parent_id,
        case_id=case.case_id if case else None,
        ref=run.ref,
        ref_url=opening_of(run).ref_url,
        labels=sorted(run.labels),
        actions=of_actions(sorted(run.actions.all(), key=_plan_first), actor),
    )


def of_case(case: Case, actor: Actor) -> CaseShape:
    latest = (case.actions() & actor.actions()).exclude(state=State.REFUSED, amender__isnull=False).last()
    action = of_action(latest, actor) if latest else None
    asked = [
        QuestionShape(action=it.action.id, asked_at=it.at, note=it.note, facts=it.facts, open=holds.is_open(it, latest))
        for it in questions.of(case.actions() & actor.actions())
    ]
    return CaseShape(
        case_id=case.case_id, revision=case.revision, decided_by=decided_by(latest), action=action, questions=asked
    )


def of_call(receipt: Receipt) -> CallShape:
    brief = ReceiptShape.model_validate(receipt, from_attributes=True)
    return CallShape(receipt=brief, output=receipt.output)


def _of_action(action: Action, values: dict[str, Json], actor: Actor) -> ActionShape:
    sealed = values.get(action.seal or action.draft, {})  # empty once erased
    checks, detail = sealed.get("checks", {}), values.get(action.detail, {})
    since = [{"code": action.why, "detail": detail["detail"]}] if detail else []
    return ActionShape(
        id=action.id,
        run=action.run_id,
        tool=sealed.get("tool", action.tool),
        input=sealed.get("input"),
        state=State(action.state),
        seal=action.seal or None,
        summary=checks.get("summary", ""),
        gaps=checks.get("gaps", []),
        reasons=[_of_reason(reason, action, actor) for reason in (*since, *checks.get("reasons", []))],
        changes=detail.get("changes", []),
        # Only for people. An agent must get a customer's text from a read, which labels its run as untrusted.
        later_messages=[] if actor.roles and actor.roles.isdisjoint(PEOPLE) else _later_messages(checks),
        awaits_confirmation=awaits_confirmation(action),
        resolution=action.resolution_id,
        review_url=review_url(action.id),
        expires_at=action.expires_at,
        note=values.get(action.note),
        superseded_by=action.superseded_by or None,
        result=values.get(action.result),
        permit=permits.permit_for(action, sealed.get("input", {}), actor),
    )


def _of_reason(reason: dict[str, Json], action: Action, actor: Actor) -> ReasonShape:
    """An agent is also told which calls would mend it."""
    calls = [
        read["tool"] + (f" with {json.dumps(read['arguments'], ensure_ascii=False)}" if read["arguments"] else "")
        for read in reason.get("reads", ())
    ]
    mendable = calls and action.state in (State.REFUSED, State.WAITING) and not action.escalation
    if not mendable or not actor.roles.isdisjoint(PEOPLE):
        return ReasonShape(**reason)
    then = "withdraw this and propose it again" if action.state == State.WAITING else "propose this again"
    return ReasonShape(code=reason["code"], detail=f"{reason['detail']} Call {' and '.join(calls)}, then {then}.")


def _plan_first(action: Action) -> tuple[bool, int, str]:
    step = None if action.resolution_id else action.step
    return step is None, step or 0, action.id


def _later_messages(checks: Json) -> list[str]:
    holds = (reason for reason in checks.get("reasons", []) if reason["code"] == LATER_MESSAGE)
    return [text for hold in holds for text in hold["data"]["messages"]]
