"""The hot paths cost round trips, so their number is pinned. Locks and transaction control are not counted."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from ledger import tree
from sealing.actions import approvals, proposals
from sealing.checks.values import Proposal
from sealing.runs import receipts
from sealing.worker import sweeper
from tests.benchmarks.lifecycles import POLICY
from tests.support.factories import CaseFactory, DuplicateCaseFactory

# On PostgreSQL the last two are parts of the statement that adds their event.
NOT_COUNTED = ("SAVEPOINT", "RELEASE", "SELECT pg_advisory", "INSERT INTO ledger_backlog", "INSERT INTO ledger_payload")


def count(act):
    with CaptureQueriesContext(connection) as captured:
        act()
    return sum(not query["sql"].startswith(NOT_COUNTED) for query in captured)


@pytest.mark.parametrize("earlier", [0, 12])
def test_a_lifecycle_costs_the_same_however_long_its_run_is(gate, earlier):
    gate.load(POLICY)
    run, host, reviewer = gate.open_run(), gate.actor("host"), gate.actor("reviewer")
    for number in range(earlier + 1):
        action = gate.propose(run, "act", {"number": number})
    assert {
        "propose": count(lambda: proposals.propose(run=run, proposal=Proposal(tool="act"), actor=host)),
        "approve": count(lambda: approvals.approve(action=action, seal=action.seal, actor=reviewer)),
        "dispatch": count(lambda: sweeper.advance(action.id)),
    } == {"propose": 10, "approve": 5, "dispatch": 19}


def test_a_read_a_list_a_case_and_a_proof_cost_a_fixed_number(gate):
    run, host, api = gate.run_on(CaseFactory()), gate.actor("host"), gate.api("host")
    for number in range(5):
        gate.feed(DuplicateCaseFactory(case_id=f"d-{number}"))
    size = tree.sequence()
    gate.read(run, "get_order")
    assert {
        "read": count(lambda: receipts.read(run=run, tool="get_order", arguments={}, actor=host)),
        "list": count(lambda: api.get("/actions")),
        "case": count(lambda: api.post("/cases", DuplicateCaseFactory(case_id="new"))),
        "proof": count(lambda: tree.prove_inclusion(index=3, size=size)),
    } == {"read": 4, "list": 3, "case": 59, "proof": 1}
