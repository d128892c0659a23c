"""The base of every model's admin: read-only, and limited to one workspace."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any, TypeVar
from urllib.parse import urlencode

from django.contrib import admin, messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import ChangeList
from django.core.exceptions import SuspiciousOperation
from django.db.models import QuerySet
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import URLPattern, path

from counterfoil.canonical import Json
from counterfoil.errors import BrokenIntegrity
from ledger import payloads
from reviewapp import wording
from reviewapp.admin import more, presses
from reviewapp.admin.auth import session
from reviewapp.admin.auth.session import DeskRequest
from reviewapp.admin.display import url_of
from reviewapp.admin.site import READING, Link, serving, site
from sealing.refusals import NotFound
from sealing.workspaces.actors import PEOPLE, Actor, Role

V = TypeVar("V", bound=Callable[..., Any])
Cells = tuple[object, ...]
AFTER = "after"


def row_view(slug: str, *, methods: Sequence[str] = READING) -> Callable[[V], V]:
    """Serve a method of a `ScopedAdmin` at ID/SLUG/. It is called with the request and the row."""

    def mark(method: V) -> V:
        method.row_route = slug, methods  # type: ignore[attr-defined]
        return method

    return mark


def intact(digests: Iterable[str]) -> dict[str, Json]:
    """Leaves out any payload that was tampered with, so that one bad record cannot break a whole list."""
    digests = list(digests)
    try:
        return payloads.read_many(digests)
    except BrokenIntegrity:
        return {} if len(digests) == 1 else {key: value for one in digests for key, value in intact([one]).items()}


class Filter(admin.SimpleListFilter):
    """By default, keeps the rows whose column `parameter_name` has the chosen value."""

    labels: Mapping[str, str] = {}

    def lookups(self, request: Any, model_admin: Any) -> list[tuple[str, str]]:
        return list(self.labels.items())

    def queryset(self, request: Any, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(**{str(self.parameter_name): self.value()}) if self.value() else queryset


class KeysetList(ChangeList):
    """Pages by id, which sorts by age. Django's own list counts every row, twice."""

    model_admin: "ScopedAdmin"

    def get_filters_params(self, params: Any = None) -> Any:
        return {k: v for k, v in super().get_filters_params(params).items() if k not in (AFTER, "workspace")}

    def get_query_string(self, new_params: Any = None, remove: Any = None) -> str:
        return super().get_query_string(new_params, [*(remove or ()), AFTER])

    def get_results(self, request: Any) -> None:
        oldest_first = self.model_admin.oldest_first(request)
        rows = self.model_admin.listed(self.queryset).order_by("pk" if oldest_first else "-pk")
        if after := request.GET.get(AFTER):
            rows = rows.filter(**{"pk__gt" if oldest_first else "pk__lt": after})
        found = list(rows[: self.list_per_page + 1])
        self.result_list = found[: self.list_per_page]
        more = len(found) > self.list_per_page
        self.next_url = self.get_query_string({AFTER: self.result_list[-1].pk}) if more else None
        self.first_url = self.get_query_string() if after else None


class ScopedAdmin(admin.ModelAdmin):
    nav = ""
    columns = ["Name"]
    roles: Sequence[Role] = PEOPLE  # if empty, anyone is let in, and `rows` must limit what they see
    list_template = "desk/list.html"
    page_template = ""
    empty_words = ""
    search: Callable[[Actor, str], list[str]] | None = None  # the ids that match a search term
    list_per_page = 50
    actions = None
    show_facets = admin.ShowFacets.NEVER

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        if self.nav:
            site.links.append(Link(self.nav, self._url_name("changelist"), self.roles))

    def rows(self, actor: Actor) -> QuerySet[Any]:
        """The rows that this person may see."""
        rows = self.model.objects.filter(workspace=actor.workspace)
        return rows.none() if self.roles and actor.roles.isdisjoint(self.roles) else rows

    def page(self, request: DeskRequest, row: Any) -> dict[str, Any]:
        """The context of `page_template`."""
        return {"row": row}

    def cells(self, request: DeskRequest, rows: list[Any]) -> Iterator[Cells]:
        """A value in each of `columns`, for each row. It gets the whole page, so that it needs no query per row."""
        return ((str(row),) for row in rows)

    def listed(self, matching: QuerySet[Any]) -> QuerySet[Any]:
        """Which of the rows that pass the filters and the search are shown."""
        return matching

    def links(self, rows: list[Any]) -> list[str]:
        return [self.page_template and url_of(row) for row in rows]

    def oldest_first(self, request: DeskRequest) -> bool:
        return False

    def find(self, request: DeskRequest, id: str) -> Any:
        """A link may lead into another of the person's workspaces, which then becomes the current one."""
        if row := self.rows(request.actor).filter(pk=id).first():
            return row
        for workspace in request.workspaces:
            if row := self.rows(session.actor_in(request, workspace)).filter(pk=id).first():
                session.enter(request, workspace)
                return row
        raise NotFound(str(self.opts.verbose_name))

    def show(self, request: DeskRequest, row: Any, *, status: int = 200, **context: Any) -> HttpResponse:
        with self.drawing(row):
            context = {"title": str(row)} | self.page(request, row) | context
            return site.render(request, self.page_template, status=status, **context)

    def drawing(self, row: Any) -> AbstractContextManager[more.Drawing]:
        return more.drawing(f"{url_of(row, 'more')}?")

    def show_more(self, request: DeskRequest, row: Any) -> HttpResponse:
        """A part that did not fit on the row's page."""
        if "at" not in request.GET:
            return redirect(url_of(row))
        with self.drawing(row) as page:
            self.show(request, row)
        return site.render(request, "desk/more.html", back=url_of(row), **more.follow(request, page))

    def arrive(self, request: DeskRequest, row: Any) -> HttpResponse:
        """What the row's usual address serves."""
        return self.show(request, row)

    def get_urls(self) -> list[URLPattern]:
        """None of Django's own views is served, so nothing can be added, changed or deleted."""
        views = [("change", READING, self.arrive), ("more", READING, self.show_more)] if self.page_template else []
        marked = [name for name in dir(type(self)) if hasattr(getattr(type(self), name), "row_route")]
        views += [(*getattr(self, name).row_route, getattr(self, name)) for name in marked]
        listing = site.admin_view(serving(READING, self.show_list))
        return [path("", listing, name=self._url_name("changelist")), *(self._row_route(*view) for view in views)]

    def show_list(self, request: DeskRequest, **extra: Any) -> HttpResponse:
        if self.roles:
            request.actor.require(*self.roles)
        changes, understood = self._filtered(request)
        rows = list(changes.result_list)
        urls = self.links(rows)
        cells = [zip(self.columns, values, strict=True) for values in self.cells(request, rows)]
        context: dict[str, Any] = {
            "title": self.nav,
            "list": changes,
            "rows": list(zip(urls, cells, strict=True)),
            "filters": [(spec.title, list(spec.choices(changes))) for spec in changes.filter_specs],
            "kept": [(name, value) for name, value in request.GET.items() if name not in ("q", AFTER)],
        }
        return site.render(request, self.list_template, status=200 if understood else 400, **context, **extra)

    def get_queryset(self, request: Any) -> QuerySet[Any]:
        return self.rows(request.actor)

    def get_search_results(self, request: Any, queryset: QuerySet[Any], search_term: str) -> tuple[Any, bool]:
        if self.search and (term := search_term.strip()):
            return queryset.filter(id__in=self.search(request.actor, term)), False
        return super().get_search_results(request, queryset, search_term)

    def get_changelist(self, request: Any, **kwargs: Any) -> type[ChangeList]:
        return KeysetList

    def lookup_allowed(self, lookup: str, value: Any, request: Any = None) -> bool:
        """Only the list's own filters. Django would let a URL probe any column, even a token's hash."""
        offered = {getattr(kind, "parameter_name", "") for kind in self.list_filter}
        return lookup.removesuffix("__exact") in offered

    def _filtered(self, request: Any) -> tuple[ChangeList, bool]:
        """The list, and whether its filters were understood. If not, they are dropped and the search is kept."""
        with suppress(IncorrectLookupParameters, SuspiciousOperation):
            changes = self.get_changelist_instance(request)
            lists = [spec for spec in changes.filter_specs if isinstance(spec, Filter) and spec.value()]
            if all(spec.value() in dict(spec.lookup_choices) for spec in lists):
                return changes, True
        messages.warning(request, "This list has no such filter, so it is shown without one. Choose one below.")
        request.GET = QueryDict(urlencode({"q": request.GET.get("q", "")}))
        return self.get_changelist_instance(request), False

    def _row_route(self, slug: str, methods: Sequence[str], method: Callable[..., HttpResponse]) -> URLPattern:
        def view(request: Any, object_id: str) -> HttpResponse:
            row = self.find(request, object_id)
            try:
                return method(request, row)
            except presses.NotCounted as refusal:  # a view with typed input to keep catches this itself
                messages.warning(request, wording.refusal(refusal))
                return redirect(url_of(row) if self.page_template else f"admin:{self._url_name('changelist')}")

        return path(f"<str:object_id>/{slug}/", site.admin_view(serving(methods, view)), name=self._url_name(slug))

    def _url_name(self, slug: str) -> str:
        return f"{self.opts.app_label}_{self.opts.model_name}_{slug}"
