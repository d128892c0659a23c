"""The list of what was sent with no known outcome, and of what a provider has reversed."""

from django.db.models import QuerySet
from django.http import HttpResponse

from cases.models import Case, CaseRun
from reviewapp.admin import queue
from reviewapp.admin.auth.session import DeskRequest
from reviewapp.admin.items import Item
from reviewapp.admin.scoped import intact
from reviewapp.admin.site import page, site
from sealing.models import Action
from sealing.runs.lifecycle import Opening

MAX_LISTED = 100


@page("quarantine/", name="quarantine", nav="Quarantine")
def quarantine(request: DeskRequest) -> HttpResponse:
    views, actions = queue.views(), request.actor.actions().select_related("workspace", "run").order_by("id")
    unknown, overturned = (_rows(actions.filter(views[name].condition)) for name in ("quarantined", "reversed"))
    return site.render(request, "desk/quarantine.html", title="Quarantine", unknown=unknown, overturned=overturned)


def _rows(matching: QuerySet[Action]) -> list[tuple[Item, Case | None, Opening]]:
    actions = list(matching[:MAX_LISTED])
    links = CaseRun.objects.filter(run__in={action.run.root_id for action in actions}).select_related("case")
    cases, openings = {link.run_id: link.case for link in links}, intact(action.run.opening for action in actions)
    return [
        (Item(action, [action]), cases.get(action.run.root_id), Opening(**openings.get(action.run.opening, {})))
        for action in actions
    ]
