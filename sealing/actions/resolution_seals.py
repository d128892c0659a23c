"""Sealing a resolution, or a successor to one. Its seal is the salted digest of its steps' seals, in order."""

from collections.abc import Sequence

from django.utils import timezone

from counterfoil.resolutions import FORMAT
from ledger import payloads
from ledger.streams import Stream
from sealing.actions import seals, steps, transitions
from sealing.actions.records import record_of
from sealing.actions.seals import Draft
from sealing.checks.values import Reason, Verdict
from sealing.ids import new_id
from sealing.models import Action, Resolution
from sealing.rows import create
from sealing.states import UNDISPATCHED, ResolutionState, State, Why
from sealing.workspaces.actors import GATE

_FIRST_STATE = {
    Verdict.CLEAR: ResolutionState.RUNNING,
    Verdict.HOLD: ResolutionState.WAITING,
    Verdict.REFUSE: ResolutionState.REFUSED,
}


def seal(
    stream: Stream, resolution: Resolution, drafts: list[Draft], *, actor: str, sent: Sequence[Action] = ()
) -> Resolution:
    """Seal and store a new resolution. `sent` are the steps that pass to it from its predecessor, and come first."""
    for index, step in enumerate(sent):
        transitions.update(stream, step, "action.carried", resolution_id=resolution.id, step=index)
    for index, draft in enumerate(drafts, len(sent)):
        draft.action.resolution, draft.action.step = resolution, index
    verdict = seals.check(drafts, sent=sent)
    listed = [{"action": step.id, "seal": step.seal} for step in sent]
    listed += [{"action": draft.action.id, "seal": draft.payload.digest} for draft in drafts]
    where = {"workspace": resolution.workspace.slug, "run": resolution.run_id, "resolution": resolution.id}
    payload = payloads.salted({"format": FORMAT, **where, "steps": listed})
    resolution.seal, resolution.step_ids = payload.digest, [step["action"] for step in listed]
    resolution.state, resolution.created_at = _FIRST_STATE[verdict], timezone.now()
    resolution.updated_at = resolution.created_at
    if verdict == Verdict.REFUSE and resolution.origin != resolution.id:
        # Its predecessor has gone, and may have been approved or partly done.
        resolution.state, resolution.why, resolution.needs_person = ResolutionState.STOPPED, State.REFUSED, True
    kind = f"resolution.{resolution.state}"
    create(stream, resolution, kind, actor=actor, data={"steps": listed}, payloads={"resolution": payload})
    seals.store(stream, drafts, actor=actor)
    steps.announce(stream, resolution, None)
    return resolution


def successor_of(old: Resolution) -> Resolution:
    same = {name: getattr(old, name) for name in ("workspace", "run", "fingerprint", "proposer_id", "origin")}
    return Resolution(id=new_id("rsl"), **same)


def reseal(stream: Stream, action: Action, why: Why, reasons: list[Reason]) -> Action:
    """Seal all the unsent steps anew, because of news for this one. Returns this one's copy."""
    old = steps.load(action.resolution_id)
    new, current = successor_of(old), [action if step == action else step for step in steps.steps_of(old)]
    steps.move(stream, old, ResolutionState.SUPERSEDED, why=why, superseded_by=new.id)
    drafts = {}
    for step in (step for step in current if step.state in UNDISPATCHED):
        copy, detail = seals.copy_of(step), transitions.detail_payload(reasons[0].detail)
        transitions.move(stream, step, State.SUPERSEDED, why=why, payloads=detail, superseded_by=copy.id)
        drafts[step] = Draft(copy, record_of(step).proposal, reasons if step == action else (), confirmed_as=step)
    seal(stream, new, list(drafts.values()), actor=GATE, sent=[step for step in current if step not in drafts])
    return drafts[action].action
