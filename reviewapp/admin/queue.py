"""The queue's filters and search, and what comes next in it."""

from datetime import timedelta
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.http import urlencode

from cases.helpdesk.settings import POST
from cases.intake import documents
from cases.models import Case, CaseRun
from cases.orders.remedies import is_named
from cases.store.binding import fence_of_order
from ledger.models import Payload
from ledger.queries import BATCH
from reviewapp import wording
from reviewapp.admin.auth.session import DeskRequest
from reviewapp.admin.review.orders import kind_of
from reviewapp.admin.scoped import Filter, intact
from sealing.actions import fences, resolutions
from sealing.models import Action, Fence, Resolution, Run, RunGrant
from sealing.states import State, Why
from sealing.workspaces import policies
from sealing.workspaces.actors import Actor

SEARCHED_BY_NAME = 500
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


def view_of(request: HttpRequest) -> str:
    if (name := request.GET.get("show", "")) in Show.labels:
        return name
    return "all" if request.GET.get("q", "").strip() else "open"


class Show(Filter):
    title = parameter_name = "show"
    labels = {name: view.label for name, view in views().items()}

    def value(self) -> str:
        return view_of(self.request)

    def choices(self, changelist: Any) -> Any:
        return list(super().choices(changelist))[1:]  # Django's "All" would lead back to the default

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


def query_string(request: HttpRequest) -> str:
    """The queue's filters as a query string, which links carry from one action to the next."""
    kept = {kind.parameter_name: value for kind in FILTERS if (value := request.GET.get(kind.parameter_name))}
    return f"?{urlencode(kept)}" if kept else ""


def one_each(actions: QuerySet[Action]) -> QuerySet[Action]:
    """Keep only the first step of each resolution, which stands for the whole."""
    earlier = actions.filter(resolution=OuterRef("resolution"), id__lt=OuterRef("id"))
    return actions.filter(Q(resolution=None) | ~Exists(earlier))


def next_item(request: DeskRequest, after: Action | Resolution | None) -> Action | Resolution | None:
    """What comes next in the filtered queue. Skips what is assigned to others, and the reviewer's own proposals."""
    me = request.user.pk
    rows = request.actor.actions().exclude(Exists(_grants().exclude(user=me)))
    for kind in FILTERS:
        rows = kind(request, dict(request.GET.lists()), Action, None).queryset(request, rows)  # type: ignore[arg-type]
    if view_of(request) != "open":
        rows = rows.filter(views(request.actor)["open"].condition)
    rows = rows.exclude(proposer=me).exclude(Q(amender=me) & _FOR_A_REVIEWER)
    if isinstance(after, Resolution):
        rows, place = rows.exclude(resolution__origin=after.origin), min(after.step_ids, default="")
    else:
        place = after.id if after else ""
    rows = one_each(rows).select_related("resolution").order_by("id")
    found = rows.filter(id__gt=place).first() or rows.filter(id__lt=place).first()
    return found and (found.resolution or found)


def cases_matching(actor: Actor, term: str) -> list[str]:
    """By case id, order, payment or customer. These are stored as fingerprints, so only a whole value matches."""
    # An erased case keeps its fingerprints, but must be found only by the gate's own id.
    kept = Case.objects.exclude(case_id="").values_list("id", flat=True)
    named = kept.filter(key=documents.case_key(actor.workspace, term))
    return [
        term,
        *named,
        *kept.filter(terms__key__in=documents.term_keys(actor.workspace, term)).order_by("-id")[:BATCH],
    ]


def runs_matching(actor: Actor, term: str) -> list[str]:
    # Each look-up has an index of its own, which one query with ORs would not use.
    roots = list(CaseRun.objects.filter(case__in=cases_matching(actor, term)).values_list("run", flat=True))
    lookups = (Run.objects.filter(root__in=roots), Run.objects.filter(ref=term))
    acted = Action.objects.filter(id__in=_on_order(actor, term)).values_list("run", flat=True)
    return [term, *acted, *(id for runs in lookups for id in runs.values_list("id", flat=True))]


def actions_matching(actor: Actor, term: str) -> list[str]:
    lookups = (
        Action.objects.filter(run__in=runs_matching(actor, term)),
        Action.objects.filter(provider_ref=term),
        Action.objects.filter(resolution=term),
    )
    return [term, *(id for actions in lookups for id in actions.values_list("id", flat=True))]


def _on_order(actor: Actor, term: str) -> list[str]:
    """Actions on an order that no case names, as when the shop is its source."""
    kept = Action.objects.filter(Exists(Payload.objects.filter(digest=OuterRef("seal"))))  # not the erased ones
    fenced = Fence.objects.filter(key=fences.key_of(actor.workspace, fence_of_order(term))).values("action")
    ids = list(kept.filter(id__in=fenced).values_list("id", flat=True)[:BATCH])
    # An order's name is only in sealed records, which are slow to read.
    tools = [name for policy in [policies.current(actor.workspace)] for name in policy.tools if kind_of(policy, name)]
    latest = dict(actor.actions().filter(tool__in=tools).order_by("-id").values_list("seal", "id")[:SEARCHED_BY_NAME])
    for seal, record in intact(latest).items():
        input = record["input"]
        if "order_name" in input and is_named({"id": "", "name": str(input["order_name"])}, term):  # type: ignore
            ids.append(latest[seal])
    return ids


def _grants() -> QuerySet[RunGrant]:
    return RunGrant.objects.filter(content_object=OuterRef("run"))
