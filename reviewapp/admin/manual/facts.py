"""The facts that a reviewer may supply, as fields and in words."""

import re
from typing import Any, get_args

from django import forms

from cases.models.payments import PaymentStatus
from cases.store import supplied
from cases.store.facts import as_currency, field_of
from counterfoil.canonical import Json
from counterfoil.limits import MAX_NAME_CHARS
from reviewapp.admin.characters import escape_of
from reviewapp.admin.review.fields import Amount
from sealing.checks.binding import as_text
from sealing.checks.values import SuppliedFact
from sealing.money import Money

_LABELS = {
    supplied.CURRENCY: "Currency",
    supplied.DESTINATION: "Where the refund goes",
    supplied.WHICH_PAYMENT: "Payment to refund",
    "order.id": "The order's number",
    "order.amount_minor": "The order's amount",
}
_OF_A_PAYMENT = {
    "payment_ref": "Reference of payment {}",
    "status": "Status of payment {}",
    "amount_minor": "Amount of payment {}",
    "refunded_minor": "Already refunded of payment {}",
    "payer": "Who made payment {}",
}


class Currency(forms.CharField):
    def clean(self, value: Any) -> str:
        text = super().clean(value)
        if text and not (text := currency_in(text)):
            raise forms.ValidationError("Give a currency's three letters, such as EUR.")
        return text


def currency_in(text: Json) -> str:
    return field_of({"currency": text}, "currency", as_currency) or ""


def label_of(name: str) -> str:
    if found := re.fullmatch(r"payments\[(\d+)\]\.(\w+)", name):
        return _OF_A_PAYMENT[found[2]].format(int(found[1]) + 1)
    return _LABELS[name]


def field_for(slot: supplied.Slot, currency: str) -> forms.Field:
    label, options = label_of(slot.name), dict[str, Any](required=False)
    if slot.name == supplied.CURRENCY:
        return Currency(label=label, **options)
    if slot.key.endswith("_minor"):
        return Amount(label, currency, zero_allowed=slot.key == "refunded_minor", **options)
    if slot.key == "status":
        statuses = [(status, status.title()) for status in get_args(PaymentStatus)]
        return forms.ChoiceField(label=label, choices=[("", "Choose"), *statuses], **options)
    return forms.CharField(label=label, max_length=MAX_NAME_CHARS, **options)


def in_words(fact: SuppliedFact, currency: str) -> tuple[str, str]:
    is_money = fact.name.endswith("_minor") and currency
    return label_of(fact.name), str(Money(amount_minor=fact.value, currency=currency) if is_money else fact.value)


def on_record(raw: Json) -> str:
    """What the records have in place of a fact."""
    is_blank = raw is None or not as_text(raw).strip()
    return "The records do not give it." if is_blank else f"The records say “{spelt(as_text(raw)[:80])}”."


def spelt(text: str) -> str:
    """For an option of a list, where hidden characters cannot be marked up."""
    return "".join(escape_of(character) or character for character in text)
