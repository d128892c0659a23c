"""Where each id in an action's arguments comes from, and the strictest rule that says so.

An id that a read is asked about gets a need. One that a read gives gets `grounded`, and `equals` if it is always in
the needed record. Whatever those cannot express gets a condition: see `conditions.py`.
"""

from collections import defaultdict
from functools import partial

from agents.drafting import fields, needs
from agents.drafting.conditions import Origins
from agents.drafting.examples import Example, not_failed
from agents.drafting.fields import Place
from agents.drafting.needs import NEARLY_ALWAYS, Need
from agents.drafting.values import Support, Tool
from counterfoil.canonical import Json
from sealing.checks import words
from sealing.checks.binding import as_text

# A need gives way to a looser rule if this share of the calls had the record from another read, or only its id.
_OTHER_RECORD, _ONLY_ID = 0.08, 0.15
_MOST = 0.6
# With fewer calls, an id that several records have may be in the needed one by chance.
_NO_COINCIDENCE = 20
# A shorter id may equal a quantity or a price, which would then vouch for it.
_DISTINCT_CHARS = 4


def learn_ids(tool: Tool, reads: dict[str, Tool], trusted: dict[str, set[Place]]) -> dict[str, Need]:
    """Returns the needs, by label."""
    values = defaultdict[Place, list[Json]](list)
    for call in not_failed(tool.calls) or tool.calls:
        for name in tool.arguments:
            for place, value in fields.leaves(call.arguments.get(name), (name,)):
                values[place].append(value)
    places = [place for place in values if fields.holds_ids(place, values[place])]
    asked: dict[Place, tuple[Need, Support]] = {
        place: best for place in places if len(place) == 1 and (best := needs.best_read(tool, place[0], reads))
    }
    usual = {place: need for place, (need, support) in asked.items() if support.share >= 0.5}
    origins = {place: Origins.of(tool, place, reads, trusted, usual.get(place)) for place in places}
    found: dict[str, Need] = {}
    for place, best in asked.items():
        if _is_needed(tool, best[1], origins[place]):
            if not best[1].is_strong:
                tool.undecided.append(f"it needs {best[0].read} first, which the agent often skipped. Was that wrong?")
            label = needs.add_need(tool, *best)
            found[label] = best[0]
            if (same := needs.best_field(tool, best[0], place[0])) and same[1].share >= NEARLY_ALWAYS:
                needs.add_equals(tool, label, place[0], *same)
            tool.records.append(place[0])
            del origins[place]
    grounded: dict[str, Support] = {}
    for place, origin in origins.items():
        is_tied = _tie_to_record(tool, found, origin)
        support = Support.of(origin.calls, partial(_is_vouched, argument=place[0], trusted=trusted))
        is_all_ids = all(it in origins for it in values if it[0] == place[0])
        is_distinct = all(len(as_text(value)) >= _DISTINCT_CHARS for value in values[place])
        is_enough = support.is_strong and support.share >= origin.support.share - (1 - NEARLY_ALWAYS)
        # `grounded` takes any trusted field, so for a record that is usually read it would be looser than a condition.
        if is_all_ids and is_distinct and is_enough and place not in usual:
            grounded[place[0]] = support
        elif origin.sources and origin.support.is_strong and not is_tied:
            origin.add_condition(tool)
        elif not is_tied:
            name, how_often = fields.path_of(place)[2:], f"{origin.support.kept:,} of {origin.support.calls:,} calls"
            tool.undecided.append(f"nothing checks {name}, because an earlier result had it in only {how_often}.")
            continue
        tool.records += [place[0]] * (len(place) == 1)
    if grounded:
        why = "\n".join(f"A trusted field gave {name}: {support}." for name, support in grounded.items())
        tool.add("grounded", value=list(grounded), why=why)
    return found or ({} if tool.records or tool.conditions or grounded else needs.learn_usual_read(tool, reads))


def _is_needed(tool: Tool, support: Support, origins: Origins) -> bool:
    """The calls that lack the read are the agent's mistakes, unless they had the record from somewhere else."""
    others = origins.sources[1:]
    allowed = _OTHER_RECORD if any(source.place[-1:] not in ((), (fields.ANY,)) for source in others) else _ONLY_ID
    if any(source.is_action for source in others):
        allowed = 1 - NEARLY_ALWAYS
    # To read an order before `refund_order` is so plainly right that most calls are support enough.
    is_its_record = not set(fields.terms(tool.name)).isdisjoint(fields.terms(origins.place[0])[:-1])
    is_usual = support.is_strong or (is_its_record and support.share >= _MOST)
    return is_usual and origins.support.share - support.share <= allowed


def _tie_to_record(tool: Tool, found: dict[str, Need], origins: Origins) -> bool:
    argument = origins.place[0]
    for label, need in found.items():
        best = needs.best_field(tool, need, argument)
        if best is None or not best[1].is_strong or not all(call.arguments.get(argument) for call in tool.calls):
            continue
        place, support = best
        missed = [it for it in not_failed(tool.calls) if need.record(it) and place not in need.places_of(it, argument)]
        is_only_source = all(source.tool == need.read for source in origins.candidates)
        if not any(map(origins.explain, missed)) and (is_only_source or support.calls >= _NO_COINCIDENCE):
            needs.add_equals(tool, label, argument, place, support)
            return True
    return False


def _is_vouched(call: Example, argument: str, trusted: dict[str, set[Place]]) -> bool:
    subject = {as_text(value) for _, value in fields.leaves(call.subject)}
    return all(
        text in subject
        or any(
            earlier.places.get(text, set()) & trusted.get(earlier.tool, set())
            and not any(words.occurs_in(text, given) for given in earlier.given)
            for earlier in call.seen
        )
        for text in (as_text(value) for _, value in fields.leaves(call.arguments.get(argument)))
    )
