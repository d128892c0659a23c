"""The queue and the review page."""

import json
from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.template.defaultfilters import pluralize
from django.utils import timezone
from django.utils.html import format_html, format_html_join

from cases.models import CaseRun
from counterfoil.canonical import Json
from reviewapp import wording
from reviewapp.admin import display, open_next, panels, presence, queue
from reviewapp.admin.auth.session import DeskRequest
from reviewapp.admin.items import Item, items_of
from reviewapp.admin.manual.views import TurningIntoTools
from reviewapp.admin.review.decisions import Decisions
from reviewapp.admin.review.orders import SECOND_REMEDY
from reviewapp.admin.review.page import Review
from reviewapp.admin.scoped import Cells, intact
from sealing.actions.seals import OTHER_STEP
from sealing.checks.values import Reason, Verdict
from sealing.effects.quarantine import is_part_paid
from sealing.models import Action, Resolution, RunGrant
from sealing.runs.lifecycle import Opening
from sealing.states import ResolutionState, State
from sealing.workspaces.actors import Actor

# Only the queue cuts text short, since nothing can be decided from it.
ROW_CHARS = 110


class ActionAdmin(Decisions, TurningIntoTools):
    nav, roles = "Queue", ()
    columns = ["What", "Amount", "Gaps", "Case", "Age", "Status"]
    list_filter = queue.FILTERS
    search_fields = ["id"]
    search = staticmethod(queue.actions_matching)
    search_help_text = "Case, order, payment, action or ticket"
    list_template, page_template = "desk/queue.html", "desk/review.html"
    empty_words = "Nothing here needs you."

    def rows(self, actor: Actor) -> QuerySet[Action]:
        return actor.actions().prefetch_related("run")

    def listed(self, matching: QuerySet[Action]) -> QuerySet[Action]:
        return queue.one_each(matching.exclude(queue.ROUTINE_POSTS))

    def links(self, rows: list[Action]) -> list[str]:
        return [display.url_of(Resolution(id=row.resolution_id) if row.resolution_id else row) for row in rows]

    def oldest_first(self, request: DeskRequest) -> bool:
        return queue.view_of(request) in ("open", *queue.FOR_PEOPLE)

    def show_list(self, request: DeskRequest, **extra: Any) -> HttpResponse:
        presence.leave(request.user)
        return super().show_list(request, query_string=queue.query_string(request), next_url=open_next.link(request))

    def cells(self, request: DeskRequest, rows: list[Action]) -> Iterator[Cells]:
        items = items_of(rows, request.actor.workspace)
        values = intact([*(row.run.opening for row in rows), *(step.seal for item in items for step in item.steps)])
        links = CaseRun.objects.filter(run__in={row.run.root_id for row in rows}).select_related("case")
        cases = {link.run_id: link.case for link in links}
        grants = RunGrant.objects.filter(content_object__in={row.run_id for row in rows})
        assignees = dict(grants.values_list("content_object", "user__username"))
        subjects = {row.id: getattr(cases.get(row.run.root_id), "id", row.run.root_id) for row in rows}
        present = presence.others(subjects.values(), request.user)
        for row, item in zip(rows, items, strict=True):
            records, case = [values.get(step.seal) for step in item.steps], cases.get(row.run.root_id)
            ticket = display.ticket(Opening(**values.get(row.run.opening, {})))
            yield (
                _what(item, records),
                format_html('<strong class="amount">{}</strong>', item.amount) if item.amount else "",
                _gaps(records),
                format_html('{} <span class="gist">Ticket {}</span>', display.visible(case), ticket)
                if case and ticket
                else case or ticket,
                _age(row, frozen=request.actor.workspace.frozen),
                _status(item, assignees.get(row.run_id), presence.in_words(present[subjects[row.id]])),
            )

    def page(self, request: DeskRequest, row: Action) -> dict[str, Any]:
        review = Review(row, request.actor)
        context = self.decision_context(request, review)
        return (
            review.record_context()
            | context
            | {
                "title": review.title,
                "action": row,
                "record": review.record,
                "part_paid": is_part_paid(row),
                "warnings": panels.render(panels.on_review, request, row),
            }
        )


def _what(item: Item, records: list[Json]) -> str:
    unread = "Its record is erased or damaged." if item.row.seal else ""
    gist = _gist(item, records) if all(records) else unread
    gist = gist if len(gist) <= ROW_CHARS else f"{gist[:ROW_CHARS]}…"
    return format_html('{}<span class="gist">{}</span>', display.visible(item.headline), display.visible(gist))


def _gaps(records: list[Json]) -> str:
    if not (gaps := list({gap["name"]: gap for it in records if it for gap in it["checks"]["gaps"]}.values())):
        return ""
    first = wording.field(gaps[0]["name"])[: ROW_CHARS // 3]
    more = f" +{len(gaps) - 1}" if len(gaps) > 1 else ""
    return format_html('<span class="badge warn">{}{}</span>', display.visible(first), more)


def _age(action: Action, *, frozen: bool) -> str:
    now, since = timezone.now(), action.created_at
    age = format_html('<time title="{}">{}</time>', display.utc(since), display.span(now - since))
    if frozen or action.state != State.WAITING or not action.expires_at or action.expires_at > now + queue.SOON:
        return age
    return format_html('{} <span class="gist bad">expires {}</span>', age, display.ago(action.expires_at))


def _status(item: Item, assignee: str | None, company: str) -> str:
    notes = [(display.visible(note),) for note in (assignee and f"with {assignee}", company) if note]
    return format_html("{}{}", display.badge(item.status), format_html_join("", ' <span class="gist">{}</span>', notes))


def _gist(item: Item, records: list[Json]) -> str:
    """The first refusal or unusual reason for review. With neither, what it would do."""
    action, record = item.steps[0], records[0]
    if item.row.state == ResolutionState.STOPPED:
        return f"{sum(step.state == State.DONE for step in item.steps)} of {len(item.steps)} steps done."
    reasons = [Reason(**reason) for each in records for reason in each["checks"]["reasons"]]
    refusals = [reason for reason in reasons if reason.verdict == Verdict.REFUSE and reason not in OTHER_STEP.values()]
    if notable := refusals or [reason for reason in reasons if reason.code not in (*wording.USUAL_REASONS, "gap")]:
        first = notable[0]
        return f"{wording.reason(first.code)}." if first.code == SECOND_REMEDY else wording.for_people(first).detail
    if action.escalation and (rationale := record["proposal"]["rationale"]):
        return f"{wording.plain(wording.decider(action.decided_by))} says: {rationale}"
    if item.is_resolution:
        orders = dict.fromkeys(str(name) for each in records if (name := each["input"].get("order_name")))
        steps = f"{len(records)} step{pluralize(len(records))}"
        return f"{steps}, on order{pluralize(len(orders))} {' and '.join(orders)}." if orders else f"{steps}."
    return record["checks"]["summary"] or json.dumps(record["input"], ensure_ascii=False)[1:-1]
