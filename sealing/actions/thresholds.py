"""Sealing a waiting action again when a new policy wants a second person or a passkey for it.

An approval gives what the seal asks for. Without a new seal it would be taken, and then voided by the recheck.
"""

from collections.abc import Mapping
from contextlib import suppress

from ledger.streams import Stream
from sealing.actions import resealing, transitions
from sealing.actions.records import Record, record_of
from sealing.actions.unlocked import checks_outside_the_lock
from sealing.checks import budgets
from sealing.checks.values import Reason, hold
from sealing.jobs.queue import job
from sealing.models import Action, Workspace
from sealing.refusals import Conflict
from sealing.states import State, Why
from sealing.workspaces import policies


def follow_policy(workspace: Workspace) -> None:
    """A job does the work, because a run's lock must not be taken after the workspace's."""
    review = policies.current(workspace).review
    if review.two_people_above or review.passkey_above:
        reseal_waiting.enqueue(workspace.id)


@job("workspace.apply_thresholds")
def reseal_waiting(workspace_id: str) -> None:
    waiting = Action.objects.filter(workspace=workspace_id, state=State.WAITING, escalation=False)
    for action in waiting.select_related("run", "workspace").order_by("id"):
        with suppress(Conflict):  # its record has been erased in the meantime
            if _unmet(action, record := record_of(action)):
                _reseal_if_waiting(action, record)


@checks_outside_the_lock
def _reseal_if_waiting(action: Action, record: Record) -> None:
    with transitions.locked(action) as stream:
        if action.state == State.WAITING and not transitions.is_overdue(action):
            reseal_if_unmet(stream, {action: record})


def reseal_if_unmet(stream: Stream, sealed: Mapping[Action, Record]) -> Conflict | None:
    """For one locked action, or a resolution's steps. Returns the refusal to raise once the new seal is committed."""
    for action, record in sealed.items():
        if unmet := _unmet(action, record):
            changed, asked = "The policy changed while this waited.", " ".join(reason.detail for reason in unmet)
            resealing.reseal(stream, action, [hold(Why.NEW_THRESHOLD, changed)])  # the new seal's checks say the rest
            return Conflict(Why.NEW_THRESHOLD, f"{changed} {asked} It has been sealed again; look at its successor.")
    return None


def _unmet(action: Action, record: Record) -> list[Reason]:
    """What today's thresholds ask of an approval, and the seal does not."""
    if record.policy.digest == action.workspace.policy_digest or action.escalation:
        return []
    policy, checks = policies.current(action.workspace), record.checks
    if (rule := policy.tools.get(record.tool)) is None or (rule.gate_only and checks.mandate):
        return []
    earlier = [step.money for step in record.steps.earlier] if record.steps else []
    asked = [
        *budgets.check_unknown_amount(policy, rule, checks),
        *budgets.check_amount(policy, checks, earlier, alone=False),
    ]
    sealed = {reason.code for reason in checks.reasons}
    return [reason for reason in asked if reason.code not in sealed]
