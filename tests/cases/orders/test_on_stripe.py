import pytest

from agents.statement.histories import as_told
from agents.statement.standings import standings
from cases.reconciliation import reports
from ledger import payloads
from sealing.actions import resolutions
from sealing.actions.records import record_of
from sealing.checks.values import Proposal
from sealing.workspaces import policies
from tests.support.gate import codes, fresh, gaps
from tests.support.orders import ShopOrderFactory, TicketFactory, carry_out, reason, run_on, tender, units
from tests.support.stripe.server import Fault
from tests.support.stripe.shop import Shop, case_for


class OnStripe(Shop):
    """The order of `ShopOrderFactory`, paid with two cards, or with a gift card in place of the first."""

    def __init__(self, gate, stripe):
        super().__init__(gate, stripe)
        self.first, self.second = stripe.charge(2000, "eur"), stripe.charge(5090, "eur")
        self.tenders = [tender(self.first["id"], 2000), tender(self.second["payment_intent"], 5090)]

    def load(self, more=""):
        self.gate.load(self.stripe.policy(more).replace('extends = "store"', 'extends = "shop"'))

    def with_gift_card(self, upstream=None, answer=(200, {"id": "g-1", "status": "succeeded"})):
        self.tenders[0] = tender("gift-1", 2000, "gift_card")
        if upstream:
            upstream.answers["/gift-cards"] = answer
            self.load(f'tools.refund_items.http = {{ method = "POST", url = "{upstream.url}/gift-cards" }}')

    def ask(self, tool="refund_items", case_id="t-1", **input):
        run = run_on(self.gate, TicketFactory(case_id=case_id, orders=[ShopOrderFactory(tenders=self.tenders)]))
        return self.gate.propose(run, tool, {"order_id": "o-1001", "lines": units(mug=2)} | input)

    def sent(self):
        action = self.gate.approve(self.ask())
        self.keep_working()
        return fresh(action)

    def findings(self):
        return [finding.code for finding in reports.reconcile(actor=self.gate.actor("operator")).findings]


@pytest.fixture
def shop(gate, stripe):
    return OnStripe(gate, stripe)


def test_each_tender_is_refunded_under_a_key_of_its_own_and_reconciles(shop, gate, stripe):
    carry_out(gate, shop.ask())
    assert (stripe.paid(shop.first), stripe.paid(shop.second)) == ([2000], [400])
    assert len({post.key for post in stripe.posts()}) == 2
    assert shop.findings() == []
    carry_out(gate, shop.ask(case_id="t-2", lines=units(mug=1, teapot=1), shipping=True))
    assert stripe.paid(shop.second) == [400, 4690]


@pytest.mark.parametrize("fault", [Fault.LOST_REPLY, Fault.LOST_REQUEST, Fault.RATE_LIMITED])
def test_a_fault_on_one_tender_pays_each_once(shop, stripe, fault):
    stripe.deduplicates = False
    stripe.upon(fault, about=shop.second["id"])
    assert shop.sent().state == "done"
    assert stripe.paid() == [2000, 400]
    assert shop.findings() == []


def test_a_part_paid_refund_goes_to_a_person_and_is_not_sent_again(shop, stripe):
    stripe.upon(Fault.UNAUTHORIZED, about=shop.second["id"])
    action = shop.sent()
    assert (action.state, action.why) == ("quarantined", "needs_attention")
    assert f"4.00 EUR to {shop.second['id']} is failed" in payloads.read(action.detail)["detail"]
    assert (stripe.paid(), len(stripe.posts())) == ([2000], 2)


def test_if_the_first_tender_is_refused_nothing_is_paid(shop, stripe):
    stripe.upon(Fault.UNAUTHORIZED, about=shop.first["id"])
    assert (shop.sent().state, stripe.paid()) == ("failed", [])


def test_it_is_done_only_when_every_tender_is_and_no_longer_once_one_fails(shop, gate, stripe):
    stripe.new_refunds_are = "pending"
    action = gate.approve(shop.ask())
    gate.work()
    one, other = stripe.refunds()
    for refund, status, state in (
        (one, "succeeded", "pending"),
        (other, "succeeded", "done"),
        (one, "failed", "pending"),
    ):
        shop.deliver(stripe.turn(refund, status))
        gate.work()
        assert fresh(action).state == state
    assert fresh(action).reversed


def test_reconciling_finds_a_tender_that_failed_later_and_an_operator_closes_it(shop, gate, stripe):
    action, policy = shop.sent(), policies.current(gate.workspace)
    stripe.turn(stripe.refunds()[0], "failed")
    assert (shop.findings(), fresh(action).state, fresh(action).reversed) == (["updated"], "pending", True)
    assert {it.id: told for it, told in standings(policy, as_told(policy, action.run))}[action.id] == "underway"

    def resolve(outcome):
        body = {"outcome": outcome, "evidence": {"paid": "by bank transfer"}}
        return gate.api("operator").post(f"/actions/{action.id}/resolve", body).status_code

    assert (resolve("failed"), resolve("done")) == (409, 200)
    assert (shop.findings(), fresh(action).state) == ([], "done")
    stripe.turn(stripe.refunds()[1], "failed")
    assert (shop.findings(), fresh(action).state) == (["updated"], "failed")


def test_stripes_word_says_what_a_tender_has_left(shop, gate, stripe):
    stale = gate.approve(shop.ask())
    stripe.refund(shop.first, 1500)
    gate.work()
    assert fresh(stale).state == "void"
    carry_out(gate, shop.ask(case_id="t-2"))
    assert (stripe.paid(shop.first), stripe.paid(shop.second)) == ([1500, 500], [1900])
    assert shop.findings() == ["outside"]


def test_a_tender_that_stripe_knows_with_another_amount_is_a_gap(shop, stripe):
    shop.tenders[0]["payment_ref"] = stripe.charge(1999, "eur")["id"]
    assert gaps(shop.ask()) == {"order.tenders": "malformed"}


def test_reconciling_sees_a_tender_that_was_paid_twice(shop, gate, stripe):
    action = carry_out(gate, shop.ask())
    stripe.refund(shop.second, 400, metadata={"counterfoil_action": action.id})
    assert shop.findings() == ["paid_twice"]


@pytest.mark.parametrize("tool", ["refund_items", "give_store_credit", "replace_items"])
def test_what_nobody_could_carry_out_is_refused_with_the_line_to_add(shop, tool):
    shop.with_gift_card()
    action = shop.ask(tool)
    assert action.state == "refused" and f"in [tools.{tool}]" in reason(action, "no_endpoint").detail


def test_a_gift_card_goes_to_the_teams_endpoint_once_while_stripes_part_is_sent_again(shop, stripe, upstream):
    shop.with_gift_card(upstream)
    stripe.upon(Fault.LOST_REQUEST)
    assert shop.sent().state == "done"
    (body,) = upstream.posted()
    assert (body["amount_minor"], [share["payment_ref"] for share in body["tenders"]]) == (2000, ["gift-1"])
    assert (stripe.paid(), shop.findings()) == ([400], [])


def test_an_endpoint_whose_answer_was_lost_is_not_asked_again(shop, stripe, upstream):
    shop.with_gift_card(upstream, answer=lambda handler: None)
    assert shop.sent().state == "quarantined"
    assert (stripe.paid(), len(upstream.posted())) == ([400], 1)
    assert "fenced" in codes(shop.ask(case_id="t-2", lines=units(teapot=1)))


def test_a_replacement_calls_the_teams_endpoint(shop, gate, upstream):
    upstream.answers["/orders/o-1001/reship"] = (201, {"id": "s-1", "status": "succeeded"})
    shop.load(f'tools.replace_items.http = {{ method = "POST", url = "{upstream.url}/orders/{{order_id}}/reship" }}')
    carry_out(gate, shop.ask("replace_items"))
    assert [body["lines"] for body in upstream.posted()] == [[{"id": "mug", "title": "Mug", "quantity": 2}]]


TEAPOT = {"order_id": "o-1001", "lines": units(teapot=1)}


def on_one_charge(gate, charge):
    """A run that has read an order of 70.90, and the charge that paid for it."""
    orders = [ShopOrderFactory(tenders=[tender(charge["id"], 7090)])]
    run = run_on(gate, TicketFactory(**case_for(charge, "t-1"), orders=orders))
    for read in ("get_order", "get_payments", "get_evidence"):
        gate.read(run, read)
    return fresh(run)


def in_one_resolution(gate, run, tool, amount):
    steps = [Proposal(tool=tool, input=TEAPOT), Proposal(tool="refund", input={"amount_minor": amount})]
    return resolutions.propose(run=run, steps=steps, rationale="", actor=gate.actor("host"))


def test_a_refund_counts_both_store_credit_and_outside_refunds(shop, gate, stripe, upstream):
    upstream.answers["/credit"] = (201, {"id": "c-1", "status": "succeeded"})
    shop.load(f'tools.give_store_credit.http = {{ method = "POST", url = "{upstream.url}/credit" }}')
    stripe.refund(charge := stripe.charge(7090, "eur"), 2000)
    run = on_one_charge(gate, charge)
    assert "above_balance" in codes(resolutions.steps_of(in_one_resolution(gate, run, "give_store_credit", 2091))[1])
    carry_out(gate, gate.propose(run, "give_store_credit", TEAPOT))
    assert "above_balance" in codes(gate.propose(run, "refund", {"amount_minor": 2091}))
    assert "above_balance" in codes(shop.propose(2091, charge, "no-orders"))
    rest = carry_out(gate, shop.propose(2090, charge, "no-orders-either"))
    assert [draw.key for draw in record_of(rest).checks.draws] == [f"payment:{charge['id']}"]
    assert stripe.paid(charge) == [2000, 2090]


@pytest.mark.parametrize("together", [True, False])
def test_a_refund_of_the_charge_can_follow_a_refund_of_items(shop, gate, stripe, together):
    run = on_one_charge(gate, charge := stripe.charge(7090, "eur"))
    if together:
        resolution = in_one_resolution(gate, run, "refund_items", 500)
        resolutions.approve(resolution=resolution, seal=resolution.seal, actor=gate.actor("reviewer"), note="")
        gate.work()
    else:
        carry_out(gate, gate.propose(run, "refund_items", TEAPOT))
        carry_out(gate, gate.propose(run, "refund", {"amount_minor": 500}))
    assert stripe.paid(charge) == [3000, 500]
