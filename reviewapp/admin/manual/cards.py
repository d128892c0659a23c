"""The cards beside an action's gaps: the facts that a reviewer supplied, and what the host was asked."""

from typing import Any

from reviewapp import wording
from reviewapp.admin.auth.session import DeskRequest
from reviewapp.admin.manual import facts
from reviewapp.admin.panels import panel
from reviewapp.admin.review.page import Review
from sealing.actions import questions
from sealing.actions.supplied import DESTINATION
from sealing.models import Action
from sealing.workspaces.actors import logins


@panel("desk/manual/supplied.html")
def supplied_facts(request: DeskRequest, action: Action) -> dict[str, Any] | None:
    record = Review(action, request.actor).record
    if record is None or not (supplied := record.proposal.supplied):
        return None
    names = logins(fact.by for fact in supplied)
    return {
        "facts": [(*facts.in_words(fact, action.currency), facts.on_record(fact.was)) for fact in supplied],
        "testimony": list(dict.fromkeys((names[fact.by], fact.evidence) for fact in supplied)),
        "has_destination": any(fact.name == DESTINATION for fact in supplied),
        "action": action,
    }


@panel("desk/manual/questions.html")
def questions_to_the_host(request: DeskRequest, action: Action) -> dict[str, Any] | None:
    """A question that sent an action back is sealed into what follows, and is shown with the earlier decisions."""
    case, visible = Review(action, request.actor).case, request.actor.actions()
    related = case.actions() & visible if case else visible.filter(run=action.run_id, tool=action.tool)
    if not (asked := [question for question in questions.of(related) if not question.sent_back]):
        return None
    names = logins(question.by for question in asked)
    return {"questions": [(it, names[it.by], [wording.field(name) for name in it.facts]) for it in asked]}
