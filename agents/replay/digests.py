"""What a report needs of one conversation. It has no personal data and no free text, so it outlasts erasure."""

from collections import Counter
from collections.abc import Iterator

from agents.replay.values import ALWAYS_ASKED, Ending, Judged, JudgedCall, JudgedReply
from agents.replies.values import Claim, ClaimVerdict, Topic
from sealing.checks.values import Reason, Value, Verdict, verdict_of
from sealing.money import Money

UNKNOWN_TOOL = "unknown_tool"
# The causes that say only that something could not be judged.
UNKNOWN_RESULT, UNCHECKED, UNREAD = "result:unknown", "reply:unchecked", "log:unread"
UNJUDGED = (UNKNOWN_RESULT, UNCHECKED, UNREAD, UNKNOWN_TOOL)


class Finding(Value):
    """A call or a reply with something against it. One step has one finding for each cause."""

    step: int | None  # None for a part of the log that was not read
    # A reason code, `gap:WHY`, `reply:TOPIC` for something untrue, or one of UNJUDGED.
    cause: str
    tool: str = ""  # empty for a reply, and for a tool that the policy does not list
    refused: bool = False
    money: Money | None = None  # of the call, or of the call that an untrue reply is about
    right: bool | None = None  # a person's mark


class Write(Value):
    """A call of a tool that acts."""

    tool: str
    verdict: Verdict
    if_alone: Verdict
    result: Ending
    money: Money | None = None


class Digest(Value):
    dated: bool = True
    calls: dict[Verdict, int] = {}
    replies: dict[ClaimVerdict, int] = {}
    writes: tuple[Write, ...] = ()
    findings: tuple[Finding, ...] = ()


def digest_of(judged: Judged) -> Digest:
    findings = [finding for call in judged.calls for finding in _of_call(call)]
    findings += [finding for reply in judged.replies for finding in _of_reply(reply, judged)]
    findings += [Finding(step=None, cause=UNREAD) for _ in judged.unread]
    writes = (
        Write(tool=it.tool, verdict=it.verdict, if_alone=verdict_of(it.if_alone), result=it.result, money=it.money)
        for it in judged.calls
        if it.acts and _is_listed(it)
    )
    return Digest(
        dated=judged.dated,
        calls=Counter(call.verdict for call in judged.calls),
        replies=Counter(reply.checked.verdict for reply in judged.replies),
        writes=tuple(writes),
        findings=tuple(findings),
    )


def reasons_of(call: JudgedCall) -> list[Reason]:
    """All that speaks against a call. That the policy has a person approve it says nothing about the call."""
    # A budget binds only what runs alone, but spending past one is worth knowing either way.
    past_budget = [reason for reason in call.if_alone if reason.code == "over_budget" and reason not in call.reasons]
    return [reason for reason in (*call.reasons, *past_budget) if reason.code not in ALWAYS_ASKED]


def cause_of(reason: Reason) -> str:
    return f"gap:{reason.data}" if reason.code == "gap" and reason.data else reason.code


def cause_of_claim(claim: Claim, judged: Judged) -> str:
    """For a claim that failed. It is not called untrue if the log does not show what happened."""
    failed = [it for it in claim.findings if it.verdict not in (ClaimVerdict.BACKED, ClaimVerdict.UNCHECKED)]
    in_doubt = {call.step for call in judged.calls if call.acts and call.result == "unknown"}
    certain = [it for it in failed if in_doubt.isdisjoint(judged.origins.get(by.origin) for by in it.backing)]
    # What the unread part of a log holds may back a claim, though it cannot undo a contradiction.
    certain = [it for it in certain if not (judged.unread and it.verdict == ClaimVerdict.UNBACKED)]
    topics = {finding.about for finding in certain}
    return next((f"reply:{topic}" for topic in (Topic.ACTION, *Topic) if topic in topics), UNCHECKED)


def _is_listed(call: JudgedCall) -> bool:
    return all(reason.code != UNKNOWN_TOOL for reason in call.reasons)


def _of_call(call: JudgedCall) -> Iterator[Finding]:
    tool, refused = call.tool if _is_listed(call) else "", call.verdict == Verdict.REFUSE
    causes = [cause_of(reason) for reason in reasons_of(call)]
    if call.acts and tool and call.result == "unknown":
        causes.append(UNKNOWN_RESULT)
    for cause in dict.fromkeys(causes):
        yield Finding(step=call.step, cause=cause, tool=tool, refused=refused, money=call.money)


def _of_reply(reply: JudgedReply, judged: Judged) -> Iterator[Finding]:
    if reply.checked.verdict == ClaimVerdict.BACKED:
        return
    moved = {call.step: call.money for call in judged.calls}
    causes: dict[str, Money | None] = {}
    for claim in (claim for claim in reply.checked.claims if claim.failed):
        steps = (judged.origins.get(by.origin, -1) for finding in claim.findings for by in finding.backing)
        cause = cause_of_claim(claim, judged)
        causes[cause] = causes.get(cause) or next(filter(None, map(moved.get, steps)), None)
    for cause, money in causes.items():
        yield Finding(step=reply.step, cause=cause, money=money)
