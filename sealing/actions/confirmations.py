"""The customer's yes to a seal, which only the host can carry. It is no approval, and an approval is no yes."""

from typing import overload

from django.utils import timezone

from ledger.streams import Stream
from sealing.actions import approvals, resealing, reservations, steps, transitions
from sealing.actions.records import record_of
from sealing.actions.related import RelatedActions
from sealing.actions.seals import CONFIRMATION
from sealing.actions.unlocked import checks_outside_the_lock
from sealing.checks import budgets
from sealing.checks.values import Draw
from sealing.models import Action, Resolution, Run
from sealing.refusals import Conflict
from sealing.runs import receipts
from sealing.states import State
from sealing.workspaces import policies
from sealing.workspaces.actors import Actor, Role


@overload
def confirm(*, action: Action, seal: str, actor: Actor) -> Action: ...
@overload
def confirm(*, resolution: Resolution, seal: str, actor: Actor) -> Resolution: ...
@checks_outside_the_lock
def confirm(
    *, action: Action | None = None, resolution: Resolution | None = None, seal: str, actor: Actor
) -> Action | Resolution:
    """Returns what now stands. If a budget needs a reviewer after all, that is a resealed copy, which keeps the yes."""
    if resolution is not None:
        require_host(resolution.run, actor)
        with steps.still_waiting(resolution, seal) as (stream, waiting):
            steps.record(stream, resolution, "resolution.confirmed", actor=str(actor))
            _confirm(stream, waiting, actor)
        return steps.latest(steps.load(resolution.id))
    if action is None:
        raise TypeError("give an action or a resolution")
    require_host(action.run, actor)
    with approvals.still_waiting(action, seal) as stream:
        _confirm(stream, [action], actor)
    return actor.action(action.superseded_by) if action.superseded_by else action


def require_host(run: Run, actor: Actor) -> None:
    actor.require(Role.HOST)
    actor.require_inside(run)


def awaits_confirmation(subject: Action | Resolution) -> bool:
    actions = steps.steps_of(subject) if isinstance(subject, Resolution) else [subject]
    return any(action.unconfirmed and action.state == State.WAITING for action in actions)


def _confirm(stream: Stream, waiting: list[Action], actor: Actor) -> None:
    if not (asking := [action for action in waiting if action.unconfirmed]):
        raise Conflict("wrong_state", "It does not wait for a confirmation.")
    for action in asking:
        data = {"seal": action.seal}
        transitions.update(stream, action, CONFIRMATION, actor=str(actor), data=data, unconfirmed=False)
    if waiting[0].customer_only:
        RelatedActions(waiting[0].run)  # takes the case's lock, which comes before those of tallies
        if over_budget := approvals.permit(stream, {action: _draws(action) for action in waiting}, actor):
            action, reason = over_budget
            resealing.reseal(stream, action, [reason])


def _draws(action: Action) -> list[Draw]:
    """What no reviewer has approved runs alone, and so draws on the budgets: today's, whenever it was sealed."""
    checks = record_of(action).checks
    if action.reviewed_at:
        return reservations.balances(checks.draws)
    today = budgets.budget_draws(
        policies.current(action.workspace), checks, receipts.scope_of(action.run), timezone.now()
    )
    return [*(draw for draw in checks.draws if not budgets.is_budget(draw)), *today]
