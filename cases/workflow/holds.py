"""A hold for evidence ends when the case is decided anew, and the case stays with the reviewer who has it."""

from cases.models import Case
from ledger import payloads
from ledger.models import Event
from sealing.actions import transitions
from sealing.actions.questions import Question
from sealing.actions.records import record_of
from sealing.checks.values import Reason
from sealing.models import Action, Run, RunGrant
from sealing.states import OPEN, State, Why
from sealing.workspaces import roles
from sealing.workspaces.actors import gate

HOLD = "hold_for_evidence"
# A person must deal with these, whatever is proposed next.
_LASTING = (Why.REVERSED, Why.RESOLUTION_STOPPED)


def drop_answered(actions: list[Action]) -> bool:
    """Returns whether any hold ended."""
    dropped = False
    for hold in (action for action in actions if action.escalation and action.state == State.WAITING):
        if answer := _answer_to(hold, actions):
            detail = f"The case was decided anew, in {answer.id}."
            dropped |= transitions.void(hold, why=Why.OVERTAKEN, detail=detail)
    return dropped


def showing(questions: set[str], actions: list[Action]) -> Action | None:
    """A new decision that shows its approver each of these actions that were sent back, and so what was asked."""
    tools = {action.tool for action in actions if action.id in questions}
    for action in _proposals(actions):
        # Not, say, the e-mail in which the agent asks the customer for that evidence.
        decides = action.money or action.fenced or action.tool in tools
        if decides and questions <= {reason.about for reason in _reasons(action)}:
            return action
    return None


def is_open(question: Question, latest: Action | None) -> bool:
    """Whether the case, whose latest action this is, still waits for the answer."""
    if latest is None or latest.state != State.WAITING:
        return latest == question.action and question.sent_back
    if question.facts:
        return any(reason.code == "gap" and reason.about in question.facts for reason in _reasons(latest))
    if question.sent_back:
        asked = (reason.about for reason in _reasons(latest) if reason.code == Why.EVIDENCE_REQUESTED)
        return latest.tool == HOLD or question.action.id in asked
    return latest.run_id == question.action.run_id and latest.tool == question.action.tool


def pass_on_assignment(case: Case, run: Run) -> None:
    """Give a run the assignee that the case had last."""
    runs = Run.objects.filter(root__case_run__case=case).values("id")
    last = Event.objects.filter(subject__in=runs, kind="run.assigned").order_by("id").last()
    if last is None or last.subject == run.id:
        return
    holders = {it.content_object_id: it.user for it in RunGrant.objects.filter(content_object__in=runs)}
    if holders.get(last.subject) != holders.get(run.id):
        roles.assign(run=run, user=holders.get(last.subject), actor=gate(run.workspace))


def _answer_to(hold: Action, actions: list[Action]) -> Action | None:
    if not payloads.read(hold.seal):
        return None
    holds = record_of(hold).proposal.holds
    if not (asked := {reason.about for reason in holds if reason.code == Why.EVIDENCE_REQUESTED}):
        # An agent's own hold, which only a later decision on money or an order answers.
        later = (it for it in _proposals(actions) if it.id > hold.id and (it.money or it.fenced))
        return next(later, None) if hold.tool == HOLD and not holds else None
    # It also stays for any news that those who asked had not seen.
    seen = [reason for action in actions if action.id in asked for reason in _reasons(action)]
    reviews = {action.id for action in actions if action.escalation}
    news = [reason for reason in holds if reason not in seen and reason.about not in asked | reviews]
    return None if news or any(reason.code in _LASTING for reason in holds) else showing(asked, actions)


def _proposals(actions: list[Action]) -> list[Action]:
    """Without copies and amendments, which may stand for something that was proposed before any question."""
    successors, standing = {it.superseded_by for it in actions}, (*OPEN, State.DONE, State.REJECTED, State.SUPERSEDED)
    return [it for it in actions if not it.escalation and it.id not in successors and it.state in standing]


def _reasons(action: Action) -> tuple[Reason, ...]:
    return record_of(action).checks.reasons if payloads.read(action.seal) else ()
