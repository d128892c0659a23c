"""Checking each id: the run holds it, and as part of what it is said to be part of."""

from collections.abc import Iterator

from agents.replies.reading import Line, Reading, stranger
from agents.replies.values import ClaimVerdict, Finding, Topic


def check_identifiers(reading: Reading, line: Line) -> Iterator[Finding]:
    evidence = reading.evidence
    for each in line.identifiers:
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
        elif source := (fitting or facts)[0].backing if facts else next(evidence.mentions_of(name), None):
            yield Finding(said=each.text, about=Topic.ID, verdict=ClaimVerdict.BACKED, backing=(source,))
        else:
            detail = f"{each.text} stands nowhere in the run."
            yield Finding(said=each.text, about=Topic.ID, verdict=ClaimVerdict.UNBACKED, detail=detail)


def _is_anchor(line: Line, name: str) -> bool:
    return any(anchor.name == name for anchor in line.anchors)
