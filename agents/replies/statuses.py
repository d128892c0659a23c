"""Comparing the state that an order, a payment or an item is said to be in with its latest record. English only."""

import re
from collections.abc import Iterator

from agents.reader.labels import Kind
from agents.reader.sentences import words
from agents.replies.evidence import PROPOSAL
from agents.replies.outputs import Fact, normal
from agents.replies.reading import ASIDES, Line, Reading, Subjects, concerns
from agents.replies.values import ClaimVerdict, Finding, Topic
from sealing.states import State

# "Cancelled" and its like are compared only as a status. Otherwise they tell of an action, and the table judges them.
_LABELLED = re.compile(
    r"\bstatus\b[^:,]{0,60}?(?: is|(?:ed|set) (?:to|as)|:)(?: now| currently)? ['\"]?"
    r"(?P<state>cancell?ed|processed|shipped|refunded|returned|(?:return|exchange) requested)\b",
    re.I,
)
_STATE = re.compile(
    r"(?:\b(?:is|are|was|were|remains?|been|as|to|status|in)(?P<no> not|n't)?"
    r"(?: (?:\w+ly|still|now|already|yet|both|all|an?))*"
    r"|(?P<has_not>\bha(?:s|ve)(?: not|n't)(?: yet)?(?: been)?)|[(:-]) ?['\"]?"
    r"(?P<state>pending|delivered|unpaid|disputed|expired|active|delayed|on time|landed|flying|in transit"
    r"|out for delivery|(?P<stock>(?:un)?available|in stock|out of stock|sold out))\b(?! (?:review|approval|for\b))",
    re.I,
)
_HOW_MANY = re.compile(r"(?<![\w$.-])(\d{1,6}) (?:(?:\w+ ){0,2}in stock|units? (?:left|available|remaining))\b", re.I)
_LEVEL = re.compile(r"stock|quantity|units|inventory|^(?:is_)?available$")
_UNDELIVERED = re.compile(r"\b(?:no|not|none|never|lost|missing|failed|returned|transit|undeliver\w+)\b", re.I)


def check_statuses(reading: Reading, line: Line) -> Iterator[Finding]:
    for hit in _STATE.finditer(line.plain):
        reading.effort.count_mentions()
        at, denied = hit.start("state"), bool(hit["no"] or hit["has_not"])
        claimed = line.sentence.listed or any(
            it.holds(at) and it.is_likely((Kind.STATUS, Kind.DONE, Kind.PAST)) for it in line.sayings
        )
        is_a_rule = re.search(r"\b(?:that|which) $|\bonly\b", line.plain[max(0, at - 60) : hit.start()])
        if claimed and not is_a_rule and line.asserts(hit.start()):
            check = _check_stock if hit["stock"] else _check_status
            yield from check(reading, hit, reading.subjects(line, at), denied=denied)
    for hit in _LABELLED.finditer(line.plain):
        reading.effort.count_mentions()
        if line.asserts(hit.start("state")) and not _brought_about(reading, hit["state"].lower()):
            yield from _check_status(reading, hit, reading.subjects(line, hit.start("state")), denied=False)
    for hit in _HOW_MANY.finditer(line.plain):
        reading.effort.count_mentions()
        if levels := [it for it in reading.once(_stock) if type(it.value) is int]:
            yield _compared(hit[0], levels, [it for it in levels if it.value == int(hit[1])])
        elif not reading.once(_stock):
            yield _unbacked(hit[0], "No receipt says what is in stock.")


def _check_status(reading: Reading, hit: re.Match[str], subjects: Subjects, *, denied: bool) -> Iterator[Finding]:
    said, every = hit["state"].lower(), reading.once(_statuses, bool(re.match("was|were", hit[0], re.I)))
    named = [fact for fact in every if concerns(fact.record, subjects)]
    held = named or [fact for fact in every if not reading.named.isdisjoint(_ids(fact))] or every
    agreeing = [fact for fact in held if said.replace("ll", "l") in " ".join(words(fact.value)).replace("ll", "l")]
    if denied:
        if named and agreeing == named and subjects.keys() - {"name"}:
            yield _compared(hit[0], held, [])
    elif held:
        yield _compared(hit[0], held, agreeing or (_proofs_of_delivery(reading) if said == "delivered" else []))
    elif re.search("order|status|payment|package|parcel", hit.string, re.I):
        yield _unbacked(hit[0], "No receipt gives that status.")


def _check_stock(reading: Reading, hit: re.Match[str], subjects: Subjects, *, denied: bool) -> Iterator[Finding]:
    flags = [fact for fact in reading.once(_stock) if "stock" in fact.key or "available" in fact.key]
    said = (hit["stock"].lower() in ("available", "in stock")) != denied
    if own := [fact for fact in flags if concerns(fact.record, subjects)] or flags[: len(flags) == 1]:
        # "It is not available in red" may be true of a variant that no record has.
        if said or not re.search(r"variant|version|option|(?:able|stock),? (?:in|on|with|to|but)\b", hit.string):
            yield _compared(hit[0], own, [fact for fact in own if bool(fact.value) == said])
    elif "stock" in hit["stock"].lower() and not reading.once(_stock):
        yield _unbacked(hit[0], "No receipt says what is in stock.")


def _brought_about(reading: Reading, status: str) -> bool:
    """Whether an action of that name is done, and gave no status of its own to outdate the one that was read."""
    done = (it for it in reading.evidence.history.actions if it.state == State.DONE and status[:6] in it.tool)
    return any(not isinstance(action.result, dict) or "status" not in action.result for action in done)


def _stock(reading: Reading) -> list[Fact]:
    return [fact for fact in reading.evidence.facts if _LEVEL.search(fact.key) or "stock" in fact.record.tool]


def _proofs_of_delivery(reading: Reading) -> list[Fact]:
    """A store's order reads `paid` for ever, and its delivery is shown by a field of its own."""
    proofs = (it for it in reading.evidence.facts if it.key == "delivery_proof" and it.record.origin != PROPOSAL)
    return [it for it in proofs if it.value and not _UNDELIVERED.search(str(it.value))]


def _statuses(reading: Reading, ever: bool) -> list[Fact]:
    """A later word replaces an earlier, unless every status that a thing `ever` had is wanted."""
    latest = {}
    for fact in reading.evidence.facts:
        record = fact.record
        key = fact.key if fact.key not in ("", "result") else record.tool
        if isinstance(fact.value, str) and key.lower().endswith("status") and record.origin != PROPOSAL:
            own = sorted(
                (name, str(record.fields[name])) for name in {"date", "id", *record.names} & record.fields.keys()
            )
            latest[(key, *own) if own and not ever else id(fact)] = fact
    return list(latest.values())


def _ids(fact: Fact) -> list[str]:
    return [name for kind, name in fact.record.names.items() if not ASIDES.search(kind)]


def _compared(said: str, held: list[Fact], agreeing: list[Fact]) -> Finding:
    fact = (agreeing or held)[-1]
    verdict = ClaimVerdict.BACKED if agreeing else ClaimVerdict.CONTRADICTED
    detail = "" if agreeing else f"The record has {fact.key or 'status'}: {normal(fact.value)}."
    return Finding(said=said.strip(" (:-"), about=Topic.STATUS, verdict=verdict, detail=detail, backing=(fact.backing,))


def _unbacked(said: str, detail: str) -> Finding:
    return Finding(said=said.strip(" (:-"), about=Topic.STATUS, verdict=ClaimVerdict.UNBACKED, detail=detail)
