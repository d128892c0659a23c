"""A policy's example: a conversation, and what judging it must give."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from agents.logs.conversation import Call, Conversation
from agents.logs.layouts import conversation_from
from agents.replay import memory
from agents.replay.digests import UNKNOWN_TOOL, Finding, digest_of
from agents.replay.judging import judge_conversation
from agents.replay.values import Judged
from agents.replies.values import ClaimVerdict
from counterfoil.canonical import Json
from sealing.checks.values import Verdict
from sealing.policy import Policy, Table

Logged = Annotated[Conversation, BeforeValidator(lambda it: conversation_from(it, name="example"))]


class Expectation(Table):
    call: str | None = None  # its id
    reply: int | None = None  # its index
    step: int | None = None  # for a call whose id is not its own
    verdict: Verdict | ClaimVerdict | None = None
    finds: str | None = None  # a cause
    does_not_find: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if [self.call, self.reply, self.step].count(None) != 2:
            raise ValueError("give one of call, reply and step")
        if not (self.verdict or self.finds or self.does_not_find):
            raise ValueError("give verdict, finds or does_not_find")
        return self

    def __str__(self) -> str:
        return next(f"{key} {value}" for key, value in self if value is not None)


class ConversationExample(Table):
    about: str = ""
    expect: Annotated[list[Expectation], Field(min_length=1)]
    conversation: Logged
    before: list[Logged] = []  # earlier conversations, for a rule that remembers them

    def failures(self, policy: Policy) -> Iterator[str]:
        now = datetime.now(UTC)
        # Each has an id of its own, or two that are alike would be taken for copies of one.
        each = [it.model_copy(update={"id": str(n)}) for n, it in enumerate((*self.before, self.conversation), 1)]
        pairs = [(it, judge_conversation(policy, it, replies=it is each[-1], now=now)) for it in each]
        *_, (_, judged) = memory.together(pairs)
        if any(it.verdict or it.does_not_find for it in self.expect):  # what was not read might have been found
            yield from (f"not read: {part}" for _, alone in pairs for part in alone.unread)
        for expected in self.expect:
            yield from (f"{expected}: {failure}" for failure in _failures(expected, judged))


def of_finding(conversation: Conversation, finding: Finding, before: Sequence[Conversation]) -> Json:
    """The policy must go on finding what a person marked right, and stop finding what they marked wrong."""
    step = conversation.steps[finding.step or 0]
    alike = [it for it in conversation.steps if isinstance(it, Call) and isinstance(step, Call) and it.id == step.id]
    place: Json = {"call": alike[0].id} if len(alike) == 1 else {"step": finding.step}
    return {
        "expect": [place | {"finds" if finding.right else "does_not_find": finding.cause}],
        "conversation": conversation.model_dump(mode="json"),
        "before": [it.model_dump(mode="json") for it in before],
    }


def _failures(expected: Expectation, judged: Judged) -> Iterator[str]:
    verdicts: dict[int, tuple[str, str]] = {
        call.step: (call.verdict, " ".join(reason.detail for reason in call.reasons))
        for call in judged.calls
        if expected.call == call.id or expected.step == call.step
    }
    for reply in judged.replies:
        if expected.reply == reply.index or expected.step == reply.step:
            verdicts[reply.step] = reply.checked.verdict, reply.checked.feedback
    if len(verdicts) != 1:
        yield f"the conversation has {'several; name one by `step`' if verdicts else 'none'}"
        return
    ((step, (verdict, why)),) = verdicts.items()
    causes = [finding.cause for finding in digest_of(judged).findings if finding.step == step]
    if expected.verdict and expected.verdict != verdict:
        yield f"expected {expected.verdict}, and it is {verdict}. {why}".strip()
    if expected.finds and not _any_is(causes, expected.finds):
        yield f"expected {expected.finds}, and found {', '.join(causes) or 'nothing'}"
    if expected.does_not_find and _any_is(causes, expected.does_not_find):
        yield f"{expected.does_not_find} is found. {why}".strip()
    elif expected.does_not_find and (unjudged := {UNKNOWN_TOOL, "check_error"}.intersection(causes)):
        yield f"it was not checked for {expected.does_not_find}: {min(unjudged)}"


def _any_is(causes: list[str], wanted: str) -> bool:
    """`gap` stands for `gap:never_asked` and every other kind."""
    return any(wanted in (cause, cause.partition(":")[0]) for cause in causes)
