"""Memory across observations: `agents.replay.memory`, kept in the database.

A conversation may come in after a later one. What it drew then counts against the later one, which is judged again.
"""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from datetime import timedelta
from itertools import takewhile

from django.db.models import F, QuerySet, Sum

from agents.models import WAITING, Observation, ObservedDraw, ObservedTotal
from agents.replay import memory
from agents.replay.values import Judged


def record(observation: Observation, judged: Judged) -> Judged:
    """Replace the observation's draws, and add the reasons that earlier ones give. The caller holds the lock."""
    old, new = list(observation.draws.all()) if observation.judgement else [], dict(_rows(observation, judged))
    if old:
        observation.draws.all().delete()
    keys = {row.key for row in (*old, *new.values())}
    known = dict(ObservedTotal.objects.filter(key__in=keys).values_list("key", "taken"))
    totals = dict.fromkeys(keys, 0) | known
    for row in old:
        totals[row.key] -= row.taken
    shared = {key for key in keys if totals[key]} | {row.key for row in new.values() if not row.taken}
    for row in new.values():
        totals[row.key] += row.taken
    ObservedDraw.objects.bulk_create(new.values())
    sums = [ObservedTotal(key=key, taken=taken) for key, taken in totals.items()]
    ObservedTotal.objects.bulk_create(sums, update_conflicts=True, unique_fields=["key"], update_fields=["taken"])

    over = {place: row for place, row in new.items() if row.key in shared and _is_over(row, totals[row.key])}
    if over:
        ObservedDraw.objects.filter(id__in=[row.id for row in over.values()]).update(over=True)
    was, now = ({(row.key, row.place, row.taken): row for row in rows if row.taken} for rows in (old, new.values()))
    for rows, others, added in ((was, now, False), (now, was, True)):
        for row in (row for same, row in rows.items() if same not in others and row.key in known):
            window = max(it.within_seconds or 0 for it in (new.values() if added else old) if it.key == row.key)
            _judge_again(_crossing_within(row, window) if window else _crossing(row, totals[row.key], added))
    last = {place: other for place, row in over.items() if (other := _drew_before(row).first())}
    return memory.recalled(judged, last)


def earlier_than(observation: Observation, step: int) -> list[Observation]:
    """The other observations whose draws left no room for this call, oldest first."""
    rows = observation.draws.filter(over=True, place__endswith=f"{step:06}")
    found = {id for row in rows for id in _drew_before(row)}
    return list(Observation.objects.filter(id__in=found).order_by("at", "id"))


def _rows(observation: Observation, judged: Judged) -> Iterator[tuple[tuple[int, int], ObservedDraw]]:
    for call in judged.calls:
        for position, (key, drawn) in enumerate(memory.drawn_by(call, observation.id.removeprefix("obs_"))):
            key = observation.workspace.fingerprint(["observed", key])
            yield (call.step, position), ObservedDraw(observation=observation, key=key, over=False, **asdict(drawn))


def _is_over(row: ObservedDraw, total: int) -> bool:
    if total - row.taken + row.asked <= row.limit:
        return False
    draws, taken = ObservedDraw.objects.filter(key=row.key), Sum("taken", default=0)
    if row.within_seconds:
        before = draws.filter(place__gte=_start(row), place__lt=row.place).aggregate(sum=taken)["sum"]
    else:  # conversations mostly come in order, so the later draws are the fewer
        before = total - draws.filter(place__gte=row.place).aggregate(sum=taken)["sum"]
    return before + row.asked > row.limit


def _crossing(row: ObservedDraw, total: int, added: bool) -> Iterator[ObservedDraw]:
    """The later draws that adding or removing this one has moved to the other side of their limit."""
    later = ObservedDraw.objects.filter(key=row.key, over=not added, place__gt=row.place)
    later = later.exclude(observation=row.observation_id)
    if not later.exists():
        return
    if added:
        later = later.filter(asked__gt=F("limit") + F("taken") - total)
    # A call that failed took nothing, so it may cross wherever it is.
    yield from (other for other in later.filter(taken=0) if _is_over(other, total) == added)
    # The sum only grows, so the others that cross are next to the limit, and the first that stays ends the search.
    nearest = later.filter(taken__gt=0).order_by("-place" if added else "place").iterator(20)
    yield from takewhile(lambda other: _is_over(other, total) == added, nearest)


def _crossing_within(row: ObservedDraw, seconds: int) -> list[ObservedDraw]:
    """The same for a rolling window, whose sum also falls."""
    draws = ObservedDraw.objects.filter(key=row.key)
    if not draws.filter(place__gt=row.place).exclude(observation=row.observation_id).exists():
        return []
    near = list(draws.filter(place__gte=memory.stamp(memory.window_start(row.at, seconds))))
    drawn = [memory.Drawn(it.at, it.place, it.asked, it.taken, it.limit, it.within_seconds) for it in near]
    over = {near[position].id for position, _ in memory.overdrawn(drawn)}
    later = (it for it in near if it.place > row.place and it.observation_id != row.observation_id)
    return [it for it in later if it.over != (it.id in over)]


def _judge_again(crossed: Iterable[ObservedDraw]) -> None:
    for row in list(crossed):
        ObservedDraw.objects.filter(id=row.id).update(over=not row.over)
        Observation.objects.filter(id=row.observation_id).update(policy_version=WAITING, changes=F("changes") + 1)


def _drew_before(row: ObservedDraw) -> QuerySet[ObservedDraw, str]:
    """The other observations whose draws count against this one, latest first."""
    earlier = ObservedDraw.objects.filter(key=row.key, place__gte=_start(row), place__lt=row.place, taken__gt=0)
    others = earlier.exclude(observation=row.observation_id).order_by("-place")
    return others.values_list("observation", flat=True)


def _start(row: ObservedDraw) -> str:
    """A draw at the very start of a window is outside it."""
    return memory.stamp(memory.window_start(row.at, row.within_seconds) + timedelta(microseconds=1))
