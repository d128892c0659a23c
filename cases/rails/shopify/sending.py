"""Sending a mutation, and what a refusal proves. Only a certain "no" to the first send is a failure."""

from collections.abc import Callable

from agents.adapters.calling import NotSent
from cases.rails.shopify.admin import Object, readable
from sealing.refusals import Unavailable
from sealing.states import State
from sealing.tools import Attempt, Outcome


def send_once(attempt: Attempt, mutate: Callable[[], Object], read: Callable[[Object], Outcome]) -> Outcome:
    """`read` says what the mutation's data means."""
    try:
        data = mutate()
    except NotSent as error:
        if attempt.number == 1:
            return Outcome(State.FAILED, {"error": str(error)}, retry_after=error.retry_after)
        return Outcome(State.QUARANTINED, {"error": str(error)})
    except Unavailable as error:
        return Outcome(State.QUARANTINED, {"error": str(error)})
    try:  # apart from the above, since from here on a NotSent is about a later read
        with readable():
            return read(data)
    except Unavailable as error:
        return Outcome(State.QUARANTINED, {"error": str(error)})


def refusal(errors: list[Object], *, certain: bool) -> Outcome:
    said = "; ".join(str(error["message"])[:200] for error in errors)
    return Outcome(State.FAILED if certain else State.QUARANTINED, {"error": f"Shopify refused: {said}"})
