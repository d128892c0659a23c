"""After a restore, the database may have forgotten payments. Nothing is paid until the providers have been asked."""

from collections.abc import Iterator
from datetime import timedelta

from django.utils import timezone

from ledger import origins, payloads, streams
from ledger.models import Event
from sealing.actions import restore_holds, transitions
from sealing.actions.records import Record, record_of
from sealing.actions.restore_holds import WARNED
from sealing.checks.values import Reason, hold
from sealing.effects import dispatch, freeze
from sealing.models import Action, Workspace
from sealing.rows import change
from sealing.states import UNDISPATCHED, State, Why
from sealing.workspaces.actors import GATE, Actor, Role, gate

# If the gate ran before `after_restore` did, its last event no longer shows how old the backup was.
SHORTEST_LOST_TIME = timedelta(days=30)
_WARNING = "The database was restored from a backup. This may have been carried out since that backup was made."


def distrust_everything() -> int:
    """Freeze every workspace, and quarantine what was permitted. Returns how many actions that was."""
    for workspace in Workspace.objects.all():
        with streams.writing(workspace.id) as stream:
            data = {"lost_since": _lost_since(workspace)}
            freeze.set_frozen(frozen=True, actor=gate(workspace))
            change(stream, workspace, freeze.RESTORED, actor=GATE, columns={"restored": True}, data=data)
    origins.record_handovers()
    undecided = Action.objects.filter(state__in=UNDISPATCHED, escalation=False)
    return sum(_distrust(action) for action in undecided)


def mark_checked(*, actor: Actor) -> None:
    """An operator has checked what the workspace's own tools did in the lost time, so they may run alone again."""
    actor.require(Role.OPERATOR)
    with streams.writing(actor.workspace.id) as stream:
        change(stream, actor.workspace, "workspace.checked", actor=str(actor), columns={"restored": False})


def ask_the_provider(action: Action, record: Record) -> Iterator[Reason]:
    """Hold an action of a team's own tool that may have been sent in the lost time, unless its seal said so."""
    tool = dispatch.sealed_tool(record)
    told = any((reason.code, reason.about) == (restore_holds.RESTORED, "provider") for reason in record.checks.reasons)
    if told or not (doubts := restore_holds.doubts(action.workspace, tool, in_the_backup=True)):
        return
    sealed_before_restore = Event.objects.filter(subject=action.id, kind=WARNED, seq__gte=record.events).exists()
    if not (sealed_before_restore or action.workspace.restored):
        return
    shown = tool.look_up(dispatch.attempt_of(action, record, tool.request(action.id, record.input)))
    deduplicated = tool.resend_within is not None and timezone.now() < action.created_at + tool.resend_within
    if shown is not None and shown.state != State.FAILED:
        detail = "The provider already shows this. It may have been carried out in the time that a restore lost."
        yield hold(restore_holds.RESTORED, detail, "provider")
    elif sealed_before_restore and not deduplicated:
        # This seal has no warning, so its approval may be one that was already given, and acted on, in the lost time.
        yield from doubts


def _lost_since(workspace: Workspace) -> str:
    """When the lost time began: at the last signed event, which is normally the backup's last."""
    signed = Event.objects.filter(leaf__isnull=False).order_by("-leaf__position").first()
    last = signed or Event.objects.get(stream=workspace.id, seq=0)
    return min(last.entry["at"], streams.timestamp(timezone.now() - SHORTEST_LOST_TIME))


def _distrust(action: Action) -> bool:
    with transitions.locked(action) as stream:
        if action.state in (State.PLANNED, State.WAITING) and action.why != Why.RESTORED:
            transitions.update(stream, action, WARNED, why=Why.RESTORED, payloads=transitions.detail_payload(_WARNING))
        if action.state != State.PERMITTED:
            return False
        record = record_of(action)
        request = payloads.salted(dispatch.sealed_tool(record).request(action.id, record.input))
        # As if it had been sent at the earliest moment that it could have been. From there the usual rules hold:
        # it is looked up, and resent only under the same key while the provider still knows that key.
        transitions.move(
            stream,
            action,
            State.QUARANTINED,
            why=Why.RESTORED,
            payloads={"request": request} | transitions.detail_payload(_WARNING),
            sends=1,
            sent_at=action.reviewed_at or action.created_at,
            due_at=timezone.now(),
        )
    return True
