"""Telling the host that a ticket has a new run or a new message. It reads the customer's words over REST."""

from django.utils import timezone

from ledger.streams import timestamp
from reviewapp.notifications import webhooks
from reviewapp.notifications.settings import notify_of
from sealing.jobs import nudges
from sealing.jobs.queue import job
from sealing.models import Run


def follow_ticket(run: Run, is_new: bool) -> None:
    occasion = "opened" if is_new else "message"
    for name, webhook in notify_of(run.workspace).webhooks.items():
        if webhook.agents is None or run.agent in webhook.agents:
            tell.enqueue(f"{run.id} {name} {occasion} {timestamp(timezone.now())}")


@job("notify.ticket", queue=nudges.NOTICES)
def tell(key: str) -> None:
    run_id, recipient, occasion, at = key.split(" ")
    run = Run.objects.select_related("workspace").get(id=run_id)
    data = {"run": run.id, "ref": run.ref, "workspace": run.workspace.slug}
    event = {"type": f"ticket.{occasion}", "timestamp": at, "data": data}
    webhooks.post_or_give_up(run.workspace, recipient, key=key, event=event, about=run.id)
