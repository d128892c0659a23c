"""Comparing cases with what the ledger says of them."""

from collections.abc import Iterator

from pydantic_core import from_json

from cases.intake import UNRECORDED
from cases.models import Case, CaseRun
from ledger import payloads
from ledger.audit import auditor
from ledger.audit.report import Scan
from ledger.models import Event
from ledger.statements import Query, listed
from sealing.audit import compare_with_events

_BOUND = Query(lambda runs: CaseRun.objects.filter(run__in=listed(runs)).values_list("run", "case"))


@auditor
def _cases(scan: Scan) -> Iterator[str]:
    yield from compare_with_events(scan, Case, "case_", UNRECORDED, _names)
    bindings = 0
    for batch in scan("cases' runs", Event.objects.filter(kind="run.case").values_list("subject", "body")):
        bindings += len(batch)
        bound = dict(_BOUND.among([run for run, _ in batch]))
        for run, body in batch:
            if bound.get(run) != from_json(body)["data"]["case"]:
                yield f"run {run}: bound to another case"
    if CaseRun.objects.count() > bindings:
        yield "runs: one is bound to a case by no event"


def _names(batch: list[Case]) -> Iterator[str]:
    facts = payloads.read_many(case.facts for case in batch)
    for case in batch:
        if case.case_id != facts.get(case.facts, {}).get("case_id", ""):
            yield f"case {case.id}: case_id differs from its facts"
