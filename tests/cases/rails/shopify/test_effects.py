"""Refunds, credit and cancellations through the gate, counted in the shop's own books."""

import pytest

from agents.statement.histories import as_told
from agents.statement.standings import standings
from cases.reconciliation import schedule
from cases.reconciliation.reports import reconcile, reports
from ledger import payloads
from sealing.actions.records import record_of
from sealing.audit.explain import explain
from sealing.models import Action
from sealing.states import State, Why
from sealing.workspaces import policies
from tests.support.desk import logged_in, url_of
from tests.support.gate import codes, fresh
from tests.support.shopify.books import CARD, GIFT_CARD, STORE_CREDIT
from tests.support.shopify.server import Fault
from tests.support.shopify.store import lines

TWO_MUGS = {GIFT_CARD: 1000, CARD: 1776}


@pytest.fixture
def refund(store, order):
    return store.propose("refund_items", order, lines=lines(order, Mug=2))


def findings(gate):
    return [finding.code for finding in reconcile(actor=gate.actor("operator")).findings]


def test_the_shipped_policy_offers_only_what_works_on_shopify(store, gate):
    reads = {"find_orders", "get_order_details", "get_evidence", "get_store_policy"}
    actions = {"refund_items", "give_store_credit", "cancel_order", "hold_for_evidence", "escalate"}
    assert policies.current(gate.workspace).tools_of("default") == reads | actions


def test_refunds_go_back_to_each_tender_and_add_up_to_the_order(store, shopify, order, refund):
    assert store.send(refund).state == State.DONE
    assert order.paid_back() == TWO_MUGS
    rest = store.send(store.propose("refund_items", order, lines=lines(order, Mug=1, Teapot=1), shipping=True))
    assert order.paid_back() == {GIFT_CARD: 1000, CARD: order.total - 1000}
    assert shopify.effects() == {refund.id: 1, rest.id: 1}
    assert findings(store.gate) == []


def test_store_credit_is_given_through_a_refund(store, shopify, order):
    credit = store.propose("give_store_credit", order, lines=lines(order, Teapot=1))
    shopify.fail("refundCreate", Fault.LOSE_REPLY)
    assert store.send(credit).state == State.DONE
    assert order.paid_back() == {STORE_CREDIT: 3477}
    assert findings(store.gate) == []


@pytest.mark.parametrize("fault", Fault)
def test_a_refund_is_paid_once_whatever_befalls_its_first_send(store, shopify, order, refund, fault):
    shopify.fail("refundCreate", fault)
    store.send(refund)
    store.keep_working(2)
    assert (fresh(refund).state, shopify.effects(), order.paid_back()) == (State.DONE, {refund.id: 1}, TWO_MUGS)


def test_a_refusal_of_the_first_send_is_a_failure(store, shopify, order, refund):
    shopify.scopes.remove("write_orders")
    assert (store.send(refund).state, order.refunds) == (State.FAILED, [])


def test_a_refusal_of_a_resend_proves_nothing(store, shopify, refund):
    shopify.fail("refundCreate", Fault.LOSE_REQUEST)
    shopify.keys[f"counterfoil-{refund.id}"] = (refund.created_at, "other input", None)
    store.send(refund)
    store.keep_working(2)
    assert shopify.requests.count("refundCreate") > 1
    assert fresh(refund).state == State.QUARANTINED


def test_nothing_is_resent_once_shopify_may_have_forgotten_the_key(store, shopify, refund):
    shopify.fail("refundCreate", Fault.LOSE_REQUEST, times=9)
    sends = store.send(refund).sends
    shopify.heal()
    store.work_later(hours=13)
    assert (fresh(refund).state, fresh(refund).sends, shopify.effects()) == (State.QUARANTINED, sends, {})


@pytest.mark.parametrize(("status", "state"), [("SUCCESS", State.DONE), ("FAILURE", State.FAILED)])
def test_a_refund_is_pending_until_its_transactions_end(store, shopify, order, refund, status, state):
    shopify.next_refund = {CARD: "PENDING", GIFT_CARD: "UNKNOWN"}
    assert store.send(refund).state == State.PENDING
    shopify.settle(status)
    assert store.deliver(*shopify.webhook(order, order.refunds[0])).status_code == 200
    store.gate.work()
    assert fresh(refund).state == state


@pytest.mark.parametrize(("at_first", "state"), [("FAILURE", State.QUARANTINED), ("PENDING", State.PENDING)])
def test_a_partly_paid_refund_waits_for_a_person_to_pay_the_rest(store, shopify, order, refund, at_first, state):
    shopify.next_refund = {CARD: at_first}
    store.send(refund)
    shopify.settle("FAILURE")
    store.keep_working(2)
    assert (fresh(refund).state, fresh(refund).why) == (state, Why.NEEDS_ATTENTION)
    assert (shopify.requests.count("refundCreate"), order.paid_back()) == (1, {GIFT_CARD: 1000})
    order.refund(shares=[(order.payments[1], 1776)], note=refund.id)
    store.work_later(hours=3)
    assert (fresh(refund).state, findings(store.gate)) == (State.DONE, [])


@pytest.mark.parametrize("by_webhook", [True, False])
def test_a_tender_that_fails_after_done_reaches_a_person_and_the_statement(store, shopify, order, refund, by_webhook):
    def told():
        policy = policies.current(store.gate.workspace)
        return [standing for _, standing in standings(policy, as_told(policy, refund.run))]

    store.send(refund)
    assert told() == ["done"]
    order.returns[1].status = "FAILURE"
    if by_webhook:
        store.deliver(*shopify.webhook(order))
    else:
        assert len(findings(store.gate)) == 1
    store.keep_working(1)
    assert (fresh(refund).state, fresh(refund).reversed, told()) == (State.PENDING, True, ["underway"])
    assert "17.76 EUR of 27.76 EUR was not paid" in payloads.read(fresh(refund).detail)["detail"]


def test_an_operator_closes_a_pending_refund_only_once_part_has_failed_and_only_as_done(store, shopify, refund):
    def resolve(outcome):
        body = {"outcome": outcome, "evidence": {"paid": "by bank transfer"}}
        return store.gate.api("operator").post(f"/actions/{refund.id}/resolve", body).status_code

    shopify.next_refund = {CARD: "PENDING"}
    assert (store.send(refund).state, resolve("done")) == (State.PENDING, 409)
    shopify.settle("FAILURE")
    store.keep_working(1)
    assert b"Pay the part that failed" in logged_in(store.gate, "operator").get(url_of(refund)).content
    assert (resolve("failed"), resolve("done")) == (409, 200)
    assert (findings(store.gate), fresh(refund).state) == ([], State.DONE)


def test_a_note_with_our_id_on_another_amount_is_not_our_refund(store, shopify, order, refund):
    shopify.fail("refundCreate", Fault.LOSE_REQUEST, times=9)
    store.send(refund)
    order.refund(shares=[(order.payments[1], 5000)], note=refund.id)
    store.keep_working(2)
    assert (fresh(refund).state, fresh(refund).why) == (State.QUARANTINED, Why.NEEDS_ATTENTION)


def test_a_refund_that_shopify_works_out_otherwise_goes_back_to_a_person_once(store, order, refund, monkeypatch):
    price = order.price
    monkeypatch.setattr(order, "price", lambda *asked: (*price(*asked)[:2], 2700))
    assert (store.send(refund).state, order.refunds) == (State.SUPERSEDED, [])
    again = Action.objects.get(state=State.WAITING)
    (reason,) = (each for each in record_of(again).checks.reasons if each.code == "shopify_differs")
    assert reason.detail == "Shopify works this out as 27.00 EUR, and the gate as 27.76 EUR."
    assert explain(again).agrees
    assert (store.send(again).state, order.paid_back()) == (State.DONE, TWO_MUGS)


def test_lines_that_shopify_counts_as_refunded_hold_and_then_fail(store, order):
    order.refund({order.items[0].id: 2}, statuses={CARD: "FAILURE", GIFT_CARD: "FAILURE"})
    store.send(store.propose("refund_items", order, lines=lines(order, Mug=2)))
    again = Action.objects.get(state=State.WAITING)
    assert "shopify_differs" in codes(again)
    assert (store.send(again).state, order.paid_back()) == (State.FAILED, {})


def test_a_cancellation_is_followed_to_its_end_and_refunds_nothing(store, shopify, order):
    shopify.next_cancellation = {"polls": 3}
    cancel = store.send(store.propose("cancel_order", order))
    assert cancel.state == State.PENDING
    store.keep_working(3)
    assert (fresh(cancel).state, shopify.effects(), order.refunds) == (State.DONE, {cancel.id: 1}, [])


def test_a_cancellation_whose_job_fails_has_failed(store, shopify, order):
    shopify.next_cancellation = {"ends": "FAILED"}
    cancel = store.send(store.propose("cancel_order", order))
    store.keep_working(1)
    assert (fresh(cancel).state, order.cancelled) == (State.FAILED, None)


@pytest.mark.parametrize(("fault", "state"), [(Fault.LOSE_REPLY, State.DONE), (Fault.LOSE_REQUEST, State.QUARANTINED)])
def test_a_cancellation_is_looked_up_and_never_resent(store, shopify, order, fault, state):
    shopify.fail("orderCancel", fault)
    cancel = store.send(store.propose("cancel_order", order))
    shopify.settle()
    store.keep_working(2)
    assert (fresh(cancel).state, shopify.requests.count("orderCancel")) == (state, 1)


def test_somebody_elses_cancellation_is_not_taken_for_ours(store, shopify, order):
    shopify.fail("orderCancel", Fault.LOSE_REQUEST)
    cancel = store.send(store.propose("cancel_order", order))
    order.cancel("By telephone")
    store.keep_working(1)
    assert fresh(cancel).state == State.FAILED


def test_a_webhook_voids_a_waiting_refund_that_the_shop_has_made_itself(store, shopify, order, refund):
    store.deliver(*shopify.webhook(order, order.refund({order.items[0].id: 2})))
    store.gate.work()
    assert fresh(refund).state == State.VOID


def test_a_webhook_needs_the_signature_of_its_own_body(store, shopify, order):
    body, headers = shopify.webhook(order)
    assert store.deliver(body, headers).status_code == 200
    for sent in ((body + b" ", headers), (body, {}), (body, {"X-Shopify-Hmac-SHA256": "é"})):
        assert b"bad_signature" in store.deliver(*sent).content
    for junk in (b"\xff", b"[]", b"7"):
        assert b"not a Shopify event" in store.deliver(junk, {"X-Shopify-Hmac-SHA256": shopify.sign(junk)}).content


def test_reconciling_finds_refunds_made_outside_twice_or_forgotten(store, shopify, order, refund):
    store.send(refund)
    card = [(order.payments[1], 100)]
    order.refund(shares=card, note="Goodwill")
    order.refund(shares=card, note=refund.id)
    order.refund(shares=card, note=f"act_{'0' * 28}", statuses={CARD: "PENDING"})
    order.refund({order.items[1].id: 1}, shares=[])
    assert sorted(findings(store.gate)) == ["outside", "paid_twice", "taken_in"]
    shopify.settle()
    store.keep_working(1)
    assert {action.state for action in Action.objects.filter(tool="refund_items")} == {State.DONE}
    given = store.gate.read(store.run_on(order), "get_order_details", order_id=order.id).output["refunds"]
    assert sum(each["amount_minor"] for each in given) == sum(order.paid_back().values())


def test_the_worker_reconciles_a_shop_on_its_own(store, gate, order):
    order.refund({order.items[0].id: 1})
    schedule.enqueue_those_due.enqueue("")
    gate.work()
    assert [finding.code for finding in next(reports(gate.workspace)).findings] == ["outside"]
