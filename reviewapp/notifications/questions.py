"""Telling the host that a reviewer asks it for something."""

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


def follow_question(action: Action, digest: str) -> None:
    for name, webhook in notify_of(action.workspace).webhooks.items():
        if webhook.agents is None or action.run.agent in webhook.agents:
            tell.enqueue(f"{action.id} {name} {digest} {timestamp(timezone.now())}")


@job("notify.question", queue=nudges.NOTICES)
def tell(key: str) -> None:
    action_id, recipient, digest, at = key.split(" ")
    action = Action.objects.select_related("run", "workspace").get(id=action_id)
    case = case_of(action.run)
    if (question := payloads.read(digest)) is None:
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
    webhooks.post_or_give_up(action.workspace, recipient, key=key, event=event, about=f"a question on {action.id}")
