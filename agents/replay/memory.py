"""What conversations share: fences, balances and budgets. Each is a limit on the sum of what earlier calls drew."""

import tempfile
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from agents.logs.conversation import Conversation
from agents.replay.values import NEEDS_APPROVAL, Judged, JudgedCall
from sealing.checks.values import Draw, Reason, hold

ALREADY_DONE = "already_done"
# The draws that earlier calls left no room for, by step and key. Each has the conversation that drew last before it.
Overdrawn = Mapping[tuple[int, str], str]


def fence_draw(fence: str) -> Draw:
    reason = hold(ALREADY_DONE, "An action on the same object was already carried out in another conversation.")
    return Draw(key=f"fence:{fence}", amount_minor=1, limit_minor=1, otherwise=reason)


def is_over(draw: Draw, before: int) -> bool:
    return max(before, draw.floor_minor) + draw.amount_minor > draw.limit_minor


def taken_by(call: JudgedCall, draw: Draw) -> int:
    """A call that may have happened counts, whatever the checks said of it."""
    return 0 if call.result == "failed" else draw.amount_minor


def window_start(at: datetime, within_seconds: int | None) -> datetime:
    earliest = datetime.min.replace(tzinfo=UTC)
    return at - min(timedelta(seconds=within_seconds), at - earliest) if within_seconds else earliest


def with_reason(call: JudgedCall, reason: Reason) -> JudgedCall:
    """Add the reason, unless the call has one like it. A budget binds only what runs alone."""
    alike = {reason.code, "fenced"} if reason.code == ALREADY_DONE else {reason.code}
    if any(it.code in alike and (it.about == reason.about or not reason.routine) for it in call.if_alone):
        return call
    waits_anyway = reason.routine and any(it.code == NEEDS_APPROVAL for it in call.reasons)
    reasons = call.reasons if waits_anyway else (*call.reasons, reason)
    return call.model_copy(update={"reasons": reasons, "if_alone": (*call.if_alone, reason)})


def recalled(judged: Judged, overdrawn: Overdrawn) -> Judged:
    calls = []
    for call in judged.calls:
        for draw in call.draws:
            if (other := overdrawn.get((call.step, draw.key))) is not None:
                data = {"conversation": other} if other and not draw.otherwise.routine else None
                call = with_reason(call, draw.otherwise.model_copy(update={"data": data}))
        calls.append(call)
    return judged.model_copy(update={"calls": tuple(calls)})


@dataclass(frozen=True, slots=True)
class _Drawn:
    at: datetime
    number: int  # of its conversation
    id: str
    step: int
    draw: Draw
    taken: int


def together(pairs: Iterable[tuple[Conversation, Judged]]) -> Iterator[tuple[Conversation, Judged]]:
    """The same pairs in the same order, each with what happened before it in the others."""
    by_key: dict[str, list[_Drawn]] = defaultdict(list)
    # A log need not be in order of time, so all is read first. The file has no name, and vanishes when it is closed.
    with tempfile.TemporaryFile() as spool:
        for number, (conversation, judged) in enumerate(pairs):
            spool.writelines(part.model_dump_json().encode() + b"\n" for part in (conversation, judged))
            for call in judged.calls:
                for draw in call.draws:
                    by_key[draw.key].append(_Drawn(call.at, number, judged.id, call.step, draw, taken_by(call, draw)))
        overdrawn: dict[int, dict[tuple[int, str], str]] = defaultdict(dict)
        for key, draws in by_key.items():
            for drawn, other in _overdrawn(draws):
                overdrawn[drawn.number][drawn.step, key] = other
        spool.seek(0)
        for number, (first, second) in enumerate(zip(spool, spool, strict=True)):
            judged = recalled(Judged.model_validate_json(second), overdrawn.get(number, {}))
            yield Conversation.model_validate_json(first), judged


def _overdrawn(draws: list[_Drawn]) -> Iterator[tuple[_Drawn, str]]:
    counted, total = deque[_Drawn](), 0
    for drawn in sorted(draws, key=lambda it: (it.at, it.number, it.step)):
        while counted and counted[0].at < window_start(drawn.at, drawn.draw.within_seconds):
            total -= counted.popleft().taken
        if counted and is_over(drawn.draw, total):
            yield drawn, counted[-1].id
        if drawn.taken:
            counted.append(drawn)
            total += drawn.taken
