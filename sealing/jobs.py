"""Durable work that follows a commit. A job runs at least once, so each must be safe to repeat."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import connection, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from sealing import nudges
from sealing.models import Job

logger = logging.getLogger(__name__)

Handler = Callable[[str], None]
LONGEST_PAUSE = timedelta(hours=1)


@dataclass(frozen=True)
class Kind:
    name: str
    handler: Handler
    queue: str
    lease: timedelta
    every: timedelta | None

    def enqueue(self, key: str = "", *, at: datetime | None = None, nudge: bool = True) -> None:
        """Ask for the job, in the caller's transaction. Asked for twice, it runs once; while running, once more."""
        due_at = connection.ops.adapt_datetimefield_value(at or timezone.now())
        with connection.cursor() as cursor:
            cursor.execute(
                "INSERT INTO sealing_job (kind, key, due_at, tries, running, again)"
                " VALUES (%s, %s, %s, 0, FALSE, FALSE)"
                " ON CONFLICT (kind, key) DO UPDATE SET again = sealing_job.running,"
                " due_at = CASE WHEN sealing_job.running THEN sealing_job.due_at ELSE excluded.due_at END RETURNING id",
                [self.name, key, due_at],
            )
            (id,) = cursor.fetchone()
        if nudge and at is None:
            nudges.nudge(self.queue, str(id))

    def run_now(self, key: str = "") -> None:
        """Do it in this process, unless a worker has begun."""
        if found := Job.objects.filter(kind=self.name, key=key).values_list("id", flat=True):
            run(found[0])

    def extend(self, key: str, by: timedelta) -> None:
        """From its handler: the job will take this much longer than its lease."""
        Job.objects.filter(kind=self.name, key=key, running=True).update(due_at=timezone.now() + by + self.lease)

    def is_pending(self, key: str = "") -> bool:
        return Job.objects.filter(kind=self.name, key=key).exists()


kinds: dict[str, Kind] = {}


def job(
    name: str, *, queue: str = nudges.JOBS, lease: timedelta = timedelta(minutes=2), every: timedelta | None = None
) -> Callable[[Handler], Kind]:
    """Register a handler. One that raises is tried again; one silent for `lease` is taken for dead."""

    def register(handler: Handler) -> Kind:
        kinds[name] = Kind(name, handler, queue, lease, every)
        return kinds[name]

    return register


def backoff(first: timedelta, tries: int) -> timedelta:
    return min(first * 2 ** min(tries, 20), LONGEST_PAUSE)


def due(queue: str) -> QuerySet[Job]:
    names = [name for name, kind in kinds.items() if kind.queue == queue]
    return Job.objects.filter(kind__in=names, due_at__lte=timezone.now()).order_by("due_at")


def schedule_periodic() -> None:
    now = timezone.now()
    periodic = [Job(kind=name, key="", due_at=now + kind.every) for name, kind in kinds.items() if kind.every]
    Job.objects.bulk_create(periodic, ignore_conflicts=True)


def run(id: int) -> None:
    now = timezone.now()
    if (row := Job.objects.filter(id=id, due_at__lte=now).first()) is None:
        return
    kind = kinds[row.kind]
    claim = {"due_at": now + kind.lease, "tries": F("tries") + 1, "running": True, "again": False}
    if not Job.objects.filter(id=id, tries=row.tries, due_at__lte=now).update(**claim):
        return
    mine = Job.objects.filter(id=id, tries=row.tries + 1)
    try:
        kind.handler(row.key)
    except Exception:
        logger.exception("job %s %s failed", row.kind, row.key)
        mine.update(running=False, due_at=timezone.now() + backoff(timedelta(seconds=5), row.tries))
        return
    with transaction.atomic():
        if kind.every:
            mine.filter(again=False).update(running=False, tries=0, due_at=timezone.now() + kind.every)
        else:
            mine.filter(again=False).delete()
        if mine.filter(again=True).update(running=False, again=False, tries=0, due_at=timezone.now()):
            nudges.nudge(kind.queue, str(id))
