"""Whether a number counts dollars or cents, and of which currency, as far as the conversations show."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache

from agents.drafting import fields
from agents.drafting.examples import Example
from agents.drafting.fields import Place
from agents.drafting.values import Tool, counted
from agents.replies import mentions
from agents.replies.units import named_unit
from counterfoil.canonical import Json
from sealing.checks import numbers
from sealing.money import digits

Figure = tuple[Example, Json]
_AGREEMENT = 0.9


@lru_cache(maxsize=4096)
def amounts_said(texts: tuple[str, ...]) -> dict[Decimal, frozenset[str]]:
    """Each amount in major units, with the currencies that its sign may stand for."""
    said = (amount for text in texts for amount in mentions.amounts(text))
    return {Decimal(amount.units) / mentions.UNIT: amount.currencies for amount in said if amount.units}


def unit_by_name(name: str) -> str | None:
    unit = named_unit(name, None)
    return unit.name.lower() if unit else None


def unit_said(figures: Iterable[Figure]) -> tuple[str, str] | None:
    """The unit in which people spoke of these figures, and the evidence."""
    votes = Counter[str]()
    for call, value in figures:
        if number := numbers.read_number(value):
            said = amounts_said(call.texts)
            if (number in said) != (number / 100 in said):
                votes["major" if number in said else "minor"] += 1
    for unit, count in votes.items():
        if count >= votes.total() * _AGREEMENT:
            spoken = "as it stands" if unit == "major" else "divided by 100"
            return unit, f"the figure was spoken of {spoken} in {count:,} of {counted(votes.total(), 'mention')}"
    return None


def currency_of(calls: list[Example]) -> tuple[str, str] | None:
    """The one currency of these calls' conversations, and the evidence."""
    coded = {
        value.upper()
        for call in calls
        for known in (call, *call.before)
        for place, value in fields.leaves([known.arguments, known.output])
        if "currency" in fields.terms(fields.name_at(place)) and digits(str(value).upper()) is not None
    }
    signs = {currencies for call in calls for currencies in amounts_said(call.texts).values() if currencies}
    if coded:
        is_only = len(coded) == 1 and all(coded <= sign for sign in signs)
        return (min(coded), "the records name no other currency") if is_only else None
    possible = frozenset.intersection(*signs) if signs else frozenset()
    if len(possible) == 1:
        return min(possible), "people spoke of no other currency"
    return ("USD", "people spoke only of dollars") if "USD" in possible else None


def learn_claims(tool: Tool) -> None:
    """Mark the unit of the whole numbers that the reply check could not otherwise read."""
    figures = defaultdict[Place, list[Figure]](list)
    for call in tool.calls:
        for part in (call.output, call.arguments) if tool.acts else (call.output,):
            for place, value in fields.leaves(part):
                if numbers.read_number(value) is not None and any(map(fields.names_an_amount, place[-3:])):
                    figures[place].append((call, value))
    marked, evidence = defaultdict[str, list[str]](list), defaultdict[str, list[Figure]](list)
    for place, seen in sorted(figures.items()):
        name = fields.name_at(place)
        if unit_by_name(name) or fields.names_an_id(name) or all(isinstance(it, str) and "." in it for _, it in seen):
            continue
        if found := unit_said(seen):
            marked[found[0]].append(fields.path_of(place))
            evidence[found[0]] += seen
    for unit, paths in sorted(marked.items()):
        if found := unit_said(evidence[unit]):
            tool.add("claims", unit, value=paths, why=f"For checking replies: {found[1]}.")
