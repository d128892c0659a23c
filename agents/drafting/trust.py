"""Which fields of a result are structured enough to trust: ids, numbers, dates, flags and statuses, and never prose."""

import re
from collections import defaultdict

from agents.drafting import fields
from agents.drafting.examples import Example
from agents.drafting.fields import ANY, Place
from agents.drafting.values import THIN, Tool, counted
from counterfoil.canonical import Json
from sealing.checks.binding import as_text
from sealing.checks.envelopes.structure import word_set

_CHOICES = word_set("status state type kind currency tier")
# What stands under one of these was typed by a customer or a third party, however it looks.
_TYPED_BY_OTHERS = word_set("metadata custom note comment message address header query input tag label")
_PAYMENTS = word_set("payment transaction transfer")
_FIGURE = re.compile(r"[\d\s.,:/TZ+-]{1,40}")
_WORD = re.compile(r"[A-Za-z_ ()-]{1,30}")


def learn_trust(tool: Tool) -> set[Place]:
    """Of an action's result, only the ids that it creates: the rest may repeat what the agent wrote."""
    calls = [call for call in tool.calls if call.ending == "ok"]
    values, sources = defaultdict[Place, list[Json]](list), defaultdict[Place, set[int]](set)
    for call in calls:
        for place, value in fields.leaves(call.output):
            values[place].append(value)
            sources[place].add(call.conversation)
    loose = {place for place, seen in values.items() if not _is_structured(place, seen)}
    # A key that only one conversation has may be that customer's data.
    is_rare = {place: len(calls) >= THIN and len(seen) < 2 for place, seen in sources.items()}
    trusted = {it for it in values if not is_rare[it] and not any(fields.covers(it, other) for other in loose)}
    if tool.acts:
        trusted = {place for place in trusted if fields.holds_ids(place, values[place]) and _is_new(place, calls)}
    elif () in trusted and not fields.holds_ids((), values[()]):
        trusted.remove(())
    if trusted:
        widest = {it for it in trusted if not any(other != it and fields.covers(other, it) for other in trusted)}
        what = "Ids that it creates" if tool.acts else "Only ids, numbers, dates, flags or statuses stood here"
        thin = "; thin evidence" * (len(calls) < THIN)
        tool.add("trusted", value=_paths(widest), why=f"{what}, in {counted(len(calls), 'result')}{thin}.")
    return trusted


def _is_structured(place: Place, values: list[Json]) -> bool:
    name = fields.name_at(place)
    if all(not isinstance(value, str) for value in values):
        return not fields.names_free_text(name)
    containers = {word for key in place if key != name for word in fields.terms(key)[-1:]}
    if fields.names_free_text(name) or (containers & _TYPED_BY_OTHERS and not fields.names_an_id(name)):
        return False
    texts = [value for value in values if isinstance(value, str)]
    # Somebody typed an email address, and whoever sends a payment types its reference.
    is_payers = fields.terms(name)[-1:] == ["reference"] and not _PAYMENTS.isdisjoint(fields.terms(" ".join(place)))
    if is_payers or any("@" in text for text in texts) or containers & {"metadata", "custom"}:
        return False
    if fields.holds_ids(place, values) and all(map(fields.is_token, texts)):
        return True
    is_choice = not _CHOICES.isdisjoint(fields.terms(name)[-1:])
    return all((_WORD if is_choice else _FIGURE).fullmatch(text) for text in texts)


def _is_new(place: Place, calls: list[Example]) -> bool:
    new = [
        text not in call.given and not any(text in earlier.places for earlier in call.before)
        for call in calls
        for at, value in fields.leaves(call.output)
        if at == place and (text := as_text(value))
    ]
    return sum(new) > len(new) * 0.8


def _paths(places: set[Place]) -> list[str]:
    by_parent = defaultdict(list)
    for place in sorted(places):
        by_parent[place[:-1] if place and place[-1] != ANY else (*place, "")].append(place)
    return [
        fields.path_of(same[0]) if len(same) == 1 else fields.path_of(parent) + fields.one_of(it[-1] for it in same)
        for parent, same in sorted(by_parent.items())
    ]
