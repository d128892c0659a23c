"""Comparing cases with what the ledger says of them."""

from collections.abc import Iterator

from cases.intake import UNRECORDED
from cases.models import Case, CaseRun
from ledger import payloads
from ledger.audit import auditor
from ledger.models import Event
from ledger.snapshots import batches
from sealing.audit import compare_with_events


@auditor
def _cases() -> Iterator[str]:
    yield from compare_with_events(Case, "case_", UNRECORDED, _names)
    bindings = 0
    for batch in batches(Event.objects.filter(kind="run.case")):
        bindings += len(batch)
        bound = dict(CaseRun.objects.filter(run__in=[event.subject for event in batch]).values_list("run", "case"))
        yield from (
            f"run {it.subject}: bound to another case" for it in batch if bound.get(it.subject) != it.data["case"]
        )
    if CaseRun.objects.count() > bindings:
        yield "runs: one is bound to a case by no event"


def _names(batch: list[Case]) -> Iterator[str]:
    facts = payloads.read_many(case.facts for case in batch)
    for case in batch:
        if case.case_id != facts.get(case.facts, {}).get("case_id", ""):
            yield f"case {case.id}: case_id differs from its facts"
