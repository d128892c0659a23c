"""Who froze a workspace, when and why."""

from contextlib import suppress

from counterfoil.errors import BrokenIntegrity
from ledger import payloads
from ledger.models import Event
from reviewapp.admin.timeline import Moment, moment_of
from sealing.models import Workspace
from sealing.workspaces.actors import logins


def last_freeze(workspace: Workspace) -> Moment | None:
    event = Event.objects.filter(subject=workspace.id, kind="workspace.frozen").order_by("seq").last()
    if event is None:
        return None
    note, by = "", event.entry["actor"]
    with suppress(BrokenIntegrity):  # every page shows this, and an operator who has just frozen needs them all
        note = payloads.read(event.entry["payloads"].get("note")) or ""
    return moment_of(event, "Frozen", who=logins([by]).get(by, ""), words=note)
