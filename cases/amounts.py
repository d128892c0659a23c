"""Amounts in major units as spreadsheets write them, without ever guessing where the decimal mark is."""

import re
from collections.abc import Iterable

from counterfoil.limits import MAX_NUMBER
from sealing.money import digits

# A sign may be only the spreadsheet's format for money, whatever the currency. A code says which it is.
_CODE = re.compile(r"^[A-Z]{3}(?![A-Z])|(?<![A-Z])[A-Z]{3}$", re.I)
_SIGN = re.compile(r"^[A-Z]{0,2}[$€£¥₹₩]|[$€£¥₹₩]$")
# The spaces and apostrophes that some locales group thousands with. "12 50" is not 1250.
_GROUPING = re.compile(r"(?<=[0-9])[\s'\u2019](?=[0-9]{3}(?![0-9]))")
_BY_MARK = {
    ".": re.compile(r"([0-9]{0,16}|[1-9][0-9]{0,2}(?:,[0-9]{2,3}){0,5},[0-9]{3})(?:\.([0-9]{0,6}))?"),
    ",": re.compile(r"([0-9]{0,16}|[1-9][0-9]{0,2}(?:\.[0-9]{3}){1,5})(?:,([0-9]{0,6}))?"),
}


def decimal_mark(column: Iterable[str]) -> str | None:
    """The mark that a column's own amounts prove it uses. None if they prove nothing, or both."""
    proofs = {mark for text in column if len(found := _readings(text)) == 1 for mark in found}
    return proofs.pop() if len(proofs) == 1 else None


def read_major(text: str, currency: str, *, mark: str | None = None) -> int:
    """Minor units. Raises ValueError, which names the cause."""
    if any(code.upper() != currency for code in _CODE.findall(text.strip())):
        raise ValueError(f"not an amount in {currency}; write it like 1234.00")
    places, found = digits(currency) or 0, _readings(text)
    if len(set(found.values())) > 1:  # 1,234 or 1.234
        # A currency with no fraction settles it; otherwise only the rest of the column can.
        mark = next(each for each, (_, fraction) in found.items() if not fraction) if places == 0 else mark
        if mark is None:
            raise ValueError("the mark could be decimal or for thousands; write the amount like 1234.00")
        found = {mark: found[mark]}
    if not found:
        raise ValueError("not an amount; write it like 1234.00")
    whole, fraction = next(iter(found.values()))
    if fraction[places:].strip("0"):
        raise ValueError(f"more decimal places than {currency} has")
    if (minor := int(f"0{whole}{fraction[:places].ljust(places, '0')}")) > MAX_NUMBER:
        raise ValueError("too large")
    return minor


def _readings(text: str) -> dict[str, tuple[str, str]]:
    """The whole and fractional digits under each decimal mark that makes sense of the text."""
    bare = _GROUPING.sub("", _SIGN.sub("", _CODE.sub("", text.strip()).strip()).strip())
    matches = {mark: pattern.fullmatch(bare) for mark, pattern in _BY_MARK.items() if re.search("[0-9]", bare)}
    return {mark: (re.sub("[.,]", "", it[1]), it[2] or "") for mark, it in matches.items() if it}
