"""Stripe's charges, as a case's payments."""

import re

from cases.stripe.account import Account
from cases.stripe.amounts import from_stripe
from cases.stripe.times import time_of
from counterfoil.canonical import Json
from sealing.refusals import Unavailable, Unreadable

_ID = re.compile(r"(ch|py|pi)_[A-Za-z0-9_]{1,250}")


def is_payment_id(ref: str) -> bool:
    return _ID.fullmatch(ref) is not None


def read_payment(account: Account, ref: str, *, order_metadata: str) -> dict[str, Json]:
    """A PaymentIntent is known by its charge's id, so that the two names share one balance and one fence."""
    if not is_payment_id(ref):
        raise Unreadable("a payment_ref is not the id of a Stripe charge or PaymentIntent")
    intent: dict[str, Json] = {}
    if ref.startswith("pi_"):
        intent = _found(account.get(f"/v1/payment_intents/{ref}"))
        if not intent.get("latest_charge"):
            return _payment(intent, "failed" if intent["status"] == "canceled" else "pending", intent["amount"], 0)
        latest = intent["latest_charge"]
        ref = latest["id"] if isinstance(latest, dict) else latest  # the field is expandable
    charge = _found(account.get(f"/v1/charges/{ref}"))
    amount: Json = charge.get("amount_captured", charge["amount"]) if charge["captured"] else charge["amount"]
    payment = _payment(charge, _status(charge), amount, charge["amount_refunded"])
    card = (charge.get("payment_method_details") or {}).get("card") or {}
    metadata = (intent.get("metadata") or {}) | (charge.get("metadata") or {})
    return payment | {
        # A guest has no customer, and the same card is the nearest thing to the same payer.
        "payer": charge.get("customer") or card.get("fingerprint"),
        "destination": charge.get("payment_method") or (charge.get("source") or {}).get("id"),
        "order_id": metadata.get(order_metadata),
    }


def _found(thing: dict[str, Json] | None) -> dict[str, Json]:
    if thing is None:
        raise Unavailable("this Stripe account has no such charge or PaymentIntent")
    return thing


def _payment(thing: dict[str, Json], status: str, amount: int, refunded: int) -> dict[str, Json]:
    return {
        "payment_ref": thing["id"],
        **dict(from_stripe(amount, thing["currency"])),
        "refunded_minor": from_stripe(refunded, thing["currency"]).amount_minor,
        "status": status,
        "received_at": time_of(thing["created"]).isoformat(),
    }


def _status(charge: dict[str, Json]) -> str:
    if charge.get("disputed"):
        return "disputed"
    if charge["status"] == "failed" or (charge.get("refunded") and not charge["captured"]):  # a released hold
        return "failed"
    return "captured" if charge["status"] == "succeeded" and charge["captured"] else "pending"
