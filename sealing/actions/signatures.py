"""Approvals that are signed with the approver's passkey."""

from collections.abc import Iterable, Iterator

from counterfoil import passkeys
from counterfoil.canonical import Json
from counterfoil.errors import BrokenIntegrity
from ledger.models import Event
from sealing.actions.records import Record
from sealing.checks.values import Reason, hold
from sealing.models import Action, Resolution
from sealing.refusals import Conflict, Forbidden
from sealing.states import State, Why
from sealing.workspaces import assertions
from sealing.workspaces.actors import Actor


def is_needed(*records: Record) -> bool:
    return any(reason.code == passkeys.NEEDS_PASSKEY for record in records for reason in record.checks.reasons)


def waiting_in(subject: Action | Resolution) -> list[Action]:
    """The actions that an approval of this would cover."""
    ids = subject.step_ids if isinstance(subject, Resolution) else [subject.id]
    return list(Action.objects.filter(id__in=ids, state=State.WAITING))


def request(subject: Action | Resolution, actor: Actor) -> Json:
    """What this person's browser needs in order to sign their approval."""
    if not (waiting := waiting_in(subject)):
        raise Conflict("wrong_state", "It does not wait for an approval.")
    if not assertions.live_keys(actor.user_id).exists():
        raise Forbidden("passkey_required", "You have no passkey yet. Add one on the desk, under your name.")
    return request_for(subject.seal, waiting, actor)


def request_for(seal: str, waiting: list[Action], actor: Actor) -> Json:
    """The same, for a caller that has the waiting actions and knows that the person has a passkey."""
    return assertions.request(_claims(seal, waiting, actor), user_id=actor.user_id)


def accept(answer: Json, seal: str, sealed: dict[Action, Record], actor: Actor) -> dict[str, Json]:
    """What the approval's events get: a signature, or nothing if none was given and none is needed."""
    if answer:
        return {"signed": assertions.accept(answer, _claims(seal, sealed, actor), user_id=actor.user_id)}
    if is_needed(*sealed.values()):
        raise Forbidden("passkey_required", "This approval must be signed with your passkey.")
    return {}


def void_signatures(action: Action, record: Record, approvals: list[Json]) -> Iterator[Reason]:
    """Check an action's approvals against the ledger, as `verify` will. A key that has been removed pays nothing."""
    signed = [approval for approval in approvals if "signed" in approval["data"]]
    if is_needed(record) and not (approvals and signed == approvals):
        yield hold(Why.UNSIGNED, "Its approval needed a passkey, and has no signature.")
    for approval in signed:
        events = Event.objects.filter(stream=approval["actor"]).order_by("seq")
        try:
            key = passkeys.check_approval(approval, passkeys.enrolments([event.entry for event in events]))
        except BrokenIntegrity:
            key = None
        if key is None or approval["data"]["seal"] != action.seal:
            yield hold(Why.UNSIGNED, "The signature on its approval does not hold.", approval["actor"])
        elif key.removed_at:
            yield hold(Why.UNSIGNED, "The passkey that signed its approval has been removed.", approval["actor"])


def _claims(seal: str, actions: Iterable[Action], actor: Actor) -> dict[str, Json]:
    """`seal` is what the person was shown. Naming each step too lets a bundle with no payloads be checked."""
    return {
        "purpose": "review",
        "person": str(actor),
        "workspace": actor.workspace.slug,
        "verdict": "approve",
        "seal": seal,
        "actions": {action.id: action.seal for action in actions},
    }
