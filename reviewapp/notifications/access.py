"""Telling operators that a program has stopped, because its token's maker lost their groups."""

from reviewapp.links import tokens_url
from reviewapp.notifications.people import post
from reviewapp.notifications.settings import notify_of
from sealing.jobs import nudges
from sealing.jobs.queue import job
from sealing.models import Token


def follow_suspension(token: Token) -> None:
    for name, channel in notify_of(token.workspace).channels.items():
        if "quarantined" in channel.on:  # which is what operators listen to
            tell.enqueue(f"{token.id} {name}")


@job("notify.access", queue=nudges.NOTICES)
def tell(key: str) -> None:
    id, recipient = key.split(" ")
    token = Token.objects.select_related("workspace", "user").get(id=id)
    channel = notify_of(token.workspace).channels.get(recipient)
    if channel and token.suspended_at and not token.revoked_at:
        lines = [f"Whoever made it has lost their roles in {token.workspace}. An operator must keep it or revoke it."]
        body = "\n".join([*lines, tokens_url(token.workspace.slug)])
        post(token.workspace.slug, channel, title=f"The {token.role} token of {token.user} is suspended", body=body)
