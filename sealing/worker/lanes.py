"""Sharing one process among workspaces and tools.

A lane is one workspace's work for one tool, its jobs of one kind, or its notices of one kind to one recipient.

Each piece of work gets a thread, but only a few compute at once: those that have a place. Work that waits for the
outside world gives its place up, and is then bounded only by its lane and its workspace. Work beyond a bound has not
been claimed, so any process may take it.
"""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from counterfoil.limits import MAX_WORK_PER_PROCESS, MAX_WORK_PER_TOOL, MAX_WORK_PER_WORKSPACE
from sealing import outside
from sealing.worker.backlog import Lane, Work

# What a lane is offered beyond this stays in the database, for a later sweep.
MAX_QUEUED = 200


class Lanes:
    """`places` is by queue. `perform` must not raise."""

    def __init__(self, places: Mapping[str, int], perform: Callable[[Work], None]) -> None:
        self._places, self._perform = places, perform
        self._threads = ThreadPoolExecutor(MAX_WORK_PER_PROCESS, "lane")
        self._lock = threading.Lock()
        self._queued: defaultdict[Lane, dict[Work, None]] = defaultdict(dict)  # the lanes are in order of turn
        self._begun: set[Work] = set()
        # By queue, by queue and workspace, and by lane.
        self._under_way: Counter[tuple[str, ...]] = Counter()
        self._computing: Counter[tuple[str, ...]] = Counter()
        self._closed = False

    def offer(self, found: Iterable[Work]) -> None:
        with self._lock:
            for work in found:
                if work not in self._begun and len(self._queued[work.lane]) < MAX_QUEUED:
                    self._queued[work.lane][work] = None
            self._start_what_may()

    def full(self) -> list[Lane]:
        """The lanes whose work is kept waiting by their own bound or their workspace's."""
        with self._lock:
            return [lane for lane in self._queued if self._is_full(lane)]

    def close(self) -> None:
        """Finish what has begun. The rest stays due."""
        with self._lock:
            self._closed = True
        self._threads.shutdown()

    def _is_full(self, lane: Lane) -> bool:
        return self._under_way[lane] >= MAX_WORK_PER_TOOL or self._under_way[lane[:2]] >= MAX_WORK_PER_WORKSPACE

    def _has_place(self, lane: Lane) -> bool:
        places = self._places[lane.queue]
        # One place is kept from each workspace, so that its long computations never take them all.
        return self._computing[lane[:1]] < places and self._computing[lane[:2]] < max(places - 1, 1)

    def _start_what_may(self) -> None:
        while not self._closed and len(self._begun) < MAX_WORK_PER_PROCESS:
            ready = [lane for lane in self._queued if self._has_place(lane) and not self._is_full(lane)]
            if not ready:
                return
            lane = min(ready, key=lambda each: self._under_way[each[:2]])
            queued = self._queued.pop(lane)
            del queued[work := next(iter(queued))]
            if queued:
                self._queued[lane] = queued
            self._begun.add(work)
            _count(self._under_way, lane, 1)
            _count(self._computing, lane, 1)
            self._threads.submit(self._run, work)

    def _run(self, work: Work) -> None:
        outside.this_thread.step_aside = partial(self._without_place, work.lane)
        try:
            self._perform(work)
        finally:
            with self._lock:
                self._begun.remove(work)
                _count(self._under_way, work.lane, -1)
                _count(self._computing, work.lane, -1)
                self._start_what_may()

    @contextmanager
    def _without_place(self, lane: Lane) -> Iterator[None]:
        with self._lock:
            _count(self._computing, lane, -1)
            self._start_what_may()
        try:
            yield
        finally:
            # At once, even if no place is free: it has a lease to keep, and perhaps a payment to record.
            with self._lock:
                _count(self._computing, lane, 1)


def _count(counts: Counter[tuple[str, ...]], lane: Lane, change: int) -> None:
    for key in (lane[:1], lane[:2], lane):
        counts[key] += change
