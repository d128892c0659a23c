"""Proposing an action, and withdrawing it."""

from sealing.actions import seals, transitions
from sealing.actions.related import Brief, RelatedActions
from sealing.checks.values import Proposal
from sealing.ids import new_id
from sealing.models import Action, Run
from sealing.refusals import Conflict, Malformed
from sealing.runs import lifecycle
from sealing.states import OPEN, State, Why
from sealing.workspaces import policies
from sealing.workspaces.actors import Actor


def propose(*, run: Run, proposal: Proposal, actor: Actor, asked_by: int | None = None) -> Action:
    """Seal a proposal, even one that is refused. Proposing an open or done action again returns that action.

    When the gate proposes on a user's behalf, `asked_by` is that user, who then may not approve it.
    """
    actor.require_inside(run)
    action = Action(id=new_id("act"), workspace=run.workspace, run=run, proposer_id=actor.user_id or asked_by)
    action.repeat_of = proposal.repeat_of or ""
    drafts = [seals.Draft(action, proposal)]

    def lock_and_seal() -> Action:
        with lifecycle.locked(run) as stream:
            related = RelatedActions(run)
            earlier = [other for other in related.briefs if other.run_id == run.id]
            if existing := _existing(earlier, seals.fingerprint(run.workspace, proposal), proposal.repeat_of):
                return related.rows([existing.id])[0]
            require_room(run, len(earlier) + 1)
            if action.repeat_of and not Action.objects.filter(workspace=run.workspace, id=action.repeat_of).exists():
                raise Malformed("repeat_of: there is no such action.")
            action.workspace = run.workspace
            seals.check(drafts, related=related)
            seals.store(stream, drafts, actor=str(actor))
            return action

    return seals.judging_first(drafts, lock_and_seal)


def require_room(run: Run, actions: int) -> None:
    lifecycle.require_open(run)
    if actions > (limit := policies.current(run.workspace).limits.actions_per_run):
        raise Conflict("run_full", f"A run holds {limit:,} actions. Open another.")


def withdraw(*, action: Action, actor: Actor) -> Action:
    actor.require_inside(action.run)
    if not transitions.void(action, why=Why.WITHDRAWN, detail="Its proposer withdrew it.", actor=str(actor)):
        raise Conflict("wrong_state", f"The action is {action.state}.")
    return action


def _existing(earlier: list[Brief], fingerprint: str, repeat_of: str | None) -> Brief | None:
    by_id = {action.id: action for action in earlier}
    for action in earlier:
        if action.fingerprint == fingerprint and repeat_of in (None, action.repeat_of):
            while action.superseded_by:  # the proposer gets the outcome of whatever took its place
                action = by_id[action.superseded_by]
            if action.state in (*OPEN, State.DONE):
                return action
    return None
