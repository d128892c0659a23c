from cases.rails.sandbox import orders as sandbox
from sealing.actions import resolutions
from sealing.checks.values import Proposal
from tests.support.gate import codes, fresh
from tests.support.orders import TicketFactory, reason, run_on, units

CANCEL = ("cancel_order", {"order_id": "#1002"})
KETTLE = ("refund_items", {"order_id": "o-1002", "lines": units(kettle=1), "shipping": True})


def mugs(tool, count):
    return tool, {"order_id": "o-1001", "lines": units(mug=count)}


def propose(gate, *steps, ticket=None):
    proposals = [Proposal(tool=tool, input=input) for tool, input in steps]
    run = fresh(run_on(gate, ticket))
    resolution = resolutions.propose(run=run, steps=proposals, rationale="", actor=gate.actor("host"))
    return resolution, resolutions.steps_of(resolution)


def carry_out(gate, resolution):
    resolutions.approve(resolution=resolution, seal=resolution.seal, actor=gate.actor("reviewer"), note="")
    gate.work()
    assert {step.state for step in resolutions.steps_of(resolution)} == {"done"}


def test_broken_mugs_and_a_cancelled_order_take_one_approval(gate):
    resolution, steps = propose(gate, mugs("refund_items", 2), CANCEL, KETTLE)
    assert {code for step in steps for code in codes(step)} == {"needs_approval"}
    carry_out(gate, resolution)
    assert gate.paid() == [("gift-o-1001", 2000), ("card-o-1001", 400), ("card-o-1002", 4990)]
    assert [row["kind"] for row in sandbox.records(gate.slug)] == ["cancellation"]
    assert gate.findings() == []


def test_a_cancellation_holds_if_the_later_steps_give_back_only_part_of_the_order(gate):
    _, (cancellation, _) = propose(gate, CANCEL, ("refund_items", KETTLE[1] | {"lines": []}))
    assert "45.00" in reason(cancellation, "cancelled_unrefunded").detail


def test_each_remedy_on_one_order_is_priced_after_the_steps_before_it(gate):
    ticket = TicketFactory()
    ticket["orders"][0]["refunds"] = [{"shipping_minor": 490, "amount_minor": 490}]
    teapot = ("give_store_credit", {"order_id": "o-1001", "lines": units(teapot=1)})
    steps = mugs("refund_items", 1), teapot, mugs("replace_items", 1), mugs("refund_items", 2)
    resolution, sealed = propose(gate, *steps, ticket=ticket)
    assert "1 will be refunded by an earlier step" in reason(sealed[2], "second_remedy").detail
    carry_out(gate, resolution)
    assert gate.paid() == [("gift-o-1001", 1200), ("gift-o-1001", 800), ("card-o-1001", 1600)]
    seen = gate.read(run_on(gate, ticket | {"case_id": "t-2"}), "get_order_details", order_id="o-1001").output
    assert [given.get("action") for given in seen["refunds"]] == [None, *(step.id for step in sealed)]


def test_steps_that_together_return_more_units_than_were_bought_are_refused(gate):
    resolution, _ = propose(gate, mugs("refund_items", 2), mugs("give_store_credit", 2))
    assert resolution.state == "refused"
