"""Amounts: integers of ISO 4217 minor units, with their currency."""

from collections import Counter
from collections.abc import Iterable
from decimal import Decimal

from babel.numbers import get_currency_symbol
from iso4217 import Currency
from pydantic import BaseModel

_DIGITS = {currency.code: currency.exponent for currency in Currency if currency.exponent is not None}


def digits(currency: str) -> int | None:
    """How many decimal places a currency has, or None if it is not one."""
    return _DIGITS.get(currency)


class Money(BaseModel, frozen=True):
    amount_minor: int
    currency: str

    @property
    def major(self) -> Decimal:
        return Decimal(self.amount_minor).scaleb(-(digits(self.currency) or 0))

    def __str__(self) -> str:
        """189.90 BRL, or ¥12,000: a currency with no minor unit gets its symbol."""
        places = digits(self.currency)
        if places is None:
            return f"{self.amount_minor:,} minor units of {self.currency}"
        symbol = get_currency_symbol(self.currency, locale="en")
        if places == 0 and len(symbol) == 1:
            return f"{symbol}{self.amount_minor:,}"
        return f"{self.major:,.{places}f} {self.currency}"


def totals(amounts: Iterable[Money | None]) -> list[Money]:
    sums = Counter[str]()
    for money in filter(None, amounts):
        sums[money.currency] += money.amount_minor
    return [Money(amount_minor=amount, currency=currency) for currency, amount in sorted(sums.items())]
