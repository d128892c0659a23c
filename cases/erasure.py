"""Erasing a case, a customer or a run."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Q

from cases import intake
from cases.cohorts.models import FROZEN_CASE, Cohort
from cases.models import Case, CaseRun
from counterfoil.canonical import encode
from ledger import payloads
from ledger.locks import lock
from ledger.models import Event, Payload
from ledger.snapshots import batches
from sealing import erasure
from sealing.actors import Actor, Role
from sealing.erasure import Scope
from sealing.models import Action, Run, Workspace
from sealing.refusals import NotFound

# The keys of a run's subject that name its customer. Any other could hold an order's number that looks the same.
CUSTOMER_KEYS = ("customer", "customer_id", "payer")


@dataclass(frozen=True)
class Selection:
    """Cases and top-level runs that stand or fall together: a run holds copies of its case's facts."""

    cases: list[Case]
    roots: set[str]
    keys: set[str]  # of those cases, and of any that only a cohort holds

    @classmethod
    def of(cls, *, cases: Q, roots: set[str], keys: Iterable[str] = ()) -> "Selection":
        chosen = list(Case.objects.filter(cases | Q(runs__run__in=roots)).distinct().order_by("key"))
        bound = CaseRun.objects.filter(case__in=chosen).values_list("run", flat=True)
        return cls(chosen, {*roots, *bound}, {*keys, *(case.key for case in chosen)})


def of_case(case_id: str, actor: Actor) -> Selection:
    key = intake.case_key(actor.workspace, case_id.strip())
    frozen = Event.objects.filter(subject=key, kind=FROZEN_CASE).values_list("subject", flat=True)
    return _found("case", Selection.of(cases=Q(key=key), roots=set(), keys=frozen))


def of_run(id: str, actor: Actor) -> Selection:
    return Selection.of(cases=Q(), roots={actor.run(id).root_id})


def of_customer(customer: str, actor: Actor) -> Selection:
    workspace, customer = actor.workspace, customer.strip()
    paid = Action.objects.filter(customer=workspace.fingerprint(["customer", customer]))
    roots = {*paid.values_list("run__root", flat=True), *_runs_about(customer, workspace)}
    theirs = Q(terms__kind="customer", terms__key=intake.term_key(workspace, customer))
    return _found("customer", Selection.of(cases=theirs, roots=roots, keys=_frozen_about(customer, workspace)))


def erase(selection: Selection, *, actor: Actor, why: str = "requested") -> Scope:
    """Call `ledger.erasures.scrub` afterwards."""
    actor.require(Role.OPERATOR)
    with transaction.atomic():
        for case in selection.cases:
            lock(case.key)  # as intake does, so that no revision slips in
        ids = [case.id for case in selection.cases]
        # Again, since a case may have gained a run after it was selected.
        roots = Selection.of(cases=Q(id__in=ids), roots=selection.roots).roots
        scope = erasure.erase(roots=roots, actor=actor, why=why, also=[*ids, *selection.keys])
        for id in ids:
            scope.erase_stream(id)
        Case.objects.filter(id__in=ids).update(case_id="")
    return scope


def mentions(name: str, workspace: Workspace) -> list[str]:
    """The streams that still hold this whole value, such as in a list that an agent read."""
    holders = set(Payload.objects.filter(body__contains=encode(name.strip()).decode()).values_list("digest", flat=True))
    if not holders:
        return []
    events = Event.objects.all()
    for model in (Run, Case):
        events = events.exclude(stream__in=model.objects.exclude(workspace=workspace).values("id"))
    return sorted({it.stream for it in events.iterator() if not holders.isdisjoint(it.entry["payloads"].values())})


def _found(what: str, selection: Selection) -> Selection:
    if not (selection.keys or selection.roots):
        raise NotFound(what)
    return selection


def _frozen_about(customer: str, workspace: Workspace) -> Iterator[str]:
    for cohort in Cohort.objects.filter(workspace=workspace):
        keys = {event.entry["payloads"]["member"]: event.subject for event in cohort.events(FROZEN_CASE).values()}
        for digest, member in payloads.read_many(keys).items():
            if ("customer", customer) in intake.terms_of(member["facts"]):
                yield keys[digest]


def _runs_about(customer: str, workspace: Workspace) -> Iterator[str]:
    for batch in batches(Run.objects.filter(workspace=workspace, parent=None).values_list("id", "opening")):
        openings = payloads.read_many(opening for _, opening in batch)
        for id, opening in batch:
            subject = openings.get(opening, {}).get("subject", {})
            if any(str(subject[key]) == customer for key in CUSTOMER_KEYS if key in subject):
                yield id
