"""Plans: a series that is a whole run, and whose steps are checked and sealed when their turn comes."""

from collections.abc import Sequence

from django.db import transaction
from django.utils import timezone

from counterfoil.canonical import encode
from counterfoil.limits import MAX_PLAN_STEPS
from ledger import payloads
from ledger.locks import lock
from ledger.streams import Stream
from sealing.actions import seals, transitions
from sealing.actions.series import Series
from sealing.checks.access import callable_tools
from sealing.checks.values import Proposal
from sealing.ids import new_id
from sealing.models import Action, Run
from sealing.policy import Policy
from sealing.refusals import Conflict, Malformed
from sealing.runs import lifecycle, receipts
from sealing.states import RunState, State, Why
from sealing.workspaces import policies
from sealing.workspaces.actors import GATE, Actor


def lay_out(*, run: Run, steps: Sequence[Proposal], actor: Actor) -> None:
    """Give a new run its plan, and seal the first step. Call it in the transaction that opens the run."""
    policy = policies.current(run.workspace)
    if not 1 <= len(steps) <= MAX_PLAN_STEPS:
        raise Malformed(f"plan: give 1 to {MAX_PLAN_STEPS} steps.")
    given = callable_tools(policy, receipts.scope_of(run))
    for index, step in enumerate(steps):
        if step.tool not in given:
            raise Malformed(f"plan.{index}.tool: the policy gives this agent no such tool.", "unknown_tool")
        if len(encode(step.input)) > policy.limits.input_bytes:
            raise Malformed(f"plan.{index}.input: more than {policy.limits.input_bytes:,} bytes.", "input_too_large")
    with lifecycle.locked(run) as stream:
        lock(f"plans {run.workspace_id} {run.agent}")
        open_plans = Run.objects.filter(workspace=run.workspace, agent=run.agent, has_plan=True, state=RunState.OPEN)
        if open_plans.count() > policy.limits.open_plans:
            raise Conflict("too_many_plans", f"An agent may have {policy.limits.open_plans} plans open.")
        planned: list[Action] = []
        for step in steps:
            planned.append(_plan(stream, run, step, planned, policy, actor))
        take_turn(planned[0])


def take_turn(step: Action) -> None:
    if (stored := payloads.read(step.draft)) is None:  # an erasure has voided it
        return
    drafts = [seals.Draft(step, Proposal.model_validate(stored))]

    def lock_and_seal() -> None:
        with transitions.locked(step) as stream:
            if step.state == State.PLANNED:
                seals.check(drafts)
                seals.store(stream, drafts, actor=GATE)

    seals.judging_first(drafts, lock_and_seal)


def _plan(stream: Stream, run: Run, step: Proposal, before: list[Action], policy: Policy, actor: Actor) -> Action:
    action = Action(id=new_id("act"), workspace=run.workspace, run=run, step=len(before), proposer_id=actor.user_id)
    action.fingerprint = seals.fingerprint(run.workspace, step)
    twins = [other.id for other in before if other.fingerprint == action.fingerprint]
    if twins and policy.tools[step.tool].risk == "irreversible":
        # A payment listed twice is a repeat like any other, so it holds even where the tool runs alone.
        action.repeat_of, step = twins[-1], step.model_copy(update={"repeat_of": twins[-1]})
    draft = payloads.salted(step.model_dump(mode="json"))
    action.tool, action.state, action.draft = step.tool, State.PLANNED, draft.digest
    transitions.insert(stream, action, actor=str(actor), payloads={"draft": draft})
    return action


class Plan(Series):
    why = Why.PLAN_STOPPED
    name = "plan"

    def __init__(self, run: Run) -> None:
        self.run = run

    @property
    def is_stopped(self) -> bool:
        return self.run.state == RunState.STOPPED

    def steps(self) -> list[Action]:
        steps = self.run.actions.filter(step__isnull=False, resolution=None).order_by("step", "id")
        return [step for step in steps if step.state != State.SUPERSEDED and not _is_refused_amendment(step)]

    def begin(self, stream: Stream, step: Action) -> None:
        if step.state == State.PLANNED:
            # Seal it after the commit, so that no fault in it can lose the last step's result. If this process dies
            # first, the sweeper finds the step due.
            Action.objects.filter(id=step.id).update(due_at=timezone.now())
            transaction.on_commit(lambda: take_turn(step), robust=True)

    def mark_done(self, stream: Stream) -> None:
        if self.run.state == RunState.OPEN:
            lifecycle.end(stream, self.run, RunState.DONE)

    def mark_stopped(self, stream: Stream, cause: Action | None) -> None:
        lifecycle.end(stream, self.run, RunState.STOPPED)


def follow_step(stream: Stream, action: Action, previous: State | None) -> None:
    if action.step is not None and action.resolution_id is None and not _is_refused_amendment(action):
        Plan(action.run).follow(stream, action, previous)


def stop_unfinished(stream: Stream, run: Run) -> None:
    if run.has_plan and run.state == RunState.OPEN:
        Plan(run).stop(stream)


def _is_refused_amendment(action: Action) -> bool:
    """It leaves its step as it was. A resealed copy that is refused does not: its original has gone."""
    if action.state != State.REFUSED or action.amender_id is None:
        return False
    return not action.run.actions.filter(superseded_by=action.id).exists()
