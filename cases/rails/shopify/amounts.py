"""Converting minor units to and from Shopify's decimal text. Only presentment money is read, and nothing is rounded."""

import re
from collections.abc import Iterable
from fractions import Fraction

from counterfoil.canonical import Json
from sealing.money import Money, digits
from sealing.refusals import Unreadable

_DECIMAL = re.compile(r"[0-9]{1,15}(\.[0-9]{1,15})?")


def to_shopify(amount_minor: int, currency: str) -> str:
    return f"{Money(amount_minor=amount_minor, currency=currency).major:f}"


def currency_of(bag: Json) -> str:
    return str(bag["presentmentMoney"]["currencyCode"])


def from_shopify(bag: Json, currency: str) -> int:
    text, places = bag["presentmentMoney"]["amount"], digits(currency)
    if places is None or currency_of(bag) != currency:
        raise Unreadable("Shopify gave an amount that is not in the order's ISO 4217 currency")
    if not (isinstance(text, str) and _DECIMAL.fullmatch(text)):
        raise Unreadable("Shopify gave an amount that is negative, or is not decimal text")
    amount = Fraction(text) * 10**places
    if amount.denominator != 1:
        raise Unreadable(f"Shopify gave a fraction of the smallest unit of {currency}")
    return int(amount)


def total_of(nodes: Iterable[Json], field: str, currency: str) -> int:
    return sum(from_shopify(node[field], currency) for node in nodes)
