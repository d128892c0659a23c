"""Durable work that follows a commit. A job runs at least once, so each must be safe to repeat."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import connection, transaction
from django.db.models import F, Model, Q, QuerySet
from django.utils import timezone

from sealing.ids import ID
from sealing.jobs import nudges
from sealing.models import Action, Job, Resolution, Run, Token
from sealing.refusals import Unavailable
from sealing.times import CLOCK_SLACK

logger = logging.getLogger(__name__)

Handler = Callable[[str], None]
LONGEST_PAUSE = timedelta(hours=1)
FIRST_PAUSE = timedelta(seconds=5)
# The longest that a job which failed may be told to wait, as by a webhook's Retry-After.
LONGEST_RETRY = timedelta(hours=12)


@dataclass(frozen=True)
class JobKind:
    name: str
    handler: Handler
    queue: str
    lease: timedelta
    every: timedelta | None

    def enqueue(self, key: str = "", *, at: datetime | None = None, nudge: bool = True) -> None:
        """Ask for the job, in the caller's transaction. Two requests make one run; one during a run makes another.

        The row's `again` marks that second run or, on an idle job, that it is wanted at once and not `at` a set time.
        """
        due_at = connection.ops.adapt_datetimefield_value(at or timezone.now())
        workspace, named = _workspace_of(key)
        with connection.cursor() as cursor:
            cursor.execute(
                "INSERT INTO sealing_job (kind, key, due_at, tries, running, again, workspace_id)"
                f" VALUES (%s, %s, %s, 0, FALSE, %s, {workspace})"
                " ON CONFLICT (kind, key) DO UPDATE SET again = sealing_job.running OR excluded.again,"
                " due_at = CASE WHEN sealing_job.running THEN sealing_job.due_at ELSE excluded.due_at END RETURNING id",
                [self.name, key, due_at, at is None, named],
            )
            (id,) = cursor.fetchone()
        if nudge and at is None:
            nudges.nudge(self.queue, str(id))

    def run_now(self, key: str = "") -> None:
        """Do it in this process, unless a worker has begun."""
        for row in Job.objects.filter(kind=self.name, key=key, due_at__lte=timezone.now()):
            _run(row)

    def extend(self, key: str, by: timedelta) -> None:
        """From a handler on the models' queue: the job will take this much longer than its lease, up to an hour."""
        by = min(by, LONGEST_PAUSE)
        Job.objects.filter(kind=self.name, key=key, running=True).update(due_at=timezone.now() + by + self.lease)

    def is_pending(self, key: str = "") -> bool:
        return Job.objects.filter(kind=self.name, key=key).exists()


kinds: dict[str, JobKind] = {}
# A key begins with the id of a workspace, or of one of its rows. By an id's prefix, the model that has it.
subjects: dict[str, type[Model]] = {"act": Action, "rsl": Resolution, "run": Run, "tok": Token}


def _workspace_of(key: str) -> tuple[str, str]:
    """SQL for the id of a job's workspace, and its parameter."""
    id = found[0] if (found := ID.match(key)) else ""
    if model := subjects.get(prefix := id.partition("_")[0]):
        return f"COALESCE((SELECT workspace_id FROM {model._meta.db_table} WHERE id = %s), '')", id
    return "%s", id if prefix == "ws" else ""


def job(
    name: str, *, queue: str = nudges.JOBS, lease: timedelta = timedelta(minutes=2), every: timedelta | None = None
) -> Callable[[Handler], JobKind]:
    """Make a job of a handler. One that raises is tried again; one silent for `lease` is taken for dead."""
    return lambda handler: JobKind(name, handler, queue, lease, every)


def register(*jobs: JobKind) -> None:
    """Let workers run these jobs. Each app lists its own in its `apps.py`."""
    kinds.update({kind.name: kind for kind in jobs})


def backoff(first: timedelta, tries: int) -> timedelta:
    return min(first * 2 ** min(tries, 20), LONGEST_PAUSE)


def due(queue: str) -> QuerySet[Job]:
    names = [name for name, kind in kinds.items() if kind.queue == queue]
    return Job.objects.filter(kind__in=names, due_at__lte=timezone.now()).order_by("due_at")


def schedule_periodic() -> None:
    """Keep the schedule: add the periodic jobs that are missing, and bring back those that a wrong clock put off."""
    now = timezone.now()
    periods = {name: kind.every for name, kind in kinds.items() if kind.every}
    present = set(Job.objects.filter(kind__in=periods, key="").values_list("kind", flat=True))
    missing = [Job(kind=name, key="", due_at=now + every) for name, every in periods.items() if name not in present]
    Job.objects.bulk_create(missing, ignore_conflicts=True)
    for row, latest in (put_off := misdated()):
        Job.objects.filter(id=row.id, due_at=row.due_at).update(due_at=latest)
    if put_off:
        logger.warning("the clock has gone back, or differs between machines: %d jobs were rescheduled", len(put_off))


def misdated() -> list[tuple[Job, datetime]]:
    """The jobs that are due later than a right clock could have made them, each with the latest time that it could."""
    now = timezone.now()
    periodic = [name for name, kind in kinds.items() if kind.every]
    # The rest wait for a time that their caller named, such as a deadline, which may be any distance away.
    bounded = Q(running=True) | Q(again=True) | Q(tries__gt=0) | Q(kind__in=periodic)
    ahead = Job.objects.filter(bounded, kind__in=kinds, due_at__gt=now + CLOCK_SLACK)
    return [(row, latest) for row in ahead if row.due_at > (latest := now + _longest_wait(row)) + CLOCK_SLACK]


def _longest_wait(row: Job) -> timedelta:
    kind = kinds[row.kind]
    if row.running:  # its worker may be alive, so it keeps a whole lease
        return kind.lease + (LONGEST_PAUSE if kind.queue == nudges.MODELS else timedelta())
    if row.again:
        return backoff(FIRST_PAUSE, row.tries - 1) if row.tries else timedelta()
    return kind.every or LONGEST_RETRY


def run(id: int) -> None:
    for row in Job.objects.filter(id=id, due_at__lte=timezone.now()):
        _run(row)


def _run(row: Job) -> None:
    id, kind, now = row.id, kinds[row.kind], timezone.now()
    claim = {"due_at": now + kind.lease, "tries": F("tries") + 1, "running": True, "again": False}
    if not Job.objects.filter(id=id, tries=row.tries, due_at__lte=now).update(**claim):
        return
    mine = Job.objects.filter(id=id, tries=row.tries + 1)
    try:
        kind.handler(row.key)
    except Exception as error:
        if isinstance(error, Unavailable):
            logger.warning("job %s %s will be tried again: %s", row.kind, row.key, error)
        else:
            logger.exception("job %s %s failed", row.kind, row.key)
        mine.update(running=False, again=True, due_at=timezone.now() + backoff(FIRST_PAUSE, row.tries))
        return
    with transaction.atomic():
        if kind.every:
            mine.filter(again=False).update(running=False, tries=0, due_at=timezone.now() + kind.every)
        elif mine.filter(again=False).delete()[0]:
            return
        if mine.filter(again=True).update(running=False, tries=0, due_at=timezone.now()):
            nudges.nudge(kind.queue, str(id))
