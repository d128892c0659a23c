"""A refund's transactions. A `Refund` is only a record: money has moved once a transaction of it has succeeded."""

import re
from datetime import datetime
from typing import NamedTuple

from cases.rails.shopify import queries
from cases.rails.shopify.admin import Admin, Object
from cases.rails.shopify.amounts import currency_of, from_shopify

GIFT_CARD, STORE_CREDIT = "gift_card", "shopify_store_credit"  # gateways
SUCCEEDED, FAILED = "SUCCESS", ("FAILURE", "ERROR")  # any other status is unfinished
_ACTION_ID = re.compile(r"act_\w+", re.ASCII)


class Payout(NamedTuple):
    to: str  # the payment that is refunded, or STORE_CREDIT for new credit
    amount_minor: int
    currency: str
    status: str

    @property
    def failed(self) -> bool:
        return self.status in FAILED


class Effect(NamedTuple):
    refund: Object
    payouts: list[Payout]
    is_repeat: bool  # an earlier effect names the same action


def effects_in(admin: Admin, refunds: list[Object]) -> list[Effect]:
    """Oldest first. A refund that follows a failed transaction of its action is a person paying the rest."""
    effects, latest = [], dict[str, Effect]()
    for refund in sorted(refunds, key=lambda refund: datetime.fromisoformat(refund["createdAt"])):
        earlier = latest.get(name := action_of(refund) or refund["id"])
        if earlier and any(payout.failed for payout in earlier.payouts):
            earlier.payouts.extend(payouts_of(admin, refund))
        else:
            latest[name] = Effect(refund, payouts_of(admin, refund), is_repeat=earlier is not None)
            effects.append(latest[name])
    return effects


def payouts_of(admin: Admin, refund: Object) -> list[Payout]:
    listed = admin.all_of(refund, queries.REFUND_TRANSACTIONS)
    return [_payout(transaction) for transaction in listed if transaction["kind"] == "REFUND"]


def action_of(refund: Object) -> str:
    """Shopify has no metadata, so the note names the action. Staff can write notes too: it is a hint, not proof."""
    note = (refund["note"] or "").strip()
    return note if _ACTION_ID.fullmatch(note) else ""


def _payout(transaction: Object) -> Payout:
    parent, currency = transaction["parentTransaction"] or {}, currency_of(transaction["amountSet"])
    is_new_credit = transaction["gateway"] == STORE_CREDIT and parent.get("gateway") != STORE_CREDIT
    to = STORE_CREDIT if is_new_credit else parent.get("id", "")
    return Payout(to, from_shopify(transaction["amountSet"], currency), currency, transaction["status"])
