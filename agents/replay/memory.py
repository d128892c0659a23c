"""What conversations share: fences, balances and budgets. Each is a limit on the sum of what earlier calls drew."""

import hashlib
import tempfile
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from operator import itemgetter

from agents.logs.conversation import Conversation
from agents.replay.values import NEEDS_APPROVAL, Judged, JudgedCall
from counterfoil.canonical import Json
from sealing.checks.values import Draw, Reason, hold

ALREADY_DONE = "already_done"
# The draws that earlier calls left no room for, each by its call's step and its position among that call's draws.
# The value is the conversation that drew last before it.
Overdrawn = Mapping[tuple[int, int], str]


@dataclass(frozen=True, slots=True)
class Drawn:
    """One call's draw on one key."""

    at: datetime
    place: str  # sorts by time, then by conversation and step
    asked: int
    taken: int
    limit: int
    within_seconds: int | None


def fence_draw(fence: str) -> Draw:
    reason = hold(ALREADY_DONE, "An action on the same object was already carried out in another conversation.")
    return Draw(key=f"fence:{fence}", amount_minor=1, limit_minor=1, otherwise=reason)


def drawn_by(call: JudgedCall, order: str) -> Iterator[tuple[str, Drawn]]:
    """Each draw with its key. `order` puts conversations of the same moment in order, and has a fixed length.

    A call that may have happened counts, whatever the checks said of it, and once on a key that two windows share.
    """
    counted: set[str] = set()
    for draw in call.draws:
        taken = 0 if call.result == "failed" or draw.key in counted else draw.amount_minor
        place = f"{stamp(call.at)}{order}{call.step:06}"
        counted.add(draw.key)
        yield draw.key, Drawn(call.at, place, draw.amount_minor, taken, draw.limit_minor, draw.within_seconds)


def stamp(at: datetime) -> str:
    """Digits alone, which sort alike in every collation."""
    return "".join(filter(str.isdigit, at.astimezone(UTC).isoformat(timespec="microseconds")[:26]))


def overdrawn(draws: Sequence[Drawn]) -> Iterator[tuple[int, int]]:
    """Of the draws on one key, the position of each that earlier ones left no room for, and of the last of those."""
    takers = sorted((it.place, it.at, position) for position, it in enumerate(draws) if it.taken)
    sums = [0, *accumulate(draws[position].taken for _, _, position in takers)]
    for position, draw in enumerate(draws):
        end = bisect_left(takers, draw.place, key=itemgetter(0))
        start = bisect_right(takers, window_start(draw.at, draw.within_seconds), hi=end, key=itemgetter(1))
        if start < end and sums[end] - sums[start] + draw.asked > draw.limit:
            yield position, takers[end - 1][2]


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


def recalled(judged: Judged, over: Overdrawn) -> Judged:
    calls = []
    for call in judged.calls:
        for position, draw in enumerate(call.draws):
            if (other := over.get((call.step, position))) is not None:
                data = {"conversation": other} if other and not draw.otherwise.routine else None
                call = with_reason(call, draw.otherwise.model_copy(update={"data": data}))
        calls.append(call)
    return judged.model_copy(update={"calls": tuple(calls)})


def together(pairs: Iterable[tuple[Conversation, Judged]]) -> Iterator[tuple[Conversation, Judged]]:
    """The pairs in the same order, each with what happened before it in the others.

    A conversation that the log repeats, whole or as it grew, is given once, in its longest form.
    """
    by_key: dict[str, list[Drawn]] = defaultdict(list)
    owners: dict[str, list[tuple[int, str, int, int]]] = defaultdict(list)  # conversation and its id, step, position
    copies = _Copies()
    # A log need not be in order of time, so all is read first. The file has no name, and vanishes when it is closed.
    with tempfile.TemporaryFile() as spool:
        for number, (conversation, judged) in enumerate(pairs):
            spool.writelines(part.model_dump_json().encode() + b"\n" for part in (conversation, judged))
            copies.add(number, conversation)
            for call in judged.calls:
                for position, (key, drawn) in enumerate(drawn_by(call, f"{number:012}")):
                    by_key[key].append(drawn)
                    owners[key].append((number, judged.id, call.step, position))
        over: dict[int, dict[tuple[int, int], str]] = defaultdict(dict)
        for key, draws in by_key.items():
            kept = [place for place, owner in enumerate(owners[key]) if owner[0] not in copies.replaced]
            for late, last in overdrawn([draws[place] for place in kept]):
                number, _, step, position = owners[key][kept[late]]
                other, other_id, _, _ = owners[key][kept[last]]
                over[number][step, position] = "" if other == number else other_id
        spool.seek(0)
        for number, (first, second) in enumerate(zip(spool, spool, strict=True)):
            if number not in copies.replaced:
                judged = recalled(Judged.model_validate_json(second), over[number])
                yield Conversation.model_validate_json(first), judged


class _Copies:
    """Which conversations are the same as another with their id, or only its beginning."""

    def __init__(self) -> None:
        self.replaced: set[int] = set()
        self._begun: dict[str, str] = defaultdict(str)  # by id; one text is far smaller than a set
        self._whole: dict[str, tuple[int, int]] = {}  # its number, and how many of its parts were not read

    def add(self, number: int, conversation: Conversation) -> None:
        def fingerprint(value: Json) -> str:
            return hashlib.blake2b(repr((conversation.id, value)).encode(), digest_size=12).hexdigest()

        *shorter, whole = conversation.beginnings(fingerprint)
        same, unread = self._whole.get(whole), len(conversation.unread)
        if whole in self._begun[conversation.id] or (same and unread <= same[1]):
            self.replaced.add(number)
            return
        self.replaced.update(self._whole.pop(it)[0] for it in (*shorter, whole) if it in self._whole)
        self._begun[conversation.id] += "".join(shorter)
        self._whole[whole] = number, unread
