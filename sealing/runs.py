"""Opening, continuing and closing runs."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.utils import timezone

from counterfoil.canonical import Json
from counterfoil.limits import MAX_RUN_DEPTH
from ledger import payloads, streams
from ledger.statements import Query, Read
from ledger.streams import Stream
from sealing import policies
from sealing.actors import GATE, Actor, Role
from sealing.checks.access import UNTRUSTED
from sealing.checks.values import Value
from sealing.columns import change, create
from sealing.ids import new_id
from sealing.models import Run
from sealing.refusals import Conflict, Forbidden, Malformed
from sealing.states import RunState

UNRECORDED = frozenset({"ref"})
_WITH_WORKSPACE = Query(lambda id: Run.objects.select_related("workspace").filter(id=id))
_OPEN_CHILDREN = Query(lambda id: Run.objects.filter(parent=id, state=RunState.OPEN).order_by("id"))
_closers: list[Callable[[Stream, Run], None]] = []


class Opening(Value):
    task: str = ""
    subject: dict[str, Json] = {}
    ref: str = ""
    ref_url: str = ""
    tools: tuple[str, ...] | None = None  # narrows what the policy gives
    terms: dict[str, Json] = {}  # what a higher app asks of this run, such as a child's verifiers


_doorkeepers: list[Callable[[Run, Opening], None]] = []


def before_open(function: Callable[[Run, Opening], None]) -> Callable[[Run, Opening], None]:
    """Register a check of a new run's opening, which may raise `Refused`."""
    _doorkeepers.append(function)
    return function


def opening_of(run: Run) -> Opening:
    """Empty, once erased."""
    return Opening.model_validate(payloads.read(run.opening) or {})


def open_run(
    *, opening: Opening, actor: Actor, agent: str | None = None, parent: Run | None = None, has_plan: bool = False
) -> Run:
    id = new_id("run")
    run = Run(id=id, root_id=id, workspace=actor.workspace, host_id=actor.user_id, created_at=timezone.now())
    run.has_plan = has_plan
    if parent is None:
        actor.require(Role.HOST)
        run.agent = agent or actor.name
        run.untrusted = bool(opening.task) and not policies.current(actor.workspace).trust_task
    else:
        opening = _inherit(run, opening, parent, agent, actor)
    for function in _doorkeepers:
        function(run, opening)
    payload = payloads.salted(opening.model_dump(mode="json"))
    run.opening, run.ref = payload.digest, opening.ref
    with streams.writing(run.id) as stream:
        create(stream, run, "run.opened", actor=str(actor), unrecorded=UNRECORDED, payloads={"opening": payload})
    return run


@contextmanager
def holding(run: Run, *reading: Read[Any]) -> Iterator[Stream]:
    """Hold the run's stream, which orders all that happens in the run, with the row and its workspace up to date."""
    with streams.writing(run.id, reading=(_WITH_WORKSPACE.refreshing(run), *reading)) as stream:
        yield stream


def require_open(run: Run) -> None:
    if run.state != RunState.OPEN:
        raise Conflict("wrong_state", f"The run is {run.state}.")


def add_message(*, run: Run, text: str, actor: Actor) -> None:
    actor.require(Role.HOST)
    actor.require_inside(run)
    with holding(run) as stream:
        require_open(run)
        stream.append("run.message", actor=str(actor), subject=run.id, payloads={"text": payloads.salted(text)})
        if not policies.current(run.workspace).trust_task:
            add_labels(stream, run, {UNTRUSTED})


def add_labels(stream: Stream, run: Run, labels: Iterable[str]) -> None:
    if new := set(labels) - run.labels:
        change(stream, run, "run.labelled", actor=GATE, columns=dict.fromkeys(sorted(new), True))
        # Whoever opened a child holds its token too, and could carry what it has just read there.
        for child in _OPEN_CHILDREN.all(run.id):
            with holding(child) as below:
                add_labels(below, child, new)


def on_close(function: Callable[[Stream, Run], None]) -> Callable[[Stream, Run], None]:
    """Register what must happen as a run closes, in that transaction."""
    _closers.append(function)
    return function


def close(*, run: Run, actor: Actor) -> None:
    """No more reads or proposals. What already waits for a person goes on waiting."""
    actor.require(Role.HOST)
    actor.require_inside(run)
    with holding(run) as stream:
        shut(stream, run, actor=str(actor))


def shut(stream: Stream, run: Run, *, actor: str) -> None:
    for function in _closers:
        function(stream, run)
    if run.state == RunState.OPEN:
        end(stream, run, RunState.CLOSED, actor=actor)


def end(stream: Stream, run: Run, state: RunState, *, actor: str = GATE) -> None:
    change(stream, run, f"run.{state}", actor=actor, columns={"state": state})


def _inherit(child: Run, opening: Opening, parent: Run, agent: str | None, actor: Actor) -> Opening:
    """A child is about its parent's subject, carries its labels, and can only have fewer tools."""
    actor.require_inside(parent)
    parent.refresh_from_db()
    require_open(parent)
    if parent.depth >= MAX_RUN_DEPTH:
        raise Malformed(f"Runs nest at most {MAX_RUN_DEPTH} deep.", "too_deep")
    above = opening_of(parent)
    if opening.subject and opening.subject != above.subject:
        raise Forbidden("bound_argument", "A child has its parent's subject.")
    if agent not in (None, parent.agent):
        actor.require(Role.HOST)  # budgets are by agent, so an agent may not rename itself
    child.parent, child.root_id, child.depth, child.agent = (
        parent,
        parent.root_id,
        parent.depth + 1,
        agent or parent.agent,
    )
    child.untrusted, child.confidential = True, parent.confidential
    tools = policies.current(actor.workspace).tools_of(parent.agent or None)
    tools.intersection_update(*(narrowed for narrowed in (above.tools, opening.tools) if narrowed is not None))
    inherited = {"subject": above.subject, "ref": above.ref, "ref_url": above.ref_url, "tools": tuple(sorted(tools))}
    return opening.model_copy(update=inherited)
