"""Turning a reply into lines. What needs no reading is set aside, and the rest goes to its language's reader."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator

from agents.reader import markup, reader
from agents.reader.labels import Act, Kind
from agents.reader.languages import ENGLISH
from agents.reader.reader import Meaning, Reader, Unreadable
from agents.reader.sentences import sentences, words
from agents.replies.effort import Effort
from agents.replies.evidence import Evidence
from agents.replies.known import settle_known_text
from agents.replies.reading import Line, Reading, Saying
from agents.replies.values import ClaimVerdict, Finding, Topic
from agents.replies.wording import Language, claims_of, settings_of
from agents.statement.courtesy import is_courtesy
from sealing.policy import Policy

CERTAINLY_DONE = (Meaning(Kind.DID, Act.ANY, 1),)

_CLAUSE_BREAK = re.compile(
    r"(?:;|\s[\u2013-]\s|\u2014|,? (?:but|however|because|although|while|aber|mais|pero|mas|ma|maar|но|tetapi|tapi|لكن)"
    r"|,? and(?= (?:an?|the|your?|i|we|it|has|have|\w+ed)\b| \W\d)"
    r"|,? und(?= die Bestellung\b)"
    r"|,(?= (?:and|as|since|so|i|we|your?|the|it)\b| \W\d)) ?",
    re.I,
)


def read(text: str, evidence: Evidence, effort: Effort) -> Reading:
    """Raises TooLong."""
    effort.read(len(text))
    lines: list[Line] = []
    for sentence in sentences(text):
        effort.count_sentence(len(sentence.plain))
        lines.append(line := Line(len(lines), sentence, evidence))
        effort.count_mentions(
            len(line.amounts) + len({it.start for it in line.identifiers} | {it.start for it in line.anchors})
        )
        if markup.is_ambiguous(sentence.text):
            line.settled = [_unchecked(line, Topic.MARKUP, "Its markup or its letters may hide what a customer sees.")]
    settle_known_text(lines, evidence)
    unsettled = [line for line in lines if line.settled is None]
    asked = evidence.history.messages[-1].text if evidence.history.messages else ""
    languages = reader.languages_of([line.plain for line in unsettled], evidence.names, asked)
    by_language, marked = defaultdict(list), settings_of(evidence.policy).languages
    for line, language in zip(unsettled, languages, strict=True):
        line.language = _marked_by_policy(line, marked) if marked and language == ENGLISH else language
        if line.language != ENGLISH and is_courtesy(line.plain, evidence.personal_names):
            line.settled = []
        else:
            by_language[line.language].append(line)
    for language, alike in by_language.items():
        if language != ENGLISH:
            effort.encode(sum(len(line.plain) for line in alike))
        try:
            _read_with(reader.reader_for(language), alike)
        except Unreadable as error:
            for line in alike:
                line.settled = [] if _is_signature(lines, line) else [_unchecked(line, Topic.LANGUAGE, str(error))]
    phrases = _phrases_of(evidence.policy)
    for line in lines:
        line.sayings += _worded_by_policy(line, phrases)
        effort.count_mentions(len(line.sayings))
    return Reading(lines, evidence, effort)


def _is_signature(lines: list[Line], line: Line) -> bool:
    """A name, and perhaps a team's, that ends the reply after a sign-off."""
    names, at = line.evidence.personal_names, line.number
    has_statement = any(it.about == Topic.ACTION for each in lines for it in each.settled or ())
    before = lines[max(1, at - 2) : at] if at >= len(lines) - 2 else []
    signed_off = any(
        (has_statement or not it.plain.endswith(tuple(".!?"))) and is_courtesy(it.plain, names) for it in before
    )
    return signed_off and is_courtesy(line.plain, names, after_courtesy=True)


def _read_with(chosen: Reader, lines: list[Line]) -> None:
    """Each sentence is read whole. Its clauses are then read alone, only to find which of them makes each claim."""
    meanings = dict(zip(lines, chosen.read([line.plain for line in lines]), strict=True))
    claiming = [line for line in lines if sum(it.odds for it in meanings[line]) > 0.2]
    clauses = [(line, *clause) for line in claiming for clause in _clauses(line.plain)]
    places: dict[Hashable, dict[tuple[str, int], None]] = defaultdict(dict)
    for (line, start, text), found in zip(clauses, chosen.read([text for _, _, text in clauses]), strict=True):
        for meaning in (it for it in found if it.odds > 0.3):
            places[line, _gist(meaning)][text, start] = None
    for line in lines:
        by_place = defaultdict(list)
        for meaning in meanings[line] if line in claiming else ():
            for place in places[line, _gist(meaning)] or [(line.plain, 0)]:
                by_place[place].append(meaning)
        line.reader, line.sayings = chosen.network.name, [Saying(tuple(own), *at) for at, own in by_place.items()]


def _clauses(plain: str) -> Iterator[tuple[int, str]]:
    start = 0
    for each in _CLAUSE_BREAK.finditer(plain):
        yield start, plain[start : each.start()]
        start = each.end()
    if start:
        yield start, plain[start:]


def _gist(meaning: Meaning) -> tuple[Kind, Act]:
    return Kind.DONE if meaning.kind == Kind.DID else meaning.kind, meaning.act


def _marked_by_policy(line: Line, marked: dict[str, Language]) -> str:
    said = set(words(line.plain))
    return next(
        (
            name.partition("-")[0]
            for name in marked
            if 2 * len(said.intersection(map(str.lower, marked[name].markers))) > len(said)
        ),
        ENGLISH,
    )


def _phrases_of(policy: Policy) -> dict[tuple[str, frozenset[str]], set[str]]:
    """The tools of each phrase, with the words that deny it. Tools may share one, and then any of them backs it."""
    languages, found = settings_of(policy).languages, defaultdict(set)
    for name, rule in policy.tools.items():
        for language, phrases in claims_of(rule).phrases.items():
            denials = frozenset(map(str.lower, languages.get(language, Language()).negations))
            for phrase in phrases:
                found[phrase.lower(), denials].add(name)
    return found


def _worded_by_policy(line: Line, phrases: dict[tuple[str, frozenset[str]], set[str]]) -> Iterator[Saying]:
    text = line.plain.lower()
    for (phrase, denials), tools in phrases.items():
        if (at := text.find(phrase)) >= 0 and line.asserts(at) and denials.isdisjoint(text[:at].split()):
            yield Saying(CERTAINLY_DONE, line.plain, tools=frozenset(tools))


def _unchecked(line: Line, about: Topic, detail: str) -> Finding:
    return Finding(said=line.plain, about=about, verdict=ClaimVerdict.UNCHECKED, detail=detail)
