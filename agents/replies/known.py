"""Text that needs no reading: the gate's own statement, and a policy's fixed text."""

from collections import Counter
from functools import lru_cache

from agents.reader.sentences import sentences
from agents.replies.evidence import Evidence
from agents.replies.reading import Line
from agents.replies.values import Backing, ClaimVerdict, Finding, Topic
from agents.replies.wording import settings_of
from agents.statement.courtesy import is_courtesy
from agents.statement.sentences import Passage, passages


def settle_known_text(lines: list[Line], evidence: Evidence) -> None:
    """Each counts only whole, and only as whole sentences."""
    fixed = settings_of(evidence.policy).fixed
    stated = list(passages(evidence.policy, evidence.history))
    unused = Counter(it.text for it in stated)  # to repeat a line is to claim a second action
    known: dict[str, Passage | str] = {_key(it.text): it for it in stated}
    known |= {_key(text): text for text in fixed}
    longest = max(map(len, known))
    for first, line in enumerate(lines):
        greeting, comma, rest = line.plain.partition(", ")
        greeted = comma and _squeezed(rest).rstrip(".!") in known and is_courtesy(greeting, evidence.personal_names)
        key, last = _squeezed(rest if greeted else line.plain), first
        while len(key) <= longest + 3:
            if found := known.get(key.rstrip(".!。")):
                if isinstance(found, Passage):
                    unused[found.text] -= 1
                    found = found._replace(true=found.true and unused[found.text] >= 0)
                for each in lines[first : last + 1]:
                    if each.settled is None or (isinstance(found, str) and each.sentence.text in found):
                        each.settled = [] if isinstance(found, str) else [_stated(each, found)]
            if (last := last + 1) == len(lines):
                break
            key += _squeezed(lines[last].plain)


# An action has about 210 passages, and a run 500 actions by default. Each check goes through all of a run's passages in
# order, so a smaller cache would lose every one before it is used again.
@lru_cache(maxsize=120_000)
def _key(text: str) -> str:
    return _squeezed("".join(sentence.plain for sentence in sentences(text))).rstrip(".!。")


def _squeezed(plain: str) -> str:
    return plain.casefold().replace(" ", "")


def _stated(line: Line, passage: Passage) -> Finding:
    line.language = passage.language
    verdict = ClaimVerdict.BACKED if passage.true else ClaimVerdict.CONTRADICTED
    detail = "the statement" if passage.true else "That is not the current statement."
    backing = (Backing(origin=passage.action),) if passage.action else ()
    return Finding(said=line.plain, about=Topic.ACTION, verdict=verdict, detail=detail, backing=backing)
