"""A whole ticket on Shopify: refund two mugs of one order, and cancel and refund another."""

import pytest

from sealing.actions import resolutions
from sealing.checks.values import Decider, Proposal
from sealing.states import State
from tests.support.gate import fresh
from tests.support.shopify.books import CARD, GIFT_CARD, Item
from tests.support.shopify.server import Fault
from tests.support.shopify.store import lines


@pytest.fixture
def other(shopify):
    return shopify.order(Item("Kettle", 1, 4500, tax=718), shipping=490, shipping_tax=78, taxes_included=True)


@pytest.fixture
def ticket(store, order, other):
    calls = [
        ("refund_items", {"order_id": order.name, "lines": lines(order, Mug=2)}),
        ("cancel_order", {"order_id": other.name}),
        ("refund_items", {"order_id": other.name, "lines": lines(other, Kettle=1), "shipping": True}),
    ]
    steps = [Proposal(tool=tool, input=input, decider=Decider(by="agent")) for tool, input in calls]
    return resolutions.propose(run=store.run_on(order, other), steps=steps, actor=store.gate.actor("host"))


def carry_out(store, resolution):
    resolutions.approve(resolution=resolution, seal=resolution.seal, actor=store.gate.actor("reviewer"))
    store.gate.work()
    store.keep_working()
    return [step.state for step in resolutions.steps_of(fresh(resolution))]


@pytest.mark.parametrize("fault", [None, Fault.LOSE_REPLY, Fault.THROTTLE])
def test_one_approval_does_each_step_once(store, shopify, order, other, ticket, fault):
    shopify.fail("refundCreate", fault, times=2)
    shopify.fail("orderCancel", fault)
    assert carry_out(store, ticket) == [State.DONE] * 3
    assert (order.paid_back(), other.paid_back()) == ({GIFT_CARD: 1000, CARD: 1776}, {CARD: 4990})
    assert shopify.effects() == {step.id: 1 for step in resolutions.steps_of(ticket)}


def test_an_order_that_could_not_be_cancelled_is_not_refunded(store, shopify, other, ticket):
    shopify.next_cancellation = {"ends": "FAILED"}
    assert carry_out(store, ticket)[:2] == [State.DONE, State.FAILED]
    assert other.refunds == []


def test_a_person_finishes_the_refund_if_cancelling_empties_the_order(store, shopify, other, ticket):
    shopify.next_cancellation = {"empties": True}
    assert (carry_out(store, ticket)[:2], other.paid_back()) == ([State.DONE] * 2, {})
    ana = store.gate.actor("reviewer", "ana")
    rest = resolutions.resume(resolution=resolutions.needing_a_person(ana).get(), actor=ana, note="Still owed.")
    assert (carry_out(store, rest), other.paid_back()) == ([State.DONE] * 3, {CARD: 4990})
