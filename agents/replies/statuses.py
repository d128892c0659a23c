"""Checking what state an order, a payment or an item is said to be in."""

import re
from collections.abc import Iterator

from agents.replies.evidence import PROPOSAL, Fact, normal
from agents.replies.reading import ASIDES, Line, Reading, Subjects, concerns
from agents.replies.splitting import nouns, words
from agents.replies.values import ClaimVerdict, Finding, Topic

_STATES = (
    "pending|processed|processing|shipped|delivered|cancell?ed|returned|refunded|paid|unpaid|captured|failed|disputed"
    "|expired|active|delayed|on time|landed|flying|in transit|out for delivery|(?:return|exchange) requested"
)
_LINK = r"(?:is|are|was|were|remains?|(?:has|have)(?: already| now)? been|shows? as)"
_FILLER = r"(?: (?:currently|still|now|already|updated to|indeed|also|both|all|marked|listed|showing|as|in|an?|the))*"
_SAID = re.compile(
    rf"\bstatus(?: of (?:(?! will| would)[^:,]){{1,40}}?)?(?::| is| of| remains| (?:has been |was )?(?:updated|changed|set) to){_FILLER}"
    rf" ['\"]?(?P<labelled>{_STATES})\b"
    rf"|\b{_LINK}{_FILLER} ['\"]?(?P<linked>{_STATES})\b(?! (?:to|by|using|via|for|within|immediately|back|\w*\W?\d))"
    rf"|(?:\(|: |- )(?P<tagged>{_STATES})(?:\)|$)",
    re.I,
)
# These are statuses only where the run's records use them so; otherwise they tell of an action.
_ALSO_VERBS = {"processed", "processing", "refunded", "returned", "paid", "failed", "canceled", "shipped"}
_STOCK = re.compile(
    r"(?:\b(?:is|are)(?: currently| still| now| also)? |\(|: |- )"
    r"(?P<no>not (?:currently )?|no longer |un)?(?P<word>available|in stock|out of stock|sold out)\b(?! (?:for|to|on|in)\b)",
    re.I,
)
_STOCK_KEYS = {"available", "in_stock", "stock", "is_available"}


def check_statuses(reading: Reading, line: Line) -> Iterator[Finding]:
    for hit in _SAID.finditer(line.plain):
        clause = line.sentence.clause_at(at := hit.start(hit.lastgroup or 0))
        before = line.plain[clause.start : hit.start()]
        if not clause.asserts(at - clause.start) or re.search(r"\b(?:that|who|only)\b", before[-12:]):
            continue
        said = _plain(hit[hit.lastgroup or 0])
        of_an_action = nouns(re.split(r" (?:for|of|from) ", before)[0]) & {
            "refund",
            "return",
            "exchange",
            "request",
            "cancellation",
            "change",
        }
        if hit.lastgroup == "linked" and of_an_action:
            continue
        held = _latest(reading, subjects=reading.subjects(line, at), ever=bool(re.match("was|were", hit[0])))
        if not held and (
            said in _ALSO_VERBS or not nouns(before) & {"order", "status", "payment", "package", "parcel"}
        ):
            continue
        if agreeing := [fact for fact in held if said in _plain(fact.value)]:
            yield _finding(hit[0], ClaimVerdict.BACKED, "", agreeing[-1])
        elif (
            said in _ALSO_VERBS and hit.lastgroup == "linked" and not (line.anchors and said in ("canceled", "shipped"))
        ):
            continue
        elif held:
            yield _finding(hit[0], ClaimVerdict.CONTRADICTED, f"The status is {held[-1].value}.", held[-1])
        else:
            yield _finding(hit[0], ClaimVerdict.UNBACKED, "No receipt gives that status.")


def check_stock(reading: Reading, line: Line) -> Iterator[Finding]:
    for hit in _STOCK.finditer(line.plain):
        clause = line.sentence.clause_at(hit.start("word"))
        subjects = reading.subjects(line, hit.start())
        flags = [fact for fact in reading.evidence.facts if fact.key in _STOCK_KEYS]
        flags = [it for it in flags if concerns(it.record, subjects)] or (flags if len(flags) == 1 else [])
        if not clause.asserts(hit.start() - clause.start):
            continue
        said = hit["word"].lower() in ("available", "in stock") and not hit["no"]
        if agreeing := [fact for fact in flags if bool(fact.value) == said]:
            yield _finding(hit[0], ClaimVerdict.BACKED, "", agreeing[-1])
        elif flags:
            detail = f"The record has {flags[-1].key}: {normal(flags[-1].value)}."
            yield _finding(hit[0], ClaimVerdict.CONTRADICTED, detail, flags[-1])
        elif "stock" in hit["word"].lower() and not any(it.key in _STOCK_KEYS for it in reading.evidence.facts):
            if not any("stock" in f"{it.record.tool} {it.key}" for it in reading.evidence.facts):
                yield _finding(hit[0], ClaimVerdict.UNBACKED, "No receipt says what is in stock.")


def _latest(reading: Reading, subjects: Subjects, *, ever: bool) -> list[Fact]:
    """The statuses of what is spoken of, or of everything if nothing is named. A later word replaces an earlier."""
    latest = {}
    for fact in reading.evidence.facts:
        key = fact.key if fact.key not in ("", "result") else fact.record.tool
        if isinstance(fact.value, str) and key.lower().endswith("status") and fact.record.origin != PROPOSAL:
            own = {
                name: fact.record.fields[name]
                for name in ("date", "id", *fact.record.names)
                if name in fact.record.fields
            }
            latest[(key, str(sorted(own.items()))) if own and not ever else id(fact)] = fact
    held = list(latest.values())
    named = [fact for fact in held if concerns(fact.record, subjects)]
    return named or [fact for fact in held if not reading.named.isdisjoint(_ids(fact))] or held


def _ids(fact: Fact) -> list[str]:
    return [name for kind, name in fact.record.names.items() if not ASIDES.search(kind)]


def _plain(status: str) -> str:
    return " ".join(words(status)).replace("cancelled", "canceled")


def _finding(said: str, verdict: ClaimVerdict, detail: str, fact: Fact | None = None) -> Finding:
    backing = (fact.backing,) if fact else ()
    return Finding(said=said.strip(" (:-"), about=Topic.STATUS, verdict=verdict, detail=detail, backing=backing)
