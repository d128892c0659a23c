"""What a revision of a case changed, and the customer's words that came in it."""

from collections.abc import Iterator

from cases.store.facts import FactGroup, as_currency
from counterfoil.canonical import Json
from reviewapp import wording
from reviewapp.admin.review.excerpts import Excerpt
from reviewapp.admin.review.sheets import Sheet
from reviewapp.admin.timeline import Change
from sealing import jsonpath
from sealing.jsonpath import Location

_MESSAGE = "customer_message"


def sheet_for(facts: dict[str, Json]) -> Sheet:
    currency = FactGroup("", facts, []).optional("currency", as_currency) or ""
    return Sheet(currency=currency, is_trusted=lambda location: location[:1] != ("evidence",))


def new_messages(was: dict[str, Json], now: dict[str, Json]) -> list[str]:
    known = messages_in(was)
    return [text for text in messages_in(now) if text not in known]


def first_evidence(facts: dict[str, Json]) -> list[Change]:
    return changes(facts | {"evidence": None}, facts)


def supplied(fact: dict[str, Json], currency: str) -> Change:
    sheet = Sheet(currency=currency)
    return _change(sheet, wording.field(fact["name"]), (fact["name"],), fact.get("was"), fact["value"])


def changes(was: dict[str, Json], now: dict[str, Json]) -> list[Change]:
    """All but the messages."""
    sheet = sheet_for(now)
    return [
        _change(sheet, ", ".join(label), at, *values)
        for label, at, *values in _differences(_without_messages(was), _without_messages(now), (), ())
    ]


def messages_in(facts: dict[str, Json]) -> list[str]:
    evidence = facts.get("evidence")
    said = evidence.get(_MESSAGE) if isinstance(evidence, dict) else evidence
    return [leaf for _, leaf in jsonpath.leaves(said) if isinstance(leaf, str) and leaf.strip()]


def _change(sheet: Sheet, what: str, at: Location, *values: Json) -> Change:
    was, now = (None if value is None else Excerpt(sheet, value, what, at) for value in values)
    return Change(what, was, now)


def _without_messages(facts: dict[str, Json]) -> dict[str, Json]:
    evidence = facts.get("evidence")
    rest = {name: it for name, it in evidence.items() if name != _MESSAGE} if isinstance(evidence, dict) else None
    return facts | {"evidence": rest or None}


def _differences(
    was: Json, now: Json, label: tuple[str, ...], at: Location
) -> Iterator[tuple[tuple[str, ...], Location, Json, Json]]:
    if was == now:
        return
    if at == ("evidence",):
        was, now = was or {}, now or {}
    if isinstance(was, dict) and isinstance(now, dict):
        for key in was | now:
            name = wording.field(key)
            name = name[:1].lower() + name[1:] if label else name
            yield from _differences(was.get(key), now.get(key), (*label, name), (*at, key))
    elif isinstance(was, list) and isinstance(now, list) and label:
        before, after = _by_name(was), _by_name(now)
        for index, name in enumerate(before | after):
            named = (*label[:-1], f"{label[-1].removesuffix('s')} {name}")
            yield from _differences(before.get(name), after.get(name), named, (*at, index))
    else:
        yield label, at, was, now


def _by_name(items: list[Json]) -> dict[str, Json]:
    """By id if each has its own, so that a payment added at the top does not seem to change all the others."""
    ids = [item.get("payment_ref") or item.get("id") if isinstance(item, dict) else None for item in items]
    named = {str(id): item for id, item in zip(ids, items, strict=True) if id}
    return named if len(named) == len(items) else {str(number): item for number, item in enumerate(items, 1)}
