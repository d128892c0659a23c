"""The gate's codes in a support lead's words. A code that is not listed is shown without its underscores."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from django.contrib.auth.models import User

from sealing.actions.later_messages import LATER_MESSAGE
from sealing.actions.memory import BEYOND_DECISION, DECLARED_BEFORE
from sealing.actions.restore_holds import RESTORED
from sealing.checks.judge import GAP_WORDS
from sealing.checks.values import NEEDS_CONFIRMATION, Gap, Reason
from sealing.models import Action, Resolution
from sealing.money import Money
from sealing.states import ResolutionState, State, Why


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
_HEADLINES = {"escalate": "Manual review", "helpdesk_post": "Post on a ticket", "helpdesk_unposted": "Not posted"}
_TENDERS = {"card": "Card", "gift_card": "Gift card", "store_credit": "Store credit balance"}
# These reasons only say that a person must look. They say nothing about the case.
USUAL_REASONS = ("needs_approval", "escalation", "amendment", "other_step", NEEDS_CONFIRMATION)
_REASONS = {
    "needs_approval": "Policy asks for a person",
    "no_rule": "No rule covers it",
    "gap": "Missing evidence",
    "ungrounded": "A value has no trusted source",
    "not_equal": "A value differs from the record",
    "two_people": "Needs two people",
    "outside_window": "Outside the refund window",
    "above_balance": "More than the payment has left",
    "check_error": "A check could not run",
    "escalation": "Handed to a person",
    "fenced": "Another action is open on it",
    LATER_MESSAGE: "A message came in after the proposal",
    BEYOND_DECISION: "Goes beyond an earlier decision",
    Why.APPROVER_LEFT: "An approver is no longer a reviewer",
    DECLARED_BEFORE: "Evidence was declared missing earlier",
    "unbounded": "No record bounds the amount",
    "money_unseen": "No budget can see what it moves",
    RESTORED: "The database was restored from a backup",
    "proposal_refused": "The agent's proposal was refused",
    NEEDS_CONFIRMATION: "Needs the customer's yes",
    "resumed": "A person asked to finish a resolution",
    "other_step": "Another step of its resolution waits or was refused",
    Why.RESOLUTION_STOPPED: "A resolution stopped part of the way",
    "ticket_unread": "The ticket could not be read",
    "not_posted": "A note or reply was not posted",
    "no_longer_true": "The reply was no longer true",
    "reply_failed": "The reply did not pass its check",
    "reply_too_long": "The reply was too long for the helpdesk",
    "ticket_gone": "The ticket is no longer in the helpdesk",
    "ticket_closed": "The ticket is closed",
    "other_requester": "The ticket has another requester",
    "second_remedy": "An item has already had a remedy",
    "no_order": "The order is not this customer's, or was not found",
    "unknown_line": "The order has no such item",
    "incomplete_records": "The records are incomplete",
    "capped": "The order has less left than the items cost",
    "order_cancelled": "The order is cancelled",
    "already_cancelled": "The order was already cancelled",
    "already_shipped": "The order has already shipped",
    "cancelled_unrefunded": "A paid order would be cancelled with no refund",
}
_TOOL = re.compile(r"^\w+(?= would be refused)|(?<=checks refused )\w+(?=:)|(?<=approve every )\w+(?=\.)")
_ADVICE = re.compile(
    r"(?<=\. )(?:Propose it|Call|First call|Give) [^{.]*\{.*?\}(?: at most)?\.|: call \w+ with \{.*?\}(?=\.)"
)
_DECIDERS = {
    "agent": "the agent",
    "gate": "the gate",
    "person": "a reviewer",
    "reconcile": "nobody: reconciliation found it at the provider",
    "scripted": "a scripted agent",
    "recorded": "a model's recorded run",
}


def plain(code: str) -> str:
    """`refund_charge` and `refundCharge` as Refund charge. An abbreviation keeps its capitals."""
    if re.fullmatch(r"[a-z][A-Za-z0-9_]*", code):
        code = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", code)
        code = re.sub(r"(?<= )[A-Z](?=[a-z])", lambda initial: initial[0].lower(), code)
    text = code.replace("_", " ")
    return text[:1].upper() + text[1:]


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
    if action.escalation and action.state == State.DONE:
        return Status("Closed", "good")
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


def headline(action: Action) -> str:
    return _HEADLINES.get(action.tool) or plain(action.tool) or "A tool that the policy lacks"


def with_amount(action: Action) -> str:
    return headline(action) + (f", {action.money}" if action.money else "")


def amounts(totals: Iterable[Money]) -> str:
    return " and ".join(map(str, totals))


def tender(kind: str) -> str:
    return _TENDERS.get(kind, "Other payment")


def for_people(reason: Reason) -> Reason:
    return reason.model_copy(update={"detail": explanation(reason.detail)})


def explanation(detail: str) -> str:
    """Without the call that it advises an agent to make, and with its tool's name in words."""
    detail = _TOOL.sub(lambda tool: f"“{plain(tool[0])}”", detail)
    return _ADVICE.sub("", detail).strip()


def reason(code: str) -> str:
    return _REASONS.get(code) or plain(code)


def field(path: str) -> str:
    """`payments[1].received_at` as Payment 2 (received at). Anything that is not such a path stays as it is."""
    path = path.removeprefix("$.")
    if not re.fullmatch(r"[a-z][\w.\[\]]*", path, re.ASCII):
        return path
    counted = re.sub(r"s?\[(\d{1,9})\]", lambda index: f" {int(index[1]) + 1}", path.removesuffix("_minor"))
    head, *rest = counted.split(".")
    return plain(f"{head} ({', '.join(rest)})" if rest else head)


def gap(gap: Gap) -> str:
    return f"{field(gap.name)} {GAP_WORDS[gap.why]}"


def read(tool: str) -> str:
    return plain(tool.removeprefix("get_"))


def decider(by: str) -> str:
    return _DECIDERS.get(by) or by.replace(":", " ")


def names(actors: Iterable[str]) -> dict[str, str]:
    """The logins behind the ledger's `user:N`, in one query."""
    ids = {actor.removeprefix("user:") for actor in actors if actor.startswith("user:")}
    return {f"user:{id}": name for id, name in User.objects.filter(id__in=ids).values_list("id", "username")}
