"""Invented cases, made fresh so that they are always inside the refund window."""

from datetime import timedelta
from pathlib import Path

from django.utils import timezone

SHARED = Path(__file__).resolve().parents[3] / "shared" / "data"


def ago(**span):
    return (timezone.now() - timedelta(**span)).replace(microsecond=0).isoformat()


def payment(ref="pay-1", amount=10_000, **changes):
    fields = {"payer": "cus-1", "status": "captured", "refunded_minor": 0, "received_at": ago(hours=3)}
    return {"payment_ref": ref, "amount_minor": amount} | fields | changes


def order(id="o-1", amount=10_000, **changes):
    return {"id": id, "amount_minor": amount, "status": "paid", "expires_at": ago(hours=4)} | changes


def case(case_id="c-1", **changes):
    """USD 100.00, paid once, for an item that arrived broken."""
    return {
        "case_id": case_id,
        "exception": "damaged_item",
        "currency": "USD",
        "order": order(f"o-{case_id}"),
        "payments": [payment(f"pay-{case_id}")],
        "refund_destination": "acct-1",
        "payer_history": {"orders_90d": 4, "disputes_90d": 0},
        "evidence": {"customer_message": "The lid is cracked."},
    } | changes


def duplicate(case_id="c-1", **changes):
    pair = [payment(f"first-{case_id}"), payment(f"second-{case_id}", received_at=ago(hours=2))]
    return case(case_id, exception="duplicate_payment", payments=pair) | changes
