"""Finding the amounts and ids in a text, however they are written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from sealing.money import digits

# Amounts are compared as integers of this many to the major unit: no currency has more than four decimal places.
UNIT = 10_000

_DOLLARS = "USD CAD AUD NZD SGD HKD MXN ARS CLP COP TWD"
_SIGNS = {
    "R$": "BRL", "US$": "USD", "CA$": "CAD", "C$": "CAD", "AU$": "AUD", "A$": "AUD", "MX$": "MXN", "$": _DOLLARS,
    "€": "EUR", "£": "GBP", "¥": "JPY CNY", "円": "JPY", "₹": "INR", "₩": "KRW", "₺": "TRY", "₪": "ILS", "₦": "NGN",
    "NZ$": "NZD", "HK$": "HKD", "S$": "SGD", "¢": "", "zł": "PLN", "Kč": "CZK",
    "₽": "RUB", "Rp.": "IDR", "Rp": "IDR", "ر.س": "SAR", "د.إ": "AED", "ج.م": "EGP", "ドル": _DOLLARS, "ユーロ": "EUR",
}  # fmt: skip
# By the stem of each name, to which a language may add a short ending.
_NAMES = {
    "dollar": _DOLLARS, "buck": _DOLLARS, "dólar": _DOLLARS, "dolar": _DOLLARS, "доллар": _DOLLARS, "دولار": _DOLLARS,
    "euro": "EUR", "евро": "EUR", "يورو": "EUR", "yen": "JPY", "reai": "BRL", "rupee": "INR", "yuan": "CNY",
    "quid": "GBP", "peso": "MXN ARS CLP COP PHP", "franc": "CHF", "franken": "CHF", "rupiah": "IDR", "руб": "RUB",  # noqa: RUF001
    "pound": "GBP", "kr": "SEK NOK DKK", "usd": "USD", "eur": "EUR", "gbp": "GBP", "brl": "BRL", "\u0440": "RUB",
    "ريال": "SAR QAR OMR", "درهم": "AED MAD", "جنيه": "EGP GBP", "دينار": "KWD BHD JOD TND IQD DZD", "cent": "",
}  # fmt: skip
_SCALES = {
    "k": 1000, "thousand": 1000, "mil": 1000, "ribu": 1000, "rb": 1000, "тыс": 1000, "тысяч": 1000, "тысячи": 1000,
    "ألف": 1000, "آلاف": 1000, "千": 1000, "万": 10_000, "億": 10**8, "Tausend": 1000,
    "M": 10**6, "Mio.": 10**6, "Millionen": 10**6, "billion": 10**9, "million": 10**6, "juta": 10**6, "jt": 10**6,
}  # fmt: skip
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen"
    " eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {word: n for n, word in enumerate(_SMALL.split())}
NUMBER_WORDS |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}

_SIGN = "|".join(map(re.escape, _SIGNS))
_ENDING = r"(?:e?s|i|(?<=\w{3})[\u0430-\u044f\u0627\u062a\u064b]{1,4})?"
_NAME = rf"(?i:{'|'.join(_NAMES)}){_ENDING}\b"
_SCALE = rf"(?:{'|'.join(map(re.escape, _SCALES))})(?![A-Za-z\u0430-\u044f\d])"
_SPACED = rf"\d{{1,3}}(?: \d{{3}}){{1,6}}(?:,\d\d(?!\d)|(?<=000)|(?= ?(?:{_SIGN}|{_NAME})(?! ?\d)))"
_FIGURE = rf"{_SPACED}|\d{{1,18}}(?:[.,']\d{{1,4}}){{0,6}}"
_AMOUNT = re.compile(
    rf"(?:(?P<sign>{_SIGN}) ?-?|(?<![A-Za-z\d_])(?P<code>[A-Z]{{3}}) ?\$?|(?<![A-Za-z\d_.,:/#万]))(?P<figure>{_FIGURE})"
    rf"(?:,-)?(?P<scale> ?{_SCALE})?(?: ?(?P<unit>[A-Z]{{3}}(?![A-Za-z\d])|{_NAME}|(?:{_SIGN})(?! ?\d)))?"
)
_WORD = rf"(?:{'|'.join(NUMBER_WORDS)}|hundred|thousand)"
_SPELLED = re.compile(rf"\b({_WORD}(?:(?:[ -]|,? and |, ){_WORD}){{0,8}}) ({_NAME})", re.I)
_MYRIADS = re.compile(r"(?<!\d)(\d{1,8})万(\d,?\d{0,3})(千?)(?=円)")
_MEASURE = re.compile(r"[\w%\"]|[.:/-]\d| ?(?:%|[ap]\.?m\b|(?:hour|day|inch|kg|lb|mile|percent|second|minute))", re.I)
_REFUNDED = re.compile(r"refunded (?:you )?[\d,]+(?: to|\W*$)")
_WEIGHED = re.compile(r"bag|luggage|weigh|kg|lb|parcel|package", re.I)
_LETTER = re.compile(r"[A-Za-z]")

_TOKEN = re.compile(r"https?://[^\s<>\"')\]]*[\w/]|[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+|[A-Za-z0-9]+(?:[_-][A-Za-z0-9]+)*")
_QUANTITY = re.compile(
    r"(?:\d+-)*\d+(?:-?[A-Za-z]+)(?:-[a-z]+)*|\d{1,4}(?:-\d{1,2}){1,2}(?:T\d+)?|\d+x\d+[a-z]*"
    r"|\d+[A-Za-z]{0,3}-\d+[A-Za-z]{1,3}|\d+[apAP][mM]-\d+|\d+h\d+m?"
)
_INTRODUCED = re.compile(r"(?:#|\b(?:id|ref|reference|code|number|reservation|ending(?: in| with)?)(?: is)?:? )$", re.I)
# An id that only shows what ids look like.
_EXAMPLE = re.compile(
    r"\b(?:id|number|code|e-?mail|reference)s?\b.{0,80}?\b(?:e\.g\.|for example|for instance|such as|format)", re.I
)


@dataclass(frozen=True)
class Amount:
    text: str
    start: int
    units: int
    currencies: frozenset[str]  # what its sign may stand for; empty if it has none

    def may_be(self, currency: str | None) -> bool:
        return not currency or not self.currencies or currency in self.currencies


@dataclass(frozen=True)
class Identifier:
    text: str
    start: int


def amounts(text: str) -> Iterator[Amount]:
    for hit in _MYRIADS.finditer(text):
        yen = int(hit[1]) * 10_000 + int(hit[2].replace(",", "")) * (1000 if hit[3] else 1)
        yield Amount(hit[0], hit.start(), yen * UNIT, frozenset({"JPY"}))
    for hit in _AMOUNT.finditer(text):
        code, unit = (mark if mark and _currencies(mark) is not None else None for mark in (hit["code"], hit["unit"]))
        unit = None if unit and unit.startswith("pound") and _WEIGHED.search(text) else unit
        mark, figure = code or unit or hit["sign"], hit["figure"]
        if mark is None:
            # With no currency, only two decimal places make a number an amount.
            is_marked = hit[0].endswith(",-") or _REFUNDED.search(text, max(0, hit.start() - 20), hit.end() + 4)
            if not (is_marked or re.search(r"\d[.,]\d\d$", figure)) or _MEASURE.match(text, hit.end("figure")):
                continue
        elif code and not hit[0][3].isspace() and _LETTER.match(text, hit.end("figure")):
            continue  # an id that happens to start like a currency
        currencies = (_currencies(mark) if mark else None) or frozenset()
        value = _value(figure, currencies) * _SCALES.get((hit["scale"] or "").strip(), 1)
        start = hit.start() if code or hit["sign"] else hit.start("figure")
        end = hit.end() if unit else max(hit.end("figure"), hit.end("scale"))
        yield Amount(text[start:end], start, _units(value, mark or ""), currencies)
    for hit in _SPELLED.finditer(text) if re.search(_NAME, text) else ():
        yield Amount(hit[0], hit.start(), _units(_spelled(hit[1]), hit[2]), _currencies(hit[2]) or frozenset())


def tokens(text: str) -> Iterator[re.Match[str]]:
    return _TOKEN.finditer(text)


def identifiers(text: str, known_amounts: list[Amount]) -> Iterator[Identifier]:
    """Tokens that name something: they mix letters and digits, are long numbers, or are introduced as ids."""
    example = _EXAMPLE.search(text)
    for hit in tokens(text):
        token, at = hit[0], hit.start()
        if token.isalpha() and not (token.isupper() and len(token) >= 5):
            continue
        if any(it.start <= at < it.start + len(it.text) for it in known_amounts) or (example and example.end() <= at):
            continue
        if _is_identifier(token, introduced=bool(_INTRODUCED.search(text, max(0, at - 20), at))):
            yield Identifier(token, at)


def figure(units: int) -> str:
    value = Decimal(units) / UNIT
    return f"{value:,.2f}" if units % (UNIT // 100) == 0 else f"{value:,}"


def _is_identifier(token: str, *, introduced: bool) -> bool:
    if "@" in token or "://" in token:
        return True
    if token.isdigit():
        return len(token) >= (3 if introduced else 6)
    if not any(map(str.isdigit, token)):
        return introduced and token.isupper()
    if _QUANTITY.fullmatch(token):  # 24-hour, 256GB, 5-7, 2024-05-20
        return introduced and len(token) >= 5
    if re.fullmatch(r"[a-z]+(?:-[a-z]+)*-\d+(?:-[a-z]+)+", token):  # under-24-hours
        return False
    return len(token) >= 4 or "_" in token or "-" in token


def _currencies(mark: str) -> frozenset[str] | None:
    named = (codes for stem, codes in _NAMES.items() if mark.lower().startswith(stem))
    codes = mark if digits(mark) is not None else _SIGNS.get(mark, next(named, None))
    return None if codes is None else frozenset(codes.split())


def _value(written: str, currencies: frozenset[str]) -> Decimal:
    """The last separator is the decimal one, unless three digits follow it in a currency that has not three."""
    *groups, last = re.split(r"[.,' ]", written)
    if not groups:
        return Decimal(last)
    marks = re.findall(r"[.,' ]", written)
    three_places = any(digits(code) == 3 for code in currencies) and marks[-1] == "."
    if len(last) == 3 and len(set(marks)) == 1 and groups != ["0"] and not (three_places and len(marks) == 1):
        return Decimal("".join([*groups, last]))
    return Decimal(f"{''.join(groups)}.{last}")


def _units(value: Decimal, mark: str) -> int:
    return int(value * UNIT / (100 if mark.lower().startswith(("cent", "¢")) else 1))


def _spelled(text: str) -> Decimal:
    thousands = rest = 0
    for word in re.findall(r"[a-z]+", text.lower()):
        if word == "thousand":
            thousands, rest = (rest or 1) * 1000, 0
        else:
            rest = (rest or 1) * 100 if word == "hundred" else rest + NUMBER_WORDS.get(word, 0)
    return Decimal(thousands + rest)
