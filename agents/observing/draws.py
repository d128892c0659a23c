"""Memory across observations: `agents.replay.memory`, kept in the database.

A conversation may come in after a later one. What it drew then counts against the later one, which is judged again.
"""

from collections.abc import Iterator
from datetime import UTC, datetime

from django.db.models import F, Sum

from agents.models import WAITING, Observation, ObservedDraw, ObservedTotal
from agents.replay import memory
from agents.replay.values import Judged


def record(observation: Observation, judged: Judged) -> Judged:
    """Replace the observation's draws, and add the reasons that earlier ones give. The caller holds the lock."""
    old, new = list(observation.draws.all()) if observation.judgement else [], dict(_rows(observation, judged))
    if old:
        observation.draws.all().delete()
    keys = {row.key for row in (*old, *new.values())}
    totals = dict.fromkeys(keys, 0) | dict(ObservedTotal.objects.filter(key__in=keys).values_list("key", "taken"))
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
        for row in (row for same, row in rows.items() if same not in others):
            _revisit_later(row, totals[row.key], added=added)
    return memory.recalled(judged, {place: other for place, row in over.items() if (other := _last_before(row))})


def earlier_than(observation: Observation, step: int) -> list[Observation]:
    """The other observations whose draws left no room for this call, oldest first."""
    found = set()
    for row in observation.draws.filter(over=True, place__endswith=f"{step:06}"):
        earlier = ObservedDraw.objects.filter(key=row.key, place__range=(_start(row), row.place), taken__gt=0)
        found |= set(earlier.exclude(observation=observation).values_list("observation", flat=True))
    return list(Observation.objects.filter(id__in=found).order_by("at", "id"))


def _rows(observation: Observation, judged: Judged) -> Iterator[tuple[tuple[int, str], ObservedDraw]]:
    for call in judged.calls:
        for draw in call.draws:
            row = ObservedDraw(
                observation=observation,
                key=observation.workspace.fingerprint(["observed", draw.key]),
                # Digits and lower-case hex alone, which sort alike in every collation.
                place=f"{_stamp(call.at)}{observation.id.removeprefix('obs_')}{call.step:06}",
                at=call.at,
                asked=draw.amount_minor,
                taken=memory.taken_by(call, draw),
                limit=draw.limit_minor,
                within_seconds=draw.within_seconds,
                over=False,
            )
            yield (call.step, draw.key), row


def _is_over(row: ObservedDraw, total: int) -> bool:
    if total - row.taken + row.asked <= row.limit:
        return False
    draws, taken = ObservedDraw.objects.filter(key=row.key), Sum("taken", default=0)
    if row.within_seconds:
        before = draws.filter(place__gte=_start(row), place__lt=row.place).aggregate(sum=taken)["sum"]
    else:  # conversations mostly come in order, so the later draws are the fewer
        before = total - draws.filter(place__gte=row.place).aggregate(sum=taken)["sum"]
    return before + row.asked > row.limit


def _revisit_later(row: ObservedDraw, total: int, *, added: bool) -> None:
    """Have each later observation judged again whose draw now falls on the other side of its limit."""
    if added and total <= row.limit:
        return
    later = ObservedDraw.objects.filter(key=row.key, over=not added, place__gt=row.place)
    # Without a window the sum only grows, so those that cross are next to the limit, and the first that stays ends it.
    for other in later.exclude(observation=row.observation_id).order_by("-place" if added else "place").iterator(20):
        if _is_over(other, total) == added:
            ObservedDraw.objects.filter(id=other.id).update(over=added)
            again = Observation.objects.filter(id=other.observation_id)
            again.update(policy_version=WAITING, changes=F("changes") + 1)
        elif other.taken and not other.within_seconds:
            return


def _last_before(row: ObservedDraw) -> str | None:
    """The other observation that drew on this key most recently."""
    earlier = ObservedDraw.objects.filter(key=row.key, place__gte=_start(row), place__lt=row.place, taken__gt=0)
    others = earlier.exclude(observation=row.observation_id).order_by("-place")
    return others.values_list("observation", flat=True).first()


def _start(row: ObservedDraw) -> str:
    return _stamp(memory.window_start(row.at, row.within_seconds))


def _stamp(at: datetime) -> str:
    return "".join(filter(str.isdigit, at.astimezone(UTC).isoformat(timespec="microseconds")[:26]))
