"""How an action ended, or how far it has come, and who decided it."""

from typing import Any

from ledger import payloads
from ledger.models import Event
from reviewapp import wording
from reviewapp.admin.review import evidence
from reviewapp.admin.review.excerpts import Excerpt
from sealing.actions import approvals
from sealing.actions.records import Record
from sealing.checks.values import RunHistory
from sealing.models import Action
from sealing.states import State, Why
from sealing.workspaces.actors import logins

_SIDES = {"was": "When sealed", "now": "Afterwards"}


def outcome_of(action: Action, record: Record | None, history: RunHistory) -> dict[str, Any]:
    mandate = record.checks.mandate if record else ""
    reviewers = approvals.reviewer_names([action.id, mandate])
    values = payloads.read_many([action.detail, action.note, action.result, action.request, action.draft])
    state = State.EXPIRED if action.state == State.WAITING else action.state
    closed = action.escalation and state in (State.PERMITTED, State.DISPATCHING, State.DONE)
    sheet = evidence.Sheet(currency=action.currency or evidence.currency_of(history))
    detail = values.get(action.detail, {})
    shown = {"The answer": action.result, "What was sent": action.request, "The planned step": action.draft}
    exchange = [(label, Excerpt(sheet, values[digest], label)) for label, digest in shown.items() if digest in values]
    return {
        "tone": wording.status_of(action).tone,
        "meaning": "A reviewer closed it, with no effect." if closed else wording.status(state, action.why).meaning,
        "rejected_by": reviewers.get(action.id) if state == State.REJECTED else None,
        "asked_by": _asker(action) if action.why == Why.EVIDENCE_REQUESTED else None,
        "mandate_by": reviewers.get(mandate),
        "detail": detail.get("detail"),
        "note": values.get(action.note),
        "changes": [
            [
                wording.field(change["what"]),
                *(Excerpt(sheet, change.get(when), title, (change["what"],)) for when, title in _SIDES.items()),
            ]
            for change in detail.get("changes", [])
        ],
        "exchange": [] if closed else exchange,
    }


def _asker(action: Action) -> str | None:
    event = Event.objects.filter(subject=action.id, kind="action.void").last()
    return logins([event.entry["actor"]]).get(event.entry["actor"]) if event else None
