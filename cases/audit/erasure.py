"""Erasing a case, a customer, a run or an observed conversation."""

import logging
from collections.abc import Collection, Iterable, Iterator
from datetime import timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q

from agents.models import Observation, Trace
from agents.observing import erasure as observed
from agents.observing.judging import assign_traces
from cases.intake import documents
from cases.models import Case, CaseRun, CaseTerm, Cohort
from cases.models.cohorts import FROZEN_CASE
from cases.store.customers import as_customer, spellings
from counterfoil.canonical import encode
from ledger import erasures, payloads, streams
from ledger.locks import lock
from ledger.models import Event, Payload
from ledger.snapshots import batches, snapshot
from ledger.streams import Stream
from sealing.audit import erasure
from sealing.audit.erasure import Scope
from sealing.effects import unrecorded
from sealing.jobs.queue import job
from sealing.models import Action, Fence, Run, Workspace
from sealing.refusals import Conflict, NotFound
from sealing.states import State
from sealing.workspaces.actors import Actor, Role, gate

logger = logging.getLogger(__name__)

# The keys of a run's subject that name its customer. Another key could have an order id that looks the same.
CUSTOMER_KEYS = ("customer", "customer_id", "payer", "email")


class Selection(NamedTuple):
    """Cases and top-level runs that must be erased together: a run has copies of its case's facts."""

    cases: list[Case]
    roots: set[str]
    keys: set[str]  # of those cases, and of any that only a cohort holds
    observations: Collection[str] = ()

    @classmethod
    def of(cls, *, cases: Q, roots: Collection[str] = (), keys: Iterable[str] = ()) -> "Selection":
        chosen = list(Case.objects.filter(cases | Q(runs__run__in=roots)).distinct().order_by("key"))
        bound = CaseRun.objects.filter(case__in=chosen).values_list("run", flat=True)
        return cls(chosen, {*roots, *bound}, {*keys, *(case.key for case in chosen)})


def of_case(case_id: str, actor: Actor) -> Selection:
    key = documents.case_key(actor.workspace, case_id.strip())
    frozen = Event.objects.filter(subject=key, kind=FROZEN_CASE).values_list("subject", flat=True)
    return _found("case", Selection.of(cases=Q(key=key), keys=frozen), actor.workspace)


def of_run(id: str, actor: Actor) -> Selection:
    return _found("run", Selection.of(cases=Q(), roots={actor.run(id).root_id}), actor.workspace)


def of_conversation(name: str, actor: Actor) -> Selection:
    assign_traces(actor.workspace)  # spans that no worker has reached belong to no conversation yet
    selection = Selection([], set(), set(), observed.named(name.strip(), actor.workspace))
    return _found("conversation", selection, actor.workspace)


def of_customer(customer: str, actor: Actor) -> Selection:
    workspace, customer = actor.workspace, customer.strip()
    assign_traces(workspace)
    paid = Action.objects.filter(
        customer__in=[workspace.fingerprint(["customer", name]) for name in spellings(customer)]
    )
    roots = {*paid.values_list("run__root", flat=True), *_runs_about(customer, workspace)}
    keys = documents.term_keys(workspace, customer)
    retired = [_retired(workspace, key) for key in keys]
    theirs = Q(terms__kind="customer", terms__key__in=keys) | Q(terms__key__in=retired, case_id="")
    # A case whose rail did not answer knows no payer, but a payment has only one.
    payments = CaseTerm.objects.filter(case__in=Selection.of(cases=theirs, roots=roots).cases, kind="payment")
    theirs |= Q(terms__kind="payment", terms__key__in=payments.values("key"))
    selection = Selection.of(cases=theirs, roots=roots, keys=_frozen_about(customer, workspace))
    return _found("customer", selection._replace(observations=set(observed.about(customer, workspace))), workspace)


def erase(selection: Selection, *, actor: Actor, why: str = "requested") -> Scope:
    """Call `ledger.erasures.scrub` afterwards."""
    actor.require(Role.OPERATOR)
    with transaction.atomic():
        for case in selection.cases:
            lock(case.key)  # as intake does, so that no revision slips in
            lock(case.id)  # before its runs, which is the agent's order too
        for root in sorted(selection.roots):
            lock(root)
        # Locking the rows makes a run that is being bound to one of the cases wait, and then find no facts.
        rows = Case.objects.filter(id__in=[case.id for case in selection.cases]).select_for_update()
        ids = list(rows.values_list("id", flat=True))
        # Again, since a case may have gained a run after it was selected.
        roots = Selection.of(cases=Q(id__in=ids), roots=selection.roots).roots
        scope = erasure.erase(roots=roots, actor=actor, why=why, also=[*ids, *selection.keys, *selection.observations])
        for id in ids:
            scope.erase_stream(id)
        Case.objects.filter(id__in=ids).update(case_id="")
        _retire_customers(ids, actor.workspace)
    return scope


def erase_leftovers(workspace: Workspace) -> int:
    """Erase what belongs only to cases and runs that are erased already. Returns how many payloads that was."""
    roots = erasure.written_since_erasure(workspace)
    roots |= {run for run, owners in _recovered(workspace) if owners and all(map(streams.is_erased, owners))}
    count = 0
    for root in sorted(roots):
        try:
            count += erasure.erase(roots=[root], actor=gate(workspace), why="after_erasure").payloads
        except Conflict as refusal:
            logger.warning("%s belongs to erased data, and cannot be erased yet: %s", root, refusal.code)
    return count


def follow_action(stream: Stream, action: Action, previous: State | None) -> None:
    if action.decided_by == unrecorded.DECIDER.by and action.state in (State.DONE, State.FAILED):
        erase_leftovers_soon.enqueue(action.workspace_id)


@job("erasure.leftovers", lease=timedelta(hours=1))
def erase_leftovers_soon(workspace_id: str) -> None:
    if erase_leftovers(Workspace.objects.get(id=workspace_id)):
        erasures.scrub()


@snapshot()
def mentions(name: str, workspace: Workspace) -> list[str]:
    """The streams that still hold this whole value, such as in a list that an agent read."""
    quoted = encode(name.strip()).decode()
    holding = Q(body__contains=quoted) | Q(body__contains=encode(quoted).decode()[1:-1])  # a log has JSON inside text
    digests = set(Payload.objects.filter(holding).values_list("digest", flat=True))
    if not digests:
        return []
    events = Event.objects.all()
    for model in (Run, Case, Observation, Trace):
        events = events.exclude(stream__in=model.objects.exclude(workspace=workspace).values("id"))
    return sorted({event.stream for event in events.iterator() if digests & {*event.entry["payloads"].values()}})


def _retire_customers(case_ids: list[str], workspace: Workspace) -> None:
    """Hide these cases from searches by customer. Only a second `erase` still finds them."""
    terms = CaseTerm.objects.filter(case__in=case_ids, kind="customer")
    retired = [CaseTerm(case_id=term.case_id, kind="erased", key=_retired(workspace, term.key)) for term in terms]
    CaseTerm.objects.bulk_create(retired, ignore_conflicts=True)
    terms.delete()


def _retired(workspace: Workspace, term_key: str) -> str:
    return workspace.fingerprint(["erased", term_key])


def _found(what: str, selection: Selection, workspace: Workspace) -> Selection:
    """Add the runs in which reconciliation recorded the selection's effects."""
    if not (selection.keys or selection.roots or selection.observations):
        raise NotFound(what)
    chosen = {*selection.roots, *(case.id for case in selection.cases)}
    return selection._replace(roots=selection.roots | {run for run, owners in _recovered(workspace) if owners & chosen})


def _recovered(workspace: Workspace) -> Iterator[tuple[str, set[str]]]:
    """Each run that reconciliation opened for an effect, with the cases and runs that the effect is about."""
    for action in unrecorded.in_runs_of_their_own(workspace).filter(run__case_run=None):
        rivals = Fence.objects.filter(key__in=action.fences.values("key"))
        owners = set(rivals.exclude(action__decided_by=action.decided_by).values_list("action__run__root", flat=True))
        if isinstance(ref := (payloads.read(action.seal) or {}).get("input", {}).get("payment_ref"), str):
            terms = CaseTerm.objects.filter(kind__in=("payment", "tender"), key=documents.term_key(workspace, ref))
            owners.update(terms.values_list("case", flat=True))
        yield action.run_id, owners


def _frozen_about(customer: str, workspace: Workspace) -> Iterator[str]:
    for cohort in Cohort.objects.filter(workspace=workspace):
        keys = {event.entry["payloads"]["member"]: event.subject for event in cohort.events(FROZEN_CASE).values()}
        for digest, member in payloads.read_many(keys).items():
            if {("customer", name) for name in spellings(customer)}.intersection(documents.terms_of(member["facts"])):
                yield keys[digest]


def _runs_about(customer: str, workspace: Workspace) -> Iterator[str]:
    for batch in batches(Run.objects.filter(workspace=workspace, parent=None).values_list("id", "opening")):
        openings = payloads.read_many(opening for _, opening in batch)
        for id, opening in batch:
            subject = openings.get(opening, {}).get("subject", {})
            named = [subject[key] for key in CUSTOMER_KEYS if key in subject]
            if spellings(customer) & {
                *map(str, named),
                *(name for each in named for name in as_customer(each).values()),
            }:
                yield id
