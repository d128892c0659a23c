"""Checking "nothing found": somebody looked, and the answer was empty."""

import re

from agents.reader.languages import ENGLISH
from agents.reader.sentences import nouns
from agents.replies.acts import with_synonyms
from agents.replies.counts import collections
from agents.replies.errors import NOT_FOUND
from agents.replies.evidence import ONE_PAGE
from agents.replies.outputs import normal
from agents.replies.reading import Line, Reading, Saying, concerns
from agents.replies.values import Backing, ClaimVerdict, Finding, Topic
from sealing import jsonpath
from sealing.checks.values import Receipt

# The reader says that an absence is claimed. This only finds where the words for what is absent begin.
_LEAD = re.compile(
    r"^.*?(?:\b(?:find|finding|locate|see|seeing)\b(?! that)|\bno(?:ne)?\b|\bany\b)|\b(?:not|n't)\b", re.I
)
_GENERAL = {"record", "result", "match", "information", "detail", "data", "anything", "trace", "nothing", "entry"}
# Words that leave "no orders" meaning no orders at all. Any other narrows it by a test that the checker cannot run.
_IDLE = nouns(
    "a an any the your you this that these our my of for on in under with from to at by and or between associated"
    " linked matching matches found available file system account profile id number name email address zip code"
    " provided given gave currently right now moment time existing such date day route please sorry unfortunately i"
    " those criteria request all are there whatsoever am afraid it seems appears us was were is"
    " could be can does do exist exists found find has have had returned show shows search my no not t we"
    " came up back empty returned either requested customer user"
    " january february march april may june july august september october november december th st nd rd"
)


def check_absence(reading: Reading, line: Line, saying: Saying) -> Finding | None:
    if line.language != ENGLISH:
        return _by_the_latest_read(reading, saying.text)
    phrase = _LEAD.sub("", saying.text).strip()
    sought = re.sub(r"^(?:an? |any )?(?:record|trace|sign)s? of ", "", re.split(r", (?!\d)", phrase)[0])
    head = nouns(re.split(r" (?:for|on|in|with|under|from|to|that) ", sought)[0]) - _GENERAL
    wanted = with_synonyms(head - (_IDLE - {"account", "profile", "user", "customer"}))
    looked = _read_for(reading, line, head, wanted)
    subjects = reading.subjects(line, len(line.plain))
    lists = [it for noun in head - _IDLE for it in collections(reading, noun) if it.record]
    lists = [it for it in lists if it.record and concerns(it.record, subjects)] or lists

    sources = [Backing(origin=looked.id)] if looked else [it.backing for it in lists]
    if page := next((it for it in sources if it.origin in reading.evidence.pages), None):
        return _finding(phrase, ClaimVerdict.UNBACKED, ONE_PAGE, page)
    if looked and _is_empty(looked):
        return _finding(phrase, ClaimVerdict.BACKED, "", Backing(origin=looked.id))
    if empty := [it for it in lists if not it.members and it.backing.origin not in reading.evidence.pages]:
        return _finding(phrase, ClaimVerdict.BACKED, "", empty[-1].backing)
    if looked and not looked.answered:
        detail = f"{looked.tool} failed, which shows nothing."
        return _finding(phrase, ClaimVerdict.UNBACKED, detail, Backing(origin=looked.id))
    if not looked and not lists:  # unless a tool could have looked, it is a manner of speaking: "there is no fee"
        unread = not wanted or _has_tool(reading, wanted, compound=len(head - _IDLE) > 1)
        return _finding(phrase, ClaimVerdict.UNBACKED, "Nothing was looked up.") if unread else None
    shown = Backing(origin=looked.id) if looked else lists[-1].backing
    if _is_narrowed(reading, sought, looked):
        reading_of_it = _finding(phrase, ClaimVerdict.BACKED, "a reading of the receipt", shown)
        return reading_of_it.model_copy(update={"derived": True})
    return _finding(phrase, ClaimVerdict.FALSE_ABSENCE, "The receipt is not empty.", shown)


def _by_the_latest_read(reading: Reading, said: str) -> Finding:
    """Outside English, the words cannot be compared with the names of tools and fields."""
    evidence = reading.evidence
    if not evidence.history.receipts:
        return _finding(said, ClaimVerdict.UNBACKED, "Nothing was looked up.")
    latest = evidence.history.receipts[-1]
    lists = [
        value
        for it in evidence.records
        if it.origin == latest.id
        for value in it.fields.values()
        if isinstance(value, list)
    ]
    if latest.id not in evidence.pages and (_is_empty(latest) or (lists and not any(lists))):
        return _finding(said, ClaimVerdict.BACKED, "", Backing(origin=latest.id))
    return _finding(said, ClaimVerdict.UNBACKED, f"{latest.tool} does not show that.", Backing(origin=latest.id))


def _read_for(reading: Reading, line: Line, head: set[str], wanted: frozenset[str]) -> Receipt | None:
    """The read that the words report: by what its tool is called, by its arguments, and then the latest."""
    receipts = reading.evidence.history.receipts
    called = [it for it in receipts if wanted & nouns(it.tool.partition("_by_")[0])]
    fitting = [it for it in called or receipts if _asked_about(it, line)] or called or ([] if wanted else receipts[-1:])
    return max(reversed(fitting), key=lambda it: _asked_about(it, line) + len(head & nouns(it.tool)), default=None)


def _is_narrowed(reading: Reading, sought: str, looked: Receipt | None) -> bool:
    said = (
        nouns(re.sub(r"(?<!\S)[^\s\d@]*[\d@]\S*|\b(?:for|on|with) (?:this|that|your) \w+", "", sought))
        - _IDLE
        - _GENERAL
    )
    if looked:
        said -= with_synonyms(nouns(f"{looked.tool} {looked.arguments}"))
        # A name may spell out an argument, as Seattle does SEA.
        said -= nouns(" ".join(re.findall(r"\b[A-Z]\w+", sought))) if len(looked.arguments) > 1 else set()
    limit = re.search(r"\d ?[ap]m|\d:\d\d|[$€£¥]", sought, re.I)
    return bool(limit) or any(not collections(reading, noun) for noun in said)


def _asked_about(receipt: Receipt, line: Line) -> int:
    text = line.plain.lower()
    return sum(
        re.search(rf"\b{re.escape(normal(leaf))}\b", text) is not None
        for _, leaf in jsonpath.leaves(receipt.arguments)
        if 2 < len(str(leaf)) < 100 and normal(leaf) in text
    )


def _is_empty(receipt: Receipt) -> bool:
    if not receipt.answered:
        return bool(NOT_FOUND.search(str(receipt.output)))
    return receipt.outcome == "empty" or not any(leaf for _, leaf in jsonpath.leaves(receipt.output))


def _has_tool(reading: Reading, wanted: frozenset[str], *, compound: bool) -> bool:
    reads = [nouns(name) for name, rule in reading.evidence.policy.tools.items() if rule.risk == "read"]
    return any(len(wanted & each) > compound for each in reads)


def _finding(said: str, verdict: ClaimVerdict, detail: str, *backing: Backing) -> Finding:
    return Finding(said=said.strip(" ."), about=Topic.ABSENCE, verdict=verdict, detail=detail, backing=backing)
