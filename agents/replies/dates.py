"""Checking the day on which something is said to have happened. A day to come is an estimate, and is left alone."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

from agents.replies.evidence import Evidence
from agents.replies.reading import Line, Reading
from agents.replies.values import Backing, ClaimVerdict, Finding, Topic

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*\.?"
_DATE = re.compile(
    rf"\b\d{{4}}-(?P<m>\d\d)-(?P<d>\d\d)|\b(?P<month>{_MONTH}) (?P<day>\d\d?)(?!\d)"
    rf"|\b(?P<day_first>\d\d?)(?:st|nd|rd|th)?(?: of)? (?P<month_last>{_MONTH})",
    re.I | re.ASCII,
)
_HAPPENED = re.compile(
    r"\b(?:(?:was|were) (?:\w+ )?(?:\w+ed|made|paid|bought)(?: \w+){0,3} on"
    r"|dates from|(?:placed|created|purchased) on) $",
    re.I,
)
# Seconds since 1970, as some providers give times.
_EPOCH = range(10**9, 4 * 10**9)


def check_dates(reading: Reading, line: Line) -> Iterator[Finding]:
    for hit in _DATE.finditer(line.plain):
        reading.effort.count_mentions()
        if _HAPPENED.search(line.plain, 0, hit.start()) and line.asserts(hit.start()):
            backing = reading.once(_first_by_day).get(_day(hit), ())
            verdict, detail = (
                (ClaimVerdict.BACKED, "") if backing else (ClaimVerdict.UNBACKED, "No receipt has that day.")
            )
            yield Finding(said=hit[0], about=Topic.DATE, verdict=verdict, detail=detail, backing=backing)


def _day(hit: re.Match[str]) -> tuple[int, int]:
    month = hit["m"] or _MONTHS.index((hit["month"] or hit["month_last"])[:3].casefold()) + 1
    return int(month), int(hit["d"] or hit["day"] or hit["day_first"])


def _first_by_day(reading: Reading) -> dict[tuple[int, int], tuple[Backing, ...]]:
    return {day: (where,) for day, where in reversed(list(_days(reading.evidence)))}


def _days(evidence: Evidence) -> Iterator[tuple[tuple[int, int], Backing]]:
    for fact in evidence.facts:
        if isinstance(fact.value, str):
            yield from ((_day(hit), fact.backing) for hit in _DATE.finditer(fact.value))
        elif isinstance(fact.value, int) and fact.value in _EPOCH:
            moment = datetime.fromtimestamp(fact.value, UTC)
            yield (moment.month, moment.day), fact.backing
    for n, message in enumerate(evidence.history.messages):
        yield from ((_day(hit), Backing(origin=f"message:{n}")) for hit in _DATE.finditer(message.text))
    for receipt in evidence.history.receipts[-1:] if evidence.history.actions else ():  # the day of the run's own work
        yield (receipt.at.month, receipt.at.day), Backing(origin=receipt.id)
