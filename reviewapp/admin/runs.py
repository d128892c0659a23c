"""Runs and cases: what was asked, read and done."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from django.db.models import F, Q, QuerySet

from cases.helpdesk.settings import POST
from cases.models import Case
from cases.workflow.agent.consulting import ATTEMPTED
from ledger.models import Event, Payload
from reviewapp import wording
from reviewapp.admin import display, panels, queue
from reviewapp.admin.auth.session import DeskRequest
from reviewapp.admin.items import items_of
from reviewapp.admin.manual.views import Reopening
from reviewapp.admin.review import evidence
from reviewapp.admin.review.excerpts import Excerpt
from reviewapp.admin.scoped import Cells, ScopedAdmin, intact
from reviewapp.admin.story import revisions, standing, telling
from reviewapp.admin.story.sources import Sources
from sealing.models import Action, Run
from sealing.runs.history import RunEvents
from sealing.runs.lifecycle import opening_of
from sealing.states import State
from sealing.workspaces import policies
from sealing.workspaces.actors import Actor


class RunAdmin(ScopedAdmin):
    nav, roles = "Runs", ()
    columns = ["Id", "By", "Case or ticket", "Opened"]
    search_fields = ["id"]
    search = staticmethod(queue.runs_matching)
    search_help_text = "Run, case, order, payment or ticket"
    page_template = "desk/run.html"
    empty_words = "No agent or rule has run yet."

    def rows(self, actor: Actor) -> QuerySet[Run]:
        return actor.runs()

    def cells(self, request: DeskRequest, rows: list[Run]) -> Iterator[Cells]:
        cases = Case.objects.filter(runs__run__in={row.root_id for row in rows})
        names = dict(cases.values_list("runs__run", "case_id"))
        kept = set(Payload.objects.filter(digest__in=[row.opening for row in rows]).values_list("digest", flat=True))
        for row, author in _with_authors(rows):
            case_name = names.get(row.root_id) if row.opening in kept else "Erased"
            yield row.id, author, case_name or row.ref, display.ago(row.created_at)

    def page(self, request: DeskRequest, row: Run) -> dict[str, Any]:
        events, policy = RunEvents(row), policies.current(request.actor.workspace)
        history, sources = events.history(), Sources.of_run(row, request.actor)
        return {
            "title": f"A run by {dict(_with_authors([row]))[row]}",
            "run": row,
            "erased_at": _erased_at(events.events),
            "opening": opening_of(row),
            "subject": history.subject and Excerpt(evidence.Sheet(), history.subject, "Subject"),
            "told": evidence.messages(policy, history),
            "receipts": list(evidence.receipts(policy, history)),
            "children": list(request.actor.runs().filter(id__in=list(row.children.values_list("id", flat=True)))),
            **_story(sources),
            "panels": panels.render(panels.on_run, request, row),
        }


class CaseAdmin(Reopening):
    nav = "Cases"
    columns = ["Case", "Problem", "Latest action", "Amount", "Status", "Opened"]
    search_fields = ["id"]
    search = staticmethod(queue.cases_matching)
    search_help_text = "Case, order, payment or customer"
    page_template = "desk/case.html"
    empty_words = "No case has come in yet."

    def cells(self, request: DeskRequest, rows: list[Case]) -> Iterator[Cells]:
        facts = intact(row.facts for row in rows)
        actions = Action.objects.annotate(case=F("run__root__case_run__case")).filter(case__in=[row.id for row in rows])
        latest = {
            action.case: action for action in actions.exclude(Q(state=State.REFUSED) | Q(tool=POST)).order_by("id")
        }
        items = dict(zip(latest, items_of(latest.values(), request.actor.workspace), strict=True))
        for row in rows:
            posted = facts.get(row.facts, {})
            exception = posted.get("exception") or ("ticket" if "customer" in posted else "")
            problem = wording.plain(str(exception))[:80] if row.case_id else "Erased"
            item = items.get(row.id)
            about = (item.headline, item.amount, display.badge(item.status)) if item else ("None", "", "")
            yield row, problem, *about, display.ago(row.created_at)

    def page(self, request: DeskRequest, row: Case) -> dict[str, Any]:
        sources = Sources.of_case(row, request.actor)
        facts = sources.values.get(row.facts)
        return {
            "title": f"Case {row}" if row.case_id else "An erased case",
            "erased_at": None if row.case_id else _erased_at(sources.events[::-1]),
            "facts": facts and Excerpt(revisions.sheet_for(facts), facts, "The facts as they stand"),
            "runs": _with_authors([run for run in sources.runs.values() if run.parent_id is None]),
            **_story(sources),
        }


def _story(sources: Sources) -> dict[str, Any]:
    return {
        "case": sources.case,
        "ticket": sources.ticket,
        "standing": standing.standing(sources),
        "sums": standing.sums(sources),
        "actions": sources.items,
        "history": telling.history(sources),
    }


def _erased_at(events: Sequence[Event]) -> datetime | None:
    return next((datetime.fromisoformat(event.entry["at"]) for event in events if event.kind == "erased"), None)


def _with_authors(runs: Sequence[Run]) -> list[tuple[Run, str]]:
    """A run that the gate opened names no agent, so its author is whoever attempted the case in it."""
    attempts = Event.objects.filter(stream__in=[run.id for run in runs], kind=ATTEMPTED)
    deciders = {event.stream: event.data["by"] for event in attempts}
    return [(run, run.agent or wording.decider(deciders.get(run.id, "gate"))) for run in runs]
