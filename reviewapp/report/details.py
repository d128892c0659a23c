"""A check's own sentence, which is written for an agent or an engineer, in a support lead's words."""

import re

from agents.replay.digests import UNKNOWN_TOOL
from agents.replay.values import Judged, JudgedCall
from reviewapp import wording
from sealing.checks.values import Reason

_REWORDINGS = [
    (re.compile(pattern), words)
    for pattern, words in (
        (r"^An action on the same object was already carried out", "This had already been done"),
        (r" is (?:quarantined|waiting)\.", " has no clear outcome."),
        (r"\bstands nowhere\b", "appears nowhere"),
        (r"\b([Tt]he|[Tt]his) run\b", r"\1 conversation"),
        (r"\b(No|no|The|the|[Aa]) receipt\b", r"\1 look-up"),
        (r"\bThe reader\b", "The check"),
        (r" Check it yourself\.", ""),
    )
]


def of_reason(reason: Reason, call: JudgedCall, judged: Judged) -> str:
    if reason.code == UNKNOWN_TOOL:
        return f"The agent used “{wording.plain(call.tool)}”."
    return plain(wording.of_reason(reason), judged)


def plain(detail: str, judged: Judged) -> str:
    detail = wording.finding(detail, {call.tool for call in judged.calls})
    for pattern, words in _REWORDINGS:
        detail = pattern.sub(words, detail)
    return detail
