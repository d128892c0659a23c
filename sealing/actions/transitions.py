"""Moving an action from state to state. Each move is a conditional UPDATE and its event, in one transaction."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from django.utils import timezone

from counterfoil.canonical import Json
from ledger.models import Payload
from ledger.payloads import salted
from ledger.queries import Query
from ledger.streams import Stream
from sealing.actions import fences, reservations
from sealing.jobs import nudges
from sealing.models import Action
from sealing.policy import Limits
from sealing.refusals import Conflict
from sealing.rows import change, create
from sealing.runs import lifecycle
from sealing.states import FENCING, NEXT, RESERVING, UNDISPATCHED, State, Why
from sealing.workspaces.actors import GATE

ACTION_WITH_RUN = Query(lambda id: Action.objects.filter(id=id), joined=["run", "workspace"])
# Workers change these columns without an event, so no event records them.
SCHEDULE = frozenset({"due_at", "tries"})
# A payload of one of these names has its digest copied to the action's column of the same name.
_COLUMN_PAYLOADS = {"draft", "note", "detail", "request", "result"}

# Listeners, which the apps add in their `apps.py`. They run in the move's transaction, so they must not call out.
on_move: list[Callable[[Stream, Action, State | None], None]] = []  # given the previous state, or None if it is new
on_reversal: list[Callable[[Action], None]] = []  # the provider changed its word, with or without a move
on_attention: list[Callable[[Action], None]] = []  # the tool says that a person must act, with or without a move


@contextmanager
def locked(action: Action, *, durable: bool = False) -> Iterator[Stream]:
    """Lock the action's run, and read the action, its run and its workspace again. Every write below needs this."""
    with lifecycle.writing(action.run, durable=durable) as stream:
        ACTION_WITH_RUN.refresh(action)
        action.run.workspace = action.workspace
        yield stream


def insert(stream: Stream, action: Action, *, actor: str, data: Json = None, payloads: Mapping[str, Payload]) -> None:
    """Store a new action in its first state."""
    action.created_at = action.updated_at = timezone.now()
    create(stream, action, f"action.{action.state}", actor=actor, unrecorded=SCHEDULE, data=data, payloads=payloads)
    _announce(stream, action, None)


def move(
    stream: Stream,
    action: Action,
    to: State,
    *,
    actor: str = GATE,
    why: str = "",
    data: Mapping[str, Json] | None = None,
    payloads: Mapping[str, Payload] | None = None,
    **columns: Any,
) -> None:
    """The only way to change an action's state. Its fences and reservations follow from the new state."""
    previous = State(action.state)
    if to not in NEXT.get(previous, ()):
        raise Conflict("wrong_state", f"The action is {previous}.")
    reset = {"detail": "", "expires_at": None, "due_at": None, "tries": 0}
    update(
        stream, action, f"action.{to}", actor=actor, data=data, payloads=payloads, state=to, why=why, **reset | columns
    )
    if to not in FENCING:
        fences.release(action)
    if previous in RESERVING and to not in RESERVING:
        reservations.release(action, unsent=previous == State.PERMITTED)
    elif previous == State.FAILED:
        reservations.reinstate(action)
    _announce(stream, action, previous)


def update(
    stream: Stream,
    action: Action,
    kind: str,
    *,
    actor: str = GATE,
    data: Mapping[str, Json] | None = None,
    payloads: Mapping[str, Payload] | None = None,
    **columns: Any,
) -> None:
    """Set columns and record an event, if the row is still in the state that we read. Only `move` sets `state`."""
    digests = {name: payload.digest for name, payload in (payloads or {}).items() if name in _COLUMN_PAYLOADS}
    change(
        stream,
        action,
        kind,
        actor=actor,
        where={"state": action.state},
        columns=columns | digests | {"updated_at": timezone.now()},
        unrecorded=SCHEDULE,
        data=data,
        payloads=payloads,
    )
    if columns.get("reversed"):
        for listener in on_reversal:
            listener(action)
    if columns.get("why") == Why.NEEDS_ATTENTION:
        for listener in on_attention:
            listener(action)


def void(action: Action, *, why: str, detail: str, changes: Json = None, actor: str = GATE) -> bool:
    """End an action that has not been dispatched. Returns False, and changes nothing, if it is too late for that."""
    with locked(action) as stream:
        if undispatched := action.state in UNDISPATCHED:
            move(stream, action, State.VOID, actor=actor, why=why, payloads=detail_payload(detail, changes))
    return undispatched


def is_overdue(action: Action) -> bool:
    """Nothing is overdue during a freeze, and the thaw gives the frozen time back."""
    return action.expires_at is not None and action.expires_at <= timezone.now() and not action.workspace.frozen


def expire_if_overdue(action: Action) -> None:
    """Whoever meets an overdue action first expires it, so that nothing depends on the sweeper's timing."""
    if is_overdue(action):
        with locked(action) as stream:
            if is_overdue(action):
                detail = detail_payload(f"It was {action.state} too long.")
                move(stream, action, State.EXPIRED, why=Why.EXPIRED, payloads=detail)


def detail_payload(detail: str, changes: Json = None, **more: Json) -> dict[str, Payload]:
    """The `payloads` that explain a move to a person."""
    return {"detail": salted({"detail": detail, "changes": changes or [], **more})}


def permit_columns(limits: Limits, *, handed_out: bool, now: datetime) -> dict[str, Any]:
    """When a new permit expires, and when a worker should next look at it."""
    expires_at = now + (limits.handed_permit if handed_out else limits.permit)
    return {"expires_at": expires_at, "due_at": expires_at if handed_out else now}


def nudge_if_due(action: Action) -> None:
    if action.due_at is not None and action.due_at <= timezone.now():
        nudges.nudge(nudges.ACTIONS, action.id)


def _announce(stream: Stream, action: Action, previous: State | None) -> None:
    nudge_if_due(action)
    for listener in on_move:
        listener(stream, action, previous)
