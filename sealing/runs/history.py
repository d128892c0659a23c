"""Rebuilding what a run saw and did from its ledger stream, which is the only place where that is kept.

Each process keeps the timelines of the runs that it last served. One is used only if the database still has its last
event, whose hash commits to all before it. So a rollback, a restore or another writer needs no invalidation.
"""

import threading
from collections import OrderedDict
from collections.abc import Mapping

from counterfoil.canonical import Json
from counterfoil.limits import MAX_CACHED_HISTORY_BYTES, MAX_CACHED_RUNS
from ledger import payloads, streams
from sealing.checks.values import RunHistory
from sealing.models import Run
from sealing.runs.timeline import Timeline, digests_in


class RunEvents:
    """A run's events and their payloads, all read from the database and checked against their hashes."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.events = streams.events_of(run.id)
        self.values = payloads.read_many(digests_in(self.events))
        self.timeline = Timeline(run).extended(self.events, self.values)

    def history(self, length: int | None = None) -> RunHistory:
        return self.timeline.history(length)


class _Cache:
    """The timeline that was used longest ago goes first. An erased run's is never kept."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._timelines = OrderedDict[str, Timeline]()
        self.bytes = 0

    def get(self, run_id: str) -> Timeline | None:
        with self._lock:
            return self._timelines.get(run_id)

    def put(self, timeline: Timeline) -> None:
        with self._lock:
            if old := self._timelines.pop(timeline.head.stream, None):
                self.bytes -= old.bytes
            if not timeline.head.ever_erased and timeline.bytes <= MAX_CACHED_HISTORY_BYTES:
                self._timelines[timeline.head.stream] = timeline
                self.bytes += timeline.bytes
            while self.bytes > MAX_CACHED_HISTORY_BYTES or len(self._timelines) > MAX_CACHED_RUNS:
                self.bytes -= self._timelines.popitem(last=False)[1].bytes


cache = _Cache()


def timeline_of(run: Run, just_read: Mapping[str, Json] | None = None) -> Timeline:
    """The run as it stands. This reads only the events that are new to this process, and payloads not `just_read`."""
    known, just_read = cache.get(run.id), just_read or {}
    events = streams.events_after(known.head) if known else None
    if known is None or events is None or any(event.kind == streams.ERASED for event in events):
        timeline = RunEvents(run).timeline
    else:
        values = payloads.read_many(digests_in(events) - just_read.keys())
        timeline = known.extended(events, {**just_read, **values})
    cache.put(timeline)
    return timeline


def history_of(run: Run) -> RunHistory:
    return timeline_of(run).history()
