"""Carrying out an action at most once.

1. `spend` rechecks the facts, spends the permit and commits `dispatching`, with the exact request.
2. `_send` calls the provider, outside any transaction.
3. `record_outcome` stores the answer. With no answer, the action is quarantined, and `quarantine.py` takes over.
"""

import logging
from datetime import timedelta
from typing import Any

from django.utils import timezone

from counterfoil.canonical import Json, admit
from counterfoil.errors import InvalidJson
from ledger import payloads
from ledger.locks import lock
from ledger.models import Event
from ledger.queries import execute
from ledger.streams import Stream
from sealing.actions import fences, resealing, steps, transitions
from sealing.actions.records import Record
from sealing.actions.related import apart_from
from sealing.actions.unlocked import checks_outside_the_lock
from sealing.checks.access import labels_from
from sealing.checks.values import Reason
from sealing.effects.recheck import Rechecked, describe, recheck, unapproved
from sealing.jobs.queue import backoff
from sealing.models import Action
from sealing.refusals import Conflict, Unavailable
from sealing.runs import lifecycle, receipts
from sealing.states import IN_DOUBT, State, Why
from sealing.tools import Attempt, Outcome, Tool, tool_for
from sealing.workspaces import policies
from sealing.workspaces.actors import GATE

logger = logging.getLogger(__name__)


def dispatch(action: Action) -> None:
    """Carry out a permitted action, or resend a quarantined one. Raises Conflict or Unavailable if it may not begin."""
    tool, attempt = spend(action)
    outcome = _send(action, tool, attempt)
    with transitions.locked(action) as stream:
        if outcome.retry_after is not None and _may_try_later(action):
            _try_later(stream, action, outcome.retry_after)
        elif action.state in IN_DOUBT:
            # Ignore a late failure of send 1 once send 2 has begun, because send 2 may still pay.
            if action.sends == attempt.number or outcome.state in (State.DONE, State.PENDING):
                record_outcome(stream, action, tool, outcome)
        elif outcome.state not in (action.state, State.QUARANTINED):
            _record_late_answer(stream, action, outcome)


def spend(action: Action, *, actor: str = GATE) -> tuple[Tool, Attempt]:
    """Spend the action's permit. Of any number of concurrent callers one returns, and the others get a Conflict."""
    state, sends = action.state, action.sends
    _require_unfrozen(action.workspace.frozen)
    steps.require_turn(action)
    # The recheck and the inquiries call out, so they come before the lock.
    rechecked = recheck(action)
    learnt = resealing.inquire(action, rechecked.record) if state == State.PERMITTED and not action.escalation else []
    return _spend_or_stop(action, state, sends, rechecked, learnt, actor)


@checks_outside_the_lock
def _spend_or_stop(
    action: Action, state: str, sends: int, rechecked: Rechecked, learnt: list[Reason], actor: str
) -> tuple[Tool, Attempt]:
    record, tool = rechecked.record, sealed_tool(rechecked.record)
    # The transaction is durable because the caller goes on to pay: nothing may roll it back afterwards.
    with transitions.locked(action, durable=True) as stream:
        # Freezing and loading a policy take the workspace's lock exclusively, so neither comes before we commit.
        lock(action.workspace_id, shared=True)
        # The row has been read again under the run's lock. A caller that lost the race stops here.
        if (action.state, action.sends) != (state, sends) or transitions.is_overdue(action):
            raise Conflict("wrong_state", f"The action is {action.state}.")
        _require_no_blocker(action, rechecked)
        steps.require_turn(action)
        # A change in the facts voids the approval. News, such as a customer's message, asks for a new one.
        fence_holders = apart_from(action, fences.ever_held_by(fences.keys(action.workspace, record.checks.fences)))
        changes = [*rechecked.changes, *unapproved(action, record, fences.holds_for_earlier(fence_holders))]
        news = [*learnt, *resealing.lapsed_approvals(action, record)]
        if state == State.PERMITTED:
            news += resealing.news_since_seal(action, record)
        if not (news or changes):
            return tool, _mark_dispatching(stream, action, tool, rechecked, actor)
        if state == State.PERMITTED:
            # With both, the action is resealed and then voided, so that its case remembers the news.
            current = resealing.reseal(stream, action, news) if news else action
            if changes:
                transitions.void(current, why=Why.FACTS_CHANGED, detail=describe(changes), changes=changes)
    raise Conflict("facts_changed", describe(changes) if changes else news[0].detail)


def _require_unfrozen(frozen: bool) -> None:
    if frozen:
        raise Conflict("frozen", "The workspace is frozen.")


def _require_no_blocker(action: Action, rechecked: Rechecked) -> None:
    ((frozen, policy_digest, family_in_doubt),) = execute(
        """SELECT frozen, policy_digest, EXISTS (
               SELECT 1 FROM sealing_action AS other JOIN sealing_run AS run ON run.id = other.run_id
               WHERE run.root_id = %s AND other.state = 'quarantined'
           ) FROM sealing_workspace WHERE id = %s""",
        [action.run.root_id, action.workspace_id],
    )
    action.workspace.frozen = frozen
    _require_unfrozen(frozen)
    if policy_digest != rechecked.policy_digest:
        raise Conflict("policy_changed", "The policy changed during the recheck; it will be made again.")
    if action.state == State.PERMITTED and family_in_doubt:
        raise Conflict("run_quarantined", "Nobody knows yet how another action of this run ended.")


def _mark_dispatching(stream: Stream, action: Action, tool: Tool, rechecked: Rechecked, actor: str) -> Attempt:
    now, limits = timezone.now(), policies.by_digest(rechecked.policy_digest).limits
    readings = [receipt.model_dump(mode="json") for receipt in rechecked.readings]
    stored = {"recheck": payloads.salted(readings)} if readings else {}
    if action.sends:  # a resend repeats the first request exactly
        request = payloads.read(action.request)
    else:
        request = tool.request(action.id, rechecked.record.input)
        stored["request"] = payloads.salted(request)
    # The permit is spent here, by the conditional UPDATE in `rows.change`. It matches only while the row is in the
    # state that `spend` saw: `permitted`, or `quarantined` for a resend.
    transitions.move(
        stream,
        action,
        State.DISPATCHING,
        actor=actor,
        data={"seal": action.seal, "policy": rechecked.policy_digest},
        payloads=stored,
        sends=action.sends + 1,
        sent_at=action.sent_at or now,
        # With no answer by then, the sweeper takes the sender for dead and quarantines the action.
        due_at=now + (limits.report if action.handed_out else tool.timeout + limits.sender),
    )
    return attempt_of(action, rechecked.record, request)


def _send(action: Action, tool: Tool, attempt: Attempt) -> Outcome:
    if action.due_at is not None and timezone.now() + tool.timeout > action.due_at:
        # Do not begin a call that could outlast `due_at`: from then on, an operator may declare the action failed.
        # Nothing was sent, but where a resend is safe, quarantining the action is what brings that resend about.
        state = State.FAILED if attempt.number == 1 and tool.resend_within is None else State.QUARANTINED
        return Outcome(state, {"error": "the sender stalled, and did not begin the call"})
    try:
        if tool.rule.risk == "read":  # a step of a plan
            receipt = receipts.store(action.run, tool, receipts.fetch(action.run, tool, attempt.input), actor=GATE)
            return Outcome(State.DONE if receipt.answered else State.FAILED, receipt.output, receipt.id)
        outcome = tool.execute(attempt)
        if outcome.retry_after is not None and attempt.number > 1:  # the first send may still have paid
            return Outcome(State.QUARANTINED, outcome.result)
        return outcome
    except Unavailable as error:
        return Outcome(State.QUARANTINED, {"error": str(error)})
    except Exception as error:
        logger.exception("sending %s broke", action.id)
        return Outcome(State.QUARANTINED, {"error": f"the sender broke ({type(error).__name__})"})


def record_outcome(
    stream: Stream, action: Action, tool: Tool, outcome: Outcome, *, actor: str = GATE, why: str = ""
) -> None:
    """Record how the effect ended, or that nobody knows. The caller has locked the action."""
    parts = {"failed_parts": list(outcome.failed_parts)} if outcome.failed_parts else {}
    attention = transitions.detail_payload(outcome.attention, **parts) if outcome.attention else {}
    if outcome.state == action.state:
        if attention and (action.why != Why.NEEDS_ATTENTION or failed_parts_of(action) != list(outcome.failed_parts)):
            transitions.update(stream, action, "action.needs_attention", why=Why.NEEDS_ATTENTION, payloads=attention)
        return
    result = _storable(outcome.result)
    columns: dict[str, Any] = {"provider_ref": outcome.provider_ref[:255] or action.provider_ref}
    if outcome.state in (State.QUARANTINED, State.PENDING):
        look_up_now = outcome.state == State.QUARANTINED and (action.sends == 1 or bool(outcome.provider_ref))
        pause = timedelta() if look_up_now else backoff(tool.policy.limits.retry, action.sends - 1)
        columns["due_at"] = timezone.now() + pause
    if action.state in (State.DONE, State.FAILED):
        columns["reversed"], why = True, Why.REVERSED
    elif attention:
        why = Why.NEEDS_ATTENTION
    lifecycle.add_labels(action.run, labels_from(tool.rule, result))
    answer = {"result": payloads.salted(result)}
    transitions.move(stream, action, outcome.state, actor=actor, why=why, payloads=answer | attention, **columns)


def failed_parts_of(action: Action) -> list[str]:
    """Of an unfinished effect, the parts that a person has been told have failed."""
    detail = payloads.read(action.detail) if action.detail else None
    return list((detail or {}).get("failed_parts", ()))


def _record_late_answer(stream: Stream, action: Action, outcome: Outcome) -> None:
    """The action was settled otherwise during our call. Either word may be the later, so keep both and ask again."""
    transitions.update(
        stream,
        action,
        "action.answered_late",
        data={"state": outcome.state},
        payloads={"answer": payloads.salted(_storable(outcome.result))},
        due_at=timezone.now(),
        # An answer that contradicts an operator must reach a person, even if the tool has no look-up.
        reversed=action.reversed or action.why == Why.ATTESTED,
    )


def _may_try_later(action: Action) -> bool:
    """Whether no send of this action is in doubt, and the provider has not yet turned it away too often."""
    tried = Event.objects.filter(subject=action.id, kind=f"action.{State.DISPATCHING}").count()
    only_send = (action.state, action.sends) == (State.DISPATCHING, 1)
    return only_send and tried < policies.current(action.workspace).limits.sends


def _try_later(stream: Stream, action: Action, pause: timedelta) -> None:
    """Nothing happened, so the action gets its permit back, and is rechecked like any other before it is sent."""
    now, limits = timezone.now(), policies.current(action.workspace).limits
    transitions.move(
        stream,
        action,
        State.PERMITTED,
        why=Why.THROTTLED,
        payloads=transitions.detail_payload("The provider asked for it to be sent again later."),
        sends=0,
        sent_at=None,
        due_at=now + min(max(pause, limits.retry), limits.permit),
        expires_at=now + limits.permit,
    )


def sealed_tool(record: Record) -> Tool:
    """The tool as it was defined when the action was sealed."""
    return tool_for(policies.by_digest(record.policy.digest), record.tool)


def attempt_of(action: Action, record: Record, request: Json) -> Attempt:
    return Attempt(
        workspace=action.workspace.slug,
        action_id=action.id,
        input=record.input,
        request=request,
        idempotency_key=f"counterfoil-{action.id}",
        number=action.sends,
        first_sent_at=action.sent_at or action.created_at,
        provider_ref=action.provider_ref,
    )


def _storable(result: Json) -> Json:
    """An answer that cannot be stored must not lose the fact that it was given."""
    try:
        return admit(result)
    except InvalidJson as error:
        return {"error": f"the answer cannot be stored: {error}"}
