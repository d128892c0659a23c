"""Effects whose outcome is unknown, unfinished, or has changed since: looking them up, resending, attesting."""

from dataclasses import replace

from django.utils import timezone

from counterfoil.canonical import Json
from ledger import payloads
from ledger.streams import Stream
from sealing.actions import fences, transitions
from sealing.actions.records import record_of
from sealing.effects import dispatch
from sealing.jobs.queue import job
from sealing.models import Action
from sealing.refusals import Conflict, Malformed
from sealing.states import NEXT, State, Why
from sealing.tools import Outcome
from sealing.workspaces import policies
from sealing.workspaces.actors import Actor, Role

_MADE_GOOD = "parts_made_good"  # in an attested result


def presume_lost(action: Action) -> None:
    """Quarantine an action whose sender's time is up: a worker crashed, or a host never reported."""
    sends = action.sends
    with transitions.locked(action) as stream:
        if (action.state, action.sends) == (State.DISPATCHING, sends):
            outcome = Outcome(State.QUARANTINED, {"error": "no answer was recorded in time"})
            dispatch.record_outcome(stream, action, dispatch.sealed_tool(record_of(action)), outcome, why=Why.NO_ANSWER)


def look_up(action: Action) -> bool:
    """Take the provider's present word on a sent action, and say whether it had any. Raises Unavailable.

    Safe at any time and any number of times, so a webhook needs to do no more than call it.
    """
    record = record_of(action)
    tool = dispatch.sealed_tool(record)
    seen = (action.state, action.updated_at)
    outcome = tool.look_up(dispatch.attempt_of(action, record, payloads.read(action.request)))
    if outcome is None or (outcome.state == State.QUARANTINED and not outcome.attention):
        return False
    if outcome.failed_parts and _were_made_good(action, outcome.failed_parts):
        return True
    if outcome.state == State.QUARANTINED and (action.state == State.PENDING or _undoes(action, outcome)):
        outcome = replace(outcome, state=State.PENDING)  # the provider has it, and a person is told why it is not over
    with transitions.locked(action) as stream:
        if (action.state, action.updated_at) != seen:
            # Someone wrote meanwhile, and their reading may be newer than ours, or older. Ask once more.
            look_again.enqueue(action.id)
        elif outcome.state in (action.state, *NEXT.get(action.state, ())):
            dispatch.record_outcome(stream, action, tool, outcome, why=Why.LOOKED_UP)
    return True


def _undoes(action: Action, outcome: Outcome) -> bool:
    """An effect of which only part stands is neither done nor failed, whichever it was taken for."""
    return bool(outcome.failed_parts) and action.state in (State.DONE, State.FAILED)


def _were_made_good(action: Action, parts: tuple[str, ...]) -> bool:
    """The provider goes on showing a part as failed after an operator has paid it by other means."""
    if (action.state, action.why) != (State.DONE, Why.ATTESTED):
        return False
    return set(parts) <= set((payloads.read(action.result) or {}).get(_MADE_GOOD, ()))


@job("action.look_up")
def look_again(action_id: str) -> None:
    action = Action.objects.select_related("run__workspace", "workspace").get(id=action_id)
    if action.sends and payloads.read(action.seal) is not None:  # once erased, it is for `reconcile` to report
        look_up(action)


def may_resend(action: Action) -> bool:
    """Only to a provider that deduplicates, and only while it surely still knows the first send's key."""
    window = dispatch.sealed_tool(record_of(action)).resend_within
    return (
        window is not None
        and action.sent_at is not None
        and timezone.now() < action.sent_at + window
        and action.sends < policies.current(action.workspace).limits.sends
    )


def is_part_paid(action: Action) -> bool:
    """It is pending, and waiting will not end it, since a part has failed for good."""
    return action.state == State.PENDING and bool(dispatch.failed_parts_of(action))


def resolve(*, action: Action, outcome: State, evidence: dict[str, Json], actor: Actor) -> Action:
    """Record an operator's word on how a quarantined or part-paid effect ended. This sends nothing."""
    actor.require(Role.OPERATOR)
    if not evidence:
        raise Malformed("Give evidence of what happened.", "evidence_required")
    with transitions.locked(action) as stream:
        # Never from `dispatching`: until that times out, its sender may still be running.
        if action.state != State.QUARANTINED and not is_part_paid(action):
            raise Conflict("wrong_state", f"The action is {action.state}.")
        if action.state == State.PENDING and outcome != State.DONE:  # or the whole could be paid anew
            raise Conflict("wrong_state", "The provider still has part of it. Pay the rest, and resolve it as done.")
        evidence = {name: value for name, value in evidence.items() if name != _MADE_GOOD}
        if outcome == State.DONE and (parts := dispatch.failed_parts_of(action)):
            evidence[_MADE_GOOD] = parts
        tool = dispatch.sealed_tool(record_of(action))
        dispatch.record_outcome(stream, action, tool, Outcome(outcome, evidence), actor=str(actor), why=Why.ATTESTED)
    return action


def acknowledge(*, action: Action, actor: Actor) -> Action:
    """A person has seen that the provider changed its word."""
    actor.require(Role.OPERATOR, Role.REVIEWER)
    with transitions.locked(action) as stream:
        if action.reversed:
            transitions.update(stream, action, "action.acknowledged", actor=str(actor), reversed=False)
    return action


def follow_reversal(stream: Stream, action: Action, previous: State | None) -> None:
    if previous == State.FAILED and action.fenced:
        void_replacements.enqueue(action.id)


@job("action.void_replacements")
def void_replacements(action_id: str) -> None:
    """An action that was taken for failed has paid. A replacement that races this job is stopped by its recheck."""
    for rival in fences.rivals(Action.objects.get(id=action_id)):
        transitions.void(rival, why=Why.ALREADY_DONE, detail=f"{action_id}, which was taken for failed, went through.")
