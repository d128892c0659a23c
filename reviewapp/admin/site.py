"""The admin site: its navigation, and the checks and error pages around every view."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, NamedTuple

from django.contrib import admin
from django.contrib.admin.forms import AdminAuthenticationForm
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern, URLResolver, path, reverse
from django.views.decorators.http import require_http_methods

from counterfoil.errors import BrokenIntegrity
from reviewapp.admin import addresses, errors, unsent
from reviewapp.admin.auth import session
from reviewapp.admin.auth.session import DeskRequest
from sealing.models import Workspace
from sealing.refusals import Forbidden, Malformed, NotFound, Refused, Unavailable
from sealing.workspaces.actors import PEOPLE, Actor, Role

View = Callable[..., HttpResponse]
READING = ("GET", "HEAD")
# These pages are open to a login that has no workspace yet, or has not given its second factor.
_BEFORE_ADMISSION = {"logout", "second_factor"}
_TITLES = {400: "That could not be read", 403: "You may not do that", 404: "That was not found"}


class Link(NamedTuple):
    label: str
    url_name: str
    roles: Sequence[Role]


class Page(NamedTuple):
    view: View
    route: str
    link: Link
    methods: Sequence[str]


def page(
    route: str, *, name: str, nav: str = "", roles: Sequence[Role] = PEOPLE, methods: Sequence[str] = READING
) -> Callable[[View], Page]:
    """Describe a page. It needs one of `roles`; with none, it is open even to someone who only has assigned runs."""
    return lambda view: Page(view, route, Link(nav, name, roles), methods)


class LoginForm(AdminAuthenticationForm):
    error_messages = {**AdminAuthenticationForm.error_messages, "invalid_login": "The username or password is wrong."}


class DeskSite(admin.AdminSite):
    login_form = LoginForm
    enable_nav_sidebar = False

    def __init__(self) -> None:
        super().__init__()
        self.links: list[Link] = []
        self.pages: list[Page] = []
        # The ways in and out, which check the login themselves. Each takes the place of Django's view of that name.
        self.doors: list[URLPattern] = []
        # By URL name, the links that stand in the bar only once a workspace has something behind them.
        self.in_use: dict[str, Callable[[Workspace], bool]] = {}

    def add_pages(self, *pages: Page) -> None:
        self.pages += pages
        self.links += [page.link for page in pages if page.link.label]

    def render(self, request: HttpRequest, template: str, *, status: int = 200, **context: Any) -> HttpResponse:
        return render(request, template, self.each_context(request) | context, status=status)

    def get_urls(self) -> list[URLPattern | URLResolver]:
        # Django's other views are left out: they read any model by its id, or list the apps.
        kept = {"login", "logout", "password_change", "password_change_done", None}
        kept -= {door.name for door in self.doors}
        return [
            *self.doors,
            *map(self._route, self.pages),
            *(url for url in super().get_urls() if getattr(url, "name", None) in kept),
        ]

    def admin_view(self, view: Any, cacheable: bool = False) -> Any:
        @wraps(view)
        def admitted(request: DeskRequest, *args: Any, **kwargs: Any) -> HttpResponse:
            try:
                query = (text for name, values in request.GET.lists() for text in (name, *values))
                if "\0" in request.path + "".join(query):
                    raise Malformed("The address has a NUL character in it.")
                request.unsent = unsent.waiting(request)
                if request.resolver_match and request.resolver_match.url_name not in _BEFORE_ADMISSION:
                    session.admit(request)
                response = view(request, *args, **kwargs)
            except session.SecondFactorOwed:
                if request.method == "POST":
                    unsent.keep(request)
                return redirect_to_login(unsent.page_of(request), reverse("admin:second_factor"))
            except session.Elsewhere as elsewhere:
                response = redirect(elsewhere.address)
            except (Refused, Unavailable, BrokenIntegrity, Http404, PermissionDenied) as error:
                response = self._error_page(request, error)
            unsent.hand_over(request, response)
            return errors.with_csp(response)

        guarded = super().admin_view(admitted, cacheable)

        @wraps(guarded)
        def entrance(request: DeskRequest, *args: Any, **kwargs: Any) -> HttpResponse:
            leaving = request.resolver_match and request.resolver_match.url_name == "logout"
            if leaving and not (request.method == "POST" and self.has_permission(request)):
                return redirect(addresses.page_above(request))
            if request.method == "POST" and not self.has_permission(request):
                if unsent.keep(request):
                    errors.say_login_ended(request)
                return redirect_to_login(unsent.page_of(request), reverse("admin:login"))
            return guarded(request, *args, **kwargs)

        return entrance

    def login(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        if request.method == "GET" and self.has_permission(request):  # they have logged in by another tab
            return redirect(addresses.onward(request))
        return errors.with_csp(super().login(request, extra_context))

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        return []

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        context = super().each_context(request)
        actor = getattr(request, "actor", None)
        others = [it for it in getattr(request, "workspaces", ()) if not actor or it != actor.workspace]
        context["elsewhere"] = [(addresses.home_of(workspace.slug), workspace) for workspace in others]
        return context | ({"actor": actor} | self._menus(request, actor) if actor else {})

    def _menus(self, request: HttpRequest, actor: Actor) -> dict[str, Any]:
        allowed = [link for link in self.links if not link.roles or not actor.roles.isdisjoint(link.roles)]
        links = {reverse(f"admin:{link.url_name}"): link for link in allowed}
        here = max((url for url in links if request.path_info.startswith(addresses.plain(url))), key=len, default=None)
        if here == reverse("admin:index") and request.path_info != addresses.plain(here):
            here = None  # every address begins with Home's
        nav, unused = [], []
        for url, link in links.items():
            if url == here or link.url_name not in self.in_use or self.in_use[link.url_name](actor.workspace):
                nav.append((url, link.label, url == here))
            else:
                unused.append((url, link.label))
        return {"nav": nav, "unused": unused}

    def _route(self, page: Page) -> URLPattern:
        def view(request: DeskRequest, **arguments: Any) -> HttpResponse:
            if page.link.roles:
                request.actor.require(*page.link.roles)
            return page.view(request, **arguments)

        return path(page.route, self.admin_view(serving(page.methods, view)), name=page.link.url_name)

    def _error_page(self, request: HttpRequest, error: Exception) -> HttpResponse:
        if isinstance(error, Http404):
            error = NotFound("page")
        elif isinstance(error, PermissionDenied):
            error = Forbidden("wrong_role", "Your roles here do not allow it. An operator can give you another.")
        if isinstance(error, Refused):
            status, title = error.status, _TITLES.get(error.status, "That cannot be done now")
        elif isinstance(error, Unavailable):
            status, title = 503, "Something could not be reached"
        else:
            status, title = 409, "The stored record has been tampered with"
        context: dict[str, Any] = {"title": title, "detail": str(error), "tampered": isinstance(error, BrokenIntegrity)}
        if request.method == "POST":
            source = unsent.source_of(request)
            context |= {"back": source.page if source else None, "typed": unsent.typed_in(request)}
        return self.render(request, "desk/refused.html", status=status, **context)


def serving(methods: Sequence[str], view: View) -> View:
    """A GET of a form's address, as from the browser's history or after a login, leads to the form's page."""
    strict = require_http_methods(list(methods))(view)

    def serve(request: DeskRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if request.method in READING and "GET" not in methods:
            return redirect(addresses.page_above(request))
        return strict(request, *args, **kwargs)

    return serve


site = DeskSite()
