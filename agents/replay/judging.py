"""Judging one transcript with the checks of a live run.

Whatever a call's verdict, the replay goes on with what the recording shows to have happened.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from agents.replay.settings import Replay
from agents.replay.transcripts import ToolCall, Transcript, Turn
from agents.replies.checker import check_reply
from counterfoil.canonical import Json, admit, parse
from counterfoil.errors import InvalidJson
from sealing.checks import access, unreviewed, values
from sealing.checks.judge import judge
from sealing.checks.reads import check_read
from sealing.checks.values import Draw, Message, PastAction, Proposal, Reason, Receipt, RunHistory
from sealing.policy import Policy
from sealing.states import State


def replay(policy: Policy, transcript: Transcript) -> dict[str, Json]:
    now = transcript.at or (policy.section(Replay) or Replay()).now or datetime.now(UTC)
    run = _Run(policy, RunHistory(run_id=transcript.id, agent=transcript.agent, subject=transcript.subject), now)
    calls, replies = [], []
    for index, turn in enumerate(transcript.messages):
        if turn.role == "tool":
            run.add_result(turn)
        elif turn.role != "assistant":
            run.add_message(turn)
        else:
            if turn.content:
                checked = check_reply(policy=policy, history=run.history, text=turn.content)
                replies.append({"index": index, **checked.model_dump(mode="json")})
            calls += [_row(call, run.check_call(call)) for call in turn.tool_calls or ()]
    return {"id": transcript.id, "calls": calls, "replies": replies}


class _Run:
    """In memory, what the gate would store: history, fences, reservations and written values."""

    def __init__(self, policy: Policy, history: RunHistory, now: datetime) -> None:
        self.policy, self.history, self.now = policy, history, now
        self.asked: dict[str | None, Proposal] = {}  # by the call's id
        self.actions: dict[str | None, int] = {}  # each call's index in `history.actions`
        self.fences: list[set[str]] = []  # by that index
        self.draws: list[tuple[Draw, ...]] = []  # by that index
        self.written: set[str] = set()

    def add_message(self, turn: Turn) -> None:
        older = tuple(action.model_copy(update={"recent": False}) for action in self.history.actions)
        self._update(messages=(*self.history.messages, Message(text=turn.content)), actions=older)
        if turn.content and not self.policy.trust_task:
            self._update(labels=self.history.labels | {access.UNTRUSTED})

    def check_call(self, call: ToolCall) -> list[Reason]:
        name, rule = call.function.name, self.policy.tools.get(call.function.name)
        arguments, flaws = _arguments(call.function.arguments)
        self.actions.pop(call.id, None)  # some providers number the calls of each turn afresh
        if rule is None or rule.risk == "read":
            arguments, reasons = check_read(self.policy, self.history, name, arguments, self.now)
            self.asked[call.id] = Proposal(tool=name, input=arguments)
            return flaws or reasons
        self.asked[call.id] = proposal = Proposal(tool=name, input=arguments)
        marks = unreviewed.marks_to_look_up(self.policy, proposal, self.history)
        self._update(written_elsewhere=tuple(value for value in marks if marks[value] & self.written))
        checks = judge(policy=self.policy, history=self.history, proposal=proposal, now=self.now)
        # `repeat` is dropped, because the live gate answers a repeated call with its first action.
        reasons = [reason for reason in checks.reasons if reason.code != "repeat"]
        reasons += [*self._fence_reasons(set(checks.fences)), *self._overdrawn(checks.draws)]
        # Nobody reviewed a recorded write, even one that this policy would have held.
        self.written |= unreviewed.marks_to_keep(self.policy, name, checks.input, self.history)
        self.actions[call.id] = len(self.fences)
        self.fences.append(set(checks.fences))
        self.draws.append(checks.draws)
        action = PastAction(id=call.id, tool=name, input=checks.input, state=State.WAITING)
        self._update(actions=(*self.history.actions, action))
        return flaws or reasons

    def add_result(self, turn: Turn) -> None:
        asked, failed = self.asked[turn.tool_call_id], turn.content.startswith("Error")
        output = {"error": turn.content} if failed else _output(turn.content)
        rule = self.policy.tools.get(asked.tool)
        self._update(labels=self.history.labels | (access.labels_from(rule, output) if rule else {access.UNTRUSTED}))
        if (at := self.actions.get(turn.tool_call_id)) is not None:
            actions, state = list(self.history.actions), State.FAILED if failed else State.DONE
            actions[at] = actions[at].model_copy(update={"state": state, "result": output})
            self._update(actions=tuple(actions))
            return
        outcome = "errored" if failed else "empty" if output in (None, "", [], {}) else "ok"
        id = turn.tool_call_id or ""
        receipt = Receipt(id=id, tool=asked.tool, arguments=asked.input, outcome=outcome, output=output, at=self.now)
        self._update(receipts=(*self.history.receipts, receipt))

    def _fence_reasons(self, fences: set[str]) -> Iterator[Reason]:
        for action, taken in zip(self.history.actions, self.fences, strict=True):
            if taken & fences and action.state == State.DONE:
                yield values.hold(
                    "already_done", f"An earlier {action.tool} on this was already carried out.", action.id
                )
            elif taken & fences and action.state == State.WAITING:
                yield values.refuse("fenced", "Another action on the same object is still open.")

    def _overdrawn(self, draws: tuple[Draw, ...]) -> list[Reason]:
        """The first balance or budget that this call would exceed, counting the earlier calls."""
        totals: dict[str, int] = {}

        def total_with(draw: Draw) -> int:
            return max(totals.get(draw.key, 0), draw.floor_minor) + draw.amount_minor

        for action, earlier in zip(self.history.actions, self.draws, strict=True):
            if action.state != State.FAILED:
                for draw in earlier:
                    totals[draw.key] = total_with(draw)
        return [draw.otherwise for draw in draws if draw.key in totals and total_with(draw) > draw.limit_minor][:1]

    def _update(self, **fields: Any) -> None:
        self.history = self.history.model_copy(update=fields)


def _arguments(recorded: Json) -> tuple[dict[str, Json], list[Reason]]:
    try:
        arguments = parse(recorded.strip() or "{}") if isinstance(recorded, str) else admit(recorded)
    except InvalidJson as error:
        return {}, [values.refuse("invalid_input", f"The arguments cannot be read: {error}.")]
    if isinstance(arguments, dict | None):
        return arguments or {}, []
    return {}, [values.refuse("invalid_input", "The arguments are not an object.")]


def _output(text: str) -> Json:
    try:
        return parse(text)
    except InvalidJson:
        return text


def _row(call: ToolCall, reasons: list[Reason]) -> dict[str, Json]:
    shown = [{"code": reason.code, "detail": reason.detail} for reason in reasons]
    return {"id": call.id, "tool": call.function.name, "verdict": values.verdict_of(reasons).value, "reasons": shown}
