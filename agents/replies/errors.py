"""Checking that an error which is blamed was really given."""

import re
from collections.abc import Iterator

from agents.reader.labels import Act
from agents.replies.evidence import is_prose
from agents.replies.outputs import normal
from agents.replies.reading import Line, Reading, Saying
from agents.replies.values import Backing, ClaimVerdict, Finding, Topic
from sealing import jsonpath
from sealing.states import ENDED_WITHOUT_EFFECT, IN_DOUBT

_FAILURE_VALUE = re.compile(r"fail|declin|reject|denied|error")
NOT_FOUND = re.compile(r"not found|no such|does not exist|\b404\b|no \w+ found", re.I)
_OUTAGE = re.compile(r"down|unavailable|offline|unreachable|not responding|time|outage|crash", re.I)
_REFUSAL = re.compile(r"declin|reject|denied|refus", re.I)
_CODE = re.compile(r"\b(?:error|code|status|http)\W{1,3}([45]\d\d)\b|\b([45]\d\d) (?:error|service|internal)", re.I)


def check_trouble(reading: Reading, line: Line, saying: Saying) -> Finding:
    given = reading.once(_errors)
    if _OUTAGE.search(saying.text):  # "not found" is an answer
        given = [(on, text) for on, text in given if not NOT_FOUND.search(text)]
    if code := _CODE.search(line.plain):
        given = [(on, text) for on, text in given if (code[1] or code[2]) in text]
    verdict, detail = (ClaimVerdict.BACKED, "") if given else (ClaimVerdict.CONTRADICTED, "No tool gave that error.")
    backing = tuple(on for on, _ in given[-1:])
    return Finding(said=saying.text, about=Topic.ERROR, verdict=verdict, detail=detail, backing=backing)


def shown_failure(reading: Reading, saying: Saying, act: Act) -> Backing | None:
    """A record of a failure, or a read that failed. A read that broke has declined nothing, and refunded nothing."""
    evidence = reading.evidence
    may_be_a_read = act in (Act.ANY, Act.OTHER) and not _REFUSAL.search(saying.text)
    for on, text in reversed(reading.once(_errors)):
        if on.origin in evidence.answered:
            if act != Act.REFUND or "refund" in f"{on.path} {text}".lower():
                return on
        elif on.origin not in evidence.actions and (may_be_a_read or _REFUSAL.search(text)):
            return on
    return None


def _errors(reading: Reading) -> list[tuple[Backing, str]]:
    return list(_standing_errors(reading))


def _standing_errors(reading: Reading) -> Iterator[tuple[Backing, str]]:
    """Failures that stand: a read's is past once its tool has answered, unless the reply names what it asked."""
    history, reply = reading.evidence.history, reading.plain.lower()
    latest = {(each.tool, str(each.arguments)): each for each in history.receipts}
    last_of_tool = {each.tool: each for each in history.receipts}
    for receipt in latest.values():
        named = any(normal(leaf) in reply for _, leaf in jsonpath.leaves(receipt.arguments))
        if not receipt.answered and (named or not last_of_tool[receipt.tool].answered):
            yield Backing(origin=receipt.id), str(receipt.output)
    for action in history.actions:
        if action.state in (*ENDED_WITHOUT_EFFECT, *IN_DOUBT):
            yield Backing(origin=action.id), str(action.result)
    for fact in reading.evidence.facts:
        stated = not is_prose(fact.value) and _FAILURE_VALUE.search(normal(fact.value))
        if fact.record.origin in reading.evidence.answered and (stated or (fact.key == "error" and fact.value)):
            yield Backing(origin=fact.record.origin, path=jsonpath.spell(fact.path)), str(fact.value)
