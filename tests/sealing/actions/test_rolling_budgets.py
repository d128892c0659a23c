"""Budgets over a rolling window."""

import time
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext

from sealing.actions import proposals, reservations, transitions
from sealing.actions.records import dump, record_of
from sealing.audit.backtest import backtest
from sealing.audit.explain import explain
from sealing.checks.spending import Spending
from sealing.checks.values import Draw, hold
from sealing.effects.recheck import recheck
from sealing.models import Reservation
from sealing.refusals import Refused
from sealing.states import State
from sealing.workspaces import policies
from tests.support.factories import ActionFactory, RunFactory
from tests.support.gate import codes, fresh
from tests.support.racing import race

POLICY = """
[tools.credit]
risk = "irreversible"
alone = true
money = { fixed_currency = "USD", customer = "subject.customer" }
[budgets.USD]
per_action = 1000_00
per_day = 100_000_00
"""
START = datetime(2027, 3, 1, 9, tzinfo=UTC)


def load(gate, *windows):
    gate.load(POLICY + (f"rolling = [{', '.join(f'{{ {window} }}' for window in windows)}]" if windows else ""))


def credit(gate, amount=100, customer="ann"):
    return gate.propose(gate.open_run(subject={"customer": customer}), "credit", {"amount_minor": amount})


def details(action):
    return [reason.detail for reason in record_of(action).checks.reasons]


def move(action, *states):
    for state in states:
        with transitions.locked(action) as stream:
            transitions.move(stream, action, state)


@pytest.fixture
def clock():
    with time_machine.travel(START, tick=False) as clock:
        yield clock


def test_a_customers_fourth_action_waits_until_the_first_has_left_the_window(clock, gate):
    load(gate, 'within = "30d", per = "customer", count = 3')
    for _ in range(3):
        last = credit(gate)
        assert (last.state, recheck(last).changes) == ("permitted", [])
        clock.shift(timedelta(days=5))
    assert credit(gate, customer="bob").state == "permitted"
    clock.move_to(START + timedelta(days=30, seconds=-1))
    held = credit(gate, customer=" ANN")
    assert details(held) == ["It would pass the limit of 3 actions for one customer in 30 days."]
    assert gate.approve(held).state == "permitted"
    clock.shift(timedelta(seconds=1))
    assert [credit(gate).state for _ in range(2)] == ["permitted", "waiting"]
    assert (explain(last).agrees, explain(held).agrees, gate.findings()) == (True, True, [])


def test_each_of_two_windows_binds_and_an_amount_is_drawn_once(clock, gate):
    load(gate, 'within = "1h", amount = 100_00', 'within = "7d", amount = 150_00')
    assert [credit(gate, 50_00, name).state for name in "ab"] == ["permitted"] * 2
    assert details(credit(gate, 1)) == ["It would pass the limit of 100.00 USD in 1 hour."]
    clock.shift(timedelta(hours=2))
    assert details(credit(gate, 50_01)) == ["It would pass the limit of 150.00 USD in 7 days."]
    assert (credit(gate, 50_00).state, gate.findings()) == ("permitted", [])


def test_each_agent_has_a_window_of_its_own(gate):
    load(gate, 'within = "1d", per = "agent", count = 1')
    hosts = [gate.actor("host", name) for name in ("one", "two", "one")]
    made = [ActionFactory(actor=it, run=RunFactory(actor=it), tool="credit", input={"amount_minor": 1}) for it in hosts]
    assert [action.state for action in made] == ["permitted", "permitted", "waiting"]


def test_an_unknown_customer_waits(gate):
    load(gate, 'within = "30d", per = "customer", count = 3')
    assert codes(gate.propose(gate.open_run(), "credit", {"amount_minor": 1})) == {"over_budget"}


def test_a_change_of_limit_length_or_measure_forgets_nothing(clock, gate):
    load(gate, 'within = "1h", amount = 500')
    credit(gate, 400)
    clock.shift(timedelta(days=2))
    for window in ('within = "3d", amount = 450', 'within = "3d", count = 1'):
        load(gate, window)
        assert codes(credit(gate)) == {"over_budget"}


def test_a_place_is_given_back_only_while_no_money_has_moved(gate):
    load(gate, 'within = "30d", count = 1')
    proposals.withdraw(action=credit(gate), actor=gate.actor("host"))
    move(first := credit(gate), State.DISPATCHING, State.QUARANTINED)
    assert credit(gate).state == "waiting"
    move(first, State.FAILED)
    proposals.withdraw(action=(second := credit(gate)), actor=gate.actor("host"))
    assert codes(second) == set()
    move(first, State.DONE)
    assert codes(credit(gate)) == {"over_budget"}


@pytest.mark.parametrize("drawn_at", [None, START - timedelta(days=40)])
def test_the_audit_finds_a_reservation_that_was_moved_out_of_its_window(clock, gate, drawn_at):
    load(gate, 'within = "30d", count = 1')
    action = credit(gate)
    Reservation.objects.exclude(drawn_at=None).update(drawn_at=drawn_at)
    assert gate.findings() == [f"action {action.id}: its reservations are not the sealed ones"]


def test_a_backtest_lets_the_window_roll(clock, gate):
    load(gate)
    actions = []
    for days in (0, 10, 20, 31, 32):
        clock.move_to(START + timedelta(days=days))
        actions.append(credit(gate).id)
    load(gate, 'within = "30d", count = 2', 'within = "1d", count = 2')
    (change,) = backtest(workspace=gate.workspace, candidate=policies.current(gate.workspace)).changes
    assert (change.would, change.actions) == ("hold", [actions[2], actions[4]])


def test_spending_may_be_added_out_of_order():
    spending = Spending()
    draw = Draw(key="k", amount_minor=1, limit_minor=2, within_seconds=10, otherwise=hold("over_budget", ""))
    for second in (30, 0, 25):
        spending.add([draw], START + timedelta(seconds=second))
    full = [second for second in range(50) if spending.exceeded([draw], START + timedelta(seconds=second))]
    assert full == [30, 31, 32, 33, 34]


def test_a_policy_with_no_window_seals_no_word_of_one(gate):
    load(gate)
    sealed = str(dump(record_of(credit(gate))))
    assert ("per_day" in sealed, "within_seconds" in sealed, "rolling" in sealed) == (True, False, False)


def test_only_the_window_is_read_and_not_the_whole_history(gate):
    load(gate, 'within = "30d", count = 1')
    credit(gate)
    with CaptureQueriesContext(connection) as queries:
        credit(gate)
    (summing,) = [query["sql"] for query in queries if "SUM(" in query["sql"]]
    if connection.vendor == "sqlite":  # PostgreSQL rightly scans a table this small
        with connection.cursor() as cursor:
            plan = str(cursor.execute(f"EXPLAIN QUERY PLAN {summing}").fetchall())
        assert ("reservation_window (tally_id=? AND drawn_at>?)" in plan, "SCAN" in plan) == (True, False)


@pytest.mark.parametrize("window", ['within = "30d"', "count = 1", 'within = "1d", count = 1, per = "x"'])
def test_a_window_that_says_too_little_does_not_load(gate, window):
    with pytest.raises(Refused, match=r"budgets\.USD\.rolling"):
        load(gate, window)


def permitted_in_a_race(gate, monkeypatch):
    """Each racer pauses after its sum. They are on different days, so that no day's budget makes them queue."""
    load(gate, 'within = "30d", count = 3')
    credit(gate)
    runs, overdraws = [gate.open_run() for _ in range(6)], reservations._overdraws_window

    def slowly(*arguments):
        answer = overdraws(*arguments)
        time.sleep(0.1)
        return answer

    def propose(number, _):
        with time_machine.travel(datetime.now(UTC) + timedelta(days=number)):
            return gate.propose(fresh(runs[number]), "credit", {"amount_minor": 1}).state

    monkeypatch.setattr(reservations, "_overdraws_window", slowly)
    return race(propose, processes=len(runs))[0].count("permitted")


def test_concurrent_callers_cannot_beat_a_window(live_gate, monkeypatch):
    assert permitted_in_a_race(live_gate, monkeypatch) == 2


@pytest.mark.services
def test_control_without_the_tallys_lock_they_do(live_gate, monkeypatch):
    monkeypatch.setattr(connection.features, "has_select_for_update", False)
    assert permitted_in_a_race(live_gate, monkeypatch) > 2
