"""Times as people write them, without ever guessing a day, a month or a zone."""

import re
from datetime import datetime, timedelta, timezone, tzinfo

from dateutil import parser

# Parsed against two defaults, a time that leaves something out gives two answers.
_DEFAULTS = (datetime(2001, 1, 1, 1, 1), datetime(2002, 3, 2, 2, 2))  # noqa: DTZ001


def read_time(text: str) -> datetime:
    """The time, with a zone only if it was written with one. Raises ValueError, which names the cause."""
    text = text.strip()
    day_orders = (False,) if re.match(r"\d{4}", text) else (False, True)
    try:
        if len(text) > 64:
            raise ValueError
        if re.search(r"(GMT|UTC)\s*[+-]", text):  # dateutil reads GMT+3 as three hours behind
            text = re.sub(r"GMT|UTC", "", text)
        readings = [
            {parser.parse(text, default=default, dayfirst=day_first, tzinfos=_zone) for default in _DEFAULTS}
            for day_first in day_orders
        ]
    except (ValueError, ArithmeticError):
        raise ValueError("not a date and time; write it like 2026-11-02T10:00:00Z") from None
    if len(readings[0]) > 1 or not re.search(r"\d{4}", text):
        raise ValueError("part of the date or time is left out; write it like 2026-11-02T10:00:00Z")
    if readings[0] != readings[-1]:
        raise ValueError("day and month could be either way round; write the year first, like 2026-11-02")
    return readings[0].pop()


def _zone(name: str | None, offset: int | None) -> tzinfo | None:
    if name not in (None, "UTC", "GMT", "Z"):
        raise ValueError  # CST is three different zones
    return None if name is None and offset is None else timezone(timedelta(seconds=offset or 0))
