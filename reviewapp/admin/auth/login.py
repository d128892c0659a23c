"""The login page, the link from the command line, logging out, and the lockout."""

from datetime import timedelta
from typing import Any
from urllib.parse import urlencode

from axes.helpers import get_client_ip_address, get_client_username
from axes.models import AccessAttempt
from django.conf import settings
from django.contrib import auth, messages
from django.db.models import Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from counterfoil.limits import LOGIN_BY_LINK_MINUTES, LOGIN_LINK_MINUTES
from reviewapp.admin import addresses, errors
from reviewapp.admin.auth import backends
from reviewapp.admin.auth.session import DeskRequest
from reviewapp.admin.site import READING, site
from sealing.refusals import Forbidden
from sealing.workspaces import login_links

# In the session: this lapse has had its one trip to the provider with no click, so that a failure cannot loop.
RENEWING = "renewing"


def lobby(request: HttpRequest, template: str, *, status: int = 200, **context: Any) -> HttpResponse:
    """A page for someone who may not be logged in."""
    return errors.with_csp(site.render(request, template, status=status, **context))


def with_next(name: str, onward: str, **query: str) -> str:
    return f"{reverse(name)}?{urlencode({'next': onward, **query})}"


@never_cache
def log_in(request: HttpRequest) -> HttpResponse:
    by_provider = with_next("admin:sign_in", addresses.onward(request))
    if request.method == "POST" and not settings.COUNTERFOIL_PASSWORDS:
        messages.warning(request, "Passwords are switched off here.")
        return redirect(with_next("admin:login", addresses.onward(request)))
    lapsed = request.user.is_anonymous and request.session.get(auth.BACKEND_SESSION_KEY) == backends.PROVIDER
    if lapsed and request.method == "GET" and settings.COUNTERFOIL_OIDC_ISSUER and RENEWING not in request.session:
        request.session[RENEWING] = True
        response = lobby(request, "desk/renewing.html", title="Signing you in again", by_provider=by_provider)
        # Not a redirect: after a form, Chromium's `form-action 'self'` would stop one that leaves the site.
        response["Refresh"] = f"0; url={by_provider}"
        return response
    return site.login(request, {"by_provider": by_provider})


@never_cache
def log_out(request: HttpRequest) -> HttpResponse:
    """Also for a session that has lapsed, which would otherwise be renewed."""
    if request.method != "POST":
        return redirect(addresses.page_above(request))
    by_provider = request.session.get(auth.BACKEND_SESSION_KEY) == backends.PROVIDER
    auth.logout(request)
    if by_provider:
        messages.info(request, "You are logged out here. On a shared computer, also sign out at your provider.")
    return redirect("admin:login")


@never_cache
@require_http_methods([*READING, "POST"])
def by_link(request: HttpRequest) -> HttpResponse:
    """Only a press spends the link, since chat programs and mail scanners fetch every address that they see."""
    try:
        link = login_links.find(request.GET.get("key", ""))
        if request.method != "POST":
            return lobby(request, "desk/login_link.html", title="Log in", link=link, minutes=LOGIN_BY_LINK_MINUTES)
        login_links.spend(link)
    except login_links.Spent as spent:
        context = {"title": "This link does not work", "detail": spent.detail, "minutes": LOGIN_LINK_MINUTES}
        return lobby(request, "desk/login_link.html", status=spent.status, **context)
    request.session.flush()
    auth.login(request, link.user, backends.LINK)
    request.session.set_expiry(timedelta(minutes=LOGIN_BY_LINK_MINUTES))
    return redirect("admin:index")


def change_password(request: DeskRequest) -> HttpResponse:
    if not backends.uses_password(request.user):
        raise Forbidden(
            "wrong_role", "You have no password here to change. Your provider keeps yours, if you have one."
        )
    return site.password_change(request)


def locked_out(request: HttpRequest, response: HttpResponse | None, credentials: Any) -> HttpResponse:
    """What django-axes answers. It forgets a name's failures when the last of them is old enough."""
    tries = AccessAttempt.objects.filter(
        username=get_client_username(request, credentials), ip_address=get_client_ip_address(request)
    )
    until = (tries.aggregate(last=Max("attempt_time"))["last"] or timezone.now()) + settings.AXES_COOLOFF_TIME
    seconds = max(1, int((until - timezone.now()).total_seconds()))
    context = {
        "until": until,
        "minutes": -(-seconds // 60),
        "back": with_next("admin:login", addresses.onward(request)),
    }
    page = lobby(request, "desk/locked_out.html", status=429, title="Too many attempts", **context)
    page["Retry-After"] = seconds
    return page


routes = [
    path("login/", log_in, name="login"),
    path("login/link/", by_link, name="login_link"),
    path("logout/", log_out, name="logout"),
    path("password_change/", site.admin_view(change_password), name="password_change"),
]
