"""Opening, continuing and closing runs."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext

from django.utils import timezone

from counterfoil.canonical import Json
from counterfoil.limits import MAX_RUN_DEPTH
from ledger import payloads, streams
from ledger.queries import Query
from ledger.streams import Stream
from sealing.checks.values import Value
from sealing.ids import new_id
from sealing.models import Run
from sealing.refusals import Conflict, Forbidden, Malformed
from sealing.rows import change, create
from sealing.states import RunState
from sealing.workspaces import policies
from sealing.workspaces.actors import GATE, Actor, Role

UNRECORDED = frozenset({"ref"})
_WITH_WORKSPACE = Query(lambda id: Run.objects.filter(id=id), joined=["workspace"])
_FAMILY = Query(lambda root: Run.objects.filter(root=root).order_by("depth", "id"))
# What must happen as a run closes, in the same transaction.
on_close: list[Callable[[Stream, Run], None]] = []


class Opening(Value):
    task: str = ""
    subject: dict[str, Json] = {}
    ref: str = ""
    ref_url: str = ""
    tools: tuple[str, ...] | None = None  # narrows what the policy gives
    terms: dict[str, Json] = {}  # what a higher app asks of this run, such as a child's verifiers


# Checks of a new run's opening. Each may raise `Refused`.
open_checks: list[Callable[[Run, Opening], None]] = []


def opening_of(run: Run) -> Opening:
    """Empty, once erased."""
    return Opening.model_validate(payloads.read(run.opening) or {})


def open_run(
    *, opening: Opening, actor: Actor, agent: str | None = None, parent: Run | None = None, has_plan: bool = False
) -> Run:
    id = new_id("run")
    run = Run(id=id, root_id=id, workspace=actor.workspace, host_id=actor.user_id, created_at=timezone.now())
    run.has_plan = has_plan
    # A child opens under its parent's lock, so that it cannot miss a label that is spreading through the family.
    with nullcontext() if parent is None else locked(parent):
        if parent is None:
            actor.require(Role.HOST)
            run.agent = agent or actor.name
            run.untrusted = bool(opening.task) and not policies.current(actor.workspace).trust_task
        else:
            opening = _inherit(run, opening, parent, agent, actor)
        for check in open_checks:
            check(run, opening)
        payload = payloads.salted(opening.model_dump(mode="json"))
        run.opening, run.ref = payload.digest, opening.ref
        with streams.writing(run.id) as stream:
            create(stream, run, "run.opened", actor=str(actor), unrecorded=UNRECORDED, payloads={"opening": payload})
    return run


@contextmanager
def locked(run: Run) -> Iterator[Stream]:
    """Lock the run, and read its row and its workspace again."""
    with writing(run) as stream:
        _WITH_WORKSPACE.refresh(run)
        yield stream


@contextmanager
def writing(run: Run, *, durable: bool = False) -> Iterator[Stream]:
    """Lock the run's stream, and first its top-level run's. That one lock orders all that happens in a family."""
    if run.parent_id is None:
        with streams.writing(run.id, durable=durable) as stream:
            yield stream
    else:
        with streams.writing(run.root_id, durable=durable), streams.writing(run.id) as stream:
            yield stream


def require_open(run: Run) -> None:
    if run.state != RunState.OPEN:
        raise Conflict("wrong_state", f"The run is {run.state}.")


def add_labels(run: Run, labels: Iterable[str]) -> None:
    """Label a run, and every other run that its agent can carry the text to. The caller has locked the run.

    An agent holds the token of each child that it opens. Only a child that the host opened is out of its reach, and
    labels its parent no sooner than its result is accepted.
    """
    labels = set(labels)
    # Every child is labelled untrusted as it opens, so a label that it already has may not yet have spread.
    if not (labels - run.labels or (labels and run.parent_id and not run.isolated)):
        return
    still_open = Run.objects.filter(root=run.root_id, state=RunState.OPEN)
    if labels <= run.labels and not still_open.exclude(**dict.fromkeys(labels, True)).exists():
        return  # loading a large family costs more than the rest of a read
    family = {each.id: each for each in _FAMILY.all(run.root_id)} | {run.id: run}
    top = run
    while top.parent_id and not top.isolated:
        top = family[top.parent_id]
    reached = {top.id}
    for each in family.values():
        if each.id in reached or each.parent_id in reached:
            reached.add(each.id)
            if (new := labels - each.labels) and (each is run or each.state == RunState.OPEN):
                with streams.writing(each.id) as stream:
                    change(stream, each, "run.labelled", actor=GATE, columns=dict.fromkeys(sorted(new), True))


def close(*, run: Run, actor: Actor) -> None:
    """No more reads or proposals. What already waits for a person goes on waiting."""
    actor.require(Role.HOST)
    actor.require_inside(run)
    with locked(run) as stream:
        close_locked(stream, run, actor=str(actor))


def close_locked(stream: Stream, run: Run, *, actor: str) -> None:
    for listener in on_close:
        listener(stream, run)
    if run.state == RunState.OPEN:
        end(stream, run, RunState.CLOSED, actor=actor)


def end(stream: Stream, run: Run, state: RunState, *, actor: str = GATE) -> None:
    change(stream, run, f"run.{state}", actor=actor, columns={"state": state})


def _inherit(child: Run, opening: Opening, parent: Run, agent: str | None, actor: Actor) -> Opening:
    """A child is about its parent's subject, carries its labels, and can only have fewer tools."""
    actor.require_inside(parent)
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
    child.untrusted, child.confidential, child.isolated = True, parent.confidential, Role.HOST in actor.roles
    tools = policies.current(actor.workspace).tools_of(parent.agent or None)
    tools.intersection_update(*(narrowed for narrowed in (above.tools, opening.tools) if narrowed is not None))
    inherited = {"subject": above.subject, "ref": above.ref, "ref_url": above.ref_url, "tools": tuple(sorted(tools))}
    return opening.model_copy(update=inherited)
