"""The freeze: while a workspace is frozen, no effect begins and no action expires."""

from datetime import datetime, timedelta

from django.utils import timezone

from ledger import payloads, streams
from ledger.models import Event
from sealing.actions import transitions
from sealing.models import Action, Workspace
from sealing.refusals import Conflict
from sealing.rows import change
from sealing.states import State
from sealing.workspaces.actors import Actor, Role

RESTORED = "workspace.restored"
RECONCILED = "workspace.reconciled"


def set_frozen(*, frozen: bool, actor: Actor, note: str = "") -> None:
    """Once a freeze returns, no dispatch begins: `dispatch.spend` takes the workspace's lock too."""
    actor.require(Role.OPERATOR)
    workspace = actor.workspace
    if not frozen:
        _prepare_thaw(workspace)
    with streams.writing(workspace.id) as stream:
        workspace.refresh_from_db()
        if workspace.frozen == frozen:
            return
        if not frozen:
            _require_reconciliation(workspace)
        kind, words = "workspace.frozen" if frozen else "workspace.thawed", {"note": payloads.salted(note)}
        change(stream, workspace, kind, actor=str(actor), columns={"frozen": frozen}, payloads=words if note else None)
    if not frozen:
        stalled = Action.objects.filter(workspace=workspace, state=State.PERMITTED, handed_out=False)
        stalled.exclude(expires_at=None).update(due_at=timezone.now(), tries=0)


def unreconciled(workspace: Workspace) -> str | None:
    """The time from which effects may be missing, until a reconciliation has covered all of it."""
    events = Event.objects.filter(stream=workspace.id, kind__in=(RESTORED, RECONCILED)).order_by("seq")
    since = restored_at = None
    for event in events.filter(seq__gte=events.filter(kind=RESTORED).values("seq")[:1]):
        if event.kind == RESTORED:
            since, restored_at = since or event.data["lost_since"], event.entry["at"]
        elif since and event.data["since"] <= since and event.data["until"] >= restored_at:
            since = None
    return since


def _require_reconciliation(workspace: Workspace) -> None:
    if since := unreconciled(workspace):
        command = f"reconcile --workspace {workspace.slug} --since {since}"
        raise Conflict("reconcile_first", f"The database was restored. Run `{command}` first.")


def _prepare_thaw(workspace: Workspace) -> None:
    """Give each unsent action back the time that it spent frozen. This comes first, so that none expires in between."""
    workspace.refresh_from_db()
    if not workspace.frozen:
        return
    _require_reconciliation(workspace)
    freeze = Event.objects.filter(stream=workspace.id, kind="workspace.frozen").latest("seq")
    unsent = Action.objects.filter(workspace=workspace, state__in=(State.WAITING, State.PERMITTED))
    for action in unsent.exclude(expires_at=None).select_related("run"):
        with transitions.locked(action) as stream:
            if action.expires_at is not None:
                since = max(datetime.fromisoformat(freeze.entry["at"]), action.reviewed_at or action.created_at)
                expires_at = action.expires_at + max(timezone.now() - since, timedelta())
                transitions.update(stream, action, "action.extended", expires_at=expires_at, due_at=expires_at)
