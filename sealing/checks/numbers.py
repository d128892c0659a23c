"""Reading the numbers in arguments, records and people's messages."""

import re
from collections.abc import Iterator
from decimal import Decimal

from counterfoil.canonical import Json
from counterfoil.limits import MAX_NUMBER
from sealing.money import digits

# No currency has more decimal places.
PLACES = 4
_PLAIN = re.compile(r"[0-9]{1,16}(?:\.[0-9]{1,16})?")

# 1,200.50 and 1'200.50; 1.200,50; 1200.50 and 1200,50. A longer run of digits is an account, not an amount.
_FIGURE = re.compile(
    r"""
    (?<![\w/@#+-]) (?<!\w[.,:'])
    (?P<code>[A-Z]{3})?
    (?: (?P<grouped> [1-9][0-9]{0,2} (?:[,'][0-9]{3})+ (?:\.[0-9]{1,2})? )
      | (?P<continental> [1-9][0-9]{0,2} (?:\.[0-9]{3})+ ,[0-9]{1,2} )
      | (?P<plain> (?:0|[1-9][0-9]{0,6}) (?:[.,][0-9]{1,2})? ) )
    (?P<code_after>[A-Z]{3})?
    (?! \w | [.,:'/@+-]\w )
    """,
    re.VERBOSE,
)
_PERCENT = re.compile(r" ?(?:%|per ?cent\b)", re.IGNORECASE)
_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_LABELS = "account|card|code|id|invoice|no|number|order|ref|reference|transaction|year"
# What marks a number as something else: a month or a label, a state before its postcode, or a group of a longer number.
_OTHER_BEFORE = re.compile(rf"(?:\b(?i:{_MONTHS}|{_LABELS}|in|since)[.:]?|\b[A-Z]{{2}}|\b[0-9]{{3,4}}) $")
# After a number, a name makes it a house number or a day.
_OTHER_AFTER = re.compile(r" (?:[0-9]{3,4}\b|(?!Euro|Dollar|Pound|Franc|Yen)[A-Z][a-z])")
# Enough of the text before a number for the longest word above.
_CONTEXT_CHARS = 16


def read_number(value: Json) -> Decimal | None:
    """A JSON number, or text such as "189.90". None if it is negative, has too many places, or is anything else."""
    text = repr(value) if type(value) in (int, float) else value
    if not isinstance(text, str) or not _PLAIN.fullmatch(text := text.strip()):
        return None
    number = Decimal(text)
    return number if number <= MAX_NUMBER and number == round(number, PLACES) else None


def read_major(value: Json, places: int) -> int | None:
    """Major units as minor units, exactly. Text may not have spare decimals: "1.200" is 1,200 in much of the world."""
    if (number := read_number(value)) is None:
        return None
    if isinstance(value, str) and (value != value.strip() or len(value.partition(".")[2]) > places):
        return None
    minor = number.scaleb(places)
    return int(minor) if minor % 1 == 0 and minor <= MAX_NUMBER else None


def as_count(number: Decimal) -> int:
    """Ten-thousandths, since a tally is an integer. Capped at the most that a record can store."""
    return min(int(number.scaleb(PLACES)), MAX_NUMBER)


def spell(number: Decimal) -> str:
    """One spelling for 50, 50.0 and 50.00."""
    return f"{number.normalize():f}"


def amounts_in(text: str) -> Iterator[Decimal]:
    """In major units. A number that could be read in two ways, such as 1.200, is left out."""
    for match, number in _figures(text):
        before = text[max(0, match.start() - _CONTEXT_CHARS) : match.start()]
        after = _PERCENT.match(text, match.end()) or _OTHER_AFTER.match(text, match.end())
        if not after and not _OTHER_BEFORE.search(before):
            yield number


def percentages_in(text: str) -> Iterator[Decimal]:
    return (number for match, number in _figures(text) if _PERCENT.match(text, match.end()))


def _figures(text: str) -> Iterator[tuple[re.Match[str], Decimal]]:
    for match in _FIGURE.finditer(text):
        if match["grouped"]:
            written = re.sub("[,']", "", match["grouped"])
        else:
            written = (match["plain"] or match["continental"].replace(".", "")).replace(",", ".")
        codes = filter(None, (match["code"], match["code_after"]))
        if all(digits(code) is not None for code in codes) and (number := read_number(written)):
            yield match, number
