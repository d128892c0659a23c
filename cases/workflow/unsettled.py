"""Loose ends: voided actions that nobody has proposed again, and that no person has been told of."""

from collections.abc import Iterator

from django.db.models import Max, Min

from cases.models import Case
from cases.workflow import holds, runs, stopped
from counterfoil.limits import MAX_VOIDS
from ledger import payloads
from ledger.models import Event
from sealing.actions import transitions
from sealing.actions.records import record_of
from sealing.checks.values import Reason, hold
from sealing.models import Action
from sealing.states import State, Why
from sealing.workspaces import policies

# Voids that leave nothing undone: the proposer's own choice, or an escalation that a newer one repeats.
_HARMLESS = (Why.WITHDRAWN, Why.OVERTAKEN, Why.ERASED)


def find(actions: list[Action]) -> list[Action]:
    resealed = {action.superseded_by for action in actions}
    ended = [
        action
        for action in actions
        if (action.state == State.VOID and action.why not in _HARMLESS)
        or (action.state == State.REFUSED and action.id in resealed)
        # A resolution that stops is told of as a whole.
        if not action.resolution_id or action.why == Why.EVIDENCE_REQUESTED
    ]
    if not ended:
        return []
    told = {reason.about for action in actions for reason in _holds_of(action)}
    events = Event.objects.filter(subject__in=[action.id for action in actions], kind__startswith="action.")
    spans = {span["subject"]: span for span in events.values("subject").annotate(first=Min("id"), last=Max("id"))}
    proposed = [action for action in actions if action.state != State.REFUSED and action.id not in resealed]

    def is_made_again(action: Action) -> bool:
        later = [other for other in proposed if spans[other.id]["first"] > spans[action.id]["last"]]
        if action.run.host_id is None:
            return any(other.run.host_id is None for other in later)
        answered = action.why == Why.EVIDENCE_REQUESTED and holds.showing({action.id}, actions)
        return bool(answered) or any(other.fingerprint == action.fingerprint for other in later)

    return [action for action in ended if action.id not in told and not is_made_again(action)]


def has_untold_stop(case: Case, actions: list[Action]) -> bool:
    return any(action.resolution_id for action in actions) and bool(_untold_stops(case, actions))


def drop_settled(actions: list[Action]) -> None:
    """End each escalation that was only about resolutions that a person has since finished or closed."""
    for action in actions:
        if action.state == State.WAITING and (reasons := _holds_of(action)) and not stopped.still_open(reasons):
            transitions.void(action, why=Why.OVERTAKEN, detail="A person has dealt with the stopped resolution.")


def may_be_decided_afresh(case: Case, loose: list[Action], actions: list[Action]) -> bool:
    """The gate may remake its own decisions, but not an outside agent's or a person's."""
    theirs = {action.id for action in actions if action.run.host_id is not None}
    return (
        case.decide
        and _voids(actions) < MAX_VOIDS
        and not any(action.id in theirs or action.why in (Why.ALREADY_DONE, Why.EVIDENCE_REQUESTED) for action in loose)
        and not any(reason.about in theirs for action in loose for reason in _holds_of(action))
    )


def hand_over(case: Case, *news: Reason) -> None:
    """Make one escalation with the news, every loose end, and the reasons of the escalations that it replaces."""
    actions = list(case.actions())
    older = [action for action in actions if action.state == State.WAITING and _is_gate_escalation(action)]
    loose = find(actions)
    reasons = [*news, *(reason for action in loose for reason in _reasons_for(action, _voids(actions)))]
    reasons += _untold_stops(case, actions)
    asked = any(action.why == Why.EVIDENCE_REQUESTED for action in loose)
    reasons += [reason for action in older for reason in stopped.still_open(_holds_of(action))]
    distinct = {(reason.code, reason.about, reason.detail): reason for reason in reasons}.values()
    runs.read_all(run := runs.open_for(case))  # a new run, so that the person sees the present facts
    # Escalate before voiding, so that the case always has an open action.
    as_hold = asked and holds.HOLD in policies.current(case.workspace).tools_of(None)
    newest = runs.escalate(run, *distinct, tool=holds.HOLD if as_hold else "escalate")
    if as_hold and newest.state == State.REFUSED:  # the policy has only just changed
        newest = runs.escalate(run, *distinct)
    for escalation in older:
        transitions.void(escalation, why=Why.OVERTAKEN, detail=f"{newest.id} has later news of this case.")


def _untold_stops(case: Case, actions: list[Action]) -> list[Reason]:
    told = {reason.about for action in actions for reason in _holds_of(action)}
    return [reason for reason in stopped.reasons(case) if reason.about not in told]


def _holds_of(action: Action) -> tuple[Reason, ...]:
    """Why the gate escalated. Empty for any other action, and once erased."""
    return record_of(action).proposal.holds if _is_gate_escalation(action) and payloads.read(action.seal) else ()


def _is_gate_escalation(action: Action) -> bool:
    return action.escalation and action.decided_by == "gate" and action.state != State.REFUSED


def _voids(actions: list[Action]) -> int:
    voided = (action for action in actions if action.state == State.VOID and not action.escalation)
    return len({action.resolution_id or action.id for action in voided if action.why != Why.EVIDENCE_REQUESTED})


def _reasons_for(action: Action, voids: int) -> Iterator[Reason]:
    if action.why == Why.EVIDENCE_REQUESTED:
        yield hold(action.why, f"A reviewer asked for evidence: {payloads.read(action.note)}", action.id)
    elif action.state == State.REFUSED:
        yield hold("proposal_refused", f"The checks refused {action.in_words} when it was sealed anew.", action.id)
    else:
        detail = (payloads.read(action.detail) or {}).get("detail", "")
        often = f" That makes {voids} for this case." if voids >= MAX_VOIDS else ""
        yield hold("voided", f"{action.tool} was voided. {detail}{often}", action.id)
    yield from _holds_of(action)
