"""Comparing observations with the ledger."""

from collections.abc import Iterator

from agents.models import Observation, Trace
from agents.observing import store
from ledger.audit.report import Scan
from sealing.audit.consistency import compare_with_events


def audit_observations(scan: Scan) -> Iterator[str]:
    yield from compare_with_events(scan, Observation, "obs_", store.UNRECORDED)
    yield from compare_with_events(scan, Trace, "trc_", frozenset({"waiting"}))
