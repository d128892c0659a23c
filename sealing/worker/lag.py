"""How far behind the workers are. It reads only the database, so every process gives the same answer."""

from datetime import datetime

from django.conf import settings
from django.utils import timezone

from ledger import audit, origins, storage
from ledger.models import Backlog
from sealing.jobs import nudges
from sealing.jobs.queue import due, misdated
from sealing.models import Action

# In multiples of COUNTERFOIL_OVERDUE_SECONDS. A slow model or mail server is no emergency.
PATIENCE = {nudges.ACTIONS: 1, nudges.JOBS: 4, nudges.NOTICES: 60, nudges.MODELS: 60, nudges.OBSERVATIONS: 60}


def overdue_seconds(queue: str) -> float:
    """How long the queue's oldest work has been due."""
    rows = Action.objects.filter(due_at__lte=timezone.now()) if queue == nudges.ACTIONS else due(queue)
    return _since(rows.order_by("due_at").values_list("due_at", flat=True).first())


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


def _since(moment: datetime | None) -> float:
    """A moment that is still to come was stamped by a wrong clock. It may be of any age, so it never passes as new."""
    return abs((timezone.now() - moment).total_seconds()) if moment else 0.0
