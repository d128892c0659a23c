"""Proposing an action, and withdrawing it."""

from collections.abc import Iterator

from ledger.statements import Query
from sealing import policies, runs, seals, transitions
from sealing.actors import Actor
from sealing.checks.values import Proposal, Reason, hold, refuse
from sealing.ids import new_id
from sealing.models import Action, Run
from sealing.refusals import Conflict, Malformed
from sealing.states import FENCING, OPEN, State

_OF_FAMILY = Query(lambda root: Action.objects.filter(run__root=root).order_by("id"))


def propose(*, run: Run, proposal: Proposal, actor: Actor, asked_by: int | None = None) -> Action:
    """Seal a proposal, even one that is refused. The same run, tool and input gets its open or done action again.

    `asked_by` is the user for whom the gate proposes in a run of its own, who then may not approve it.
    """
    actor.require_inside(run)
    with runs.holding(run, family := _OF_FAMILY.read(run.root_id)) as stream:
        earlier = [action for action in family.rows if action.run_id == run.id]
        fingerprint = seals.fingerprint(run.workspace, proposal)
        if existing := _existing(earlier, fingerprint, proposal.repeat_of):
            return existing
        runs.require_open(run)
        if len(earlier) >= (limit := policies.current(run.workspace).limits.actions_per_run):
            raise Conflict("run_full", f"A run holds {limit:,} actions. Open another.")
        if proposal.repeat_of and not Action.objects.filter(workspace=run.workspace, id=proposal.repeat_of).exists():
            raise Malformed("repeat_of: there is no such action.")
        action = Action(id=new_id("act"), workspace=run.workspace, run=run, proposer_id=actor.user_id or asked_by)
        action.repeat_of = proposal.repeat_of or ""
        relatives = [other for other in family.rows if other.run_id != run.id]
        against = [*obstacles(earlier, fingerprint), *_from_relatives(run, relatives, fingerprint)]
        return seals.seal(stream, action, proposal, actor=str(actor), against=against)


def withdraw(*, action: Action, actor: Actor) -> Action:
    actor.require_inside(action.run)
    if not transitions.void(action, why="withdrawn", detail="Its proposer withdrew it.", actor=str(actor)):
        raise Conflict("wrong_state", f"The action is {action.state}.")
    return action


def obstacles(others: list[Action], fingerprint: str) -> Iterator[Reason]:
    """What the run's other actions have against a new one."""
    if any(other.state == State.QUARANTINED for other in others):
        yield refuse("run_quarantined", "Nobody knows yet how an earlier action of this run ended.")
    if any(other.fingerprint == fingerprint and other.state in FENCING for other in others):
        yield refuse("fenced", "The same action is still open in this run.")


def _from_relatives(run: Run, relatives: list[Action], fingerprint: str) -> Iterator[Reason]:
    """An agent can open a child at will, so moving to one must shed neither a quarantine nor a repeat."""
    if any(other.state == State.QUARANTINED for other in relatives):
        yield refuse("run_quarantined", "Nobody knows yet how an action of a related run ended.")
    for other in relatives:
        rule = policies.current(run.workspace).tools.get(other.tool)
        if (
            other.fingerprint == fingerprint
            and other.state in (*OPEN, State.DONE)
            and rule
            and rule.risk == "irreversible"
        ):
            yield hold("repeat", f"A related run has the same action, {other.id}.", other.id)


def _existing(earlier: list[Action], fingerprint: str, repeat_of: str | None) -> Action | None:
    by_id = {action.id: action for action in earlier}
    for action in earlier:
        if action.fingerprint == fingerprint and repeat_of in (None, action.repeat_of):
            while action.superseded_by:  # the proposer gets the outcome of an amendment
                action = by_id[action.superseded_by]
            if action.state in (*OPEN, State.DONE):
                return action
    return None
