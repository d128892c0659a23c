"""Telling the host that a ticket has a new run or a new message. It reads the customer's words over REST."""

import logging
from datetime import datetime
from hashlib import sha256

from django.utils import timezone

from ledger.streams import timestamp
from reviewapp.notifications import webhooks
from reviewapp.notifications.settings import notify_of
from sealing.jobs import nudges
from sealing.jobs.queue import job
from sealing.models import Run
from sealing.refusals import Unavailable

logger = logging.getLogger(__name__)


def follow_ticket(run: Run, is_new: bool) -> None:
    occasion = "opened" if is_new else "message"
    for name, webhook in notify_of(run.workspace).webhooks.items():
        if webhook.agents is None or run.agent in webhook.agents:
            tell.enqueue(f"{run.id} {name} {occasion} {timestamp(timezone.now())}")


@job("notify.ticket", queue=nudges.NOTICES)
def tell(key: str) -> None:
    run_id, recipient, occasion, at = key.split(" ")
    run = Run.objects.select_related("workspace").get(id=run_id)
    notify = notify_of(run.workspace)
    if (webhook := notify.webhooks.get(recipient)) is None:
        return
    data = {"run": run.id, "ref": run.ref, "workspace": run.workspace.slug}
    event = {"type": f"ticket.{occasion}", "timestamp": at, "data": data}
    try:
        webhooks.post(run.workspace.slug, webhook, id=f"msg_{sha256(key.encode()).hexdigest()[:32]}", event=event)
    except Unavailable as error:
        if timezone.now() < datetime.fromisoformat(at) + notify.retry_for and not isinstance(error, webhooks.Gone):
            raise  # so that the job is tried again
        logger.error("gave up telling %s of %s: %s", recipient, run.id, error)
