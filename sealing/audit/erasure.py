"""Erasing runs: every payload and every copy of one is deleted. Seals, events, balances and fences stay."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from django.db import transaction
from django.db.models import OuterRef, Subquery

from ledger import erasures, streams
from ledger.locks import lock
from ledger.models import Erasure, Event
from sealing.actions import steps, transitions
from sealing.models import Action, Job, Run, Workspace
from sealing.refusals import Conflict
from sealing.runs import lifecycle
from sealing.states import IN_DOUBT, RunState, State, Why
from sealing.workspaces.actors import Actor, Role

IN_FLIGHT = (State.PERMITTED, *IN_DOUBT, State.PENDING)


@dataclass
class Scope:
    actor: Actor
    why: str
    runs: list[Run]
    # The ids of all that is being erased: runs, actions, and what higher apps named.
    names: set[str] = field(default_factory=set)
    payloads: int = 0

    @property
    def workspace(self) -> Workspace:
        return self.actor.workspace

    def erase_stream(self, name: str) -> None:
        self.names.add(name)
        with streams.writing(name) as stream:
            self.payloads += erasures.erase_payloads(stream, actor=str(self.actor), why=self.why)


# Each removes a higher app's copies, in the erasure's transaction, or raises `Conflict` to refuse.
erasers: list[Callable[[Scope], None]] = []


def erase(*, roots: Iterable[str], actor: Actor, why: str, also: Iterable[str] = ()) -> Scope:
    """Erase these top-level runs and their children: all, or nothing. `also` is added to the scope's names."""
    actor.require(Role.OPERATOR)
    with transaction.atomic():
        for root in (roots := sorted(roots)):
            lock(root)  # a child opens under this lock, so none can be missing from the list below
        family = list(Run.objects.filter(workspace=actor.workspace, root__in=roots).order_by("-depth", "id"))
        scope = Scope(actor, why, family, set(also))
        for run in family:
            _end_run(run, scope)
        for eraser in erasers:
            eraser(scope)
        for run in family:
            scope.erase_stream(run.id)
            Run.objects.filter(id=run.id).update(ref="")
        _cancel_jobs(scope.names)
    return scope


def written_since_erasure(workspace: Workspace) -> set[str]:
    """The erased top-level runs whose family has later events. Release 0.1.0 stored those events' payloads."""
    last_kind = Subquery(Event.objects.filter(stream=OuterRef("id")).order_by("-seq").values("kind")[:1])
    erased = Run.objects.filter(workspace=workspace, root__opening__in=Erasure.objects.values("digest"))
    return set(erased.annotate(last=last_kind).exclude(last=streams.ERASED).values_list("root", flat=True))


def _end_run(run: Run, scope: Scope) -> None:
    with lifecycle.locked(run) as stream:
        scope.names.update([run.id, *run.actions.values_list("id", flat=True)])
        scope.names.update(run.resolutions.values_list("id", flat=True))
        if busy := run.actions.filter(state__in=IN_FLIGHT).first():
            raise Conflict("money_in_flight", f"{busy.id} is {busy.state}. Erase once it has ended.")
        if unseen := run.actions.filter(reversed=True).first():
            raise Conflict("money_in_flight", f"The provider changed its word on {unseen.id}, and nobody has looked.")
        for stopped in run.resolutions.filter(needs_person=True):
            if any(step.sends for step in steps.steps_of(stopped)):
                raise Conflict("money_in_flight", f"{stopped.id} stopped part of the way. Finish or close it first.")
            steps.record(stream, stopped, "resolution.closed", actor=str(scope.actor), needs_person=False)
        for action in run.actions.filter(state__in=(State.PLANNED, State.WAITING)):
            transitions.void(action, why=Why.ERASED, detail="Its data was erased.", actor=str(scope.actor))
        Action.objects.filter(run=run).update(due_at=None)
        run.refresh_from_db()
        if run.state == RunState.OPEN:
            lifecycle.end(stream, run, RunState.CLOSED, actor=str(scope.actor))


def _cancel_jobs(names: set[str]) -> None:
    """A job that has already read the data could write it again."""
    ids = [job.id for job in Job.objects.only("key") if any(name in job.key for name in names)]
    jobs = Job.objects.filter(id__in=ids)
    jobs.filter(running=False).delete()
    if jobs.exists():
        raise Conflict("busy", "A worker is busy with this. Try again in a moment.")
