"""What a person does next, for every state of an action or a resolution."""

from collections.abc import Sequence
from typing import NamedTuple

from reviewapp.admin.display import url_of
from reviewapp.admin.items import Item
from reviewapp.admin.timeline import Link
from sealing.models import Action, Resolution
from sealing.states import ResolutionState, State, Why

# What is still open, the most pressing first: what to do about it, and the words of the link to its page.
_OPEN = {
    State.QUARANTINED: ("The gate keeps asking. An operator who has found out can attest.", "Say what happened"),
    Why.REVERSED: ("Check what the customer was told, and mark the reversal as seen.", "See the reversal"),
    Why.NEEDS_ATTENTION: ("Do what the provider asks, at the provider.", "See what it asks"),
    ResolutionState.STOPPED: ("A reviewer or an operator finishes the rest, or closes it.", "Finish or close it"),
    State.WAITING: ("It waits for a reviewer.", "Review it"),
    "customer": ("It goes ahead when the customer says yes.", "See what they were offered"),
    State.PENDING: ("Nothing to do yet. The gate keeps asking the provider.", "Follow it"),
    State.DISPATCHING: ("Nothing to do yet. The answer usually comes within seconds.", "Follow it"),
    State.PERMITTED: ("Nothing to do yet. It goes out in its turn, unless payments are frozen.", "Follow it"),
    State.PLANNED: ("Nothing to do yet. It is checked when the steps before it are done.", "Follow it"),
}
_AGAIN = "If it is still owed, the agent must propose it again."
_BACK = "Its case comes back to a person as a manual review."
# What has ended, by its reason or else its state: without a case, and with one if that differs.
_VOIDED: dict[str, tuple[str, str]] = {
    Why.EVIDENCE_REQUESTED: (
        "The agent has the question, and may propose again once it has the answer.",
        "The case waits for the evidence, and is decided again when that comes.",
    ),
    Why.ERASED: ("Its data was erased, so nothing more can be done with it.", ""),
    Why.ALREADY_DONE: ("Another action has already done this. Check that one before anything is paid again.", ""),
    Why.WITHDRAWN: (f"Whoever proposed it took it back. {_AGAIN}", ""),
}
_ENDED: dict[str, tuple[str, str]] = {
    State.DONE: ("Nothing more needs deciding. Check that whoever asked has been told.", ""),
    State.REFUSED: ("The agent was told why, and may propose something else.", ""),
    State.REJECTED: (
        "Check that whoever asked has been told. The same proposal is refused until its facts change.",
        "Check that the customer has been told. If it was a mistake, a reviewer can reopen the case.",
    ),
    State.FAILED: (f"Find the cause at the provider. {_AGAIN}", _BACK),
    State.EXPIRED: (_AGAIN, _BACK),
    State.VOID: (_AGAIN, "Its case is decided again on the present facts, or goes to a person."),
    State.SUPERSEDED: ("Go on with the one that took its place.", ""),
    ResolutionState.RUNNING: ("Its last step has just ended. Look again in a moment.", ""),
    ResolutionState.STOPPED: ("What was done stays done. Anything more needs a new proposal.", ""),
}


class Pressing(NamedTuple):
    item: Item
    words: str
    link: Link


def most_pressing(items: Sequence[Item]) -> Pressing | None:
    """None if nothing is open."""
    found = [(item, row) for item in items for row in (item.row, *item.steps)]
    for need, (words, label) in _OPEN.items():
        for item, row in found:
            if _need(row) == need:
                on_its_own_page = need in (State.QUARANTINED, Why.REVERSED, Why.NEEDS_ATTENTION)
                return Pressing(item, words, Link(label, url_of(row if on_its_own_page else item.row)))
    return None


def needs_a_form(item: Item) -> bool:
    """Whether its own page has something for a person to fill in, though it no longer waits for approval."""
    return _need(item.row) in (State.QUARANTINED, Why.REVERSED, ResolutionState.STOPPED)


def after(row: Action | Resolution, *, has_case: bool) -> str:
    """For what has ended. A row that still says `waiting` is overdue, and has not yet been marked so."""
    state = State.EXPIRED if row.state == State.WAITING else row.state
    by_reason = _VOIDED.get(row.why) if state in (State.VOID, ResolutionState.STOPPED) else None
    without, with_case = by_reason or _ENDED[state]
    return (has_case and with_case) or without


def _need(row: Action | Resolution) -> str:
    if isinstance(row, Resolution):
        return ResolutionState.STOPPED if row.needs_person else ""
    if row.reversed:
        return Why.REVERSED
    if row.why == Why.NEEDS_ATTENTION and row.state == State.PENDING:
        return Why.NEEDS_ATTENTION
    return "customer" if row.state == State.WAITING and row.customer_only else row.state
