"""How far behind the workers are. It reads only the database, so every process gives the same answer."""

from datetime import datetime
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from ledger import audit, origins, storage
from ledger.models import Backlog
from sealing.jobs import nudges
from sealing.jobs.queue import misdated
from sealing.worker import backlog

# In multiples of COUNTERFOIL_OVERDUE_SECONDS. A slow model or mail server is no emergency.
PATIENCE = {nudges.ACTIONS: 1, nudges.JOBS: 4, nudges.NOTICES: 60, nudges.MODELS: 60, nudges.OBSERVATIONS: 60}


def overdue_seconds(queue: str) -> float:
    """How long the queue's oldest work has been due. Work in a full lane is its own workspace's trouble."""
    return _longest_due(backlog.due(queue).exclude(backlog.in_full_lane(queue)))


def held_back_seconds(queue: str, workspace_id: str) -> float:
    """How long a workspace's oldest work in a full lane has been due."""
    return _longest_due(backlog.due(queue).filter(backlog.in_full_lane(queue), workspace_id=workspace_id))


def unsigned_seconds() -> float:
    """How long the oldest event has waited for a checkpoint. An idle log's checkpoint is old, but not stale."""
    oldest = Backlog.objects.select_related("event").order_by("event_id").first()
    return _since(datetime.fromisoformat(oldest.event.entry["at"]) if oldest else None)


def problems() -> list[str]:
    limit, last_audit = settings.COUNTERFOIL_OVERDUE_SECONDS, audit.last_result()
    found = {
        "overdue_work": any(overdue_seconds(queue) > limit * PATIENCE[queue] for queue in nudges.QUEUES),
        "clock_went_back": misdated(),
        "stale_checkpoint": unsigned_seconds() > limit,
        "disk_full": storage.is_disk_full(),
        "log_halted": origins.halted(),
        "audit_failed": last_audit and last_audit.findings,
    }
    return [code for code, present in found.items() if present]


def _longest_due(rows: QuerySet[Any]) -> float:
    return _since(rows.values_list("due_at", flat=True).first())


def _since(moment: datetime | None) -> float:
    """A moment that is still to come was stamped by a wrong clock. It may be of any age, so it never passes as new."""
    return abs((timezone.now() - moment).total_seconds()) if moment else 0.0
