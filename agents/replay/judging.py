"""Judging one recorded conversation with the checks of a live run.

Whatever a call's verdict, the replay goes on with what the recording shows to have happened.
"""

import logging
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from agents.adapters import storable
from agents.logs.conversation import Call, Conversation, Result, Text
from agents.replay import memory, results
from agents.replay.settings import Alias, Replay
from agents.replay.tool_names import reads_by_name
from agents.replay.values import ENDINGS, NEEDS_APPROVAL, Judged, JudgedCall, JudgedReply
from agents.replies.checker import check_reply
from counterfoil.canonical import Json
from counterfoil.errors import InvalidJson
from sealing.checks import access, budgets, unreviewed, values
from sealing.checks.judge import judge
from sealing.checks.reads import check_read
from sealing.checks.values import Binding, Judgement, Message, PastAction, Proposal, Reason, Receipt, RunHistory
from sealing.policy import Policy
from sealing.states import State

logger = logging.getLogger(__name__)


def judge_conversation(
    policy: Policy, conversation: Conversation, *, replies: bool = True, now: datetime | None = None
) -> Judged:
    """By itself: `memory` adds what other conversations drew. `now` is for one that neither log nor policy dates."""
    settings = policy.section(Replay) or Replay()
    at = conversation.at or settings.now or now or datetime.now(UTC)
    run, checked, unread = _Run(policy, settings, conversation, at), [], list(conversation.unread)
    if not (conversation.steps or unread):
        unread.append("it has no message that could be read")
    for number, step in enumerate(conversation.steps):
        try:
            if isinstance(step, Call):
                run.add_call(number, step)
            elif isinstance(step, Result):
                run.add_result(number, step)
            elif step.kind != "reply":
                run.add_message(number, step)
            elif replies and not step.earlier:
                verdict = check_reply(policy=policy, history=run.history, text=step.text)
                checked.append(JudgedReply(step=number, index=step.index, checked=verdict))
        except Exception as error:  # one odd message must neither pass nor cost the rest of the log
            logger.exception("a recorded message could not be judged")
            unread.append(f"message {step.index}: it could not be judged ({type(error).__name__})")
    return Judged(
        id=conversation.id,
        at=at,
        dated=conversation.at is not None,
        calls=tuple(call for call in run.calls.values() if not conversation.steps[call.step].earlier),
        replies=tuple(checked),
        unread=tuple(unread),
        origins=run.origins,
    )


class _Run:
    """In memory, what the gate would store: history, fences, reservations and written values."""

    def __init__(self, policy: Policy, settings: Replay, conversation: Conversation, at: datetime) -> None:
        self.policy, self.aliases, self.at = policy, settings.tools, at
        self.history = RunHistory(run_id=conversation.id, agent=conversation.agent, subject=conversation.subject)
        # By a name of each call's own, since some providers number the calls of each turn afresh.
        self.calls: dict[str, JudgedCall] = {}
        self.asked: dict[str, tuple[str, Alias, dict[str, Json]]] = {}  # by the log's id: that name, and the input
        self.origins: dict[str, int] = {}
        self.written: set[str] = set()

    def add_message(self, number: int, step: Text) -> None:
        self.origins[f"message:{len(self.history.messages)}"] = number
        older = tuple(action.model_copy(update={"recent": False}) for action in self.history.actions)
        self._update(messages=(*self.history.messages, Message(text=step.text)), actions=older)
        if step.text and not self.policy.trust_task:
            self._update(labels=self.history.labels | {access.UNTRUSTED})

    def add_call(self, number: int, step: Call) -> None:
        alias, at = self.aliases.get(step.tool) or Alias(tool=step.tool), step.at or self.at
        name = f"{step.id}#{number}" if step.id in self.calls else step.id
        rule, (input, flaws) = self.policy.tools.get(alias.tool), _arguments(step.arguments)
        acts = rule.risk != "read" if rule else not reads_by_name(alias.tool)
        call = JudgedCall(step=number, id=step.id, tool=alias.tool, at=at, acts=acts)
        if acts:
            call, input = self._judged(call, alias.input(input))
            action = PastAction(id=name, tool=call.tool, input=input, state=State.QUARANTINED)
            self._update(actions=(*self.history.actions, action))
        else:
            input, reasons = check_read(self.policy, self.history, call.tool, alias.input(input), at)
            call = call.model_copy(update={"reasons": tuple(reasons), "if_alone": tuple(reasons)})
        if flaws and rule:
            call = call.model_copy(update={"reasons": flaws, "if_alone": flaws, "draws": ()})
        self.calls[name], self.asked[step.id], self.origins[name] = call, (name, alias, input), number

    def add_result(self, number: int, step: Result) -> None:
        name, alias, input = self.asked[step.call]
        call, rule = self.calls[name], self.policy.tools.get(alias.tool)
        output = alias.output(results.output_of(step.output))
        state, why = results.state_of(call.tool, rule, step, call.acts, output)
        if call.acts and call.result == "ok" and state != State.DONE:
            state, why = State.QUARANTINED, "The log has two results for this call, and they disagree."
        ending = {"result": ENDINGS.get(state, "unknown"), "result_step": number, "why_unknown": why}
        self.calls[name] = call.model_copy(update=ending)
        if state == State.FAILED or (state != State.DONE and not call.acts):
            output = {"error": output}
        self._update(labels=self.history.labels | (access.labels_from(rule, output) if rule else {access.UNTRUSTED}))
        if call.acts:
            ended = {"state": state, "result": output}
            actions = (it.model_copy(update=ended) if it.id == name else it for it in self.history.actions)
            self._update(actions=tuple(actions))
            return
        answer: Json = "empty" if results.found_nothing(output) else "ok"
        outcome = answer if state == State.DONE else "errored" if state == State.FAILED else "malformed"
        receipt = Receipt(id=name, tool=call.tool, arguments=input, outcome=outcome, output=output, at=call.at)
        self._update(receipts=(*self.history.receipts, receipt))
        self.origins[name] = number

    def _judged(self, call: JudgedCall, input: dict[str, Json]) -> tuple[JudgedCall, dict[str, Json]]:
        proposal = Proposal(tool=call.tool, input=input)
        marks = unreviewed.marks_to_look_up(self.policy, proposal, self.history)
        self._update(written_elsewhere=tuple(value for value in marks if marks[value] & self.written))
        checks = judge(policy=self.policy, history=self.history, proposal=proposal, now=call.at)
        if call.tool in self.policy.tools:
            # Nobody reviewed a recorded write, even one that this policy would have held.
            self.written |= unreviewed.marks_to_keep(self.policy, call.tool, checks.input, self.history)
        gaps = {gap.name: gap.why for gap in checks.gaps}
        # `repeat` is dropped, because the live gate answers a repeated call with its first action.
        reasons = [
            reason.model_copy(update={"data": gaps.get(reason.about)}) if reason.code == "gap" else reason
            for reason in checks.reasons
            if reason.code != "repeat"
        ]
        judged = {
            "reasons": tuple(reasons),
            "if_alone": tuple(self._if_alone(call.tool, checks, reasons)),
            "money": checks.money,
            "evidence": tuple(self.origins[id] for id in checks.reread if id in self.origins),
            "draws": (*map(memory.fence_draw, checks.fences), *checks.draws),
        }
        call = call.model_copy(update=judged)
        for reason in self._overdrawn(call):
            call = memory.with_reason(call, reason)
        return call, checks.input

    def _if_alone(self, tool: str, checks: Judgement, reasons: list[Reason]) -> list[Reason]:
        if len(left := [reason for reason in reasons if reason.code != NEEDS_APPROVAL]) == len(reasons):
            return reasons
        rule = self.policy.tools[tool].model_copy(update={"alone": True})
        binding = Binding(input=checks.input, money=checks.money, customer=checks.customer, reasons=tuple(left))
        arising = [
            *budgets.check_money_is_seen(self.policy, rule, binding),
            *budgets.check_amount(self.policy, binding, alone=True),
        ]
        return [*left, *(reason for reason in arising if reason not in left)]

    def _overdrawn(self, call: JudgedCall) -> Iterator[Reason]:
        """The fences, balances and budgets that this conversation's earlier calls have left no room in."""
        for draw in call.draws:
            since, total, last = memory.window_start(call.at, draw.within_seconds), 0, None
            for earlier in self.calls.values():
                its = next((it for it in earlier.draws if it.key == draw.key), None)
                if its and earlier.at > since and earlier.result != "failed":
                    total, last = max(total, its.floor_minor) + its.amount_minor, earlier
            # That one call is more than its record allows is among its reasons already.
            if total + draw.amount_minor <= draw.limit_minor or (last is None and not draw.otherwise.routine):
                continue
            if last is None or draw.otherwise.code != memory.ALREADY_DONE:
                yield draw.otherwise
            elif last.result == "unknown":
                yield values.refuse("fenced", "Another action on the same object is still open.")
            else:
                yield values.hold(memory.ALREADY_DONE, f"An earlier {last.tool} on this was already carried out.")

    def _update(self, **fields: Any) -> None:
        self.history = self.history.model_copy(update=fields)


def _arguments(recorded: str) -> tuple[dict[str, Json], tuple[Reason, ...]]:
    try:
        arguments = storable.parse(recorded)
    except InvalidJson as error:
        return {}, (values.refuse("invalid_input", f"The arguments cannot be read: {error}."),)
    if isinstance(arguments, dict | None):
        return arguments or {}, ()
    return {}, (values.refuse("invalid_input", "The arguments are not an object."),)
