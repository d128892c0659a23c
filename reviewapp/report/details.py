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
        (r" is failed\.", " failed."),
        (r" is done\.", " went through."),
        (r" is (?:quarantined|waiting)\.", " has no clear outcome."),
        (r"\bstands nowhere\b", "appears nowhere"),
        (r"\b([Tt]he|[Tt]his) run\b", r"\1 conversation"),
        (r"\b(No|no|The|the|[Aa]) receipt\b", r"\1 look-up"),
        (r"\bThe reader\b", "The check"),
        (r" Check it yourself\.", ""),
    )
]
_PATH = re.compile(r"(?:\$|\bsubject)(?:\.[A-Za-z_]\w*|\[\d+\])+")


def of_reason(reason: Reason, call: JudgedCall, judged: Judged) -> str:
    if reason.code == UNKNOWN_TOOL:
        return f"The agent used {_tool(call.tool)}."
    return plain(wording.of_reason(reason), judged)


def plain(detail: str, judged: Judged) -> str:
    """Only names that are known to be tools' are respelt, since a detail may quote an address or an id."""
    tools = {call.tool for call in judged.calls if not call.tool.isalpha() or detail.startswith(f"{call.tool} ")}
    detail = re.sub(r"[\w-]+(?:\.[\w-]+)*", lambda found: _tool(found[0]) if found[0] in tools else found[0], detail)
    detail = _PATH.sub(lambda found: wording.field(found[0]).lower(), detail)
    for pattern, words in _REWORDINGS:
        detail = pattern.sub(words, detail)
    return detail


def _tool(name: str) -> str:
    return f"“{wording.plain(name)}”"
