"""What is due, lane by lane, and which lanes are full."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Exists, F, OuterRef, QuerySet, Value, Window
from django.db.models.functions import Concat, Left, RowNumber, StrIndex, Substr
from django.utils import timezone

from sealing.jobs import nudges
from sealing.jobs import queue as job_queue
from sealing.models import Action, FullLane

# Small, so that one sweep never keeps a checkpoint waiting for long.
BATCH = 50
# A worker says this often that a lane is still full. Its word lapses, so a worker that died excuses nothing.
FULL_EVERY = timedelta(seconds=2)
FULL_FOR = timedelta(seconds=10)


class Lane(NamedTuple):
    queue: str
    workspace_id: str  # empty for the installation's own jobs
    name: str  # a tool, a kind of job, or a kind of notice and its recipient


class Work(NamedTuple):
    lane: Lane
    id: str
    # An action that falls due again is new work, even while its stalled sender still has a thread.
    due_at: datetime


def due(queue: str) -> QuerySet[Any]:
    """A queue's actions or jobs that are due, oldest first."""
    if queue == nudges.ACTIONS:
        return Action.objects.filter(due_at__lte=timezone.now()).order_by("due_at").annotate(lane=F("tool"))
    return job_queue.due(queue).annotate(lane=_kind_and_recipient() if queue == nudges.NOTICES else F("kind"))


def oldest_of_each_lane(queue: str) -> list[Work]:
    """A batch from every lane, so that no lane's backlog hides another's work."""
    if len(found := _work(queue, due(queue)[:BATCH])) < BATCH:
        return found
    turn = Window(RowNumber(), partition_by=["workspace_id", "lane"], order_by="due_at")
    return _work(queue, due(queue).annotate(turn=turn).filter(turn__lte=BATCH))


def among(queue: str, ids: Collection[str]) -> list[Work]:
    return _work(queue, due(queue).filter(id__in=ids))


def note_full(lanes: Collection[Lane]) -> None:
    rows = [FullLane(**lane._asdict(), seen_at=timezone.now()) for lane in sorted(lanes)]
    FullLane.objects.bulk_create(rows, update_conflicts=True, update_fields=["seen_at"], unique_fields=Lane._fields)


def in_full_lane(queue: str) -> Exists:
    """A filter for `due`: the work waits for its own tool or workspace, and not for want of a worker."""
    now = timezone.now()
    lanes = FullLane.objects.filter(queue=queue, seen_at__range=(now - FULL_FOR, now + FULL_FOR))
    return Exists(lanes.filter(workspace_id=OuterRef("workspace_id"), name=OuterRef("lane")))


def is_held_back(action: Action) -> bool:
    if action.due_at is None or action.due_at > timezone.now():
        return False
    return due(nudges.ACTIONS).filter(in_full_lane(nudges.ACTIONS), id=action.id).exists()


def _kind_and_recipient() -> Concat:
    """A notice's recipient is the second word of its key."""
    space = Value(" ")
    rest = Concat(Substr("key", StrIndex("key", space) + 1), space)
    return Concat("kind", space, Left(rest, StrIndex(rest, space) - 1))


def _work(queue: str, rows: QuerySet[Any]) -> list[Work]:
    columns = rows.values_list("workspace_id", "lane", "id", "due_at")
    return [Work(Lane(queue, workspace_id, name), str(id), due_at) for workspace_id, name, id, due_at in columns]
