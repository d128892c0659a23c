"""The simulator's manual capture and transfers. Importing this adds their routes."""

import time

from tests.support.stripe.server import Rejection, route

WEEK = 7 * 86400
_INTENT = {"amount", "currency", "payment_method", "customer", "capture_method", "confirm", "transfer_group"}
_INTENT |= {"error_on_requires_action", "automatic_payment_methods", "expand", "metadata"}


def lapse(stripe, intent):
    """The card's hold runs out, or the intent is cancelled from the dashboard."""
    intent.update(status="canceled", amount_capturable=0)


def capture(stripe, intent, amount):
    """Called by a test, it is a capture from the dashboard. What is not captured is let go."""
    intent.update(status="succeeded", amount_received=amount, amount_capturable=0)
    stripe.objects[intent["latest_charge"]].update(captured=True, amount_captured=amount)


def _only(params, known):
    if unknown := params.keys() - known:
        raise Rejection(400, f"Received unknown parameter: {min(unknown)}", code="parameter_unknown", stored=False)


def _held(stripe, id):
    intent = stripe.find("payment_intent", id)
    card = stripe.objects[intent["latest_charge"]]["payment_method_details"]["card"]
    if intent["status"] == "requires_capture" and time.time() >= card["capture_before"]:
        lapse(stripe, intent)
    if intent["status"] != "requires_capture":
        raise Rejection(400, f"This PaymentIntent is {intent['status']}.", code="payment_intent_unexpected_state")
    return intent


def _expanded(stripe, intent, params):
    wanted = "latest_charge" in params.get("expand", {}).values()
    return intent | ({"latest_charge": stripe.objects[intent["latest_charge"]]} if wanted else {})


@route("POST", "/v1/payment_intents")
def _authorize(stripe, params):
    _only(params, _INTENT)
    assert (params["capture_method"], params["confirm"].lower()) == ("manual", "true")
    amount, method, declined = (
        int(params["amount"]),
        params["payment_method"],
        params["payment_method"].endswith("declined"),
    )
    common = {"amount": amount, "currency": params["currency"], "payment_method": method}
    intent = stripe.add("pi", "payment_intent", **common, amount_received=0, metadata=params.get("metadata", {}))
    card = {"capture_before": int(time.time()) + getattr(stripe, "holds_last", WEEK)}
    charge = stripe.charge(
        **common,
        payment_intent=intent["id"],
        status="failed" if declined else "succeeded",
        captured=False,
        amount_captured=0,
        payment_method_details={"type": "card", "card": card},
    )
    intent.update(status="requires_payment_method" if declined else "requires_capture", latest_charge=charge["id"])
    if declined:
        raise Rejection(402, "Your card was declined.", type="card_error", code="card_declined")
    return _expanded(stripe, intent, params)


@route("GET", "/v1/payment_intents")
def _intents(stripe, params):
    return stripe.page("payment_intent", params)


@route("POST", r"/v1/payment_intents/([^/]+)/capture")
def _capture(stripe, params, id):
    _only(params, {"amount_to_capture", "metadata"})
    intent = _held(stripe, id)
    if (amount := int(params.get("amount_to_capture", intent["amount"]))) > intent["amount"]:
        raise Rejection(400, "The amount is above what can be captured.", code="amount_too_large")
    capture(stripe, intent, amount)
    intent["metadata"] |= params.get("metadata", {})
    return intent


@route("POST", r"/v1/payment_intents/([^/]+)/cancel")
def _cancel(stripe, params, id):
    _only(params, {"cancellation_reason"})
    lapse(stripe, intent := _held(stripe, id))
    return intent


@route("POST", "/v1/transfers")
def _transfer(stripe, params):
    _only(params, {"amount", "currency", "destination", "source_transaction", "transfer_group", "metadata"})
    charge, amount = stripe.find("charge", params["source_transaction"]), int(params["amount"])
    sent = sum(it["amount"] - it["amount_reversed"] for it in stripe.all("transfer", source_transaction=charge["id"]))
    if params["destination"].endswith("declined"):
        raise Rejection(400, "The account cannot receive transfers.", code="insufficient_capabilities_for_transfer")
    if sent + amount > charge["amount_captured"]:
        raise Rejection(400, "Transfers must not exceed their source's amount.", param="amount")
    return stripe.add("tr", "transfer", **params | {"amount": amount, "amount_reversed": 0, "reversed": False})


@route("GET", "/v1/transfers")
def _transfers(stripe, params):
    return stripe.page("transfer", params, "transfer_group", "destination")
