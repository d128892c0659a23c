"""The read that comes before an action, and the fields of that record which its arguments equal."""

import re
from collections import Counter
from dataclasses import dataclass, field

from agents.drafting import fields
from agents.drafting.examples import Example
from agents.drafting.fields import Place
from agents.drafting.values import THIN, Support, Tool
from sealing.checks.binding import as_text

# A rule that only adds to another must be almost without exception.
NEARLY_ALWAYS = 0.97


@dataclass(frozen=True)
class Need:
    read: str
    match: dict[str, str] = field(default_factory=dict)  # the read's argument = the action's

    def record(self, call: Example) -> Example | None:
        """The latest matching read, as the gate would choose it, if it found something."""
        for earlier in reversed(call.before):
            if earlier.tool == self.read and all(
                ours in call.arguments and as_text(earlier.arguments.get(theirs)) == as_text(call.arguments[ours])
                for theirs, ours in self.match.items()
            ):
                return earlier if earlier.ending == "ok" else None
        return None

    def places_of(self, call: Example, argument: str) -> set[Place]:
        """Where the record has the argument, or each of its items."""
        value = call.arguments.get(argument)
        if (record := self.record(call)) is None or value in (None, []):
            return set()
        items = value if isinstance(value, list) else [value]
        return set.intersection(*(record.places.get(as_text(item), set()) for item in items))


def best_read(tool: Tool, argument: str, reads: dict[str, Tool]) -> tuple[Need, Support] | None:
    """The read that is most often asked about this argument's value."""
    asked = {
        (earlier.tool, theirs)
        for call in tool.calls
        for earlier in call.seen
        for theirs, value in earlier.arguments.items()
        if earlier.tool in reads and theirs in reads[earlier.tool].arguments and value is not None
        if as_text(value) == as_text(call.arguments.get(argument))
    }
    needs = [Need(read, {theirs: argument}) for read, theirs in sorted(asked)]
    scored = [(need, Support.of(tool.calls, need.record)) for need in needs]
    # Of two reads that are made equally often, prefer the one that is named after the record.
    named = set(fields.terms(argument))
    return max(scored, key=lambda it: (it[1].kept, len(named & {*fields.terms(it[0].read)})), default=None)


def best_field(tool: Tool, need: Need, argument: str) -> tuple[Place, Support] | None:
    """The field that most often has the argument, among the calls whose record was read."""
    calls = [call for call in tool.calls if need.record(call)]
    counts = Counter(place for call in calls for place in need.places_of(call, argument))
    if not (places := [place for place in sorted(counts) if not fields.names_free_text(fields.name_at(place))]):
        return None
    named = set(fields.terms(argument))
    best = max(places, key=lambda it: (counts[it], len(named & {*fields.terms(" ".join(it))}), -len(it)))
    return best, Support.of(calls, lambda call: best in need.places_of(call, argument))


def add_need(tool: Tool, need: Need, support: Support) -> str:
    """Returns the need's label."""
    named = fields.terms(next(iter(need.match.values()), "")) or fields.terms(need.read)[1:]
    label = label_of("_".join(named[:-1] if fields.names_an_id("_".join(named)) else named)) or "record"
    while ("needs", label, "tool") in tool.rules:
        label += "_too"
    about = f" with the same {', '.join(need.match.values())}" if need.match else ""
    tool.add("needs", label, "tool", value=need.read, why=f"{need.read} was read first{about}: {support}.")
    if need.match:
        tool.add("needs", label, "match", value=need.match)
    tool.add("needs", label, "reported", value=True)
    return label


def add_equals(tool: Tool, label: str, argument: str, place: Place, support: Support) -> None:
    why = f"The record has this {argument}: {support}."
    tool.add("needs", label, "equals", argument, value=fields.path_of(place), why=why)


def learn_usual_read(tool: Tool, reads: dict[str, Tool]) -> dict[str, Need]:
    """For an action that names no record by an id: the read that nearly always comes first and shares a value."""

    def shares_a_value(need: Need, call: Example) -> bool:
        record = need.record(call)
        return bool(record and any(len(value) > 3 and value in record.places for value in call.given))

    needs = [Need(read) for read in sorted({it.tool for call in tool.calls for it in call.seen} & reads.keys())]
    related = [it for it in needs if sum(shares_a_value(it, call) for call in tool.calls) > len(tool.calls) / 2]
    scored = [(need, Support.of(tool.calls, need.record)) for need in related]
    best = max(scored, key=lambda it: it[1].share, default=None)
    if best is None or best[1].share < NEARLY_ALWAYS or best[1].calls < THIN:
        return {}
    return {add_need(tool, *best): best[0]}


def label_of(name: str) -> str:
    """A name that TOML and Cedar both take unquoted."""
    return re.sub(r"[^a-z]+", "_", name.lower()).strip("_")
