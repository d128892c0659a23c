"""Holding a team's own tools and endpoints after a restore: `reconcile` can ask only a rail what it did."""

from ledger.models import Event
from sealing.checks.values import Reason, hold
from sealing.models import Action, Workspace
from sealing.states import Why
from sealing.tools import Tool, tool_for
from sealing.workspaces import policies

RESTORED = "restored"
WARNED = "action.restored"  # the kind of the event on an action that was planned or waiting in the backup


def doubts(workspace: Workspace, tool: Tool, *, in_the_backup: bool = False) -> list[Reason]:
    """A step that the backup held as planned is in doubt even once the workspace has been checked."""
    if not (workspace.restored or in_the_backup) or tool.rule.risk != "irreversible" or tool.is_reconciled:
        return []
    return [hold(RESTORED, "The database was restored from a backup. Check that this was not done since that backup.")]


def was_in_the_backup(action: Action, replaced: list[Action]) -> bool:
    """A copy has a new id, so neither the warning on its original nor the provider's idempotency key protects it."""
    if action.why == Why.RESTORED:
        return True
    return bool(replaced) and Event.objects.filter(subject__in=[it.id for it in replaced], kind=WARNED).exists()


def tools_in_doubt(workspace: Workspace) -> list[str]:
    policy = policies.current(workspace)
    return [name for name in policy.tools if doubts(workspace, tool_for(policy, name))]
