"""What a reviewer does with a manual review: turn it into an action, ask the host for a fact, or reopen its case."""

from collections.abc import Callable, Mapping, Sequence

from django.db import transaction

from cases.models import Case
from cases.store import supplied
from cases.store.binding import fence_of_order, order_id
from cases.store.facts import Facts, field_of
from cases.workflow import reopening
from cases.workflow.decide import advance
from cases.workflow.runs import case_of
from counterfoil.canonical import Json
from sealing.actions import amendments, approvals, fences, questions
from sealing.actions.records import record_of
from sealing.checks.values import Proposal, Read, Reason, RunHistory, SuppliedFact, Verdict
from sealing.models import Action
from sealing.refusals import Conflict, Malformed
from sealing.runs import receipts
from sealing.runs.history import history_of
from sealing.states import RESERVING, State
from sealing.tools import tool_for
from sealing.workspaces import policies
from sealing.workspaces.actors import Actor


def known_to(action: Action) -> RunHistory:
    """The run's history. If its agent never read the order and the payments, they are read now and not stored."""
    history, policy = history_of(action.run), policies.current(action.workspace)
    served = {read.tool for read in history.receipts if read.answered and not read.reported}
    unread = [name for name in ("get_order", "get_payments") if name in policy.tools_of(None) and name not in served]
    more = (receipts.fetch(action.run, tool_for(policy, name), {}) for name in unread)
    return history.model_copy(update={"receipts": (*history.receipts, *more)})


def turn_into(
    *,
    action: Action,
    seal: str,
    tool: str,
    input: dict[str, Json],
    actor: Actor,
    note: str = "",
    facts: Mapping[str, Json] | None = None,
    evidence: str = "",
    reads: Sequence[Read] = (),
    then: Sequence[Proposal] = (),
    tell: Callable[[Reason, Action], str] = lambda reason, step: reason.detail,
) -> Action:
    """Return the action that now waits for a second person. `facts` fill gaps by name, on the strength of `evidence`.

    If the checks refuse it, this raises with each reason as `tell` words it, and the review goes on waiting.
    """
    approvals.require_reviewer(action, actor)
    given = _as_supplied(action, facts, evidence, actor) if facts else []
    new = amendments.amend(
        action=action, seal=seal, tool=tool, input=input, note=note, actor=actor, supplied=given, reads=reads, then=then
    )
    if new.state == State.REFUSED:
        steps = Action.objects.filter(resolution=new.resolution_id).order_by("step") if new.resolution_id else [new]
        reasons = [(reason, step) for step in steps for reason in record_of(step).checks.reasons]
        refusals = [(it, step) for it, step in reasons if it.verdict == Verdict.REFUSE and it.code != "other_step"]
        raise Conflict(refusals[0][0].code, f"The checks refused that. {' '.join(tell(*it) for it in refusals)}")
    return new


def ask_the_host(*, action: Action, seal: str, note: str, facts: Sequence[str] = (), actor: Actor) -> Action:
    """The action goes on waiting. A revision that brings the facts has the case decided afresh."""
    with approvals.reviewing(action, seal, actor) as stream:
        if set(facts) - {gap.name for gap in record_of(action).checks.gaps}:
            raise Malformed("Only a fact that is missing can be asked for.", "not_missing")
        questions.put(stream, action, note=note, facts=facts, actor=actor)
    return action


def reopen(*, case: Case, note: str, actor: Actor) -> Action | None:
    """Return the new manual review, unless a worker is still making it."""
    with transaction.atomic():
        reopening.record(case=case, note=note, actor=actor)
        advance.enqueue(case.id, nudge=False)
    advance.run_now(case.id)
    return case.actions().filter(state=State.WAITING).last()


def _as_supplied(action: Action, facts: Mapping[str, Json], evidence: str, actor: Actor) -> list[SuppliedFact]:
    history = known_to(action)
    gaps = supplied.missing(history, policies.current(action.workspace)) if action.escalation else []
    slots = {slot.name: slot for slot in gaps}
    if facts.keys() - slots.keys():
        raise Conflict("not_missing", "A fact can be supplied only where the records lack it. Look at them again.")
    # Choosing among the case's own payments brings nothing in from outside.
    if facts.keys() - {supplied.WHICH_PAYMENT} and not evidence.strip():
        raise Malformed("Say how you know: the second person checks it.", "evidence_required")
    values = {name: field_of(dict(facts), name, slots[name].read) for name in facts}
    if None in values.values():
        raise Malformed("A supplied fact is as unreadable as the one in the records.")
    if any(name.endswith(".payment_ref") for name in values):
        _require_nothing_paid(action, values.get("order.id") or order_id(Facts(history)))
    return [
        SuppliedFact(name=name, value=value, was=slots[name].raw, by=str(actor), evidence=evidence)
        for name, value in values.items()
    ]


def _require_nothing_paid(action: Action, order: str | None) -> None:
    """A balance is kept by the payment's reference, so each reference that a reviewer types would open a full one."""
    case = case_of(action.run)
    earlier = fences.ever_held_by(fences.keys(action.workspace, [fence_of_order(order)])) if order else []
    others = (*earlier, *(case.actions() if case else ()))
    if any(other.money and other.state in (State.WAITING, *RESERVING) for other in others):
        detail = "This case or order has a refund already, so only the host can give a payment's reference."
        raise Conflict("refunded_before", detail)
