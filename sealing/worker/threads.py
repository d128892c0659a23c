"""The threads of a worker's process. With a broker they only follow nudges; without one they also sweep and sign."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue

from django.db import connection

from ledger import tree
from ledger.snapshots import batches
from sealing import outside
from sealing.jobs import nudges
from sealing.jobs.queue import schedule_periodic
from sealing.worker import backlog, sweeper
from sealing.worker.lanes import Lanes

logger = logging.getLogger(__name__)

# What this process commits is nudged at once; this is how soon another process's work is seen.
POLL_SECONDS = 0.1
# Well inside the two seconds in which an event is normally signed, without a checkpoint for every event.
SIGN_SECONDS = 0.5
# How soon a clock that has gone back is noticed.
SCHEDULE_SECONDS = 1
# For each queue. More would only share the same processor, and take more database connections.
PLACES = 4


class Worker:
    def __init__(self, places: int = PLACES) -> None:
        # Judging observations is all processor time, which each further thread would take from payments.
        self._lanes = Lanes(dict.fromkeys(nudges.QUEUES, places) | {nudges.OBSERVATIONS: 1}, _perform)
        self._nudged: SimpleQueue[tuple[str, str] | None] = SimpleQueue()
        self._stop = threading.Event()
        self._loops: list[threading.Thread] = []

    def start(self) -> None:
        self._spawn(self._follow_nudges)
        self._spawn(self._repeat, self._note_full_lanes, backlog.FULL_EVERY.total_seconds())

    def nudge(self, queue: str, id: str) -> None:
        self._nudged.put((queue, id))

    def stop(self) -> None:
        """Finish what has begun. The rest stays due."""
        self._stop.set()
        self._nudged.put(None)
        self._lanes.close()
        for loop in self._loops:
            loop.join()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Do everything, with no broker. On leaving, what has begun is finished and signed."""
        schedule_periodic()
        self.start()
        steps = {self._poll: POLL_SECONDS, tree.sequence: SIGN_SECONDS, schedule_periodic: SCHEDULE_SECONDS}
        for step, seconds in steps.items():
            self._spawn(self._repeat, step, seconds)
        nudges.transports.append(self.nudge)
        try:
            yield
        finally:
            nudges.transports.remove(self.nudge)
            self.stop()
            _survive(tree.sequence)

    def _spawn(self, loop: Callable[..., None], *arguments: object) -> None:
        self._loops.append(threading.Thread(target=loop, args=arguments, daemon=True))
        self._loops[-1].start()

    def _repeat(self, step: Callable[[], object], seconds: float) -> None:
        pause = seconds
        while not self._stop.wait(pause):
            pause = seconds if _survive(step) else 5  # no flood of logs while the database is away
        connection.close()

    def _poll(self) -> None:
        began = time.monotonic()
        for queue in nudges.QUEUES:
            self._lanes.offer(backlog.oldest_of_each_lane(queue))
        self._stop.wait(min(time.monotonic() - began, 1))  # a vast backlog is slow to rank, and must leave time to work

    def _follow_nudges(self) -> None:
        while not self._stop.is_set():
            nudged = [self._nudged.get()]
            nudged += [self._nudged.get() for _ in range(self._nudged.qsize())]
            _survive(lambda: self._offer(list(filter(None, nudged))))  # noqa: B023
            outside.return_connection()
        connection.close()

    def _offer(self, nudged: list[tuple[str, str]]) -> None:
        for queue in nudges.QUEUES:
            for ids in batches([id for its_queue, id in nudged if its_queue == queue]):
                self._lanes.offer(backlog.among(queue, ids))

    def _note_full_lanes(self) -> None:
        if full := self._lanes.full():
            backlog.note_full(full)
            connection.close()


def _perform(work: backlog.Work) -> None:
    _survive(lambda: sweeper.perform(work.lane.queue, work.id))
    connection.close()


def _survive(step: Callable[[], object]) -> bool:
    try:
        step()
    except Exception:
        logger.exception("a worker's step failed, and will be tried again")
        connection.close()
        return False
    return True
