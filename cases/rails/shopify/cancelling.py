"""Cancelling an order, with no refund. `orderCancel` takes no idempotency key, and ends in a job of its own."""

from dataclasses import replace

from cases.rails.shopify import queries
from cases.rails.shopify.admin import Admin, Object, readable
from cases.rails.shopify.sending import refusal, send_once
from sealing.states import State
from sealing.tools import Attempt, Outcome


def send(admin: Admin, attempt: Attempt) -> Outcome:
    def read(data: Object) -> Outcome:
        job, errors = data["orderCancel"].get("jobResult"), data["orderCancel"]["orderCancelUserErrors"]
        if errors:
            broke = any(error["code"] == "INTERNAL_ERROR" for error in errors)
            return refusal(errors, certain=attempt.number == 1 and not (job or broke))
        # The gate's look-ups follow the job to its end.
        return Outcome(State.PENDING, {"order_id": attempt.input["order_id"], "cancelled": False}, job["id"])

    return send_once(attempt, lambda: admin.send(queries.ORDER_CANCEL, **attempt.request), read)


@readable()
def find(admin: Admin, attempt: Attempt) -> Outcome | None:
    """The job is read first, so that the order is no older than what the job said of it."""
    job, order_id = None, attempt.input["order_id"]
    if attempt.provider_ref:
        job = admin.read(queries.JOB, id=attempt.provider_ref)["node"]  # null once Shopify has forgotten it
    order, status = admin.order(queries.CANCELLATION, order_id), job["status"] if job else None
    is_ours = status == "SUCCEEDED" or (order["cancellation"] or {}).get("staffNote") == attempt.action_id
    if order["cancelledAt"] and is_ours:
        return Outcome(State.DONE, {"order_id": order_id, "cancelled": True}, attempt.provider_ref)
    if job and status == "FAILED":
        return replace(refusal(job["errors"], certain=True), provider_ref=attempt.provider_ref)
    if order["cancelledAt"] and not job:
        # They may have refunded it too, so the steps that follow must not run on their own.
        return Outcome(State.FAILED, {"error": "somebody else cancelled the order"}, attempt.provider_ref)
    return Outcome(State.PENDING, {"order_id": order_id, "cancelled": False}, attempt.provider_ref) if job else None
