from sealing.models.access import Passkey, RunGrant, Token, WorkspaceGrant
from sealing.models.actions import Action, BalanceRequest, Fence, Reservation, Tally
from sealing.models.identities import Identity, LoginLink
from sealing.models.jobs import FullLane, Job
from sealing.models.resolutions import Resolution
from sealing.models.runs import Run, Written
from sealing.models.workspaces import Workspace

__all__ = [
    "Action",
    "BalanceRequest",
    "Fence",
    "FullLane",
    "Identity",
    "Job",
    "LoginLink",
    "Passkey",
    "Reservation",
    "Resolution",
    "Run",
    "RunGrant",
    "Tally",
    "Token",
    "Workspace",
    "WorkspaceGrant",
    "Written",
]
