"""Finding what is due and doing it. Any number of workers may do so at once, with or without a broker."""

import logging
from collections.abc import Iterable
from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from counterfoil.canonical import Json
from ledger import payloads, tree
from sealing.actions import plans, transitions
from sealing.effects import dispatch, quarantine
from sealing.jobs import nudges
from sealing.jobs import queue as job_queue
from sealing.models import Action
from sealing.refusals import Conflict, Unavailable
from sealing.states import State, Why
from sealing.times import CLOCK_SLACK
from sealing.worker import backlog
from sealing.workspaces import policies

logger = logging.getLogger(__name__)


def due(queue: str, limit: int = backlog.BATCH) -> list[str]:
    """The ids of the actions or jobs that are due on a queue, oldest first."""
    return [str(id) for id in backlog.due(queue).values_list("id", flat=True)[:limit]]


def perform(queue: str, id: str) -> None:
    if queue == nudges.ACTIONS:
        advance(id)
    else:
        job_queue.run(int(id))


def sweep(queues: Iterable[str] = nudges.QUEUES) -> int:
    """Do one batch from each queue, and say how much there was."""
    work = [(queue, id) for queue in queues for id in due(queue)]
    for queue, id in work:
        perform(queue, id)
    return len(work)


def drain() -> None:
    """Work until nothing is due, and sign what was done."""
    while sweep():
        tree.sequence()
    tree.sequence()


def advance(action_id: str) -> None:
    """Take the next step that an action is due for. A second delivery of the same nudge finds nothing to claim."""
    now = timezone.now()
    action = transitions.ACTION_WITH_RUN.first(action_id)
    if action is None or action.due_at is None or action.due_at > now:
        return
    action.run.workspace = action.workspace
    policy = policies.current(action.workspace)
    limits, lease = policy.limits, action.due_at
    # This claim only stops two workers from making the same slow reads. `dispatch.spend` is what guards the effect.
    rule = policy.tools.get(action.tool)
    if action.state != State.PERMITTED or rule is None or rule.needs or rule.read_first or rule.gate_only:
        seen, lease = {"state": action.state, "sends": action.sends, "due_at": lease}, now + limits.sender
        if not Action.objects.filter(id=action_id, **seen).update(due_at=lease):
            return
    tries = action.tries + 1
    state, pause = action.state, job_queue.backoff(limits.retry, action.tries)
    try:
        again = _step(action)
    except (Conflict, Unavailable) as error:
        again = True
        _note_stall(action, state, error)
    except Exception:
        again = True
        logger.exception("could not advance %s", action_id)
    if again or action.state == state:
        # If the action has moved, the move set `due_at`, and this UPDATE matches no row.
        expires_at = None if action.workspace.frozen else action.expires_at  # the thaw sets it anew
        due_at = min(filter(None, [timezone.now() + pause, expires_at])) if again else expires_at
        Action.objects.filter(id=action_id, due_at=lease).update(due_at=due_at, tries=tries)


def _step(action: Action) -> bool:
    """Take one step. Returns whether to try again later if the action stays in its state."""
    if transitions.is_overdue(action):
        transitions.expire_if_overdue(action)
    elif action.state == State.PLANNED:
        plans.take_turn(action)
    elif action.state == State.PERMITTED and not action.handed_out:
        dispatch.dispatch(action)
    elif action.state == State.DISPATCHING:
        quarantine.presume_lost(action)
    elif action.sends and not action.handed_out and payloads.read(action.seal) is not None:  # not erased
        if not quarantine.look_up(action) and action.state == State.QUARANTINED and quarantine.may_resend(action):
            dispatch.dispatch(action)
        return action.state in (State.QUARANTINED, State.PENDING)
    return False


def _note_stall(action: Action, state: str, error: Conflict | Unavailable) -> None:
    """Say once, in the ledger and on the action's page, why it stands still."""
    why = error.code if isinstance(error, Conflict) else Why.UNAVAILABLE
    with transitions.locked(action) as stream:
        if action.state == state and action.why != why and state in (State.PERMITTED, State.QUARANTINED):
            transitions.update(
                stream, action, "action.stalled", why=why, payloads=transitions.detail_payload(str(error))
            )


@job_queue.job("actions.redate", every=timedelta(seconds=10))
def redate(_: str) -> None:
    """Bring back the actions that were given their times while the clock was ahead."""
    soon = timezone.now() + CLOCK_SLACK
    ahead = Action.objects.filter(due_at__gt=soon).select_related("run", "workspace")
    # The clock may be wrong now and have been right before, so an action that waits for a person keeps its deadline.
    for action in ahead.filter(updated_at__gt=soon).exclude(state=State.WAITING):
        with transitions.locked(action) as stream:
            if (error := action.updated_at - timezone.now()) > CLOCK_SLACK:
                times: Json = {name: at - error for name in ("due_at", "expires_at") if (at := getattr(action, name))}
                transitions.update(stream, action, "action.redated", **times)
    # A back-off is set with no event, so only its length shows that the clock was wrong.
    for action in ahead.filter(tries__gt=0).exclude(expires_at=F("due_at")):
        limits = policies.current(action.workspace).limits
        latest = soon + max(limits.sender, job_queue.backoff(limits.retry, action.tries - 1))
        Action.objects.filter(id=action.id, tries=action.tries, due_at=action.due_at, due_at__gt=latest).update(
            due_at=latest
        )
