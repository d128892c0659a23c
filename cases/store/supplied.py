"""The facts of a case that a reviewer may supply, and a run's receipts as they read with those filled in. Pure."""

import re
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from typing import NamedTuple

from cases.rails.base import KnowsPayments
from cases.store import rules
from cases.store.binding import CannotBind
from cases.store.facts import (
    FactGroup,
    Facts,
    as_currency,
    as_minor,
    as_price,
    as_status,
    as_text,
    field_of,
    payments_in,
)
from cases.store.settings import rail_of, store_of
from counterfoil.canonical import Json
from sealing.actions.supplied import DESTINATION
from sealing.checks.values import RunHistory, SuppliedFact
from sealing.policy import Policy

CURRENCY, WHICH_PAYMENT = "currency", "payment_ref"
Reader = Callable[[Json], Json]
_OF_A_CASE: dict[str, Reader] = {CURRENCY: as_currency, DESTINATION: as_text, WHICH_PAYMENT: as_text}
_OF_AN_ORDER: dict[str, Reader] = {"id": as_text, "amount_minor": as_price}
_OF_A_PAYMENT: dict[str, Reader] = {
    "payment_ref": as_text,
    "status": as_status,
    "amount_minor": as_price,
    "refunded_minor": as_minor,
    "payer": as_text,
}


class Slot(NamedTuple):
    """A place in a case's facts."""

    name: str  # as a gap is named
    holder: dict[str, Json]
    read: Reader

    @property
    def key(self) -> str:
        return re.sub(r".*\.", "", self.name)

    @property
    def raw(self) -> Json:
        return self.holder.get(self.key)

    @property
    def value(self) -> Json:
        return field_of(self.holder, self.key, self.read)


def missing(history: RunHistory, policy: Policy) -> list[Slot]:
    """The facts that a refund needs, and that the records lack or give unreadably."""
    facts = Facts(history)
    needed = []
    if not (payments := refundable(facts)):
        return []
    for slot in _slots(facts.case.raw, facts.case.raw, policy):
        if slot.name == WHICH_PAYMENT:
            wanted = len(payments) > 1
        elif slot.key == "payer":  # only a duplicate rests on who paid
            wanted = slot.holder in payments and len(payments) == 2 and rules.rule_for(facts) is rules.duplicate
        else:
            wanted = not slot.name.startswith("payments") or slot.holder in payments
        if wanted and slot.value is None:
            needed.append(slot)
    return needed


def filled_in(history: RunHistory, supplied: Sequence[SuppliedFact], policy: Policy) -> RunHistory:
    """A fact fills only the very gap that its supplier saw. Any other word from the records since stops the action."""
    if not supplied:
        return history
    latest = {read.tool: read for read in history.receipts if not read.reported}
    reads = [latest.get(tool) for tool in ("get_order", "get_payments")]
    outputs: list[Json] = [deepcopy(read.output) if read and read.answered else {} for read in reads]
    slots = {slot.name: slot for slot in _slots(outputs[0], outputs[1], policy)}
    for fact in supplied:
        slot = slots.get(fact.name)
        if slot and slot.value is None and slot.raw == fact.was:
            slot.holder[slot.key] = fact.value
        elif slot is None or slot.value != fact.value:
            raise CannotBind("fact_on_record", "The records now differ from a fact that was supplied.", fact.name)
    filled = {read.id: output for read, output in zip(reads, outputs, strict=True) if read and read.answered}
    receipts = (
        read.model_copy(update={"output": filled[read.id]}) if read.id in filled else read for read in history.receipts
    )
    return history.model_copy(update={"receipts": tuple(receipts)})


def is_supplied(supplied: Sequence[SuppliedFact], facts: Facts, payment: FactGroup, key: str) -> bool:
    """Whether this field of a payment is a reviewer's word. `facts` are those that `filled_in` gave."""
    names = {f"payments[{index}].{key}" for index, raw in enumerate(payments_in(facts.case.raw)) if raw == payment.raw}
    return any(fact.name in names for fact in supplied)


def as_a_duplicate(history: RunHistory, policy: Policy, *, choosing: bool) -> rules.Finding:
    """What the duplicate rule finds at best, once a reviewer fills every gap and, with `choosing`, picks one."""
    facts = Facts(history)
    records = [facts.case.raw.get("order"), *refundable(facts)]

    def stored(key: str, read: Reader, otherwise: Json) -> Json:
        return next(filter(None, (field_of(raw, key, read) for raw in records)), otherwise)

    best = {"status": "captured", "refunded_minor": 0, "amount_minor": stored("amount_minor", as_price, 1)}
    best |= {"payer": stored("payer", as_text, "payer"), CURRENCY: stored(CURRENCY, as_currency, "USD")}
    guesses = [
        SuppliedFact(name=slot.name, value=best.get(slot.key, slot.name), was=slot.raw, by="", evidence="")
        for slot in missing(history, policy)
        if slot.name != WHICH_PAYMENT
    ]
    facts = Facts(filled_in(history, guesses, policy))
    refs = (field_of(raw, "payment_ref", as_text) for raw in refundable(facts))
    return rules.duplicate(facts, store_of(policy), next(refs, None) if choosing else None)


def refundable(facts: Facts) -> list[Json]:
    """The payments that are captured, or may be."""
    listed = (raw for raw in payments_in(facts.case.raw) if isinstance(raw, dict))
    return [raw for raw in listed if field_of(raw, "status", as_status) in ("captured", None)]


def _slots(of_order: dict[str, Json], of_payments: dict[str, Json], policy: Policy) -> Iterator[Slot]:
    yield Slot(CURRENCY, of_order, _OF_A_CASE[CURRENCY])
    yield Slot(WHICH_PAYMENT, of_payments, _OF_A_CASE[WHICH_PAYMENT])
    if isinstance(order := of_order.get("order"), dict) and order:
        yield from (Slot(f"order.{key}", order, read) for key, read in _OF_AN_ORDER.items())
    if isinstance(rail_of(policy), KnowsPayments):  # only the provider says what was paid, and where it goes back to
        return
    yield Slot(DESTINATION, of_payments, _OF_A_CASE[DESTINATION])
    for index, payment in enumerate(payments_in(of_payments)):
        if isinstance(payment, dict):
            yield from (Slot(f"payments[{index}].{key}", payment, read) for key, read in _OF_A_PAYMENT.items())
