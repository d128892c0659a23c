"""A check blocks while another writer commits. On SQLite, that writer would wait if the check held the lock."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from sealing.actions import amendments, resealing, resolutions, seals, unreviewed_values
from sealing.actions.records import history_in, record_of
from sealing.audit.explain import explain
from sealing.checks import judge, words
from sealing.checks.values import Proposal
from sealing.runs.history import timeline_of
from sealing.states import State
from tests.benchmarks.long_runs import POLICY, Payer
from tests.support.gate import codes, fresh

NOTE = '\n[tools.note]\nrisk = "irreversible"\nbuiltin = "benchmark.invoices"\n'


@pytest.fixture
def meanwhile(live_gate, monkeypatch):
    """Has each act done by another connection, while one run of the checks waits. Returns whether each held a lock."""
    live_gate.load(POLICY + NOTE)
    monkeypatch.setattr(seals, "_SLOW_SECONDS", 0)

    def elsewhere(act):
        try:
            act()
        finally:
            connection.close()

    def arrange(*acts):
        waiting, locked = list(acts), []

        def blocking(_):
            locked.append(connection.in_atomic_block)
            if waiting:
                pool.submit(elsewhere, waiting.pop(0)).result(timeout=10)
            return []

        monkeypatch.setattr(judge, "CHECKS", [*judge.CHECKS, blocking])
        return locked

    with ThreadPoolExecutor(1) as pool:
        yield arrange


def test_another_writer_commits_while_a_proposal_is_checked(live_gate, meanwhile):
    payer = Payer(live_gate, "pay_alone")
    locked = meanwhile(live_gate.open_run)
    assert (payer.propose().state, locked) == (State.PERMITTED, [False])


def test_another_writer_commits_while_a_resolution_is_checked(live_gate, meanwhile):
    run, steps = live_gate.open_run(), [Proposal(tool="note", input={"text": text}) for text in "ab"]
    locked = meanwhile(live_gate.open_run, live_gate.open_run)
    resolution = resolutions.propose(run=run, steps=steps, actor=live_gate.actor("host"))
    assert (resolution.state, locked, live_gate.findings()) == ("waiting", [False, False], [])


def test_another_writer_commits_while_an_amendment_is_checked(live_gate, meanwhile):
    action, reviewer = live_gate.propose(live_gate.open_run(), "note", {"text": "a"}), live_gate.actor("reviewer")
    locked = meanwhile(live_gate.open_run)
    amended = amendments.amend(action=action, seal=action.seal, input={"text": "b"}, actor=reviewer)
    assert (amended.state, fresh(action).superseded_by, locked) == (State.WAITING, amended.id, [False])


def test_a_policy_loaded_during_the_checks_is_the_one_that_decides(live_gate, meanwhile):
    payer = Payer(live_gate, "pay_alone")
    locked = meanwhile(lambda: live_gate.load('forbidden = ["pay_alone"]'))
    assert (codes(payer.propose()), locked) == ({"forbidden_tool"}, [False])


def test_a_value_written_unreviewed_during_the_checks_is_not_trusted(live_gate, meanwhile):
    live_gate.read(run := live_gate.open_run(), "invoice", id="7")
    locked = meanwhile(lambda: unreviewed_values.remember(live_gate.workspace, words.marks_of_value("DE-7")))
    action = live_gate.propose(
        run, "pay_alone", {"invoice": "7", "account": "DE-7", "amount_minor": 1, "currency": "USD"}
    )
    assert (codes(action), locked) == ({"ungrounded"}, [False, False])


def test_a_run_that_keeps_changing_is_judged_as_it_stands_under_the_lock_at_last(live_gate, meanwhile):
    payer = Payer(live_gate, "pay_alone")
    locked = meanwhile(*[lambda: resealing.add_message(run=fresh(payer.run), text="Go on.", actor=payer.host)] * 3)
    action = payer.propose()
    assert locked == [False, False, False, True]
    sealed = history_in(timeline_of(payer.run), record_of(action))
    assert (len(sealed.messages), explain(action).agrees) == (4, True)


def test_a_step_is_sealed_with_a_later_id_than_an_action_that_overtook_it(live_gate, meanwhile):
    run, steps = live_gate.open_run(), [Proposal(tool="note", input={"text": text}) for text in "ab"]
    meanwhile(lambda: live_gate.propose(fresh(run), "note", {"text": "c"}))
    resolutions.propose(run=run, steps=steps, actor=live_gate.actor("host"))
    assert [record_of(action).input["text"] for action in run.actions.order_by("id")] == ["c", "a", "b"]
