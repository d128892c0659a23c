import pytest

from cases.rails.sandbox import orders as sandbox
from sealing.actions.records import record_of
from tests.support.gate import fresh
from tests.support.orders import SHOP, run_on, units


@pytest.fixture(autouse=True)
def shop(gate):
    gate.load(SHOP)


def carry_out(gate, action):
    gate.approve(action)
    gate.work()
    assert fresh(action).state == "done"
    return action


def test_two_of_three_mugs_go_back_to_the_gift_card_first_and_then_the_card(gate):
    action = gate.propose(run_on(gate), "refund_items", {"order_id": "#1001", "lines": units(mug=2)})
    assert record_of(action).checks.summary == (
        "Refund 24.00 EUR for 2 × Mug of order #1001. 20.00 EUR goes back to gift card gift-o-1001."
        " 4.00 EUR goes back to card card-o-1001."
    )
    carry_out(gate, action)
    assert gate.paid() == [("gift-o-1001", 2000), ("card-o-1001", 400)]


def test_credit_a_replacement_and_a_cancellation_are_recorded_at_the_sandbox(gate):
    run = run_on(gate)
    carry_out(gate, gate.propose(run, "give_store_credit", {"order_id": "o-1001", "lines": units(mug=1)}))
    carry_out(gate, gate.propose(run, "replace_items", {"order_id": "o-1001", "lines": units(teapot=1)}))
    carry_out(gate, gate.propose(run, "cancel_order", {"order_id": "o-1002"}))
    recorded = [(row["kind"], row["order_id"]) for row in sandbox.records(gate.slug)]
    assert recorded == [("credit", "o-1001"), ("replacement", "o-1001"), ("cancellation", "o-1002")]
    assert gate.paid() == []
