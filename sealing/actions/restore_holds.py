"""Holding a team's own tools and endpoints after a restore: `reconcile` can ask only a rail what it did."""

from sealing.checks.values import Reason, hold
from sealing.models import Workspace
from sealing.tools import Tool, tool_for
from sealing.workspaces import policies

RESTORED = "restored"


def doubts(workspace: Workspace, tool: Tool, *, in_the_backup: bool = False) -> list[Reason]:
    """A step that the backup held as planned is in doubt even once the workspace has been checked."""
    if not (workspace.restored or in_the_backup) or tool.rule.risk != "irreversible" or tool.is_reconciled:
        return []
    return [hold(RESTORED, "The database was restored from a backup. Check that this was not done since that backup.")]


def tools_in_doubt(workspace: Workspace) -> list[str]:
    policy = policies.current(workspace)
    return [name for name in policy.tools if doubts(workspace, tool_for(policy, name))]
