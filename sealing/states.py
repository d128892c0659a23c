"""The states of an action, and the only moves between them."""

from enum import StrEnum


class State(StrEnum):
    PLANNED = "planned"
    WAITING = "waiting"
    PERMITTED = "permitted"
    DISPATCHING = "dispatching"
    PENDING = "pending"
    QUARANTINED = "quarantined"
    DONE = "done"
    FAILED = "failed"
    REFUSED = "refused"
    REJECTED = "rejected"
    EXPIRED = "expired"
    SUPERSEDED = "superseded"
    VOID = "void"


NEXT: dict[str, set[State]] = {
    State.PLANNED: {State.WAITING, State.PERMITTED, State.REFUSED, State.VOID},
    State.WAITING: {State.PERMITTED, State.REJECTED, State.EXPIRED, State.SUPERSEDED, State.VOID},
    # Quarantined only after a restore, when it may have been sent in the time that was lost.
    State.PERMITTED: {State.DISPATCHING, State.EXPIRED, State.SUPERSEDED, State.VOID, State.QUARANTINED},
    # Permitted again only if the provider turned the call away untouched, and asked for it later.
    State.DISPATCHING: {State.DONE, State.FAILED, State.PENDING, State.QUARANTINED, State.PERMITTED},
    State.PENDING: {State.DONE, State.FAILED},
    State.QUARANTINED: {State.DONE, State.FAILED, State.PENDING, State.DISPATCHING},
    # Only on the provider's later word.
    State.DONE: {State.FAILED, State.PENDING},
    State.FAILED: {State.DONE, State.PENDING},
}

UNDISPATCHED = (State.PLANNED, State.WAITING, State.PERMITTED)
# Nobody knows yet whether the world has changed.
IN_DOUBT = (State.DISPATCHING, State.QUARANTINED)
# Holds its fences.
FENCING = (State.WAITING, State.PERMITTED, *IN_DOUBT)
OPEN = (*UNDISPATCHED, *IN_DOUBT, State.PENDING)
# Holds its reservations: money has moved, or may.
RESERVING = (State.PERMITTED, *IN_DOUBT, State.PENDING, State.DONE)
# Ended with no effect, and nothing took its place.
ENDED_WITHOUT_EFFECT = (State.FAILED, State.REFUSED, State.REJECTED, State.EXPIRED, State.VOID)


class Why(StrEnum):
    """Why an action is in its state. `Action.why` may also hold a refusal's code, or one of escrow's reasons."""

    # Superseded.
    AMENDED = "amended"
    RESEALED = "resealed"  # with news that its approver must see
    APPROVER_LEFT = "approver_left"
    UNSIGNED = "unsigned"  # its approval has no signature that still counts
    NEW_THRESHOLD = "new_threshold"  # a later policy wants a second person or a passkey
    # Ended unsent.
    REJECTED = "rejected"
    EVIDENCE_REQUESTED = "evidence_requested"
    WITHDRAWN = "withdrawn"
    EXPIRED = "expired"
    FACTS_CHANGED = "facts_changed"
    ALREADY_DONE = "already_done"  # by another action
    OVERTAKEN = "overtaken"  # by later news of its case or escrow
    PLAN_STOPPED = "plan_stopped"
    RESOLUTION_STOPPED = "resolution_stopped"
    DROPPED = "dropped"  # from its resolution, by a reviewer
    ERASED = "erased"
    # Held up.
    THROTTLED = "throttled"  # the provider asked for it to be sent later
    UNAVAILABLE = "unavailable"  # its facts or its provider cannot be read
    NO_ANSWER = "no_answer"
    RESTORED = "restored"  # it may have been sent in the time that a restore lost
    NEEDS_ATTENTION = "needs_attention"  # its tool has said what a person must do
    # Settled by something other than the answer to its own call.
    LOOKED_UP = "looked_up"
    REPORTED = "reported"  # by the holder of its permit
    ATTESTED = "attested"  # by an operator
    REVERSED = "reversed"  # the provider changed its word
    UNRECORDED = "taken_in"  # found at the provider, with no record in the ledger of its sending


class ResolutionState(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    DONE = "done"
    STOPPED = "stopped"  # a step ended otherwise than done, so the later ones did not start
    REFUSED = "refused"
    REJECTED = "rejected"
    SUPERSEDED = "superseded"


class RunState(StrEnum):
    OPEN = "open"
    CLOSED = "closed"
    DONE = "done"  # every step of its plan is done
    STOPPED = "stopped"  # a step of its plan ended otherwise
