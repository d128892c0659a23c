"""One value of a record, by the name of its field: cents as money, a timestamp as a time, and a status as words."""

import re
from contextlib import suppress
from datetime import datetime

from counterfoil.canonical import Json
from counterfoil.limits import MAX_NUMBER
from reviewapp.wording import explanations, labels
from sealing.money import Money, digits

_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?", re.ASCII)
_COUNT = re.compile(r"-?(0|[1-9]\d*)", re.ASCII)
_CODE = re.compile(r"[a-z]+(_[a-z]+)+")
# Any other field may hold an id or an account, which is shown exactly.
_CHOICES = (
    "status",
    "state",
    "kind",
    "type",
    "why",
    "reason",
    "problem",
    "verdict",
    "outcome",
    "exception",
    "tool",
    "tools",
)
_CURRENCY_KEYS = ("currency", "currency_code", "currencyCode")


def value(key: str, given: Json, currency: str) -> str:
    if isinstance(given, bool):
        return "yes" if given else "no"
    text = str(given)
    if key.endswith("_minor") and _COUNT.fullmatch(text):
        return _money(text, currency)
    if key.startswith("checks ("):  # what a recheck objected to
        return explanations.explanation(text) or explanations.objection(key)
    if _TIME.fullmatch(text):
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            return f"{moment.day} {moment:%b %Y, %H:%M:%S} {moment.tzname() or ''}".strip()
    if key.rpartition(".")[2].rpartition("_")[2] in _CHOICES and _CODE.fullmatch(text):
        return labels.plain(text).lower()
    return text


def currency_in(record: Json, around: str) -> str:
    """The record's own currency, else that of what is around it, else the only one that its parts name."""
    if not isinstance(record, dict):
        return around
    if own := _own_currency(record):
        return own
    inside = {_own_currency(part) for part in record.values() if isinstance(part, dict)} - {""}
    return around or (inside.pop() if len(inside) == 1 else "")


def _own_currency(record: dict[str, Json]) -> str:
    return next((record[key].upper() for key in _CURRENCY_KEYS if isinstance(record.get(key), str)), "")


def _money(count: str, currency: str) -> str:
    if digits(currency) is None or len(count) > len(str(MAX_NUMBER)):
        return f"{count} in the smallest coin of a currency that is not known"
    return str(Money(amount_minor=int(count), currency=currency))
