"""One message for one recipient. Only its job's key is stored: ids, states and a time."""

import logging
from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Self

from django.utils import timezone

from reviewapp.notifications.settings import notify_of
from sealing.actions import steps
from sealing.jobs import queue
from sealing.models import Action, Job, Resolution
from sealing.refusals import Unavailable

logger = logging.getLogger(__name__)

FIRST_PAUSE = timedelta(seconds=5)


class Busy(Unavailable):
    """The recipient asked for a pause before the next try."""

    def __init__(self, words: str, pause: timedelta) -> None:
        super().__init__(words)
        self.pause = pause


@dataclass(frozen=True)
class Notice:
    subject_id: str  # an action's, or a resolution's
    recipient: str
    occasion: str
    previous: str  # the state that it left; empty if it is new
    at: datetime
    tries: int = 0

    @property
    def key(self) -> str:
        return " ".join(map(str, (*astuple(self)[:4], self.at.astimezone(UTC).isoformat(), self.tries)))

    @classmethod
    def parse(cls, key: str) -> Self:
        subject_id, recipient, occasion, previous, at, tries = key.split(" ")
        return cls(subject_id, recipient, occasion, previous, datetime.fromisoformat(at), int(tries))


def deliver(kind: queue.JobKind, key: str, send: Callable[[Notice, Action | Resolution], None]) -> None:
    """Send a notice. If the recipient is unavailable, retry for as long as the policy says."""
    notice = Notice.parse(key)
    id = notice.subject_id
    subject = steps.load(id) if id.startswith("rsl_") else Action.objects.select_related("run", "workspace").get(id=id)
    try:
        send(notice, subject)
    except Unavailable as error:
        pause = queue.backoff(FIRST_PAUSE, notice.tries)
        due_at = timezone.now() + max(pause, error.pause if isinstance(error, Busy) else pause)
        if due_at > notice.at + notify_of(subject.workspace).retry_for:
            logger.error("gave up telling %s that %s is %s: %s", notice.recipient, id, notice.occasion, error)
            return
        logger.warning("could not tell %s of %s, and will try again: %s", notice.recipient, id, error)
        again = replace(notice, tries=notice.tries + 1)
        kind.enqueue(again.key, at=due_at)
        Job.objects.filter(kind=kind.name, key=again.key).update(tries=again.tries)  # so that it counts as failing
