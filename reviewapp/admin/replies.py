"""Replies and rationales with each claim marked, and a run's verdicts on its children."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

from agents.children import acceptance
from agents.replies import drafts, rationale
from agents.replies.values import Claim, ClaimType, ClaimVerdict, NextStep
from ledger import payloads
from reviewapp import wording
from reviewapp.admin.folding import MAX_WHOLE_CHARS
from reviewapp.admin.panels import panel
from sealing.actions.records import load
from sealing.models import Action, Run
from sealing.runs.history import history_of

MAX_TURNS = 10


@panel("desk/panels/replies.html")
def replies(request: Any, run: Run) -> dict[str, Any] | None:
    if not (kept := drafts.of_run(run)):
        return None
    history = history_of(run)
    tools = {call.id: call.tool for calls in (history.receipts, history.actions) for call in calls}
    # A turn is the drafts up to the one that was cleared.
    turns: list[dict[str, Any]] = []
    for draft in kept:
        if not turns or turns[-1]["cleared"]:
            turns.append({"stopped": [], "cleared": None})
        shown = {"draft": draft, **_marked(draft.text, draft.claims, tools)}
        if draft.next == NextStep.PROCEED:
            turns[-1]["cleared"] = shown
        else:
            turns[-1]["stopped"].append(shown)
    sizes = (sum(len(it["draft"].text) for it in (*turn["stopped"], turn["cleared"]) if it) for turn in turns[::-1])
    return {"turns": turns, "limit": min(MAX_TURNS, sum(total <= MAX_WHOLE_CHARS for total in accumulate(sizes)))}


@panel("desk/panels/rationale.html")
def failed_rationale(request: Any, action: Action) -> dict[str, Any] | None:
    if (sealed := payloads.read(action.seal)) is None:
        return None
    record = load(sealed)
    failed = [Claim.model_validate(hold.data) for hold in record.checks.reasons if hold.code == rationale.CODE]
    if not failed:
        return None
    tools = {receipt.id: receipt.tool for receipt in history_of(action.run).receipts}
    return {"shown": _marked(record.proposal.rationale, failed, tools)}


@panel("desk/panels/children.html")
def child_results(request: Any, run: Run) -> dict[str, Any] | None:
    verdicts = acceptance.of_run(run)
    return {"verdicts": verdicts} if verdicts else None


def _marked(text: str, claims: Sequence[Claim], tools: dict[str, str]) -> dict[str, Any]:
    listed = [claim for claim in claims if claim.type != ClaimType.OPINION or claim.failed]
    rows = [{"claim": claim, "tone": _tone(claim), "findings": list(_findings(claim, tools))} for claim in listed]
    for row, claim in zip(rows, listed, strict=True):
        row["words"] = wording.finding(claim.detail, tools.values())
    return {"pieces": list(_pieces(text, listed)), "rows": rows}


def _findings(claim: Claim, tools: dict[str, str]) -> Iterator[dict[str, Any]]:
    for finding in claim.findings:
        places = (
            (wording.read(tools.get(it.origin, "the conversation")), wording.field(it.path)) for it in finding.backing
        )
        sources = list(dict.fromkeys(" / ".join(filter(None, place)) for place in places))
        yield {"finding": finding, "words": wording.finding(finding.detail, tools.values()), "sources": sources}


def _pieces(text: str, claims: Sequence[Claim]) -> Iterator[tuple[str, int, str]]:
    """Splits the text into (piece, claim number, tone). A piece that is no claim has the number 0."""
    at = 0
    for number, claim in enumerate(claims, 1):
        if claim.source == "text" and claim.start is not None and claim.end is not None:
            yield text[at : claim.start], 0, ""
            yield text[claim.start : claim.end], number, _tone(claim)
            at = claim.end
    yield text[at:], 0, ""


def _tone(claim: Claim) -> str:
    if claim.verdict == ClaimVerdict.UNCHECKED or (claim.contested and not claim.ruling):
        return "warn"
    return "bad" if claim.failed else "good"
