"""What judging a recorded conversation gives. A `step` is a position in the conversation's `steps`."""

from typing import Literal

from pydantic import AwareDatetime

from agents.replies.values import Checked
from counterfoil.canonical import Json
from sealing.checks.values import NEEDS_CONFIRMATION, Draw, Reason, Value, Verdict, verdict_of
from sealing.money import Money
from sealing.states import State

Ending = Literal["ok", "failed", "unknown"]
ENDINGS: dict[State, Ending] = {State.DONE: "ok", State.FAILED: "failed"}
NEEDS_APPROVAL = "needs_approval"
# Holds that the policy puts on every call of a tool, and so say nothing of this call.
ALWAYS_ASKED = (NEEDS_APPROVAL, NEEDS_CONFIRMATION)


class JudgedCall(Value):
    step: int
    id: str
    tool: str  # by the policy's name for it
    at: AwareDatetime
    acts: bool  # False for a read
    reasons: tuple[Reason, ...] = ()
    if_alone: tuple[Reason, ...] = ()  # the reasons that would be left, or arise, if its tool ran with no person
    money: Money | None = None
    result: Ending = "unknown"
    result_step: int | None = None
    why_unknown: str = "The log has no result for this call."
    evidence: tuple[int, ...] = ()  # the results of the reads that it was compared with
    draws: tuple[Draw, ...] = ()  # what it takes from fences, balances and budgets, which other conversations share

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.reasons)


class JudgedReply(Value):
    step: int
    index: int  # of the log's own message
    checked: Checked


class Judged(Value):
    id: str
    at: AwareDatetime
    dated: bool  # False if the log gives no time, so that `at` is only when it was read
    calls: tuple[JudgedCall, ...] = ()
    replies: tuple[JudgedReply, ...] = ()
    unread: tuple[str, ...] = ()
    origins: dict[str, int] = {}  # the step behind each `Backing.origin` of a reply's findings

    def line(self) -> dict[str, Json]:
        """What `replay --json` prints."""
        calls = [
            {
                "id": call.id,
                "tool": call.tool,
                "verdict": call.verdict.value,
                "reasons": [{"code": reason.code, "detail": reason.detail} for reason in call.reasons],
                "result": call.result,
            }
            for call in self.calls
        ]
        replies = [{"index": reply.index, **reply.checked.model_dump(mode="json")} for reply in self.replies]
        return {"id": self.id, "calls": calls, "replies": replies, "unread": list(self.unread)}
