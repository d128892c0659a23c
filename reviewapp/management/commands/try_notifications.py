from collections.abc import Callable
from functools import partial

from django.core.management import CommandError
from django.utils import timezone

from ledger.streams import timestamp
from reviewapp.management import base
from reviewapp.notifications import people, webhooks
from reviewapp.notifications.settings import notify_of
from sealing.addresses import desk_url
from sealing.ids import new_id
from sealing.refusals import Unavailable


class Command(base.Command):
    help = "Send a trial message to each channel and webhook of the policy, and say which did not take it."
    writes = False

    def handle(self, **_: object) -> None:
        workspace = self.operator().workspace
        notify, slug = notify_of(workspace), workspace.slug
        words = {"title": f"A trial message from {slug}", "body": f"{desk_url()}/admin/in/{slug}/"}
        event = {"type": "trial", "timestamp": timestamp(timezone.now()), "data": {"workspace": slug}}
        sends: dict[str, Callable[[], object]] = {
            f"channels.{name}": partial(people.post, slug, channel, **words)
            for name, channel in notify.channels.items()
        } | {
            f"webhooks.{name}": partial(webhooks.post, slug, webhook, id=new_id("msg"), event=event)
            for name, webhook in notify.webhooks.items()
        }
        if not sends:
            raise CommandError("The policy has no [notify.channels.NAME] and no [notify.webhooks.NAME].")
        if failed := [name for name, send in sends.items() if not self._delivers(name, send)]:
            raise CommandError(f"Not delivered: {', '.join(failed)}.")

    def _delivers(self, name: str, send: Callable[[], object]) -> bool:
        try:
            send()
        except Unavailable as error:
            self.say(f"{name}: {error}")
            return False
        self.say(f"{name}: delivered")
        return True
