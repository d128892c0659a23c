"""A condition that an id must be in an earlier result, for what a need or `grounded` cannot express.

That is an id beside other values in a list or an object, one that comes by several routes, and one that comes in prose.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from agents.drafting import fields, needs
from agents.drafting.examples import Example, not_failed
from agents.drafting.fields import Place
from agents.drafting.needs import Need, label_of
from agents.drafting.values import Support, Tool
from sealing.checks import words
from sealing.checks.binding import as_text

_WRAPPER_FIELDS = 4
_CONDITION = """\
// {tool}: an earlier result had its {name}: {support}.
@id("{tool}.{label}")
@hold
@reason("No record that the agent was given has this {words}.")
forbid (principal, action == Action::"{tool}", resource)
unless {{
  {tests}
}};
"""


class Source(NamedTuple):
    is_action: bool
    is_text: bool  # the id stands among other words
    tool: str
    place: Place
    is_asked: bool = False  # the place is in the arguments of a read that found something


def values_at(call: Example, place: Place) -> list[str]:
    return [as_text(value) for at, value in fields.leaves(call.arguments.get(place[0]), place[:1]) if at == place]


@dataclass
class Origins:
    """The results in which the values of one place in a tool's arguments had been seen."""

    place: Place
    calls: list[Example]  # those that have a value there
    found: dict[Example, list[set[Source]]]  # for each of a call's values
    sources: list[Source]  # the fewest that explain them

    @classmethod
    def of(
        cls, tool: Tool, place: Place, reads: dict[str, Tool], trusted: dict[str, set[Place]], usual: Need | None
    ) -> "Origins":
        """`usual` is the read that is usually asked about the value. It becomes the first source."""
        calls = [call for call in tool.calls if values_at(call, place)]
        found = {call: [_sources(call, it, reads, trusted) for it in values_at(call, place)] for call in calls}
        sources = []
        if usual:
            own = needs.best_field(tool, usual, place[0])
            first = Source(False, False, usual.read, tuple(usual.match), is_asked=True)
            sources.append(Source(False, False, usual.read, own[0]) if own and own[1].is_strong else first)
            for call in filter(usual.record, calls):
                found[call][0].add(sources[0])
        left = [seen for call in not_failed(calls) for seen in found[call] if seen]
        sources += _fewest([seen for seen in left if seen.isdisjoint(sources)], place, least_text=len(left) // 5)
        if len(place) > 1:  # a part of a list may come from any read that has such parts
            keys = {source.place[-1] for source in sources if source.place and not source.is_text} - {fields.ANY, "id"}
            alike = [Source(False, False, read, it) for read in reads for it in trusted[read] if keys & {*it[-1:]}]
            sources += sorted(set(alike) - set(sources))
        return cls(place, calls, found, sources)

    @property
    def candidates(self) -> set[Source]:
        return {source for values in self.found.values() for seen in values for source in seen if not source.is_action}

    @property
    def support(self) -> Support:
        return Support.of(self.calls, self.explain)

    def explain(self, call: Example) -> bool:
        groups = self._groups().values()
        return any(all(not seen.isdisjoint(group) for seen in self.found.get(call, ())) for group in groups)

    def add_condition(self, tool: Tool) -> None:
        name = fields.path_of(self.place)[2:]
        label = label_of("_".join(fields.terms(fields.name_at(self.place)))) or "id"
        while ("derive", f"{label}_given") in tool.rules:
            label += "_too"
        why = f"An earlier result had {name}: {self.support}. The condition is in the .cedar file."
        if any(source.is_text for source in self.sources):
            tool.undecided.append(f"{name} is looked for in text, where others may write. Return it as a JSON field.")
        tool.add("derive_reported", value=True)
        given = {"path": fields.path_of(self.place, "$.input"), "take": "words"}
        tool.add("derive", f"{label}_given", value=given, why=why)
        tests = []
        for number, group in enumerate(self._groups().values(), 1):
            known = f"{label}_seen" + f"_{number}" * (number > 1)
            tool.add("derive", known, value={"path": _path(group), "take": "words"})
            tests.append(f"context.derived.{known}.containsAll(context.derived.{label}_given)")
        parts = {"tool": tool.name, "name": name, "label": label, "words": label.replace("_", " ")}
        tool.conditions.append(_CONDITION.format(**parts, support=self.support, tests=" ||\n  ".join(tests)))

    def _groups(self) -> dict[object, list[Source]]:
        """The sources that one path can select. Cedar cannot join sets, so a call's values must share a group."""
        groups = defaultdict[object, list[Source]](list)
        for source in self.sources:
            key, tail = _split(source.place)
            groups[source.is_action, source.is_text, source.is_asked, bool(key), tail].append(source)
        return groups


def _fewest(left: list[set[Source]], place: Place, *, least_text: int) -> Iterator[Source]:
    """Text comes last, since anyone may have written it, and is a source only if it is a usual one."""
    named = set(fields.terms(fields.name_at(place)))
    for is_text, least in ((False, 1), (True, least_text)):
        while counts := Counter(source for seen in left for source in seen if source.is_text == is_text):
            best = max(sorted(counts), key=lambda it: (counts[it], len(named & {*fields.terms(" ".join(it.place))})))
            if counts[best] < least:
                break
            yield best
            left = [seen for seen in left if best not in seen]


def _sources(call: Example, text: str, reads: dict[str, Tool], trusted: dict[str, set[Place]]) -> set[Source]:
    found = set()
    for earlier in call.seen:
        if earlier.tool not in trusted or (earlier.tool not in reads and text in earlier.given):
            continue
        is_action = earlier.tool not in reads
        for place in earlier.places.get(text, ()):
            name = fields.name_at(place)
            if fields.names_an_id(name) or not text.isdigit() or len(text) > 4 or not name or place[-1] == fields.ANY:
                found.add(Source(is_action, place not in trusted[earlier.tool], earlier.tool, place))
        if any(source.tool == earlier.tool for source in found):
            continue
        # Only an answer that is text as a whole, bare or wrapped. A record's notes are no source.
        if len(earlier.places) <= _WRAPPER_FIELDS and (is_action or not _has_an_id(earlier)):
            for value, places in earlier.places.items():
                if text != value and words.occurs_in(text, value):
                    found |= {Source(is_action, True, earlier.tool, place) for place in places}
    return found


def _has_an_id(call: Example) -> bool:
    return any(fields.names_an_id(fields.name_at(place)) for places in call.places.values() for place in places)


def _split(place: Place) -> tuple[str, Place]:
    """The last key, and what follows it."""
    at = max((at for at, step in enumerate(place) if step != fields.ANY), default=-1)
    return place[at] if at >= 0 else "", place[at + 1 :]


def _path(group: list[Source]) -> str:
    tools = fields.one_of({source.tool for source in group})
    root = f"$.actions{tools}[*].result" if group[0].is_action else f"$.reads{tools}[*].output"
    if group[0].is_asked:
        root = f"$.reads{tools}[?length(@.output) > 0].arguments"
    if len(places := {source.place for source in group}) == 1:
        return fields.path_of(places.pop(), root)
    keys = fields.one_of({_split(place)[0] for place in places})
    return fields.path_of(_split(group[0].place)[1], f"{root}..{keys}")
