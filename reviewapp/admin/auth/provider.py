"""Signing in through the provider: leaving for it, coming back, and what to do when that fails."""

import logging
import shlex
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect
from django.urls import path, reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from reviewapp import oidc
from reviewapp.admin import addresses
from reviewapp.admin.auth import backends
from reviewapp.admin.auth.login import RENEWING, lobby, with_next
from sealing.refusals import Refused, Unavailable
from sealing.workspaces import sign_ins

logger = logging.getLogger(__name__)

# The first that fits gives the page's heading, and picks its advice in sign_in_failed.html.
_FAILURES: list[tuple[type[Exception], str, str]] = [
    (sign_ins.NoRole, "no_role", "You have no role here"),
    (sign_ins.MayHaveLogin, "namesake", "You may already have a login"),
    (oidc.TooManyGroups, "overage", "Your groups did not arrive"),
    (oidc.Denied, "denied", "The provider did not sign you in"),
    (oidc.BadAnswer, "bad_answer", "The provider's answer was not accepted"),
    (Unavailable, "down", "The provider cannot be reached"),
    (Refused, "refused", "You could not be signed in"),
]


@never_cache
@require_safe
def sign_in(request: HttpRequest) -> HttpResponse:
    """Reached by a link, since the CSP lets no form lead off the site."""
    onward = addresses.onward(request)
    if not settings.COUNTERFOIL_OIDC_ISSUER:
        return redirect(with_next("admin:login", onward))
    try:
        return HttpResponseRedirect(oidc.begin(request, onward=onward, afresh="afresh" in request.GET))
    except Unavailable as error:
        return _failed(request, error, onward)


@never_cache
@require_safe
def callback(request: HttpRequest) -> HttpResponse:
    if (onward := oidc.onward_of(request)) is None:
        return _page(request, "stale", reverse("admin:index"), status=400, title="That sign-in is over")
    try:
        word = oidc.finish(request)
    except (Refused, Unavailable) as error:
        return _failed(request, error, onward)
    try:
        user = sign_ins.sign_in(word)
    except Refused as refusal:
        auth.logout(request)
        return _failed(request, refusal, onward, word=word, subject_option=shlex.quote(f"--subject={word.subject}"))
    _log_in(request, user)
    return HttpResponseRedirect(onward)


def _log_in(request: HttpRequest, user: User) -> None:
    session = request.session
    session.pop(RENEWING, None)
    session.cycle_key()
    renewed = {
        auth.SESSION_KEY: str(user.pk),
        auth.BACKEND_SESSION_KEY: backends.PROVIDER,
        auth.HASH_SESSION_KEY: user.get_session_auth_hash(),
    }
    # A renewal carries the same login on, so that forms in other tabs still work, and it still ends on time.
    if any(session.get(name) != value for name, value in renewed.items()):
        auth.login(request, user, backends.PROVIDER)
        session.set_expiry(timedelta(seconds=settings.SESSION_COOKIE_AGE))


def _failed(request: HttpRequest, error: Exception, onward: str, **context: Any) -> HttpResponse:
    failure, title = next((failure, title) for kind, failure, title in _FAILURES if isinstance(error, kind))
    if isinstance(error, Unavailable):
        logger.warning("a sign-in through the provider failed: %s", error)
    status = error.status if isinstance(error, Refused) else 502 if isinstance(error, oidc.BadAnswer) else 503
    return _page(request, failure, onward, status=status, title=title, error=error, **context)


def _page(request: HttpRequest, failure: str, onward: str, **context: Any) -> HttpResponse:
    if (
        auth.SESSION_KEY in request.session and request.user.is_anonymous
    ):  # so that the link to the login page stays there
        request.session[RENEWING] = True
    links = {
        "again": with_next("admin:sign_in", onward),
        "afresh": with_next("admin:sign_in", onward, afresh="1"),
        "login": with_next("admin:login", onward),
    }
    claim = settings.COUNTERFOIL_OIDC_GROUPS_CLAIM
    return lobby(request, "desk/sign_in_failed.html", failure=failure, links=links, claim=claim, **context)


routes = [
    path("login/provider/", sign_in, name="sign_in"),
    path(oidc.CALLBACK_PATH.removeprefix(addresses.ROOT), callback, name="sign_in_callback"),
]
