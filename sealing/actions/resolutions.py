"""Resolutions: several actions of one run, in order, under one approval.

Each step is an ordinary action, with its own seal, permit, recheck and effect. This module has what agents and people
do with the whole. `resolution_seals.py` seals it, and `steps.py` runs it.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from django.db.models import QuerySet

from counterfoil.canonical import Json
from counterfoil.limits import MAX_PLAN_STEPS
from ledger.models import Event
from ledger.streams import Stream
from sealing.actions import amendments, approvals, later_messages, proposals, resealing, seals, thresholds, transitions
from sealing.actions import steps as running
from sealing.actions.records import record_of
from sealing.actions.related import RelatedActions
from sealing.actions.resolution_seals import seal as seal_resolution
from sealing.actions.resolution_seals import successor_of
from sealing.actions.seals import Draft
from sealing.actions.steps import steps_of as steps_of
from sealing.actions.unlocked import checks_outside_the_lock
from sealing.checks.values import Decider, Proposal, Reason, Verdict, hold, refuse
from sealing.ids import new_id
from sealing.models import Action, Resolution, Run
from sealing.refusals import Conflict, Malformed, Unavailable
from sealing.runs import lifecycle, receipts
from sealing.runs.history import history_of
from sealing.states import ENDED_WITHOUT_EFFECT, OPEN, UNDISPATCHED, ResolutionState, State, Why
from sealing.tools import tool_for
from sealing.workspaces import policies
from sealing.workspaces.actors import Actor, Role

RESUMED = "resumed"


def propose(*, run: Run, steps: Sequence[Proposal], rationale: str = "", actor: Actor) -> Resolution:
    """Seal every step, even if one is refused. Proposing the same steps again returns the same resolution."""
    actor.require_inside(run)
    _require_well_formed(run, steps)
    fingerprints = [seals.fingerprint(run.workspace, step) for step in steps]
    fingerprint = run.workspace.fingerprint(fingerprints)
    owner: Json = {"workspace": run.workspace, "run": run, "proposer_id": actor.user_id}
    drafts = [
        Draft(
            Action(id=new_id("act"), repeat_of=step.repeat_of or "", **owner),
            step.model_copy(update={"rationale": step.rationale or rationale}),
        )
        for step in steps
    ]

    def lock_and_seal() -> Resolution:
        with lifecycle.locked(run) as stream:
            _require_well_formed(run, steps)  # the policy may have changed
            if existing := _existing(stream, run, fingerprint):
                return existing
            earlier = list(run.actions.all())
            proposals.require_room(run, len(earlier) + len(steps))
            for draft, its in zip(drafts, fingerprints, strict=True):
                draft.action.workspace = run.workspace
                draft.against = [] if draft.proposal.repeat_of else _repeats(its, earlier)
            id = new_id("rsl")
            resolution = Resolution(id=id, origin=id, fingerprint=fingerprint, **owner | {"workspace": run.workspace})
            return seal_resolution(stream, resolution, drafts, actor=str(actor))

    return seals.judging_first(drafts, lock_and_seal)


def withdraw(*, resolution: Resolution, actor: Actor) -> Resolution:
    """Take back the steps that have not been sent."""
    actor.require_inside(resolution.run)
    with running.locked(resolution):
        if not (unsent := [step for step in steps_of(resolution) if step.state in UNDISPATCHED]):
            raise Conflict("wrong_state", f"The resolution is {resolution.state}, and has no unsent step.")
        proposals.withdraw(action=unsent[0], actor=actor)
    resolution.refresh_from_db()
    return resolution


@checks_outside_the_lock
def approve(*, resolution: Resolution, seal: str, actor: Actor, note: str = "", passkey: Json = None) -> Resolution:
    """Add one approval to every step. The last reserves their sum, or stops the resolution if too little is left."""
    with _reviewing(resolution, seal, actor) as (stream, waiting):
        sealed = {step: record_of(step) for step in waiting}
        if not (outdated := thresholds.reseal_if_unmet(stream, sealed)):
            running.record(stream, resolution, "resolution.approved", actor=str(actor), note=note)
            approvals.add_approval(stream, seal, sealed, actor, note, passkey)
    if outdated:
        raise outdated
    resolution.refresh_from_db()
    return resolution


def require_may_approve(resolution: Resolution, actor: Actor) -> None:
    require_reviewer(resolution, actor)
    sealed = {step: record_of(step) for step in steps_of(resolution) if step.state == State.WAITING}
    approvals.require_may_approve_all(sealed, policies.current(resolution.workspace).review, actor)


def require_reviewer(resolution: Resolution, actor: Actor) -> None:
    for step in steps_of(resolution):
        approvals.require_reviewer(step, actor)


def reject(*, resolution: Resolution, seal: str, note: str, actor: Actor) -> Resolution:
    with _reviewing(resolution, seal, actor) as (stream, waiting):
        running.move(stream, resolution, ResolutionState.REJECTED, why=Why.REJECTED, actor=str(actor), note=note)
        for step in waiting:
            approvals.decline(stream, step, State.REJECTED, Why.REJECTED, note, actor)
    return resolution


def ask_for_evidence(*, resolution: Resolution, seal: str, note: str, actor: Actor) -> Resolution:
    """Send it back. Unlike a rejection, this does not count against the same steps when they come again."""
    with _reviewing(resolution, seal, actor) as (stream, waiting):
        why = Why.EVIDENCE_REQUESTED
        is_half_done = any(step.sends for step in steps_of(resolution))  # then somebody must finish it or close it
        stop: Json = {"why": why, "needs_person": is_half_done, "actor": str(actor), "note": note}
        running.move(stream, resolution, ResolutionState.STOPPED, **stop)
        for step in waiting:
            approvals.decline(stream, step, State.VOID, why, note, actor)
    return resolution


def amend(
    *, resolution: Resolution, seal: str, steps: Sequence[dict[str, Json] | None], actor: Actor, note: str = ""
) -> Resolution:
    """Give each step's new input, or None to drop it. The entry of a step that has been sent is ignored.

    Returns the new resolution, which always holds. If the checks refuse it, this raises, and the old one still waits.
    """
    with _reviewing(resolution, seal, actor) as (_, waiting):
        if len(steps) != len(resolution.step_ids):
            raise Malformed(f"steps: give an input, or null, for each of the {len(resolution.step_ids)} steps.")
    given = dict(zip(resolution.step_ids, steps, strict=True))
    kept = {
        step: Proposal(tool=step.tool, input=input, rationale=note, decider=Decider(by="person"), amends=step.id)
        for step in waiting
        if (input := given[step.id]) is not None
    }
    if not kept:
        words = "Keep at least one step, or reject the resolution."
        raise Malformed("steps: keep at least one, or reject the resolution.", words=words)
    _require_well_formed(resolution.run, list(kept.values()))
    news = {step: _catch_up(step, actor) for step in kept}

    @checks_outside_the_lock
    def lock_and_seal() -> Resolution:
        with _reviewing(resolution, seal, actor) as (stream, waiting):
            RelatedActions(resolution.run)  # takes the case's lock, which comes before those of fences and tallies
            new, drafts, by = successor_of(resolution), [], str(actor)
            sent = [step for step in steps_of(resolution) if step not in waiting]
            superseded: Json = {"why": Why.AMENDED, "actor": by}
            running.move(stream, resolution, ResolutionState.SUPERSEDED, note=note, superseded_by=new.id, **superseded)
            for step in waiting:
                if step not in kept:
                    approvals.decline(stream, step, State.REJECTED, Why.DROPPED, note.strip() or "Dropped.", actor)
                    continue
                copy = seals.copy_of(step)
                copy.amender_id, copy.repeat_of = actor.user_id, ""
                transitions.move(stream, step, State.SUPERSEDED, superseded_by=copy.id, **superseded)
                drafts.append(Draft(copy, kept[step], news[step]))
            return _seal_or_undo(stream, new, drafts, sent, actor)

    return lock_and_seal()


def needing_a_person(actor: Actor) -> QuerySet[Resolution]:
    """Those that stopped, and that nobody has finished or closed."""
    return actor.resolutions().filter(needs_person=True)


def left_of(resolution: Resolution) -> list[Action]:
    """The steps of a stopped resolution that did not happen."""
    if resolution.state != ResolutionState.STOPPED:
        return []
    return [step for step in _as_they_turned_out(resolution) if step.state in ENDED_WITHOUT_EFFECT]


def resume(*, resolution: Resolution, actor: Actor, note: str = "") -> Resolution:
    """Finish the rest: a successor with the steps that happened, and new copies of those that did not.

    The copies are read and checked afresh, so they wait for a new approval. If the checks refuse one, this raises.
    """
    with _following_up(resolution, actor):
        seen = left_of(resolution)
    for step in seen:
        _read_again(step, actor)

    @checks_outside_the_lock
    def lock_and_seal() -> Resolution:
        with _following_up(resolution, actor) as stream:
            if not (left := left_of(resolution)) or left != seen:
                raise Conflict("wrong_state", "No step is left to do, or one has only just changed. Look at it again.")
            reasons = [hold(RESUMED, "The resolution stopped, and a person has asked to finish it.")]
            reasons += _messages_since_first_proposed(resolution)
            drafts = [Draft(seals.copy_of(step), record_of(step).proposal, reasons, confirmed_as=step) for step in left]
            new, sent = successor_of(resolution), [step for step in _as_they_turned_out(resolution) if step not in left]
            taken_up: Json = {"superseded_by": new.id, "needs_person": False}
            running.record(stream, resolution, "resolution.resumed", actor=str(actor), note=note, **taken_up)
            return _seal_or_undo(stream, new, drafts, sent, actor)

    return lock_and_seal()


def close(*, resolution: Resolution, actor: Actor, note: str) -> Resolution:
    """A person says that the rest is not to be done."""
    with _following_up(resolution, actor) as stream:
        if not note.strip():
            raise Malformed("Say why the rest is not to be done.", "note_required")
        running.close(stream, resolution, actor=str(actor), note=note)
    return resolution


@contextmanager
def _reviewing(resolution: Resolution, seal: str, actor: Actor) -> Iterator[tuple[Stream, list[Action]]]:
    require_reviewer(resolution, actor)
    with running.still_waiting(resolution, seal) as locked:
        yield locked


@contextmanager
def _following_up(resolution: Resolution, actor: Actor) -> Iterator[Stream]:
    if Role.OPERATOR not in actor.roles or actor.workspace.id != resolution.workspace_id:
        require_reviewer(resolution, actor)
    with running.locked(resolution) as stream:
        if not resolution.needs_person:
            raise Conflict("wrong_state", f"The resolution is {resolution.state}, and waits for nobody to finish it.")
        yield stream


def _require_well_formed(run: Run, steps: Sequence[Proposal]) -> None:
    if not 1 <= len(steps) <= MAX_PLAN_STEPS:
        raise Malformed(f"steps: give 1 to {MAX_PLAN_STEPS} steps.")
    tools = policies.current(run.workspace).tools
    for index, step in enumerate(steps):
        if (rule := tools.get(step.tool)) and (rule.risk == "read" or rule.escalation):
            raise Malformed(f"steps.{index}.tool: a read or an escalation cannot be a step. Call it by itself.")
        if step.repeat_of and not Action.objects.filter(workspace=run.workspace, id=step.repeat_of).exists():
            raise Malformed(f"steps.{index}.repeat_of: there is no such action.")


def _existing(stream: Stream, run: Run, fingerprint: str) -> Resolution | None:
    """The last resolution of these steps, unless it ended with nothing sent, when they may be proposed afresh."""
    if (last := run.resolutions.filter(fingerprint=fingerprint).order_by("id").last()) is None:
        return None
    if any(step.sends or step.state in OPEN for step in steps_of(last)):
        return last
    if last.needs_person:
        running.close(stream, last)
    return None


def _as_they_turned_out(resolution: Resolution) -> list[Action]:
    """Its steps. A step that was taken for failed, and went through after all, takes back the place of its copy."""
    originals = Action.objects.filter(resolution__origin=resolution.origin, state__in=(State.DONE, State.PENDING))
    through = {step.fingerprint: step for step in originals}
    return [
        through.get(step.fingerprint, step) if step.state in ENDED_WITHOUT_EFFECT else step
        for step in steps_of(resolution)
    ]


def _repeats(fingerprint: str, earlier: list[Action]) -> list[Reason]:
    """A lone action that is proposed again is returned. A step cannot be, so it is refused."""
    return [
        refuse("already_done", f"{other.id} has done this step. Leave it out.", other.id)
        for other in earlier
        if other.fingerprint == fingerprint and other.state in (State.DONE, State.PENDING)
    ]


def _seal_or_undo(stream: Stream, new: Resolution, drafts: list[Draft], sent: list[Action], actor: Actor) -> Resolution:
    """Raising rolls back the caller's transaction, and so leaves the old resolution as it was."""
    seal_resolution(stream, new, drafts, actor=str(actor), sent=sent)
    for draft in drafts:
        for reason in draft.checks.reasons:
            if reason.verdict == Verdict.REFUSE and reason not in seals.OTHER_STEP.values():
                lead = f"{draft.proposal.tool} would be refused."
                raise Conflict(reason.code, f"{lead} {reason.detail}", words=reason.words and f"{lead} {reason.words}")
    return new


def _catch_up(step: Action, actor: Actor) -> list[Reason]:
    """As for an amended action: ask for news, and then make the reads that would hide it."""
    news = []
    with suppress(Unavailable):  # the inquiries are made again before it is sent
        news = resealing.inquire(step, record_of(step))
    amendments.read_afresh(step, step.tool, actor)
    return news


def _read_again(step: Action, actor: Actor) -> None:
    """Store new receipts for the reads that a step rested on."""
    policy, reread = policies.current(step.workspace), record_of(step).checks.reread
    for old in history_of(step.run).receipts:
        is_read = old.tool in policy.tools_of(None) and policy.tools[old.tool].risk == "read"
        if old.id in reread and is_read and not old.reported:
            tool = tool_for(policy, old.tool)
            receipts.store(step.run, tool, receipts.fetch(step.run, tool, old.arguments), actor=str(actor))


def _messages_since_first_proposed(resolution: Resolution) -> list[Reason]:
    """While it stood stopped, no step was waiting, so no step was resealed to show them."""
    since = Event.objects.filter(subject=resolution.origin).earliest("id").id
    found = [each for each in later_messages.received(RelatedActions(resolution.run)) if each.position > since]
    return [later_messages.later_message([each.text for each in found], [each.hash for each in found])] if found else []
