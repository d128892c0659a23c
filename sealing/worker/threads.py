"""The worker for one machine: threads in the current process, and no broker."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from django.db import connection

from ledger import tree
from sealing.jobs import nudges
from sealing.jobs.queue import schedule_periodic
from sealing.worker import sweeper

logger = logging.getLogger(__name__)

# What this process commits is nudged at once; this is how soon another process's work is seen.
POLL_SECONDS = 0.1
# Well inside the two seconds in which an event is normally signed, without a checkpoint for every event.
SIGN_SECONDS = 0.5
# How soon a clock that has gone back is noticed.
SCHEDULE_SECONDS = 1
# Judging observations is all processor time, which each further thread would take from payments.
THREADS = dict.fromkeys(nudges.QUEUES, 4) | {nudges.OBSERVATIONS: 1}


class Worker:
    def __init__(self) -> None:
        self._pools = {queue: ThreadPoolExecutor(count, queue) for queue, count in THREADS.items()}
        self._queued: set[tuple[str, str]] = set()
        self._stop = threading.Event()

    @contextmanager
    def running(self) -> Iterator[None]:
        """On leaving, what has begun is finished and signed; the rest stays due."""
        schedule_periodic()
        steps = {self._poll: POLL_SECONDS, tree.sequence: SIGN_SECONDS, schedule_periodic: SCHEDULE_SECONDS}
        loops = [threading.Thread(target=self._repeat, args=each, daemon=True) for each in steps.items()]
        nudges.transports.append(self._submit)
        for loop in loops:
            loop.start()
        try:
            yield
        finally:
            nudges.transports.remove(self._submit)
            self._stop.set()
            for loop in loops:
                loop.join()
            for pool in self._pools.values():
                pool.shutdown(cancel_futures=True)
            _survive(tree.sequence)

    def _repeat(self, step: Callable[[], object], seconds: float) -> None:
        pause = seconds
        while not self._stop.wait(pause):
            pause = seconds if _survive(step) else 5  # no flood of logs while the database is away
        connection.close()

    def _poll(self) -> None:
        for queue in nudges.QUEUES:
            for id in sweeper.due(queue):
                self._submit(queue, id)

    def _submit(self, queue: str, id: str) -> None:
        if (queue, id) not in self._queued:
            self._queued.add((queue, id))
            self._pools[queue].submit(self._perform, queue, id)

    def _perform(self, queue: str, id: str) -> None:
        self._queued.discard((queue, id))
        _survive(lambda: sweeper.perform(queue, id))
        connection.close()


def _survive(step: Callable[[], object]) -> bool:
    try:
        step()
    except Exception:
        logger.exception("a worker's step failed, and will be tried again")
        connection.close()
        return False
    return True
