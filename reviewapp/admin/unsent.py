"""A form that came when its sender was not logged in. What they typed is kept, and shown to them on its page again.

Nothing is ever sent again for them. Each form has a signed field that says whose it is and which page it was on, so
that no other site can plant text, and nobody who logs in later at the same browser is shown it.
"""

import re
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple, TypedDict
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.sessions.models import Session
from django.core import signing
from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest, HttpResponse, UnreadablePostError
from django.http.multipartparser import MultiPartParserError
from django.utils.html import format_html
from django.utils.safestring import SafeString

from reviewapp.admin import addresses
from sealing.audit.erasure import Scope
from sealing.ids import ID

FIELD = "sent_from"
# The session's key for what was typed before a redirect. The page that it leads to shows it once.
CARRIED = "typed"
_SESSION_KEY = _SALT = "desk.unsent"
# A tab may stay open over a holiday.
_PAGE_LIFE = timedelta(days=30)
# One for each tab. More would let a session grow without bound.
_MOST_KEPT = 5
_NOT_TYPED = re.compile(rf"csrfmiddlewaretoken|workspace|shown|{FIELD}|next|code|confirmed|.*(seal|passkey|password.*)")
_DIGEST = re.compile(r"(\w+:)?[0-9a-f]{64}")


class Source(NamedTuple):
    user_id: int
    page: str


class Typed(TypedDict):
    action: str
    fields: list[tuple[str, str, str]]  # name, label and value
    had_file: bool


def hidden_field(request: HttpRequest) -> SafeString:
    source = signing.dumps([request.user.pk, page_of(request)], salt=_SALT)
    return format_html('<input type="hidden" name="{}" value="{}">', FIELD, source)


def source_of(request: HttpRequest) -> Source | None:
    unreadable = (signing.BadSignature, SuspiciousOperation, MultiPartParserError, UnreadablePostError)
    with suppress(*unreadable):
        return Source(*signing.loads(request.POST.get(FIELD, ""), salt=_SALT, max_age=_PAGE_LIFE))
    return None


def page_of(request: HttpRequest) -> str:
    """Where the person is. A form's own address will do, since a GET of it leads to its page."""
    return source.page if (source := source_of(request)) else request.get_full_path()


def typed_in(request: HttpRequest) -> Typed:
    """The form's fields, without its secrets and the values that only the server reads."""
    fields = [
        (name, re.sub("[-_]", " ", name).capitalize(), value)
        for name, values in request.POST.lists()
        for value in values
        if value.strip() and not (_NOT_TYPED.fullmatch(name) or _DIGEST.fullmatch(value) or ID.fullmatch(value))
    ]
    return {"action": addresses.plain(request.path), "fields": fields, "had_file": bool(request.FILES)}


def keep(request: HttpRequest) -> bool:
    """Keep this form until its page is next shown. False if it is not the sender's own, from this site."""
    source, ours = source_of(request), (request.get_host(), urlsplit(settings.COUNTERFOIL_URL).netloc)
    if source is None or request.user.pk not in (None, source.user_id):
        return False
    if "Origin" in request.headers and request.headers["Origin"].partition("://")[2] not in ours:
        return False
    if request.headers.get("Sec-Fetch-Mode", "navigate") == "navigate":  # a script's request leaves the page as it is
        kept = request.session.get(_SESSION_KEY, {}) | {_key(source.user_id, source.page): typed_in(request)}
        request.session[_SESSION_KEY] = dict(list(kept.items())[-_MOST_KEPT:])
    return True


def waiting(request: HttpRequest) -> Typed | None:
    """What this person typed on this page, and could not send."""
    if request.method != "GET":
        return None
    return request.session.get(_SESSION_KEY, {}).get(_key(request.user.pk, request.get_full_path()))


def hand_over(request: HttpRequest, response: HttpResponse) -> None:
    """Forget what the response shows. If the page has moved, as a superseded action's does, the text follows it."""
    if typed := waiting(request):
        kept = dict(request.session[_SESSION_KEY])
        del kept[_key(request.user.pk, request.get_full_path())]
        if "Location" in response:
            kept[_key(request.user.pk, response["Location"])] = typed
        request.session[_SESSION_KEY] = kept


def erase_typed(scope: Scope) -> None:
    """Forget what waits in any session to be shown on a page of what is being erased."""
    for row in Session.objects.iterator():
        held = row.get_decoded()
        left = {key: value for key, value in held.items() if key != CARRIED or value["row"] not in scope.names}
        if kept := held.get(_SESSION_KEY):
            places = {key: f"{key}/{typed['action']}".split("/") for key, typed in kept.items()}
            left[_SESSION_KEY] = {key: kept[key] for key in kept if scope.names.isdisjoint(places[key])}
        if left != held:
            Session.objects.filter(pk=row.pk).update(session_data=Session.objects.encode(left))


def _key(user_id: int | None, address: str) -> str:
    return f"{user_id} {urlsplit(address).path}"
