"""The desk's addresses. /admin/in/NAME/finance/ is /admin/finance/, in the workspace NAME.

The address is all that a browser's tabs do not share, so it is what keeps each of them in its own workspace.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import Resolver404, URLResolver, include, path, resolve, reverse, set_urlconf
from django.utils.encoding import escape_uri_path
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.module_loading import import_string

ROOT = "/admin/"
_IN_WORKSPACE = re.compile(rf"^{ROOT}in/([a-z][a-z0-9_-]*)(?:/|$)")


def home_of(slug: str) -> str:
    return f"{ROOT}in/{slug}/"


def workspace_in(address: str) -> str:
    return found[1] if (found := _IN_WORKSPACE.match(address)) else ""


def plain(address: str) -> str:
    """Without its workspace."""
    return _IN_WORKSPACE.sub(ROOT, address)


def within(slug: str, address: str) -> str:
    return home_of(slug) + plain(address).removeprefix(ROOT)


def middleware(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Route both forms of an address alike. `request.path` keeps the workspace, for `session.admit` to read."""

    def route(request: HttpRequest) -> HttpResponse:
        request.path_info = plain(request.path_info)
        return get_response(request)

    return route


def carry(slug: str) -> None:
    """For the rest of this request, `reverse`, `redirect` and `{% url %}` give addresses in this workspace."""
    set_urlconf(_UrlConf(slug))  # type: ignore[arg-type]


@dataclass(frozen=True)
class _UrlConf:
    """Stands in for the root URLconf. Django caches one resolver for all that are equal."""

    slug: str
    handler400 = "reviewapp.admin.errors.bad_request"
    handler500 = "reviewapp.admin.errors.server_error"

    @property
    def urlpatterns(self) -> list[URLResolver]:
        desk = import_string("reviewapp.admin.site.site").urls  # by name, because the site imports this module
        return [path(home_of(self.slug)[1:], desk), path("", include(settings.ROOT_URLCONF))]


def onward(request: HttpRequest) -> str:
    """Where `next` leads, if that is on this site."""
    back = request.GET.get("next", "")
    return back if back[:1] == "/" and url_has_allowed_host_and_scheme(back, None) else reverse("admin:index")


def page_above(request: HttpRequest) -> str:
    """The page that a form's address belongs to: its row's page, or else the nearest one up the path."""
    slug, found = workspace_in(request.path), ROOT
    for parent in PurePosixPath(request.path_info).parents:
        if _name_of(f"{parent}/change/").endswith("_change"):
            found = f"{parent}/change/"
            break
        if _name_of(f"{parent}/"):
            found = f"{parent}/"
            break
    query = request.GET.urlencode()  # the queue's filter, which goes along from page to page
    return escape_uri_path(within(slug, found) if slug else found) + (query and f"?{query}")


def _name_of(address: str) -> str:
    with suppress(Resolver404):
        return resolve(address, settings.ROOT_URLCONF).url_name or ""
    return ""
