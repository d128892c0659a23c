"""When the press of a button counts: only on a page that there was time to see, and only once.

The second click of a double click lands on whatever page the first one loaded. So each form carries a signed stamp of
when it was rendered, and every view that changes anything checks that stamp first.
"""

import json
import secrets
from collections.abc import Callable
from datetime import timedelta
from hashlib import sha256
from typing import cast

from django.contrib.auth.models import User
from django.core import signing
from django.db import transaction
from django.template import RequestContext
from django.template.backends.utils import csrf_input
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from counterfoil.canonical import Json
from reviewapp.admin import unsent
from reviewapp.admin.auth.session import DeskRequest
from reviewapp.api import idempotency
from sealing.refusals import Conflict

FIELD = "shown"
# Longer than a slow double click, and shorter than anyone needs to read an amount and a name.
TIME_TO_SEE = timedelta(seconds=1)


class NotCounted(Conflict):
    """The view shows its page again, with whatever was typed."""


def stamp(user: User) -> str:
    return signing.dumps([timezone.now().timestamp(), secrets.token_urlsafe(16)], salt=_salt(user))


def form_fields(context: RequestContext) -> SafeString:
    """For every form that changes something: the CSRF token, its page, the workspace on the screen, and the stamp."""
    request = cast(DeskRequest, context.request)
    return format_html(
        '{}{}<input type="hidden" name="workspace" value="{}">'
        '<input type="hidden" name="{}" value="{}" data-wait-ms="{}">',
        csrf_input(request),
        unsent.hidden_field(request),
        request.actor.workspace.slug,
        FIELD,
        stamp(request.user),
        TIME_TO_SEE // timedelta(milliseconds=1),
    )


def require_seen(request: DeskRequest) -> None:
    try:
        # `once` forgets a press after this long, so an older page could act twice.
        rendered_at, _ = signing.loads(request.POST.get(FIELD, ""), salt=_salt(request.user), max_age=idempotency.LIFE)
    except signing.BadSignature:
        raise NotCounted(
            "stale_page", "That press did not count, because the page was out of date. Check it, and press again."
        ) from None
    if timezone.now().timestamp() - rendered_at < TIME_TO_SEE.total_seconds():
        raise NotCounted(
            "too_soon",
            "That press did not count: it came as the page appeared, as in a double click. Read the page, then press.",
        )


def once(request: DeskRequest, make: Callable[[], Json]) -> Json:
    """Call `make`, unless a double click or a reload has sent this form before: then return the first result."""
    require_seen(request)
    # The stamp is never stored, so it can be the secret that encrypts the result.
    keyed = idempotency.Keyed(
        workspace=request.actor.workspace, token=request.POST[FIELD], key=_digest(request), path=request.path, body=b""
    )
    with transaction.atomic():  # a second click waits here for the first, and a refusal stores nothing
        if first := keyed.begin():
            return first.body
        keyed.finish(200, made := make())
    return made


def _digest(request: DeskRequest) -> str:
    """Covers the path and every field, so that a form that was changed and sent again is a new request."""
    files = []
    for name, uploads in request.FILES.lists():
        for upload in uploads:
            files.append([name, sha256(upload.read()).hexdigest()])
            upload.seek(0)
    return sha256(json.dumps([request.path, sorted(request.POST.lists()), files]).encode()).hexdigest()


def _salt(user: User) -> str:
    return f"desk.press:{user.pk}"
