"""Places in arguments and results, and what a field's name or values say that it holds."""

import re
from collections.abc import Iterable, Iterator

from agents.reader.sentences import singular, words
from counterfoil.canonical import Json
from sealing.checks.envelopes.structure import word_set

# The keys that lead to a value. ANY stands for each item of a list, or each entry of a table that is keyed by data.
Place = tuple[str, ...]
ANY = "*"

_ID_WORDS = word_set(
    "id uuid guid sid number no num nr ref reference code sku key iban pnr locator msisdn confirmation"
)
_NOT_IDS = word_set("currency country reason status error zip postal area language locale idempotency api of")
_PAYEES = word_set("recipient payee beneficiary destination account to email")
_AMOUNTS = word_set(
    "amount total subtotal price cost fee fare balance credit refund charge paid due sum value minor cent dollar "
    "euro major usd eur gbp refundable payment discount tip"
)
_COUNTS = word_set("count quantity qty percent percentage rate day month point mile gb mb of")
_FREE_TEXT = word_set(
    "name nickname username title subject note comment message text body content description summary memo reason "
    "label tag review feedback instruction remark bio address street line url link query input metadata custom "
    "password secret token pin"
)
_FIELD = re.compile(r"[^\W\d]{1,40}(?:[ .-][^\W\d]{1,30}){0,4}\d?")
_TOKEN = re.compile(r"[\w#+][\w.:/@+#-]{0,79}")
_FIGURE = re.compile(r"\d{1,4}[-/:.]\d.*|-?\d{1,4}")  # a date, a time, a decimal or a small count


def terms(name: str) -> list[str]:
    return [singular(word) for word in words(name)]


def name_at(place: Place) -> str:
    return next((step for step in reversed(place) if step != ANY), "")


def is_field(key: str) -> bool:
    """Whether a key is a name that a programmer chose. Any other may be a customer's, and stays out of the draft."""
    is_phrase = " " in key or "." in key
    return bool(_FIELD.fullmatch(key)) and not (is_phrase and {*_ID_WORDS, *_AMOUNTS, "status"}.isdisjoint(terms(key)))


def leaves(value: Json, at: Place = ()) -> Iterator[tuple[Place, Json]]:
    if isinstance(value, dict):
        is_keyed = _is_keyed_by_data(value)
        for key, item in value.items():
            yield from leaves(item, (*at, key if is_field(key) and not is_keyed else ANY))
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, (*at, ANY))
    elif value not in (None, ""):
        yield at, value


def _is_keyed_by_data(members: dict[str, Json]) -> bool:
    by_own_value = all(isinstance(item, dict) and key in item.values() for key, item in members.items())
    return by_own_value or sum(map(is_field, members)) * 2 < len(members)


def covers(outer: Place, inner: Place) -> bool:
    """Whether the path of one place also selects the other, or something that holds it."""
    return len(outer) <= len(inner) and all(ours in (ANY, theirs) for ours, theirs in zip(outer, inner, strict=False))


def path_of(place: Place, root: str = "$") -> str:
    plain = re.compile(r"[A-Za-z_]\w*", re.ASCII)
    return root + "".join("[*]" if it == ANY else f".{it}" if plain.fullmatch(it) else f"['{it}']" for it in place)


def one_of(keys: Iterable[str]) -> str:
    return "[" + ", ".join(f"'{key}'" for key in sorted(keys)) + "]"


def is_token(value: Json) -> bool:
    return not isinstance(value, str) or bool(_TOKEN.fullmatch(value))


def names_an_id(name: str) -> bool:
    parts = terms(name)
    return bool(parts) and parts[-1] in _ID_WORDS and _NOT_IDS.isdisjoint(parts)


def names_an_amount(name: str) -> bool:
    parts = terms(name)
    return not (_AMOUNTS.isdisjoint(parts) or names_an_id(name)) and _COUNTS.isdisjoint(parts)


def names_free_text(name: str) -> bool:
    return not (_FREE_TEXT.isdisjoint(terms(name)[-1:]) or names_an_id(name))


def looks_like_id(value: Json) -> bool:
    if not isinstance(value, str) or not is_token(value) or _FIGURE.fullmatch(value):
        return False
    return any(map(str.isdigit, value)) or (value.isupper() and len(value) >= 5)


def holds_ids(place: Place, values: list[Json]) -> bool:
    name = name_at(place)
    if any(type(value) not in (str, int) for value in values):
        return False
    if names_an_id(name):
        return all(len(str(value).split()) <= 8 for value in values)  # an account number may be written in groups
    if names_free_text(name) or not _NOT_IDS.isdisjoint(terms(name)):
        return False
    if names_an_amount(name) and all(str(value).isdigit() for value in values):
        return False
    is_payee = not _PAYEES.isdisjoint(terms(name)[-1:])
    like = sum(looks_like_id(it) or (is_payee and (type(it) is int or "@" in it)) for it in values)
    return like >= len(values) * (0.5 if is_payee else 0.8)
