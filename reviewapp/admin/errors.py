"""The errors that Django answers itself. Each page gives back what was typed, and leads on."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string

from reviewapp.admin import addresses, unsent

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def with_csp(response: HttpResponse) -> HttpResponse:
    response.headers.setdefault("Content-Security-Policy", CONTENT_SECURITY_POLICY)
    return response


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _page("400.html", 400, **_given_back(request))


def server_error(request: HttpRequest) -> HttpResponse:
    return _page("500.html", 500, **_given_back(request))


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    """The CSRF token is wrong. Each login changes it, so most often the person has logged in again in another tab."""
    if unsent.keep(request):
        if request.user.is_anonymous:
            say_login_ended(request)
        return redirect(unsent.page_of(request))
    name = request.resolver_match and request.resolver_match.url_name
    if name in ("login", "second_factor") and request.user.is_authenticated:
        return redirect(request.get_full_path())
    return _page("403_csrf.html", 403, back=request.get_full_path() if request.path.startswith(addresses.ROOT) else "")


def say_login_ended(request: HttpRequest) -> None:
    messages.warning(request, "Your login had ended, so nothing was recorded. Log in to go back to where you were.")


def _given_back(request: HttpRequest) -> dict[str, Any]:
    source = unsent.source_of(request)
    return {"back": source.page, "typed": unsent.typed_in(request)} if source else {}


def _page(template: str, status: int, **context: Any) -> HttpResponse:
    """Rendered without the request, since the session and the database may be what failed."""
    return with_csp(HttpResponse(render_to_string(template, context), status=status))
