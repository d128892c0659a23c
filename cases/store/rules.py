"""The store's rules: pure functions of the facts, tried before any model."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from cases.store.facts import FactGroup, Facts, as_currency, as_minor, as_price, as_text, as_time, as_word, payer_of
from cases.store.settings import Store

# Sealed with each decision. Raise it whenever a rule's meaning changes.
VERSION = "2"


@dataclass(frozen=True)
class Finding:
    """The tool that a rule calls for and why. With no tool, why the rule does not apply."""

    why: str
    tool: str | None = None
    refund: FactGroup | None = None
    keep: FactGroup | None = None


Rule = Callable[[Facts, Store], Finding]
_UNREADABLE = Finding("A fact that the rule needs is missing or unreadable.")


def duplicate(facts: Facts, store: Store, chosen: str | None = None) -> Finding:
    """`chosen` is the payment that a person would refund. It counts only where the times do not say which is later."""
    order, captured = facts.order(), facts.captured()
    price = order and order.require("amount_minor", as_price)
    if captured is not None and len(captured) != 2:
        return Finding("A duplicate is exactly two captured payments.")
    if order:
        order.require("id", as_text)
    currency = facts.case.require("currency", as_currency)
    facts.case.require("refund_destination", as_text)
    pair = captured or []
    refs = {payment.require("payment_ref", as_text) for payment in pair}
    payers = {payer_of(payment) or payment.require("payer", as_text) for payment in pair}
    amounts = {payment.require("amount_minor", as_price) for payment in pair}
    refunded = {payment.require("refunded_minor", as_minor) for payment in pair}
    other_gaps = bool(facts.gaps)
    times = _times([(payment, "received_at") for payment in pair])
    if tied := len(times) == 2 and times[0] == times[1]:
        for payment in pair:
            payment.add_gap("received_at", "malformed")
        if chosen is None:
            return Finding("The two payments have the same time, so neither is the later.")
    if other_gaps or (facts.gaps and chosen not in refs - {None}):
        return _UNREADABLE
    if len(refs) < 2:
        return Finding("The two payments have one reference.")
    if len(payers) > 1:
        return Finding("The two payments have different payers.")
    if amounts != {price} or any(is_foreign(payment, currency) for payment in pair):
        return Finding("A payment is not the order's amount.")
    if refunded != {0}:
        return Finding("One of the payments has had a refund.")
    invoices = [payment.details.get("invoices") for payment in pair]
    if all(invoices) and invoices[0] != invoices[1]:
        return Finding("The two payments are for different invoices.")
    if tied or len(times) < 2:
        refund, keep = pair if pair[0].ref == chosen else pair[::-1]
        return Finding("The times do not say which payment is the later, so a person chose.", None, refund, keep)
    keep, refund = pair if times[0] < times[1] else pair[::-1]
    if abs(times[0] - times[1]) > store.duplicate_within:
        hours = store.duplicate_within.total_seconds() / 3600
        why = f"The payments are over {hours:g} hours apart, so the later may be a renewal."
        return Finding(why, None, refund, keep)
    why = "One payer paid the order's amount twice; the later payment goes back."
    return Finding(why, "refund_duplicate", refund, keep)


def mismatch(facts: Facts, store: Store) -> Finding:
    order, captured = facts.order(), facts.captured()
    price = order and order.require("amount_minor", as_price)
    if captured is not None and len(captured) != 1:
        return Finding("There is not exactly one captured payment.")
    paid = captured[0].require("amount_minor", as_price) if captured else None
    if not (captured and price and paid):
        return _UNREADABLE
    if _is_refunded_or_foreign(captured[0], facts):
        return Finding("The payment has had a refund, or is in another currency.")
    if not 0 < abs(paid - price) <= store.tolerance_minor:
        return Finding("The payment matches the order." if paid == price else "The difference is above the tolerance.")
    if paid > price:
        return Finding("The payment is over the order's amount, within the tolerance.", "accept_order_keep_credit")
    return Finding("The payment is under the order's amount, within the tolerance.", "accept_order")


def late(facts: Facts, store: Store) -> Finding:
    order, captured = facts.order(), facts.captured()
    if order is None or captured is None:
        return _UNREADABLE
    price, status = order.require("amount_minor", as_price), order.require("status", as_word)
    paid = sum(payment.require("amount_minor", as_price) or 0 for payment in captured)
    times = _times([(order, "expires_at"), *((payment, "received_at") for payment in captured)])
    if facts.gaps:
        return _UNREADABLE
    if status != "awaiting_payment":
        return Finding("The order is no longer awaiting payment.")
    if paid != price or any(_is_refunded_or_foreign(payment, facts) for payment in captured):
        return Finding("What was paid and kept is not the order's amount.")
    if max(times[1:]) - times[0] > store.late_by:
        return Finding("The payment came too long after the order expired.")
    return Finding("The order was paid in full, soon enough after it expired.", "release_order")


NAMES: dict[Rule, str] = {duplicate: "R1", mismatch: "R2", late: "R3"}
BY_EXCEPTION: dict[str, Rule] = {
    "duplicate_payment": duplicate,
    "duplicate_charge": duplicate,
    "amount_mismatch": mismatch,
    "late_payment": late,
}


def rule_for(facts: Facts) -> Rule | None:
    return BY_EXCEPTION.get(facts.case.optional("exception", as_word) or "")


def _times(places: list[tuple[FactGroup, str]]) -> list[datetime]:
    """The readable times. If only some have a zone, the others cannot be compared and become gaps."""
    times = [(group, name, time) for group, name in places if (time := group.require(name, as_time))]
    zoned = [time for _, _, time in times if time.tzinfo]
    for group, name, time in times:
        if zoned and not time.tzinfo:
            group.add_gap(name, "malformed")
    return zoned or [time for _, _, time in times]


def is_foreign(payment: FactGroup, currency: str | None) -> bool:
    return not payment.is_blank("currency") and payment.optional("currency", as_currency) != currency


def _is_refunded_or_foreign(payment: FactGroup, facts: Facts) -> bool:
    refunded = not payment.is_blank("refunded_minor") and payment.optional("refunded_minor", as_minor) != 0
    return refunded or is_foreign(payment, facts.case.optional("currency", as_currency))
