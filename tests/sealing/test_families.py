"""A model can open a child run at will, and holds its token. That must gain it nothing."""

import pytest

from sealing import runs
from sealing.explaining import explain
from sealing.refusals import Unavailable
from tests.benchmarks.lifecycles import POLICY, Nothing
from tests.support.gate import codes, fresh, refused


@pytest.fixture
def family(gate):
    gate.load(f"""{POLICY}\nalone = true
        [tools.contract]\nrisk = "read"\nconfidential = true
        [tools.partner]\nrisk = "read"\nexternal = true""")
    parent = gate.open_run()
    return parent, runs.open_run(opening=runs.Opening(), parent=parent, actor=gate.actor("host"))


def test_a_child_that_was_opened_beforehand_is_confidential_once_its_parent_is(gate, family):
    parent, child = family
    gate.read(parent, "contract")
    with refused("confidential_run"):
        gate.read(child, "partner")


def test_what_the_parent_did_alone_waits_for_a_person_when_its_child_asks_again(gate, family):
    first, again = (gate.propose(run, "act", {"to": "x"}) for run in family)
    assert (first.state, again.state, codes(again)) == ("permitted", "waiting", {"repeat"})
    assert (explain(again).agrees, [reason.about for reason in explain(again).carried]) == (True, [first.id])


def test_a_quarantine_stops_the_whole_family(gate, family, monkeypatch):
    def lose_the_reply(tool, attempt):
        raise Unavailable("no reply")

    monkeypatch.setattr(Nothing, "execute", lose_the_reply)
    parent, child = family
    lost, behind = gate.propose(parent, "act", {"to": "x"}), gate.propose(child, "act", {"to": "y"})
    gate.work()
    assert (fresh(lost).state, fresh(behind).state, fresh(behind).why) == (
        "quarantined",
        "permitted",
        "run_quarantined",
    )
    assert "run_quarantined" in codes(gate.propose(child, "act", {"to": "z"}))
