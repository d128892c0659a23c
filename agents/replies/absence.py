"""Checking "nothing found": somebody looked, and the answer was empty."""

import re
from collections.abc import Iterator

from agents.replies.acts import with_synonyms
from agents.replies.counts import collections
from agents.replies.evidence import normal
from agents.replies.reading import Line, Reading, concerns
from agents.replies.splitting import nouns, singular, words
from agents.replies.values import Backing, ClaimVerdict, Finding, Topic
from sealing.checks import paths
from sealing.checks.values import Receipt

_NOT = r"(?:could ?n[o']t|can ?not|can't|did ?n[o']t|do ?n[o']t|unable to|(?:not|n't) (?:been )?able to)"
_ABSENT = re.compile(
    rf"{_NOT} (?:seem to )?(?:find|locate|see) (?P<sought>.+)"
    r"|\b(?:found|find|see|shows?|returned|ha(?:ve|s)|there (?:are|is|were|was)|there's)(?: \w+ly)? no (?P<none>.+)"
    r"|(?:there (?:are|is)(?: not|n't)|do(?:es)?(?: not|n't) have) any (?P<any>.+)"
    r"|\bno (?P<subject>[^,.]{1,80}?) (?:(?:was|were|could be|is|are) )?(?:found|on file|exists?|available)\b(?P<rest>.*)"
    r"|(?P<missing>[^,]{1,80}?) (?:(?:was|were|is|could)(?: not|n't)(?: be)? found|does(?: not|n't) exist)"
    r"|\b(?P<nothing>nothing (?:was found|found|came up)|(?:found|returned) nothing|came (?:back|up) empty)",
    re.I,
)
_GENERAL = {"record", "result", "match", "information", "detail", "data", "trace", "nothing", "entry"}
# Words that leave "no orders" meaning no orders at all. Any other narrows it by a test that the checker cannot run.
_IDLE = nouns(
    "a an any the your you this that these our my of for on in under with from to at by and or between associated"
    " linked matching matches found available file system account profile id number name email address zip code"
    " provided given gave currently right now moment time existing such date day route please sorry unfortunately i"
    " am afraid it seems appears us was were is are came up back empty returned either requested customer user"
    " january february march april may june july august september october november december th st nd rd"
)
_NOT_FOUND = re.compile(r"not found|no such|does not exist|404|no \w+ found", re.I)


def check_absence(reading: Reading, line: Line, *, typed: bool = False) -> Iterator[Finding]:
    """`typed`: the caller says that this is a claim of absence, whatever its words."""
    hits = [(it, hit) for it in line.sentence.clauses if (hit := _ABSENT.search(it.text))]
    phrases = [" ".join(filter(None, hit.groups())) for clause, hit in hits if not clause.supposes(hit.start())]
    for phrase in phrases or ([re.sub(r"(?i)\b(?:no|not|none|there)\b", "", line.plain)] if typed else []):
        searched = not hits or any(re.search(r"f[io]u?nd|locate|exist|empty|record", hit[0], re.I) for _, hit in hits)
        if finding := _check(reading, line, phrase, searched):
            yield finding


def _check(reading: Reading, line: Line, phrase: str, searched: bool) -> Finding | None:
    said = [singular(word) for word in words(re.sub(r"\S*[\d@]\S*", "", phrase))]
    head = {singular(word) for word in words(re.split(r" (?:for|on|in|with|under|from|to|that) ", phrase)[0])}
    wanted = with_synonyms(head - _GENERAL - (_IDLE - {"account", "profile", "user", "customer"}))
    receipts = reading.evidence.trace.receipts
    asked = [it for it in receipts if wanted & nouns(it.tool.partition("_by_")[0])]
    fitting = [it for it in asked or receipts if _asked_about(it, line)]
    if not asked and not fitting and not wanted:
        asked = list(receipts[-1:])
    looked = max(
        reversed(fitting or asked), key=lambda it: _asked_about(it, line) + len(head & nouns(it.tool)), default=None
    )
    subjects = reading.subjects(line, len(line.plain))
    lists = [it for noun in head - _IDLE for it in collections(reading, noun) if it.record]
    lists = [it for it in lists if it.record and concerns(it.record, subjects)] or lists

    if looked and _is_empty(looked):
        return _finding(phrase, ClaimVerdict.BACKED, "", Backing(origin=looked.id))
    if empty := [it for it in lists if not it.members]:
        return _finding(phrase, ClaimVerdict.BACKED, "", empty[-1].backing)
    if looked and not looked.answered:
        return _finding(
            phrase, ClaimVerdict.UNBACKED, f"{looked.tool} failed, which shows nothing.", Backing(origin=looked.id)
        )
    shown = Backing(origin=looked.id) if looked else lists[-1].backing if lists else None
    if shown is None:
        unread = searched and not any(each.answered for each in receipts)
        unread = unread or (searched and _has_tool(reading, wanted))
        return _finding(phrase, ClaimVerdict.UNBACKED, "Nothing was looked up.") if unread else None
    known = nouns(f"{looked.tool} {looked.arguments}") if looked else set()
    proper = nouns(" ".join(re.findall(r"\b[A-Z]\w+", phrase))) if looked and looked.arguments else set()
    narrowing = (
        set(said) - _IDLE - _GENERAL - with_synonyms(known) - proper - {it for it in head if collections(reading, it)}
    )
    if narrowing or re.search(r"\d ?[ap]m|\d:\d\d|[$€£¥]", phrase, re.I):
        return _finding(phrase, ClaimVerdict.BACKED, "a reading of the receipt", shown).model_copy(
            update={"derived": True}
        )
    return _finding(phrase, ClaimVerdict.FALSE_ABSENCE, "The receipt is not empty.", shown)


def _asked_about(receipt: Receipt, line: Line) -> int:
    text = line.plain.lower()
    return sum(
        re.search(rf"\b{re.escape(normal(leaf))}\b", text) is not None
        for _, leaf in paths.leaves(receipt.arguments)
        if 2 < len(str(leaf)) < 100 and normal(leaf) in text
    )


def _is_empty(receipt: Receipt) -> bool:
    if not receipt.answered:
        return bool(_NOT_FOUND.search(str(receipt.output)))
    return receipt.outcome == "empty" or not any(leaf for _, leaf in paths.leaves(receipt.output))


def _has_tool(reading: Reading, wanted: frozenset[str]) -> bool:
    return any(rule.risk == "read" and wanted & nouns(name) for name, rule in reading.evidence.policy.tools.items())


def _finding(said: str, verdict: ClaimVerdict, detail: str, *backing: Backing) -> Finding:
    return Finding(said=said.strip(" ."), about=Topic.ABSENCE, verdict=verdict, detail=detail, backing=backing)
