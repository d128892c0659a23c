"""The queue's filters and search."""

from datetime import timedelta
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.http import urlencode

from cases.helpdesk.settings import POST
from cases.intake import documents
from cases.models import Case, CaseRun
from ledger.queries import BATCH
from reviewapp import search, wording
from reviewapp.admin.auth.session import DeskRequest
from reviewapp.admin.scoped import AFTER, Filter, intact
from sealing.actions import resolutions
from sealing.models import Action, Resolution, Run, RunGrant
from sealing.states import State, Why
from sealing.workspaces import policies
from sealing.workspaces.actors import Actor

SOON = timedelta(hours=2)
# A provider usually finishes in minutes, and a card refund that waits for funds in a day or two.
TOO_LONG_PENDING = timedelta(days=3)
FOR_PEOPLE = ("waiting", "expiring", "manual", "unfinished", "quarantined", "reversed", "stuck")
_FOR_A_REVIEWER = Q(state=State.WAITING, customer_only=False)
# The gate's own notes and replies on tickets are nobody's work, unless they go wrong.
ROUTINE_POSTS = Q(tool=POST, reversed=False, state__in=(State.PERMITTED, State.DISPATCHING, State.DONE))


class View(NamedTuple):
    label: str
    condition: Q


def views(actor: Actor | None = None) -> dict[str, View]:
    """Each condition is on actions, so a resolution meets it if one of its steps does."""
    # As lists, because with a subquery the database would use no index for either side of an OR.
    stopped = list(resolutions.needing_a_person(actor).order_by("id")[:BATCH]) if actor else []
    now, unfinished = timezone.now(), Q(resolution__in=stopped)
    waiting = _FOR_A_REVIEWER & ~Q(id__in=_reminders_of(stopped))
    stuck = Q(updated_at__lte=now - TOO_LONG_PENDING) | Q(why=Why.NEEDS_ATTENTION)
    return {
        "open": View("Needs a decision", waiting | unfinished),
        "waiting": View("Waiting for approval", waiting & Q(escalation=False)),
        "expiring": View("About to expire", waiting & Q(expires_at__lte=now + SOON, workspace__frozen=False)),
        "manual": View("Manual review", waiting & Q(escalation=True)),
        "unfinished": View("Stopped part of the way", unfinished),
        "quarantined": View("Quarantined", Q(state=State.QUARANTINED)),
        "reversed": View("Reversed", Q(reversed=True)),
        "stuck": View("Pending too long or stuck", Q(stuck, state=State.PENDING)),
        "customer": View("Waiting for the customer", Q(state=State.WAITING, customer_only=True)),
        "moving": View("On its way", Q(state__in=(State.PERMITTED, State.DISPATCHING, State.PENDING))),
        "done": View("Done", Q(state=State.DONE)),
        "stopped": View("Refused or rejected", Q(state__in=(State.REFUSED, State.REJECTED))),
        "lapsed": View("Void, expired or failed", Q(state__in=(State.VOID, State.EXPIRED, State.FAILED))),
        "all": View("Everything", Q()),
    }


def _reminders_of(stopped: list[Resolution]) -> list[str]:
    """The escalations that say only that one of these has stopped. Each ends when its resolution is dealt with."""
    if not stopped:
        return []
    cases = CaseRun.objects.filter(run__in=Run.objects.filter(resolutions__in=stopped).values("root")).values("case")
    escalations = Action.objects.filter(state=State.WAITING, escalation=True, run__root__case_run__case__in=cases)
    ids = dict(escalations.values_list("seal", "id"))
    subjects = {id for resolution in stopped for id in (resolution.id, *resolution.step_ids)}
    about = {seal: {hold["about"] for hold in record["proposal"]["holds"]} for seal, record in intact(ids).items()}
    return [ids[seal] for seal, named in about.items() if named and named <= subjects]


def term_of(request: HttpRequest) -> str:
    return request.GET.get("q", "").strip()


def view_of(request: HttpRequest) -> str:
    """A search looks in every state, whichever part of the queue it was typed in."""
    if term_of(request):
        return "all"
    return name if (name := request.GET.get("show", "")) in Show.labels else "open"


class Show(Filter):
    title = parameter_name = "show"
    labels = {name: view.label for name, view in views().items()}

    def value(self) -> str:
        return view_of(self.request)

    def choices(self, changelist: Any) -> Any:
        for name, label in self.lookup_choices:
            link = changelist.get_query_string({self.parameter_name: name}, ["q"])
            yield {"selected": self.value() == name, "query_string": link, "display": label}

    def queryset(self, request: Any, queryset: QuerySet[Action]) -> QuerySet[Action]:
        return queryset.filter(views(request.actor)[self.value()].condition)


class Assigned(Filter):
    title = parameter_name = "assigned"
    labels = {"me": "To me", "nobody": "To nobody"}

    def queryset(self, request: Any, queryset: QuerySet[Action]) -> QuerySet[Action]:
        if self.value() == "me":
            return queryset.filter(run__in=RunGrant.objects.filter(user=request.user).values("content_object"))
        return queryset.exclude(Exists(_grants())) if self.value() == "nobody" else queryset


class Gaps(Filter):
    title = parameter_name = "gaps"
    labels = {"some": "Some", "none": "None"}

    def queryset(self, request: Any, queryset: QuerySet[Action]) -> QuerySet[Action]:
        return queryset.filter({"some": Q(gap_count__gt=0), "none": Q(gap_count=0)}.get(self.value() or "", Q()))


class Tool(Filter):
    title, parameter_name = "action", "tool"

    def lookups(self, request: Any, model_admin: Any) -> list[tuple[str, str]]:
        tools = policies.current(request.actor.workspace).tools
        return [(name, wording.plain(name)) for name in sorted(tools) if tools[name].risk != "read"]


FILTERS = (Show, Assigned, Gaps, Tool)


def query_string(request: HttpRequest, **more: str) -> str:
    """The queue's filters, search and page as a query string, which links carry from one action to the next."""
    names = (*(kind.parameter_name for kind in FILTERS), "q", AFTER)
    kept = {name: value for name in names if (value := request.GET.get(name))} | more
    return f"?{urlencode(kept)}" if kept else ""


def is_narrowed(request: HttpRequest) -> bool:
    return view_of(request) != "open" or any(request.GET.get(kind.parameter_name) for kind in (Assigned, Gaps, Tool))


def one_each(actions: QuerySet[Action]) -> QuerySet[Action]:
    """Keep only the first step of each resolution, which stands for the whole."""
    earlier = actions.filter(resolution=OuterRef("resolution"), id__lt=OuterRef("id"))
    return actions.filter(Q(resolution=None) | ~Exists(earlier))


def needing_a_decision(request: DeskRequest) -> QuerySet[Action]:
    """Among what passes the request's filters and search."""
    rows = request.actor.actions()
    for kind in FILTERS:
        rows = kind(request, dict(request.GET.lists()), Action, None).queryset(request, rows)  # type: ignore[arg-type]
    if term := term_of(request):
        rows = rows.filter(id__in=actions_matching(request.actor, term))
    return rows if view_of(request) == "open" else rows.filter(views(request.actor)["open"].condition)


def cases_matching(actor: Actor, term: str) -> list[str]:
    return _cases(actor, term, _named(actor, term))


def runs_matching(actor: Actor, term: str) -> list[str]:
    named = _named(actor, term)
    return [*_runs(actor, term, named), *Action.objects.filter(id__in=named).values_list("run", flat=True)]


def actions_matching(actor: Actor, term: str) -> list[str]:
    named = _named(actor, term)
    lookups = (
        Action.objects.filter(run__in=_runs(actor, term, named)),
        Action.objects.filter(provider_ref=term),
        Action.objects.filter(resolution=term.lower()),
    )
    return [*named, *(id for actions in lookups for id in actions.values_list("id", flat=True))]


def _named(actor: Actor, term: str) -> list[str]:
    """Ids of any kind. Names are stored as fingerprints, so only a whole value matches."""
    return [term.lower(), *search.find(actor.workspace, term)]


def _cases(actor: Actor, term: str, named: list[str]) -> list[str]:
    """With those that have this exact spelling, which do not wait for the index."""
    # An erased case keeps its fingerprints, but must be found only by the gate's own id.
    kept = Case.objects.exclude(case_id="").values_list("id", flat=True)
    return [
        *named,
        *kept.filter(key=documents.case_key(actor.workspace, term)),
        *kept.filter(terms__key__in=documents.term_keys(actor.workspace, term)).order_by("-id")[:BATCH],
    ]


def _runs(actor: Actor, term: str, named: list[str]) -> list[str]:
    # Each look-up has an index of its own, which one query with ORs would not use.
    roots = list(CaseRun.objects.filter(case__in=_cases(actor, term, named)).values_list("run", flat=True))
    lookups = (Run.objects.filter(root__in=roots), Run.objects.filter(ref=term))
    return [*named, *(id for runs in lookups for id in runs.values_list("id", flat=True))]


def _grants() -> QuerySet[RunGrant]:
    return RunGrant.objects.filter(content_object=OuterRef("run"))
