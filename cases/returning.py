"""No case vanishes: when its action comes to nothing, it is decided again or goes back to a person."""

from cases import runs
from cases.deciding import attend
from ledger.streams import Stream
from sealing import transitions
from sealing.checks.values import hold
from sealing.jobs import job
from sealing.models import Action, Run
from sealing.runs import on_close
from sealing.states import State


@transitions.listener
def _follow(stream: Stream, action: Action, left: State | None) -> None:
    if action.state == State.VOID:
        if case := runs.case_of(action.run):
            attend.enqueue(case.id)
    elif (action.state in (State.EXPIRED, State.FAILED) or action.why == "reversed") and runs.case_of(action.run):
        _send_back.enqueue(action.id)
    elif action.state == State.DONE and (case := runs.case_of(action.run)) and case.decided_revision < case.revision:
        attend.enqueue(case.id)


@on_close
def _attend_after_close(stream: Stream, run: Run) -> None:
    if run.host_id is not None and run.parent_id is None and (case := runs.case_of(run)):
        attend.enqueue(case.id)


@job("case.send_back")
def _send_back(action_id: str) -> None:
    action = Action.objects.select_related("run").get(id=action_id)
    # An erased case has nothing left to decide on. The action's own `reversed` still waits for a person.
    if (case := runs.case_of(action.run)) is None or not case.case_id:
        return
    what = f"{action.tool} of {action.money}" if action.money else action.tool
    if action.why == "reversed":
        reason = hold("reversed", f"The provider changed its word: {what} is now {action.state}.", action.id)
    else:
        reason = hold(action.state, f"{what} {action.state}.", action.id)
    # The new one first, so that the case is never without an open action. It says all that the older ones did not know.
    older = list(case.actions().filter(state=State.WAITING, escalation=True, decided_by="gate"))
    newest = runs.hand_to_a_person(case, reason)
    for escalation in older:
        transitions.void(escalation, why="overtaken", detail=f"{newest.id} has later news of this case.")
