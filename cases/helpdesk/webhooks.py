"""The helpdesk's webhooks. One is only a prompt to read a ticket, so a repeated, late or misordered one is harmless."""

import base64
import hmac
import json
import logging
import re
from collections.abc import Mapping
from datetime import UTC, datetime

from django.utils import timezone

from cases.helpdesk.connection import text_at
from cases.helpdesk.hearing import hear
from cases.helpdesk.settings import Webhook, helpdesk_of
from sealing.models import Workspace
from sealing.refusals import Malformed, Unavailable
from sealing.workspaces import policies
from sealing.workspaces.setup import secret

logger = logging.getLogger(__name__)

_TICKET_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")


def receive(*, slug: str, body: bytes, headers: Mapping[str, str]) -> None:
    """Only queues a job, so that the helpdesk is answered at once."""
    workspace, scheme = _verified(slug, body, headers)
    try:
        event = json.loads(body)
    except (ValueError, RecursionError):
        raise Malformed("The webhook's body is not JSON.") from None
    ids = (text_at(path, event) for path in scheme.ticket)
    if (id := next(filter(_TICKET_ID.fullmatch, ids), None)) is None:
        raise Malformed(f"The webhook's body has no ticket id at {' or '.join(scheme.ticket)}.")
    hear.enqueue(f"{workspace.id} {id}")


def _verified(slug: str, body: bytes, headers: Mapping[str, str]) -> tuple[Workspace, Webhook]:
    """Whoever cannot sign learns nothing, not even whether the workspace exists."""
    workspace = Workspace.objects.filter(slug=slug).first()
    try:
        if workspace and (helpdesk := helpdesk_of(policies.current(workspace))):
            scheme = helpdesk.webhook
            if _is_signed(scheme, secret(slug, scheme.secret).strip(), body, headers):
                return workspace, scheme
    except Unavailable as error:
        logger.warning("a helpdesk's webhook could not be checked: %s", error)
    raise Malformed("The signature does not hold for this workspace, or its timestamp is stale.", "bad_signature")


def _is_signed(scheme: Webhook, key: str, body: bytes, headers: Mapping[str, str]) -> bool:
    timestamp = headers.get(scheme.timestamp_header, "") if scheme.timestamp_header else ""
    if not key or (scheme.timestamp_header and not _is_fresh(timestamp, scheme)):
        return False
    before, after = (part.replace("{timestamp}", timestamp).encode() for part in scheme.signed.split("{body}"))
    digest = hmac.digest(key.encode(), before + body + after, scheme.algorithm)
    expected = scheme.prefix + (digest.hex() if scheme.encoding == "hex" else base64.b64encode(digest).decode())
    return hmac.compare_digest(expected.encode(), headers.get(scheme.signature_header, "").encode(errors="replace"))


def _is_fresh(timestamp: str, scheme: Webhook) -> bool:
    """Takes Unix seconds or ISO 8601."""
    try:
        at = datetime.fromtimestamp(int(timestamp), UTC) if timestamp.isdecimal() else datetime.fromisoformat(timestamp)
        return abs(timezone.now() - at.replace(tzinfo=at.tzinfo or UTC)) <= scheme.tolerance
    except (ValueError, OverflowError, OSError):
        return False
