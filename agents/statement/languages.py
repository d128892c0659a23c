"""The shipped languages: their words, from `locale/`, and how each writes an amount."""

from functools import cache
from pathlib import Path
from typing import Annotated

from babel import Locale
from babel.messages.mofile import read_mo
from babel.numbers import format_currency
from django.utils.translation.trans_real import DjangoTranslation
from pydantic import StringConstraints, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from sealing.money import Money, digits


def _plainly(tag: object, validate: ValidatorFunctionWrapHandler) -> object:
    try:
        return validate(tag)
    except ValidationError:
        raise ValueError("not a language tag; write one such as de or pt-BR, with a hyphen") from None


# Well-formed BCP 47, whether or not it names a language that exists.
Tag = Annotated[
    str,
    StringConstraints(pattern=r"^([A-Za-z]{2,8}|[IXix]-[A-Za-z0-9]+)(-[A-Za-z0-9]{1,8})*$", max_length=64),
    WrapValidator(_plainly),
]

LOCALE = Path(__file__).parent / "locale"
# A fixed set, because the reply check must recognise every statement that can be served.
_REGIONS = {
    "en": "US GB AU CA IN",
    "de": "AT CH",
    "fr": "CA CH",
    "es": "419 AR CL CO MX US",
    "pt": "BR PT",
    "it": "CH",
    "nl": "BE",
    "ja": "",
    "ru": "",
    "ar": "EG SA",
    "id": "",
}
LANGUAGES = tuple(_REGIONS)
TAGS = (*LANGUAGES, *(f"{language}-{region}" for language in LANGUAGES for region in _REGIONS[language].split()))


def widenings(tag: str) -> list[str]:
    """From the narrowest: `zh-hant-tw` gives zh-Hant-TW, zh-Hant, zh-TW and zh."""
    language, *rest = tag.lower().split("-")
    script = rest.pop(0).title() if rest and len(rest[0]) == 4 else ""
    region = rest[0].upper() if rest and len(rest[0]) > 1 else ""
    narrowings = ((script, region), (script,), (region,), ())
    return ["-".join((language, *parts)) for parts in narrowings if all(parts)]


def shipped(language: str, key: str) -> str | None:
    text = _catalogue(language).gettext(key) if language in LANGUAGES else key
    return None if text == key else text


def all_shipped(language: str) -> list[str]:
    with (LOCALE / language / "LC_MESSAGES" / "statement.mo").open("rb") as file:
        return [str(message.string) for message in read_mo(file) if message.id]


@cache
def _catalogue(language: str) -> DjangoTranslation:
    # Never activated, so no customer's language can reach the desk or another request.
    return DjangoTranslation(language, domain="statement", localedirs=[str(LOCALE)])


@cache
def locale_of(tag: str) -> Locale:
    return Locale.parse(tag, sep="-")


def written(money: Money, tag: str) -> str:
    """With ISO 4217's decimals. Babel's own are fewer for some currencies, and would round the amount."""
    locale, places = locale_of(tag), digits(money.currency) or 0
    pattern = locale.currency_formats["standard"].pattern.replace(".00", f".{'0' * places}" if places else "")
    if locale.text_direction == "rtl":  # a code keeps its place without direction marks, and a symbol does not
        pattern = pattern.replace("¤", "¤¤").replace("\u200f", "").replace("\u200e", "")
    return format_currency(money.major, money.currency, pattern, locale, currency_digits=False)
