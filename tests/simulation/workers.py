"""What workers do, and what goes wrong with them, the providers and the clock."""

# ruff: noqa: RET503  (a move that finds nothing to act on has nothing to log)

from contextlib import suppress
from datetime import timedelta

from sealing.effects import dispatch
from sealing.jobs import nudges
from sealing.jobs.queue import schedule_periodic
from sealing.models import Action
from sealing.refusals import Refused, Unavailable
from sealing.worker import sweeper
from tests.simulation.providers import BEHAVIOURS
from tests.simulation.stage import Stage, move
from tests.support.stripe.shop import deliver


class Workers(Stage):
    @move(22)
    def work(self):
        schedule_periodic()
        if any(sweeper.due(queue) for queue in nudges.QUEUES):
            sweeper.drain()
            return ""

    @move(2)
    def crash_a_worker(self):
        """The worker dies after spending a permit, before or after its call."""
        if row := self._row("permitted"):
            called = None
            with suppress(Refused, Unavailable):
                tool, attempt = dispatch.spend(Action.objects.get(id=row.id))
                if called := self.random.random() < 0.6:
                    tool.execute(attempt)
            return row.id, called

    @move(2.5)
    def trouble_the_shop(self):
        self.shop.upcoming += [self.random.choice(list(BEHAVIOURS))] * self.random.choice([1, 1, 1, 5])
        self.shop.books_are_down = self.random.random() < 0.2
        return self.shop.upcoming[-1]

    @move(4)
    def trouble_the_rail(self):
        did = self.rail.misbehave(self.random)
        if isinstance(did, dict):
            return did["type"], self.random.random() < 0.8 and deliver(self.gate, self.rail.stripe, did).status_code
        return did

    @move(4)
    def move_the_clock(self):
        hours = self.random.choice([0.02, 0.02, 0.02, 0.5, 2, 13, 25, -0.5, -30])
        self.clock.shift(timedelta(hours=hours))
        return hours
