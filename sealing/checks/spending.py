"""Budgets kept in memory, for judging past actions again. `sealing.actions.reservations` keeps the live ones."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from operator import itemgetter

from sealing.checks.values import Draw, Reason


class Spending:
    def __init__(self) -> None:
        # By key, in order of time: when something was drawn, and the total up to then.
        self._totals: dict[str, list[tuple[datetime, int]]] = defaultdict(list)

    def exceeded(self, draws: Iterable[Draw], now: datetime) -> list[Reason]:
        return [draw.otherwise for draw in draws if self._spent(draw, now) + draw.amount_minor > draw.limit_minor]

    def add(self, draws: Iterable[Draw], now: datetime) -> None:
        for key, amount in {draw.key: draw.amount_minor for draw in draws}.items():
            totals = self._totals[key]
            place = bisect_right(totals, now, key=itemgetter(0))
            before = totals[place - 1][1] if place else 0
            totals[place:] = [(at, total + amount) for at, total in [(now, before), *totals[place:]]]

    def _spent(self, draw: Draw, now: datetime) -> int:
        if not (totals := self._totals.get(draw.key)):
            return 0
        if draw.within_seconds is None:
            return totals[-1][1]
        ends = (now - timedelta(seconds=draw.within_seconds), now)
        first, last = (bisect_right(totals, end, key=itemgetter(0)) for end in ends)
        return (totals[last - 1][1] if last else 0) - (totals[first - 1][1] if first else 0)
