"""Where a case or a run stands: what has been given, and what a person does next."""

from typing import NamedTuple

from django.urls import reverse

from cases.models import Execution
from reviewapp import finance, wording
from reviewapp.admin import next_steps
from reviewapp.admin.display import ticket_url, url_of
from reviewapp.admin.items import Item
from reviewapp.admin.story.sources import Sources
from reviewapp.admin.timeline import Link
from sealing.models import Action
from sealing.states import RunState, State

_SUMS = {
    "Given back": (State.DONE,),
    "On its way": (State.PERMITTED, State.DISPATCHING, State.PENDING),
    "Outcome unknown": (State.QUARANTINED,),
}


class Standing(NamedTuple):
    status: wording.Status
    item: Item | None  # what it waits on or, if nothing is open, the last thing that was decided
    words: str
    link: Link


def sums(sources: Sources) -> list[tuple[str, str]]:
    """Each label with its amount. The first is always there."""
    paying = Action.objects.filter(finance.MOVES_MONEY, run__in=sources.runs).exclude(finance.INCOMING)
    actions, found = [sources.actions[id] for id in paying.values_list("id", flat=True) if id in sources.actions], []
    for label, states in _SUMS.items():
        steps = [action for action in actions if action.state in states]
        amount = Item(steps[0], steps).amount if steps else ""
        if State.DONE in states:
            found.append((label if sources.case or sources.ticket.ref else "Paid", amount or "Nothing"))
        elif amount:
            found.append((label, amount))
    return found


def _is_a_decision(item: Item) -> bool:
    """A refused repeat, or a manual review that was no longer needed, does not change what was decided before it."""
    was_not_needed = item.steps[0].escalation and item.row.state == State.VOID
    return item.row.state != State.REFUSED and not was_not_needed


def standing(sources: Sources) -> Standing:
    if pressing := next_steps.most_pressing(sources.items):
        item, words, link = pressing
        return Standing(item.status, item, words, link)
    case, ticket = sources.case, ticket_url(sources.ticket)
    onward = (
        Link("Open the ticket", ticket)
        if ticket
        else Link("Go to the queue", reverse("admin:sealing_action_changelist"))
    )
    if case and sources.is_whole_case and not case.case_id:
        return Standing(
            wording.Status("Erased"), None, "Nothing more can be decided unless it is posted again.", onward
        )
    if case and sources.is_whole_case and case.decide and case.decided_revision < case.revision:
        again = Link("Look again", url_of(case))
        return Standing(
            wording.Status("Being decided", "info"), None, "The gate is working on its latest facts.", again
        )
    if not case and sources.actor.roles and (escrow := Execution.objects.filter(run__in=sources.runs).first()):
        link = Link("Open the escrow", url_of(escrow))
        return Standing(wording.Status("Part of an escrow"), None, "The escrow's page says what it waits for.", link)
    if case and not sources.is_whole_case and sources.actor.roles:
        onward = Link("See where the case stands", url_of(case))
    if not sources.items:
        is_open = any(run.state == RunState.OPEN for run in sources.runs.values())
        if is_open or not sources.runs:
            return Standing(wording.Status("With the agent", "info"), None, "Nothing has been proposed yet.", onward)
        return Standing(wording.Status("Closed"), None, "It ended with nothing proposed.", onward)
    item = max(sources.items, key=lambda item: (_is_a_decision(item), item.row.updated_at))
    return Standing(item.status, item, next_steps.after(item.row, has_case=case is not None), onward)
