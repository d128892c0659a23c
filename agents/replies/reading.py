"""A reply laid beside the evidence: what each sentence claims and mentions, and which order or item it speaks of."""

import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Any, Protocol, TypeVar

from agents.reader.labels import Act, Kind
from agents.reader.reader import Meanings
from agents.reader.sentences import Sentence
from agents.replies import mentions
from agents.replies.effort import Effort
from agents.replies.evidence import Evidence
from agents.replies.mentions import Amount, Identifier
from agents.replies.outputs import Record
from agents.replies.values import Finding

# These say who paid and how, not whose the value is: a refund may well go to another card.
ASIDES = re.compile(r"method|user|customer|^payment_id$")
# How far up a list its heading is looked for.
_REACH = 40
_UNASSERTED = re.compile(
    r"\b(?:if|once|when|unless|until|whether|would|will|no|not|cannot|never|neither|none)\b[^,;]*$|n't\b[^,;]*$", re.I
)


class _Mention(Protocol):
    @property
    def start(self) -> int: ...


T = TypeVar("T")
Placed = TypeVar("Placed", bound=_Mention)
Subjects = dict[str, set[str]]  # by kind of id, the ones that a place in the reply may be about


@dataclass(frozen=True)
class Anchor:
    """A mention of something that the evidence names."""

    name: str
    start: int
    kinds: frozenset[str]


@dataclass(frozen=True)
class Saying:
    """A clause, or a whole sentence, with all that it may claim."""

    meanings: Meanings
    text: str
    start: int = 0
    tools: frozenset[str] = frozenset()  # if the policy or the caller says which tools it is about

    def holds(self, at: int) -> bool:
        return 0 <= at - self.start < len(self.text)

    def is_likely(self, kinds: tuple[Kind, ...], acts: tuple[Act, ...] = tuple(Act)) -> bool:
        return sum(it.odds for it in self.meanings if it.kind in kinds and it.act in acts) >= 0.5


@dataclass(eq=False)
class Line:
    """A sentence, with what it claims and mentions."""

    number: int
    sentence: Sentence
    evidence: Evidence
    language: str = ""
    reader: str = ""  # the name of the weights that read it
    sayings: list[Saying] = field(default_factory=list)
    settled: list[Finding] | None = None  # its whole verdict, if it needs no reading or cannot be read

    @property
    def plain(self) -> str:
        return self.sentence.plain

    def asserts(self, at: int) -> bool:
        """Whether an English value or phrase at this place is free of any question, condition or denial."""
        return not self.plain.endswith("?") and not _UNASSERTED.search(self.plain, max(0, at - 100), at)

    def named_by(self, saying: Saying) -> list[Anchor]:
        return self.of_clause(saying, self.anchors)

    def of_clause(self, saying: Saying, mentions: list[Placed]) -> list[Placed]:
        """What its clause names, and what the sentence names in no other claim: "As for A1, I have cancelled it"."""
        others = [it for it in self.sayings if it.text != saying.text and it.is_likely(tuple(Kind))]
        free = [it for it in mentions if not any(other.holds(it.start) for other in others)]
        # A claim that was found in no clause has the whole sentence, of which other claims may have their parts.
        if free and saying.text == self.plain:
            return free
        return [it for it in mentions if saying.holds(it.start) or it in free]

    @cached_property
    def amounts(self) -> list[Amount]:
        return list(mentions.amounts(self.plain))

    @cached_property
    def identifiers(self) -> list[Identifier]:
        return list(mentions.identifiers(self.plain, self.amounts))

    @cached_property
    def anchors(self) -> list[Anchor]:
        text = self.plain.lower()
        found = [
            Anchor(name, hit.start(), frozenset(kind for kind in kinds if not ASIDES.search(kind)))
            for name, kinds in self.evidence.kinds.items()
            if len(name) > 2 and name in text
            for hit in re.finditer(rf"(?<![\w$.-]){re.escape(name)}(?:e?s)?(?![\w-])", text, re.ASCII)
        ]
        return sorted((anchor for anchor in found if anchor.kinds), key=lambda anchor: anchor.start)

    @cached_property
    def described(self) -> dict[str, str]:
        """The id and kind of each thing whose every option this sentence spells out."""
        text = self.plain.lower()
        return {
            name: kind
            for record, options in self.evidence.descriptions
            if all(it in text for it in options)
            and all(re.search(rf"(?<![\w']){re.escape(it)}(?!\w)", text) for it in options)
            for kind, name in record.names.items()
            if name == record.name and not ASIDES.search(kind)
        }


class Reading:
    def __init__(self, lines: list[Line], evidence: Evidence, effort: Effort) -> None:
        self.lines, self.evidence, self.effort = lines, evidence, effort
        self._remembered: dict[Hashable, Any] = {}

    def once(self, work: Callable[..., T], *arguments: Hashable) -> T:
        """`work(self, *arguments)`, remembered. For what reads the whole reply or run, and is asked by each claim."""
        if (key := (work, arguments)) not in self._remembered:
            self._remembered[key] = work(self, *arguments)
        return self._remembered[key]

    @cached_property
    def plain(self) -> str:
        return "\n".join(line.plain for line in self.lines)

    @cached_property
    def named(self) -> set[str]:
        return {anchor.name for line in self.lines for anchor in line.anchors}

    def says(self, kinds: tuple[Kind, ...], acts: tuple[Act, ...] = tuple(Act)) -> bool:
        return self.once(Reading._says, kinds, acts)

    def _says(self, kinds: tuple[Kind, ...], acts: tuple[Act, ...]) -> bool:
        return any(saying.is_likely(kinds, acts) for line in self.lines for saying in line.sayings)

    def listed_under(self, line: Line) -> list[Line]:
        """The entries of the list that a sentence introduces."""
        below = self.lines[line.number + 1 :] if line.plain.endswith(":") else []
        return list(takewhile(lambda other: other.sentence.listed or other.plain[-1:] not in ".!?:", below))

    def subjects(self, line: Line, at: int) -> Subjects:
        """The nearest mention of each kind on either side; in a list, failing that, the nearest above."""
        before = {kind: it.name for it in line.anchors if it.start < at for kind in it.kinds}
        after = {kind: it.name for it in reversed(line.anchors) if it.start > at for kind in it.kinds}
        found: Subjects = {kind: {side[kind] for side in (before, after) if kind in side} for kind in before | after}
        # In "the Lamp and the Desk are $48.25 and $210.40", no name stands between the amounts.
        if len(line.amounts) > 1 and all(it.start < line.amounts[0].start for it in line.anchors):
            found = {kind: {it.name for it in line.anchors if kind in it.kinds} for kind in before}
        for kind in set(line.described.values()) - found.keys() if len(line.amounts) == 1 else ():
            found[kind] = {name for name, its_kind in line.described.items() if its_kind == kind}
        if not line.sentence.listed:
            return found
        own = set(found)
        found |= {kind: set(names) for kind, names in self.once(Reading._named_above, line).items() if kind not in own}
        for other in self.lines[line.number + 1 : line.number + 2]:  # "Price: ..." and then "Item ID: ..."
            for anchor in other.anchors if other.sentence.listed and not other.amounts else ():
                for kind in anchor.kinds & (found.keys() - own):
                    found[kind].add(anchor.name)
        return found

    def _named_above(self, line: Line) -> Subjects:
        found: Subjects = {}
        for other in reversed(self.lines[max(0, line.number - _REACH) : line.number]):
            if other.sentence.paragraph != line.sentence.paragraph:
                break
            for kind in {kind for it in other.anchors for kind in it.kinds} - found.keys():
                found[kind] = {it.name for it in other.anchors if kind in it.kinds}
        return found


def stranger(record: Record, subjects: Subjects) -> str | None:
    """The name of what a record belongs to, if that is not what is being spoken of."""
    return next((name for kind, name in record.names.items() if name not in subjects.get(kind, (name,))), None)


def concerns(record: Record, subjects: Subjects) -> bool:
    return not stranger(record, subjects) and any(kind in subjects for kind in record.names)
