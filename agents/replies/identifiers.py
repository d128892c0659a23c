"""Checking each id: the run holds it, and as part of what it is said to be part of."""

import re
from collections.abc import Iterator
from itertools import chain

from agents.reader.labels import Act, Kind
from agents.replies.mentions import Identifier
from agents.replies.outputs import normal
from agents.replies.reading import Line, Reading, stranger
from agents.replies.values import Backing, ClaimVerdict, Finding, Topic


def check_identifiers(reading: Reading, line: Line) -> Iterator[Finding]:
    evidence = reading.evidence
    for each in (*line.identifiers, *_account_endings(line)):
        name = each.text.lower()
        facts = evidence.by_text.get(name, [])
        # An id is part of other things, but is never its own kind's, or another item's of the same name.
        subjects = reading.subjects(line, each.start) if facts else {}
        subjects = {kind: names for kind, names in subjects.items() if kind not in evidence.kinds.get(name, ())}
        fitting = [fact for fact in facts if not stranger(fact.record, subjects)]
        if facts and not fitting and _is_anchor(line, name):
            detail = f"{each.text} belongs to {stranger(facts[-1].record, subjects)}."
            verdict, backing = ClaimVerdict.CONTRADICTED, facts[-1].backing
            yield Finding(said=each.text, about=Topic.ID, verdict=verdict, detail=detail, backing=(backing,))
        elif source := (fitting or facts)[0].backing if facts else _mentioned(reading, line, each):
            yield Finding(said=each.text, about=Topic.ID, verdict=ClaimVerdict.BACKED, backing=(source,))
        else:
            detail = f"{each.text} stands nowhere in the run."
            yield Finding(said=each.text, about=Topic.ID, verdict=ClaimVerdict.UNBACKED, detail=detail)


def _account_endings(line: Line) -> Iterator[Identifier]:
    """In any language, four digits that are no amount or year, beside money that moves, say where it goes."""
    if any(saying.is_likely(tuple(Kind), (Act.REFUND, Act.PAY, Act.CHARGE)) for saying in line.sayings):
        known = [range(it.start, it.start + len(it.text)) for it in line.amounts]
        known += [range(it.start, it.start + len(it.text)) for it in line.identifiers]
        for hit in re.finditer(r"(?<![\d.,:/-])(?!20[0-4]\d)\d{4}(?![.,:/-]?\d)", line.plain):
            if not any(hit.start() in span for span in known):
                yield Identifier(hit[0], hit.start())


def _mentioned(reading: Reading, line: Line, each: Identifier) -> Backing | None:
    evidence, name = reading.evidence, each.text.lower()
    found = evidence.mentions_of(name)
    if len(name) == 4 and name.isdigit():  # the end of a card or an account
        found = chain(found, (facts[0].backing for text, facts in evidence.by_text.items() if text.endswith(name)))
    if any(saying.is_likely((Kind.ABSENT, Kind.TROUBLE)) for saying in line.sayings):  # it names what was asked for
        asked = (it for it in evidence.history.receipts if name in map(normal, it.arguments.values()))
        found = chain(found, (Backing(origin=receipt.id) for receipt in asked))
    return next(found, None)


def _is_anchor(line: Line, name: str) -> bool:
    return any(anchor.name == name for anchor in line.anchors)
