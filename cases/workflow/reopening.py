"""Reopening a case that ended with no money moved. It comes back as a manual review, which shows how it ended."""

from collections.abc import Iterator

from cases.models import Case
from ledger import payloads, streams
from ledger.models import Event
from sealing.checks.values import Reason, hold
from sealing.models import Action
from sealing.refusals import Conflict, Malformed, NotFound
from sealing.states import OPEN, State
from sealing.workspaces.actors import Actor, Role

REOPENED = "case.reopened"


def record(*, case: Case, note: str, actor: Actor) -> None:
    """The caller enqueues the job that attends to the case, in the same transaction."""
    actor.require(Role.REVIEWER, Role.OPERATOR)
    if case.workspace_id != actor.workspace.id:
        raise NotFound("case")
    if not note.strip():
        raise Malformed("Say why it is to be looked at again.", "note_required")
    with streams.writing(case.id) as stream:
        case.refresh_from_db()
        if obstacle := obstacle_to(case):
            raise Conflict("cannot_reopen", obstacle)
        stream.append(REOPENED, actor=str(actor), subject=case.id, payloads={"note": payloads.salted(note)})


def obstacle_to(case: Case) -> str:
    if not case.case_id:
        return "This case was erased."
    actions = [action for action in case.actions() if action.state != State.REFUSED]
    if any(action.state in OPEN for action in actions) or any(unanswered(case)):
        return "This case is open already."
    # Pass over minor actions, such as the note that tells the ticket of a rejection.
    decided = [action for action in actions if action.money or action.fenced or _ended_with_no_effect(action)]
    if not decided or not _ended_with_no_effect(decided[-1]):
        return "Only a case that was rejected, or closed with no effect, can be reopened."
    return ""


def unanswered(case: Case) -> Iterator[Reason]:
    """The reopenings that no manual review has followed yet."""
    for event in Event.objects.filter(subject=case.id, kind=REOPENED):
        reviews = case.actions().filter(escalation=True).values("id")
        followed = Event.objects.filter(subject__in=reviews, kind="action.waiting", id__gt=event.id).exists()
        if not followed and (note := payloads.read(event.entry["payloads"]["note"])):
            yield hold("reopened", f"A person reopened this case: {note}")


def _ended_with_no_effect(action: Action) -> bool:
    return action.state == State.REJECTED or (action.escalation and action.state == State.DONE)
