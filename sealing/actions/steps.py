"""Running a resolution: its state follows from its steps'.

All the steps are permitted together, so their sum is reserved at once. But a step's permit has no deadline, and cannot
be spent, until the steps before it are done.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.utils import timezone

from counterfoil.canonical import Json
from ledger import payloads
from ledger.streams import Stream
from sealing.actions import transitions
from sealing.actions.series import Series
from sealing.models import Action, Resolution
from sealing.refusals import Conflict, Refused
from sealing.rows import change
from sealing.runs import lifecycle
from sealing.states import ResolutionState, State, Why
from sealing.workspaces import policies
from sealing.workspaces.actors import GATE

# Listeners, given the previous state, or None if it is new. They run in the move's transaction.
on_move: list[Callable[[Stream, Resolution, ResolutionState | None], None]] = []
# Listeners for a stopped one that now needs nobody, though its state is the same.
on_close: list[Callable[[Stream, Resolution], None]] = []

_UNDERWAY = (ResolutionState.WAITING, ResolutionState.RUNNING)
# Somebody meant these to happen, so unless a step was sent there is nothing to tell a person.
_ON_PURPOSE = (Why.WITHDRAWN, Why.EVIDENCE_REQUESTED, Why.ERASED)


def steps_of(resolution: Resolution) -> list[Action]:
    found = Action.objects.in_bulk(resolution.step_ids)
    for step in found.values():
        step.run, step.workspace = resolution.run, resolution.workspace
    return [found[id] for id in resolution.step_ids]


def with_steps(resolution: Resolution) -> tuple[Resolution, list[Action]]:
    """A resolution and its steps as they stood together, for a reader that holds no lock."""
    steps = steps_of(resolution)
    while (since := load(resolution.id)).updated_at != resolution.updated_at:
        resolution, steps = since, steps_of(since)
    return resolution, steps


def latest(resolution: Resolution) -> Resolution:
    """The resolution that now stands in this one's place."""
    while resolution.superseded_by:
        resolution = load(resolution.superseded_by)
    return resolution


def load(id: str | None) -> Resolution:
    resolution = Resolution.objects.select_related("run", "workspace").get(id=id)
    resolution.run.workspace = resolution.workspace
    return resolution


@contextmanager
def locked(resolution: Resolution) -> Iterator[Stream]:
    """Lock the resolution's run, and read the resolution again."""
    with lifecycle.writing(resolution.run) as stream:
        vars(resolution).update(as_stored := vars(load(resolution.id)))
        try:
            yield stream
        except Refused:  # the transaction is rolled back, and the caller's object must not say otherwise
            vars(resolution).update(as_stored)
            raise


@contextmanager
def still_waiting(resolution: Resolution, seal: str) -> Iterator[tuple[Stream, list[Action]]]:
    """Lock a resolution, provided that it waits under this very seal. Gives its waiting steps too."""
    for step in steps_of(resolution):
        transitions.expire_if_overdue(step)
    with locked(resolution) as stream:
        if seal != resolution.seal:
            raise Conflict("seal_mismatch", "That is not this resolution's seal. Look at it again.")
        if resolution.state != ResolutionState.WAITING:
            raise Conflict("wrong_state", f"The resolution is {resolution.state}.")
        yield stream, [step for step in steps_of(resolution) if step.state == State.WAITING]


def record(
    stream: Stream, resolution: Resolution, kind: str, *, actor: str = GATE, note: str = "", **columns: Any
) -> None:
    """Set columns, and record an event that names the seal."""
    words = {"note": payloads.salted(note)} if note else {}
    columns |= {name: payload.digest for name, payload in words.items()} | {"updated_at": timezone.now()}
    where, data = {"state": resolution.state}, {"seal": resolution.seal}
    change(stream, resolution, kind, actor=actor, where=where, columns=columns, data=data, payloads=words)


def move(stream: Stream, resolution: Resolution, to: ResolutionState, *, why: str = "", **rest: Any) -> None:
    previous = ResolutionState(resolution.state)
    record(stream, resolution, f"resolution.{to}", state=to, why=why, **rest)
    announce(stream, resolution, previous)


def close(stream: Stream, resolution: Resolution, **who_and_why: Any) -> None:
    record(stream, resolution, "resolution.closed", needs_person=False, **who_and_why)
    for listener in on_close:
        listener(stream, resolution)


def announce(stream: Stream, resolution: Resolution, previous: ResolutionState | None) -> None:
    for listener in on_move:
        listener(stream, resolution, previous)


def require_turn(action: Action) -> None:
    if action.resolution_id:
        earlier = Action.objects.filter(resolution=action.resolution_id, step__lt=action.step)
        if earlier.exclude(state=State.DONE).exists():
            raise Conflict("out_of_turn", "An earlier step of its resolution is not done.")


def follow_step(stream: Stream, action: Action, previous: State | None) -> None:
    if action.resolution_id is None or previous is None:
        return
    resolution = load(action.resolution_id)
    if previous == State.FAILED and resolution.superseded_by:
        # It went through after all, so the copy that was to finish the resolution must not.
        if (successor := latest(resolution)).state in _UNDERWAY:
            Steps(successor).stop(stream, action)
    elif resolution.state in (*_UNDERWAY, ResolutionState.DONE, ResolutionState.STOPPED):
        if resolution.state == ResolutionState.WAITING and action.state == State.PERMITTED:
            move(stream, resolution, ResolutionState.RUNNING)
        Steps(resolution).follow(stream, action, previous)


class Steps(Series):
    why = Why.RESOLUTION_STOPPED
    name = "resolution"

    def __init__(self, resolution: Resolution) -> None:
        self.resolution = resolution

    @property
    def is_stopped(self) -> bool:
        return self.resolution.state == ResolutionState.STOPPED

    def steps(self) -> list[Action]:
        return steps_of(self.resolution)

    def begin(self, stream: Stream, step: Action) -> None:
        if step.state == State.PERMITTED and step.expires_at is None:
            limits = policies.current(step.workspace).limits
            times: Json = transitions.permit_columns(limits, handed_out=step.handed_out, now=timezone.now())
            transitions.update(stream, step, "action.turn", **times)
            transitions.nudge_if_due(step)

    def mark_done(self, stream: Stream) -> None:
        if self.resolution.state != ResolutionState.DONE:
            move(stream, self.resolution, ResolutionState.DONE, needs_person=False)

    def mark_stopped(self, stream: Stream, cause: Action | None) -> None:
        why, steps = (cause.why or cause.state) if cause else "", self.steps()
        never_confirmed = why == Why.EXPIRED and any(step.unconfirmed and step.customer_only for step in steps)
        needs_person = any(step.sends for step in steps) or not (why in _ON_PURPOSE or never_confirmed)
        needs_person = needs_person and why != Why.ERASED
        move(stream, self.resolution, ResolutionState.STOPPED, why=why, needs_person=needs_person)
