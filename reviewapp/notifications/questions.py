"""Telling the host that a reviewer asks it for something."""

import logging
from datetime import datetime
from hashlib import sha256

from django.utils import timezone

from cases.workflow.runs import case_of
from ledger import payloads
from ledger.streams import timestamp
from reviewapp.links import review_url
from reviewapp.notifications import webhooks
from reviewapp.notifications.settings import notify_of
from sealing.jobs import nudges
from sealing.jobs.queue import job
from sealing.models import Action
from sealing.refusals import Unavailable

logger = logging.getLogger(__name__)


def follow_question(action: Action, digest: str) -> None:
    for name, webhook in notify_of(action.workspace).webhooks.items():
        if webhook.agents is None or action.run.agent in webhook.agents:
            tell.enqueue(f"{action.id} {name} {digest} {timestamp(timezone.now())}")


@job("notify.question", queue=nudges.NOTICES)
def tell(key: str) -> None:
    action_id, recipient, digest, at = key.split(" ")
    action = Action.objects.select_related("run", "workspace").get(id=action_id)
    notify, case = notify_of(action.workspace), case_of(action.run)
    if (webhook := notify.webhooks.get(recipient)) is None or (question := payloads.read(digest)) is None:
        return
    data = question | {
        "action": action.id,
        "run": action.run_id,
        "ref": action.run.ref,
        "case_id": case and case.case_id,
        "workspace": action.workspace.slug,
        "review_url": review_url(action.id),
    }
    event = {"type": "question.asked", "timestamp": at, "data": data}
    try:
        webhooks.post(action.workspace.slug, webhook, id=f"msg_{sha256(key.encode()).hexdigest()[:32]}", event=event)
    except Unavailable as error:
        if timezone.now() < datetime.fromisoformat(at) + notify.retry_for and not isinstance(error, webhooks.Gone):
            raise  # so that the job is tried again
        logger.error("gave up telling %s of a question on %s: %s", recipient, action.id, error)
