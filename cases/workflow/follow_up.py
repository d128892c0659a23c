"""When an action ends without its effect, its case is decided again or goes back to a person."""

from cases.workflow import holds, runs, stopped, unsettled
from cases.workflow.decide import advance
from ledger.streams import Stream
from sealing.actions import amendments
from sealing.checks.values import hold
from sealing.jobs.queue import job
from sealing.models import Action, Resolution, Run
from sealing.states import ResolutionState, State, Why


def follow_action(stream: Stream, action: Action, previous: State | None) -> None:
    replaced = action.state in (State.VOID, State.SUPERSEDED)
    if previous is None and action.state in (State.WAITING, State.PERMITTED):
        _follow_proposal(action)
    elif amendments.returns_to_review(action):
        return  # `amendments.hand_back` puts the manual review in the queue again
    elif (
        action.state in (State.EXPIRED, State.FAILED) or action.why == Why.REVERSED or amendments.was_taken_back(action)
    ):
        if runs.case_of(action.run):
            send_back.enqueue(action.id)
    elif (replaced or action.state in (State.DONE, State.REJECTED)) and (case := runs.case_of(action.run)):
        # A revision or the close of an agent's run may have been waiting for this action to end.
        awaited = action.run.host_id is not None or case.decided_revision < case.revision
        if action.why != Why.AMENDED and (replaced or awaited):
            advance.enqueue(case.id)


def _follow_proposal(action: Action) -> None:
    waits = action.state == State.WAITING
    if not (waits or action.money or action.fenced) or (case := runs.case_of(action.run)) is None:
        return
    if waits:
        holds.pass_on_assignment(case, action.run)
    if not action.escalation and case.actions().filter(escalation=True, state=State.WAITING).exists():
        advance.enqueue(case.id)  # it may answer a hold for evidence


def follow_resolution(stream: Stream, resolution: Resolution, previous: ResolutionState | None) -> None:
    has_successor = previous is None and resolution.origin != resolution.id
    if resolution.state == ResolutionState.STOPPED or previous == ResolutionState.STOPPED or has_successor:
        follow_settling(stream, resolution)


def follow_settling(stream: Stream, resolution: Resolution) -> None:
    if case := runs.case_of(resolution.run):
        advance.enqueue(case.id)


def follow_close(stream: Stream, run: Run) -> None:
    if run.host_id is not None and run.parent_id is None and (case := runs.case_of(run)):
        advance.enqueue(case.id)


@job("case.send_back")
def send_back(action_id: str) -> None:
    action = Action.objects.select_related("run").get(id=action_id)
    # An erased case cannot be decided. A reversal still reaches a person, through `action.reversed`.
    if (case := runs.case_of(action.run)) is None or not case.case_id:
        return
    if action.why == Why.REVERSED:
        detail = f"The provider changed its word: {action.in_words} is now {action.state}."
        reason = hold("reversed", detail, action.id)
    elif action.state == State.REJECTED:
        reason = hold(amendments.AMENDMENT_ENDED, "A reviewer changed the proposal, and took that back.", action.id)
    elif action.resolution and stopped.went_to_a_person(action.resolution):
        return
    else:
        reason = hold(action.state, f"{action.in_words} {action.state}.", action.id)
    unsettled.hand_over(case, reason)
