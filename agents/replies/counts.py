"""Checking how many of something there are said to be."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from agents.reader.sentences import nouns, singular, words
from agents.replies.acts import with_synonyms
from agents.replies.evidence import ONE_PAGE
from agents.replies.mentions import NUMBER_WORDS
from agents.replies.outputs import Record
from agents.replies.reading import Line, Reading, Subjects, concerns
from agents.replies.values import Backing, ClaimVerdict, Finding, Topic
from counterfoil.canonical import Json
from sealing import jsonpath

_NUMBER = rf"\d{{1,3}}|{'|'.join(list(NUMBER_WORDS)[1:])}"
_COUNTED = re.compile(
    r"\b(?:has|have|had|contains?|includes?|(?:there|here) (?:are|is|were)|found|see|shows?|made|placed|offers?)"
    rf"(?: (?:currently|only|now|exactly|a total of|these|the following))* (?P<count>{_NUMBER})"
    r"(?P<words>(?: (?!(?:of|in|on|for|to|with|and|or|that|from|at|per)\b)[a-z][a-z-]*){1,4})",
    re.I,
)
_LABELLED = re.compile(rf"^(?:total |number of )*(?P<words>(?:[a-z]+ )?[a-z]+s): (?P<count>{_NUMBER})\W*$", re.I)
# These count only some, by a test that no field states.
_NARROWED = re.compile(
    r"\b(?:that|which|with(?! us)|match\w*|meet\w*|other|more|additional|free|different|similar|on [A-Z]\w+ \d+)\b",
    re.I,
)


@dataclass(frozen=True)
class Collection:
    backing: Backing
    members: list[Json]
    record: Record | None = None

    def sizes(self, qualifiers: set[str]) -> set[int]:
        """Its length; or, if a qualifier is a flag or a value of its members, how many have that."""
        tally = Counter(
            word
            for member in self.members
            if isinstance(member, dict)
            for word in qualifiers
            if member.get(word) is True or any(word in words(it) for it in member.values() if isinstance(it, str))
        )
        return set(tally.values()) or {len(self.members)}


def collections(reading: Reading, noun: str) -> list[Collection]:
    """The lists and tables that go by this noun, or that a tool of that name answered with."""
    return reading.once(_collections, noun)


def _collections(reading: Reading, noun: str) -> list[Collection]:
    wanted = with_synonyms({noun})
    return [each for named, each in reading.once(_all_collections) if wanted & named]


def _all_collections(reading: Reading) -> list[tuple[set[str], Collection]]:
    found = [
        (
            nouns(key),
            Collection(Backing(origin=record.origin, path=jsonpath.spell((*record.path, key))), members, record),
        )
        for record in reading.evidence.records
        for key, value in record.fields.items()
        if isinstance(value, list | dict) and (members := _members(value)) is not None
    ]
    return found + [
        (nouns(receipt.tool), Collection(Backing(origin=receipt.id, path="$"), receipt.output))
        for receipt in reading.evidence.history.receipts
        if isinstance(receipt.output, list)
    ]


def check_counts(reading: Reading, line: Line) -> Iterator[Finding]:
    for hit in [*_COUNTED.finditer(line.plain), *_LABELLED.finditer(line.plain)]:
        reading.effort.count_mentions()  # though it may yield no finding, it is compared with every list
        if not line.asserts(hit.start()):
            continue
        count = NUMBER_WORDS.get(hit["count"].lower()) or int(hit["count"])
        said = [singular(word) for word in words(hit["words"])]
        noun = next((word for word in reversed(said) if collections(reading, word)), None)
        if noun is None or (noun == "option" and re.search(r"\b(?:i|you|we) $", line.plain[: hit.start()], re.I)):
            continue
        subjects, held = reading.subjects(line, hit.start()), collections(reading, noun)
        held = [it for it in held if it.record and concerns(it.record, subjects)] or held
        whole = [it for it in held if it.backing.origin not in reading.evidence.pages]
        if held[-1] not in whole and not _any_spoken_of(whole, subjects):
            yield _finding(hit[0], ClaimVerdict.UNBACKED, ONE_PAGE, held[-1])
            continue
        held = whole
        qualifiers = {*words(hit["words"]), *re.findall(r"\bavailable\b", line.plain)} - {noun}
        listed = _named_after(reading, line, hit.end(), noun)
        if agreeing := [it for it in held if count in it.sizes(qualifiers) and count >= min(listed, len(it.members))]:
            yield _finding(hit[0], ClaimVerdict.BACKED, "", agreeing[-1])
        elif not _counts_some(reading, line, hit, noun, count, held):
            size = min(held[-1].sizes(qualifiers))
            yield _finding(hit[0], ClaimVerdict.CONTRADICTED, f"The receipt lists {size}.", held[-1])


def _any_spoken_of(held: list[Collection], subjects: Subjects) -> bool:
    """Whether one of these lists belongs to the very order or item that is spoken of."""
    return any(it.record and concerns(it.record, subjects) for it in held)


def _counts_some(
    reading: Reading, line: Line, hit: re.Match[str], noun: str, count: int, held: list[Collection]
) -> bool:
    """Whether it may be a count of some of the members, or of several lists together."""
    if len(held) > 1 and count == sum(len(it.members) for it in held):
        return True
    if count > max(len(it.members) for it in held):
        return False
    if listed := _named_after(reading, line, hit.end(), noun):
        return listed == count
    narrowed = singular(words(hit["words"])[0]) != noun and "available" not in line.plain
    return narrowed or bool(_NARROWED.search(line.plain, hit.end("count"))) or len(reading.listed_under(line)) == count


def _named_after(reading: Reading, line: Line, at: int, noun: str) -> int:
    """How many of them the sentence, or the list below it, goes on to name by id."""
    names = {it.text.lower() for it in line.identifiers if it.start >= at}
    below = reading.once(_named_below, line, noun)
    return len(below) + sum(reading.once(_is_one, name, noun) for name in names - below)


def _named_below(reading: Reading, line: Line, noun: str) -> set[str]:
    names = {it.text.lower() for other in reading.listed_under(line) for it in other.identifiers}
    return {name for name in names if reading.once(_is_one, name, noun)}


def _is_one(reading: Reading, name: str, noun: str) -> bool:
    """Whether the run holds this id under a key that goes by this noun."""
    return any(with_synonyms({noun}) & nouns(fact.key) for fact in reading.evidence.by_text.get(name, ()))


def _members(value: list[Json] | dict[str, Json]) -> list[Json] | None:
    if isinstance(value, list):
        return value
    return list(value.values()) if all(isinstance(it, dict) for it in value.values()) else None


def _finding(said: str, verdict: ClaimVerdict, detail: str, shown: Collection) -> Finding:
    return Finding(said=said, about=Topic.COUNT, verdict=verdict, detail=detail, backing=(shown.backing,))
