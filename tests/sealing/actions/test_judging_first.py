"""A check blocks while another writer commits. On SQLite, that writer would wait if the check held the lock."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import User
from django.db import connection

from cases.intake.feed import feed
from cases.workflow.agent.proposers import CaseScript
from sealing.actions import amendments, resealing, resolutions, unlocked, unreviewed_values
from sealing.actions.records import history_in, record_of
from sealing.audit.explain import explain
from sealing.checks import judge, words
from sealing.checks.values import Proposal
from sealing.effects import dispatch
from sealing.models import Action
from sealing.runs.history import timeline_of
from sealing.states import State
from tests.benchmarks.long_runs import POLICY, Payer
from tests.support.factories import CaseFactory, DuplicateCaseFactory
from tests.support.gate import codes, fresh, refused
from tests.support.resolutions import MAIL, SHIP, Shop

NOTE = '\n[tools.note]\nrisk = "irreversible"\nbuiltin = "benchmark.invoices"\n'


@pytest.fixture
def meanwhile(live_gate, monkeypatch):
    """Has each act done by another connection, while one run of the checks waits. Returns whether each held a lock."""
    live_gate.load(POLICY + NOTE)
    monkeypatch.setattr(unlocked, "_SLOW_SECONDS", 0)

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


def write(gate, run):
    resealing.add_message(run=fresh(run), text="One more thing.", actor=gate.actor("host"))


def sealed_as_judged(gate):
    return not gate.findings() and all(explain(action).agrees for action in Action.objects.exclude(seal=""))


def test_another_writer_commits_while_a_rule_decides_a_case(live_gate, meanwhile):
    live_gate.load('extends = "store"')
    locked = meanwhile(live_gate.open_run)
    assert (live_gate.feed(DuplicateCaseFactory()).state, locked) == (State.WAITING, [False])


def test_another_writer_commits_while_an_agents_refused_answer_and_its_escalation_are_checked(live_gate, meanwhile):
    live_gate.load('extends = "store"')
    script = CaseScript(case_id="c-1", proposal={"tool": "refund", "input": {"amount_minor": 10**6}})
    locked = meanwhile(live_gate.open_run, live_gate.open_run)
    case = feed(document=CaseFactory(), scripts={"c-1": script}, actor=live_gate.actor("host"))
    assert ([action.state for action in case.actions()], locked) == ([State.REFUSED, State.WAITING], [False, False])
    assert sealed_as_judged(live_gate)


def test_another_writer_commits_while_each_action_is_resealed_for_a_message(live_gate, meanwhile):
    run = live_gate.open_run()
    old = [live_gate.propose(run, "note", {"text": text}) for text in "ab"]
    locked = meanwhile(live_gate.open_run, live_gate.open_run)
    write(live_gate, run)
    waiting = run.actions.filter(state=State.WAITING).order_by("id")
    assert ([fresh(action).superseded_by for action in old], locked) == ([it.id for it in waiting], [False, False])
    assert len(timeline_of(run).history().messages) == 2 and sealed_as_judged(live_gate)


def test_a_copy_is_judged_again_and_gets_a_later_id_if_an_action_overtakes_it(live_gate, meanwhile):
    live_gate.propose(run := live_gate.open_run(), "note", {"text": "a"})
    locked = meanwhile(lambda: live_gate.propose(fresh(run), "note", {"text": "b"}))
    write(live_gate, run)
    assert [record_of(action).input["text"] for action in run.actions.order_by("id")] == ["a", "b", "a", "b"]
    assert not any(locked) and sealed_as_judged(live_gate)


def test_a_copy_that_is_always_overtaken_is_judged_under_the_lock_at_last(live_gate, meanwhile):
    live_gate.propose(run := live_gate.open_run(), "note", {"text": "a"})
    locked = meanwhile(*[lambda: live_gate.read(run, "invoice", id="7")] * 3)
    write(live_gate, run)
    assert locked == [False, False, False, True] and sealed_as_judged(live_gate)


def test_a_copy_is_judged_by_a_policy_that_is_loaded_during_its_checks(live_gate, meanwhile):
    live_gate.propose(run := live_gate.open_run(), "note", {"text": "a"})
    meanwhile(lambda: live_gate.load('forbidden = ["note"]'))
    write(live_gate, run)
    assert "forbidden_tool" in codes(run.actions.latest("id"))


def test_an_action_that_is_rejected_while_its_copy_is_checked_is_not_resealed(live_gate, meanwhile):
    action = live_gate.propose(run := live_gate.open_run(), "note", {"text": "a"})
    meanwhile(lambda: live_gate.reject(fresh(action)))
    write(live_gate, run)
    assert [each.state for each in run.actions.all()] == [State.REJECTED]


def test_another_writer_commits_while_an_action_is_resealed_in_place_of_being_sent(live_gate, meanwhile):
    action = live_gate.approve(live_gate.propose(live_gate.open_run(), "note", {"text": "a"}))
    User.objects.filter(id=live_gate.actor("reviewer").user_id).update(is_active=False)
    locked = meanwhile(live_gate.open_run, live_gate.open_run)  # the first is the recheck
    with refused("facts_changed"):
        dispatch.spend(action)
    assert (fresh(action).state, locked) == (State.SUPERSEDED, [False, False]) and sealed_as_judged(live_gate)


def test_another_writer_commits_while_a_resolution_is_amended_and_then_resumed(live_gate, meanwhile, upstream):
    shop = Shop(live_gate, upstream).ticket()
    first, locked = shop.propose(MAIL, SHIP), meanwhile(live_gate.open_run, live_gate.open_run)
    amended = shop.post(shop.reviewer, first, "amend", steps=[{"to": "a"}, {"to": "b"}])
    assert (amended["state"], locked) == ("waiting", [False, False])
    shop.approve(amended, by="second")
    shop.perform(amended, 0)
    shop.perform(amended, 1, "failed")
    locked = meanwhile(live_gate.open_run)
    assert shop.post(shop.reviewer, amended, "resume")["state"] == "waiting"
    assert locked and not any(locked) and sealed_as_judged(live_gate)


def test_a_resumed_resolution_is_judged_by_a_policy_that_is_loaded_during_its_checks(live_gate, meanwhile, upstream):
    shop = Shop(live_gate, upstream).ticket()
    shop.perform(stopped := shop.approve(shop.propose(SHIP, MAIL)), 0, "failed")
    meanwhile(lambda: shop.load(top=f'forbidden = ["{MAIL["tool"]}"]'))
    assert shop.post(shop.reviewer, stopped, "resume")["code"] == "forbidden_tool"


def test_a_manual_review_returns_under_a_policy_that_is_loaded_during_its_checks(live_gate, meanwhile):
    live_gate.load('extends = "store"')
    review, change = live_gate.feed(CaseFactory()), {"tool": "refund", "input": {"amount_minor": 100}}
    live_gate.reject(amendments.amend(action=review, seal=review.seal, actor=live_gate.actor("reviewer"), **change))
    meanwhile(lambda: live_gate.load('extends = "store"\nlimits.wait = "2d"'))
    live_gate.work()
    assert record_of(Action.objects.get(state=State.WAITING)).policy.digest == fresh(review).workspace.policy_digest
    assert sealed_as_judged(live_gate)


def test_another_writer_commits_while_a_plans_first_step_is_checked(live_gate, meanwhile):
    host, locked = live_gate.api("host"), meanwhile(live_gate.open_run)
    opened = host.post("/runs", {"task": "Note it.", "plan": [{"tool": "note", "input": {"text": "a"}}]}).json()
    assert (Action.objects.get(run=opened["id"]).state, locked) == (State.WAITING, [False])
    assert sealed_as_judged(live_gate)
