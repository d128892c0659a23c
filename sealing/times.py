"""Times as people write them, without ever guessing a day, a month or a zone."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta, timezone, tzinfo

from dateutil import parser

from counterfoil.limits import MAX_TIME_CHARS

# Machines whose clocks differ by less are not taken for wrong.
CLOCK_SLACK = timedelta(seconds=5)
_EXAMPLE = "2026-11-02T10:00:00Z"
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?")
_YEAR_FIRST = re.compile(r"^\d{4}|(?<![\d:.+-])\d{4}[./-]\d\d?[./-]\d")
_OFFSET = re.compile(r"(?<=\d:\d\d)([^+-]*)[+-]\d{4}\b")
# Parsed against two defaults, a time that leaves something out gives two answers.
_DEFAULTS = (datetime(2001, 1, 1, 1, 1), datetime(2002, 3, 2, 2, 2))  # noqa: DTZ001


def read_time(text: str, *, day_first: bool | None = None) -> datetime:
    """The time, with a zone only if it was written with one. Raises ValueError, which names the cause."""
    text = text.strip()
    if _ISO.fullmatch(text):
        return datetime.fromisoformat(text)
    if len(text) > MAX_TIME_CHARS:
        raise ValueError("too long for a date and time")
    orders = [False] if _YEAR_FIRST.search(text) else [False, True] if day_first is None else [day_first]
    readings = [{_parse(text, default, order) for default in _DEFAULTS} for order in orders]
    if len(readings[0]) > 1:
        raise ValueError(f"part of the date or time is left out; write it like {_EXAMPLE}")
    if not re.search(r"\d{4}", _OFFSET.sub(r"\1", text)):
        raise ValueError(f"a year of two digits could be the day; write it like {_EXAMPLE}")
    if readings[0] != readings[-1]:
        raise ValueError(f"day and month could be either way round; write it like {_EXAMPLE}")
    return readings[0].pop()


def day_comes_first(column: Iterable[str]) -> bool | None:
    """The order that a date such as 20/11/2026 proves. None if the column proves neither order, or both."""
    starts = (match for text in column if (match := re.match(r"\s*(\d\d?)[./-](\d\d?)[./-]\d{4}", text)))
    proofs = {int(match[1]) > 12 for match in starts if max(int(match[1]), int(match[2])) > 12}
    return proofs.pop() if len(proofs) == 1 else None


def _parse(text: str, default: datetime, day_first: bool) -> datetime:
    try:
        # Drop GMT and UTC, because dateutil reads GMT+3 as three hours behind.
        plain = re.sub(r"(GMT|UTC)\s*(?=[+-])", "", text.upper())
        moment = parser.parse(plain, default=default, dayfirst=day_first, tzinfos=_zone)
        moment.utcoffset()
    except (ValueError, ArithmeticError):
        raise ValueError(f"not a date and time; write it like {_EXAMPLE}") from None
    return moment


def _zone(name: str | None, offset: int | None) -> tzinfo | None:
    if name not in (None, "UTC", "GMT", "Z"):
        raise ValueError  # CST is three different zones
    return None if name is None and offset is None else timezone(timedelta(seconds=offset or 0))
