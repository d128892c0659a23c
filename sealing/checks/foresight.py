"""A run as one step of a resolution will find it, once the earlier steps are done."""

from sealing import jsonpath
from sealing.checks import changes
from sealing.checks.values import EarlierStep, PastAction, Receipt, RunHistory
from sealing.policy import Policy
from sealing.states import State
from sealing.tools import tool_for


def foreseen(policy: Policy, history: RunHistory) -> RunHistory:
    """The earlier steps join the run's actions, so that a rule which adds up actions sees them too."""
    if not history.earlier_steps:
        return history
    receipts, known = history.receipts, {action.id for action in history.actions}
    for step in history.earlier_steps:
        receipts = tuple(_after(policy, step, receipt) for receipt in receipts)
    unsealed = (
        PastAction(id=step.id, tool=step.tool, input=step.input, state=State.WAITING)
        for step in history.earlier_steps
        if step.id not in known
    )
    return history.model_copy(update={"receipts": receipts, "actions": (*history.actions, *unsealed)})


def allowing_no_change(policy: Policy, done: list[EarlierStep], *, sealed: Receipt, fresh: Receipt) -> Receipt:
    """A policy's `changes` only say what may change. So a field that a step left as it was reads as foreseen."""
    for step in done:
        if step.tool in policy.tools and sealed.id not in step.shown_by:
            unmade = {
                path: change
                for path, change in changes.declared(policy, policy.tools[step.tool], step.input, sealed).items()
                if jsonpath.select(path, fresh.output) == jsonpath.select(path, sealed.output)
            }
            fresh, sealed = changes.applied(unmade, step.input, fresh), _after(policy, step, sealed)
    return fresh


def _after(policy: Policy, step: EarlierStep, receipt: Receipt) -> Receipt:
    if step.tool not in policy.tools or receipt.id in step.shown_by:
        return receipt
    return tool_for(policy, step.tool).foresee(step.input, receipt)
