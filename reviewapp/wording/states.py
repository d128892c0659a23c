"""How an action or a resolution stands."""

from collections.abc import Sequence
from typing import NamedTuple

from sealing.models import Action, Resolution
from sealing.states import ResolutionState, State, Why
from sealing.worker import backlog


class Status(NamedTuple):
    label: str
    tone: str = ""
    meaning: str = ""


STATES: dict[str, Status] = {
    State.PLANNED: Status("Planned", "", "This step of a plan is checked and sealed when its turn comes."),
    State.WAITING: Status("Waiting", "warn"),
    State.PERMITTED: Status("Permitted", "info", "It may go ahead. The facts are read once more just before it does."),
    State.DISPATCHING: Status("Being sent", "info", "It has been sent, and the answer is not in yet."),
    State.PENDING: Status("Pending at the provider", "info", "The provider has taken it, and has not finished."),
    State.QUARANTINED: Status(
        "Outcome unknown", "bad", "It was sent, and nobody knows whether it happened. The gate will not guess."
    ),
    State.DONE: Status("Done", "good", "It was carried out, once."),
    State.FAILED: Status("Failed", "bad", "It was sent, and did not go through."),
    State.REFUSED: Status("Refused", "bad", "The checks refused this proposal. Nothing was done."),
    State.REJECTED: Status("Rejected", "bad", "A reviewer rejected it. Nothing was done."),
    State.EXPIRED: Status("Expired", "", "Its time ran out. Nothing was done."),
    State.SUPERSEDED: Status("Amended", "", "A reviewer amended it, and the amendment took its place."),
    State.VOID: Status("Void", "", "It can no longer be approved or carried out. Nothing was done."),
}
# Why the gate sealed the same proposal again, as a new action.
RESEALED = {
    "resealed": "A new message came in",
    Why.APPROVER_LEFT: "Someone who had approved it is no longer a reviewer",
    Why.UNSIGNED: "The passkey's signature on its approval no longer counts",
    Why.NEW_THRESHOLD: "The policy now asks for a second person or a passkey",
}
_BY_STATE_AND_WHY: dict[tuple[str, str], Status] = {
    **{
        (State.SUPERSEDED, why): Status("Sealed again", "", f"{cause}, so it was sealed again for a fresh decision.")
        for why, cause in RESEALED.items()
    },
    (State.PERMITTED, "throttled"): Status(
        "Waiting its turn",
        "info",
        "The provider was too busy to take it. Nothing happened, and the gate will send it again.",
    ),
    (State.REJECTED, Why.DROPPED): Status("Dropped", "", "A reviewer dropped this step. Nothing was done."),
    (State.VOID, Why.RESOLUTION_STOPPED): Status("Not started", "", "Its resolution stopped first. Nothing was done."),
    (State.PENDING, Why.NEEDS_ATTENTION): Status(
        "Needs attention", "bad", "The provider has taken it, and will not finish until a person acts."
    ),
}
HELD_BACK = Status(
    "Waiting its turn", "info", "Many earlier calls have not been answered yet. It will be sent when one of them ends."
)
AWAITING_CUSTOMER = Status("Waiting for the customer", "info")
RESOLUTION_STATES: dict[str, Status] = {
    ResolutionState.WAITING: Status("Waiting", "warn"),
    ResolutionState.RUNNING: Status("Under way", "info", "It is being carried out, one step at a time."),
    ResolutionState.DONE: Status("Done", "good", "Every step was carried out, once."),
    ResolutionState.STOPPED: Status("Stopped", "bad", "It stopped before every step was done."),
    ResolutionState.REFUSED: Status("Refused", "bad", "The checks refused a step, so none was carried out."),
    ResolutionState.REJECTED: Status("Rejected", "bad", "A reviewer rejected it."),
    ResolutionState.SUPERSEDED: Status("Changed", "", "A reviewer changed it, and the new one took its place."),
}
# Closing a manual review takes the path of any action, but sends nothing.
CLOSED = Status("Closed", "good", "A reviewer closed it, with no effect.")
CLOSING = (State.PERMITTED, State.DISPATCHING, State.DONE)


def status(state: str, why: str) -> Status:
    return _BY_STATE_AND_WHY.get((state, why)) or STATES.get(state, Status(state, "bad"))


def status_of(action: Action | Resolution) -> Status:
    if isinstance(action, Resolution):
        return _resolution_status(action)
    if action.state == State.WAITING and action.customer_only:
        return AWAITING_CUSTOMER
    if action.reversed:
        return Status(f"Reversed: now {action.state}", "bad")
    if action.why == Why.EVIDENCE_REQUESTED:
        return Status("Sent back")
    if action.escalation and action.state in CLOSING:
        return CLOSED
    if action.state == State.PERMITTED and backlog.is_held_back(action):
        return HELD_BACK
    return status(action.state, action.why)


def _resolution_status(resolution: Resolution) -> Status:
    if resolution.state == ResolutionState.STOPPED and not resolution.needs_person:
        if resolution.superseded_by:
            return Status("Continued", "", "It stopped, and a person took up the rest.")
        if resolution.why == Why.EVIDENCE_REQUESTED:
            return Status("Sent back", "", "A reviewer sent it back for more evidence.")
        return Status("Closed", "", "It stopped, and the rest will not be done.")
    if resolution.state == ResolutionState.SUPERSEDED and resolution.why in RESEALED:
        return status(State.SUPERSEDED, resolution.why)
    return RESOLUTION_STATES.get(resolution.state, Status(resolution.state, "bad"))


def status_of_steps(resolution: Resolution, steps: Sequence[Action]) -> Status:
    """As `status_of`, but for what only its steps show."""
    waiting = [step for step in steps if step.state == State.WAITING]
    if resolution.state == ResolutionState.WAITING and waiting and all(step.customer_only for step in waiting):
        return AWAITING_CUSTOMER
    if resolution.state == ResolutionState.RUNNING:
        troubled = (found for step in steps if (found := status_of(step)).tone == "bad")
        return next(troubled, None) or status_of(resolution)
    return status_of(resolution)
