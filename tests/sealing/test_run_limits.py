"""A run holds a bounded number of receipts and actions."""

import pytest

from ledger.models import Event
from sealing.runs import receipts
from tests.support.factories import CaseFactory
from tests.support.gate import refused


@pytest.fixture
def run(gate):
    gate.load('extends = "store"\nlimits = { receipts_per_run = 8, actions_per_run = 2 }\ntools.act.risk = "safe"')
    return gate.run_on(CaseFactory())


def stored(run):
    return Event.objects.filter(stream=run.id, kind="receipt").count()


def test_a_run_takes_exactly_its_limit_of_receipts_whatever_other_events_it_has(gate, run):
    for _ in range(8 - stored(run)):
        gate.read(run, "get_order")
    with refused("run_full"):
        gate.read(run, "get_order")
    assert stored(run) == 8


def test_several_reads_at_once_stop_at_the_limit(gate, run):
    receipts.read_each(run=run, tools=["get_order"] * 6, actor=gate.actor("host"))
    assert stored(run) == 8


def test_a_full_run_refuses_a_new_action_but_still_returns_an_earlier_one(gate, run):
    first, _ = (gate.propose(run, "act", {"number": number}) for number in range(2))
    with refused("run_full"):
        gate.propose(run, "act", {"number": 2})
    assert gate.propose(run, "act", {"number": 0}) == first
