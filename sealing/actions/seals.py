"""Checking a proposal against the policy and the database, and sealing the result, whatever it is."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django.utils import timezone

from ledger import payloads
from ledger.queries import Query
from ledger.streams import Stream
from sealing.actions import (
    fences,
    memory,
    records,
    reservations,
    transitions,
    unreviewed_values,
)
from sealing.actions.related import RelatedActions, is_resealed
from sealing.checks.judge import judge
from sealing.checks.values import Judgement, Proposal, Reason, RunHistory, Verdict, refuse
from sealing.models import Action, Fence, Workspace
from sealing.policy import Policy
from sealing.runs.history import history_of
from sealing.states import State, Why
from sealing.tools import tool_for
from sealing.workspaces import policies

_LAST_REJECTED = Query(
    lambda substance: Action.objects.filter(substance=substance, state=State.REJECTED).order_by("-updated_at")[:1]
)
_FIRST_STATE = {Verdict.CLEAR: State.PERMITTED, Verdict.HOLD: State.WAITING, Verdict.REFUSE: State.REFUSED}


def fingerprint(workspace: Workspace, proposal: Proposal) -> str:
    return workspace.fingerprint([proposal.tool, proposal.input])


def seal(
    stream: Stream,
    action: Action,
    proposal: Proposal,
    *,
    actor: str,
    against: Iterable[Reason] = (),
    replacing: Action | None = None,
) -> Action:
    """Seal a new action, or a plan's step whose turn has come. The caller has locked the run, and so its family.

    `against` are reasons that the caller has already found. `replacing` is the action that this one amends.
    """
    workspace, now = action.run.workspace, timezone.now()
    policy, related = policies.current(workspace), RelatedActions(action.run)
    replaced = related.predecessors(action, replacing)
    history = _history_to_judge(related, policy, proposal, replaced)

    # Run the pure checks, and then those that need the database. Acquire the fences, and reserve if it is clear.
    checks = judge(policy=policy, history=history, proposal=proposal, now=now).with_reasons(against)
    checks = checks.with_reasons(related.conflicts(action, fingerprint(workspace, proposal), replaced))
    input = policy.tools[proposal.tool].comparable(checks.input) if checks.money else checks.input
    substance = workspace.fingerprint([proposal.tool, input, checks.facts, history.subject])
    checks = checks.with_reasons(_rejected_before(policy, proposal, substance, now))
    checks, fence_holders = _acquire_fences(workspace, action, checks, replacing)
    if checks.verdict != Verdict.REFUSE and not (rule := policy.tools[proposal.tool]).gate_only:
        checks = memory.recall(checks, related, action, proposal.tool, rule, history, replaced, fence_holders)
    checks = _reserve_if_clear(workspace, action, checks, now)

    record = records.compose(
        action_id=action.id,
        workspace=workspace,
        policy=policy,
        history=history,
        proposal=proposal,
        checks=checks,
        now=now,
    )
    if checks.verdict == Verdict.CLEAR:
        unreviewed_values.remember(workspace, policy, history, record)
    if replacing is not None and checks.verdict != Verdict.REFUSE:
        transitions.move(stream, replacing, State.SUPERSEDED, actor=actor, why=Why.AMENDED, superseded_by=action.id)
    _store(stream, action, record, actor, _columns(workspace, policy, proposal, checks, now) | {"substance": substance})
    return action


def _history_to_judge(
    related: RelatedActions, policy: Policy, proposal: Proposal, replaced: list[Action]
) -> RunHistory:
    history = unreviewed_values.with_other_runs(history_of(related.run), related.run.workspace, policy, proposal)
    if is_resealed(replaced):
        # A resealed action keeps its labels: its input is the same, so nothing read since can have gone into it.
        for _, original in related.records(replaced[:1]):
            return history.model_copy(update={"labels": frozenset(original.labels)})
    return history


def _store(stream: Stream, action: Action, record: records.Record, actor: str, columns: dict[str, Any]) -> None:
    """The seal is the salted digest of the record's bytes."""
    payload, state = payloads.salted(records.dump(record)), _FIRST_STATE[record.verdict]
    columns = columns | {"seal": payload.digest}
    data = {"reasons": sorted({reason.code for reason in record.checks.reasons})}
    if action.state == State.PLANNED:
        transitions.move(stream, action, state, actor=actor, data=data, payloads={"record": payload}, **columns)
    else:
        for name, value in (columns | {"state": state}).items():
            setattr(action, name, value)
        transitions.insert(stream, action, actor=actor, data=data, payloads={"record": payload})


def _rejected_before(policy: Policy, proposal: Proposal, substance: str, now: datetime) -> list[Reason]:
    rule = policy.tools.get(proposal.tool)
    if rule is None or rule.escalation or proposal.amends:
        return []
    since = now - policy.limits.remember_rejections
    return [
        refuse("rejected_before", f"A person rejected this as {last.id}, and the facts are the same.", last.id)
        for last in _LAST_REJECTED.all(substance)
        if last.updated_at >= since
    ]


def _acquire_fences(
    workspace: Workspace, action: Action, checks: Judgement, replacing: Action | None
) -> tuple[Judgement, list[Action]]:
    """Also returns the earlier holders of those fences. A refused action acquires none."""
    if checks.verdict != Verdict.REFUSE:
        checks = checks.with_reasons(reservations.exceeded(workspace, reservations.balances(checks.draws)))
    if checks.verdict == Verdict.REFUSE or not (keys := fences.keys(workspace, checks.fences)):
        return checks, []
    if rival := fences.acquire(action.id, keys, replacing=replacing):
        return checks.with_reasons([rival]), []
    earlier = [other for other in fences.ever_held_by(keys) if other.id != action.id]
    return checks.with_reasons(fences.holds_for_earlier(earlier)), earlier


def _reserve_if_clear(workspace: Workspace, action: Action, checks: Judgement, now: datetime) -> Judgement:
    """An action that runs alone reserves its balances and budgets now. One that waits reserves when it is approved."""
    if checks.verdict != Verdict.CLEAR:
        return checks
    if shortfall := reservations.reserve(workspace, action.id, checks.draws, at=now):
        checks = checks.with_reasons([shortfall])
        if shortfall.verdict == Verdict.REFUSE:
            Fence.objects.filter(action_id=action.id).delete()
    return checks


def _columns(
    workspace: Workspace, policy: Policy, proposal: Proposal, checks: Judgement, now: datetime
) -> dict[str, Any]:
    """The copies of the record that lists and filters use, and the action's first deadline."""
    rule = policy.tools.get(proposal.tool)
    columns: dict[str, Any] = {
        "tool": proposal.tool if rule or proposal.tool in policy.forbidden else "",
        "decided_by": proposal.decider.by,
        "fingerprint": fingerprint(workspace, proposal),
        "gap_count": len(checks.gaps),
        "escalation": bool(rule and rule.escalation),
        "handed_out": rule is not None and not tool_for(policy, proposal.tool).has_executor,
        "fenced": bool(checks.fences) and checks.verdict != Verdict.REFUSE,
        "customer": workspace.fingerprint(["customer", checks.customer]) if checks.customer else "",
    }
    if checks.money:
        columns |= dict(checks.money)
    if checks.verdict == Verdict.CLEAR:
        columns |= transitions.permit_columns(policy.limits, handed_out=columns["handed_out"], now=now)
    elif checks.verdict == Verdict.HOLD and not columns["escalation"]:
        columns["expires_at"] = columns["due_at"] = now + policy.limits.wait
    return columns
