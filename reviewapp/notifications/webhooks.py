"""Standard Webhooks to the agent's host, one for each change of an action's or a resolution's state.

They arrive at least once and in any order, so a body says only what changed: the host reads the rest over REST.
"""

import logging
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from hashlib import sha256
from http import HTTPStatus
from ssl import SSLContext

from django.utils import timezone

from cases.helpdesk.settings import POST
from counterfoil.canonical import Json, encode
from ledger.streams import Stream, timestamp
from reviewapp.links import review_url
from reviewapp.notifications.notices import Busy, Notice, deliver
from reviewapp.notifications.settings import Webhook, notify_of
from sealing import outside
from sealing.jobs import nudges
from sealing.jobs.queue import job
from sealing.models import Action, Resolution, Workspace
from sealing.refusals import Unavailable
from sealing.states import State
from sealing.workspaces import setup

logger = logging.getLogger(__name__)

# The least that the specification suggests, and well inside a job's lease.
TIMEOUT_SECONDS = 15
LONGEST_RETRY_AFTER = timedelta(hours=12)
# The gate's own post on a ticket is news to the host only as it enters or leaves one of these states.
_TROUBLE = frozenset({State.WAITING, State.QUARANTINED, State.FAILED, State.VOID})


class Gone(Unavailable):
    """The endpoint answered 410, so the message is not retried."""


def follow_move(stream: Stream, subject: Action | Resolution, previous: str | None) -> None:
    if isinstance(subject, Action) and subject.tool == POST and _TROUBLE.isdisjoint((subject.state, previous)):
        return
    for name, webhook in notify_of(subject.run.workspace).webhooks.items():
        if webhook.agents is None or subject.run.agent in webhook.agents:
            tell.enqueue(Notice(subject.id, name, subject.state, previous or "", subject.updated_at).key)


@job("notify.webhook", queue=nudges.NOTICES)
def tell(key: str) -> None:
    deliver(tell, key, _send)


def _send(notice: Notice, subject: Action | Resolution) -> None:
    if (webhook := notify_of(subject.workspace).webhooks.get(notice.recipient)) is None:
        return
    data: dict[str, Json] = {
        "id": subject.id,
        "run": subject.run_id,
        "ref": subject.run.ref,
        "workspace": subject.workspace.slug,
        "state": notice.occasion,
        "previous": notice.previous or None,
        "review_url": review_url(subject.id),
    }
    if isinstance(subject, Action):
        kind, data = "action", data | {"tool": subject.tool, "resolution": subject.resolution_id}
    else:
        kind, data = "resolution", data | {"actions": subject.step_ids}
    id = _id_of(replace(notice, tries=0).key)
    event = {"type": f"{kind}.{notice.occasion}", "timestamp": timestamp(notice.at), "data": data}
    try:
        post(subject.workspace.slug, webhook, id=id, event=event)
    except Gone:
        logger.warning("the webhook %s answered 410 Gone; take it out of the policy", notice.recipient)


def post_or_give_up(workspace: Workspace, recipient: str, *, key: str, event: Json, about: str) -> None:
    """For the job with this key. It raises, so that the job is tried again, until the event is too old."""
    notify = notify_of(workspace)
    if (webhook := notify.webhooks.get(recipient)) is None:
        return
    try:
        post(workspace.slug, webhook, id=_id_of(key), event=event)
    except Unavailable as error:
        deadline = datetime.fromisoformat(event["timestamp"]) + notify.retry_for
        if timezone.now() < deadline and not isinstance(error, Gone):
            raise
        logger.error("gave up telling %s of %s: %s", recipient, about, error)


def _id_of(key: str) -> str:
    return f"msg_{sha256(key.encode()).hexdigest()[:32]}"


def post(workspace: str, webhook: Webhook, *, id: str, event: Json) -> None:
    """Raises Unavailable, in words that never quote the URL."""
    import httpx2

    url = setup.secret(workspace, webhook.secret_url) if webhook.secret_url else str(webhook.url)
    body = encode(event)
    headers = _signed(workspace, webhook, id, body)
    try:
        # Streamed, so that the answer's body is never read. Redirects are not followed.
        with (
            outside.waiting(),
            httpx2.stream("POST", url, content=body, headers=headers, timeout=TIMEOUT_SECONDS, verify=_tls()) as answer,
        ):
            if answer.is_success:
                return
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise Unavailable(f"no answer ({type(error).__name__})") from None
    if answer.status_code == HTTPStatus.GONE:
        raise Gone("it answered 410")
    asked = answer.headers.get("Retry-After", "")
    pause = timedelta(seconds=int(asked[:9]) if asked.isdecimal() else 0)
    raise Busy(f"it answered {answer.status_code}", min(pause, LONGEST_RETRY_AFTER))


@cache
def _tls() -> SSLContext:
    """Made once, since loading the root certificates costs far more than a delivery."""
    import httpx2

    return httpx2.create_ssl_context()


def _signed(workspace: str, webhook: Webhook, id: str, body: bytes) -> dict[str, str]:
    from standardwebhooks import webhooks as standard

    secret, now = setup.secret(workspace, webhook.secret), timezone.now()
    try:
        signature = standard.Webhook(secret).sign(id, now, body)
    except (ValueError, standard.EmptyWebhookSecretError):
        raise Unavailable(f"the secret {webhook.secret} is not whsec_ and then base64") from None
    return {
        "Content-Type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signature,
    }
