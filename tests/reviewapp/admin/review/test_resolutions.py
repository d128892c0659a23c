import csv
import io

import pytest

from cases.audit import erasure
from reviewapp import wording
from reviewapp.links import review_url
from sealing.actions import resealing, resolutions
from sealing.checks.values import Proposal
from sealing.effects.dispatch import dispatch
from sealing.models import Resolution
from tests.support.desk import PAYABLES, decide, logged_in, stamp_on, text_of, url_of
from tests.support.gate import fresh
from tests.support.orders import (
    SHOP,
    OpenOrderFactory,
    ShopOrderFactory,
    TicketFactory,
    carry_out,
    line,
    post,
    run_on,
    tender,
    units,
)

QUEUE = "/admin/sealing/action/"
MUGS = {"order_id": "o-1001", "lines": units(mug=2)}
STEPS = [
    ("refund_items", MUGS),
    ("cancel_order", {"order_id": "o-1002"}),
    ("refund_items", {"order_id": "o-1002", "lines": units(kettle=1), "shipping": True}),
]
UNCHANGED = {"step1-quantity0": 2, "step3-quantity0": 1, "step3-shipping": "on"}


@pytest.fixture(autouse=True)
def shop(gate):
    gate.load(SHOP)


def propose(gate, steps=STEPS, ticket=None):
    run = run_on(gate, ticket, task="Two mugs are <b>broken</b>.", ref="T-9")
    proposals = [Proposal(tool=tool, input=input) for tool, input in steps]
    return resolutions.propose(run=run, steps=proposals, rationale="As asked.", actor=gate.actor("host"))


def stopped(gate, ana):
    """The first refund is paid, and then the other order turns out to have shipped."""
    ticket = TicketFactory()
    resolution = propose(gate, ticket=ticket)
    decide(ana, resolution, "approve")
    dispatch(resolutions.steps_of(resolution)[0])
    post(gate, ticket | {"orders": [ticket["orders"][0], ticket["orders"][1] | {"status": "shipped"}]})
    gate.work()
    return fresh(resolution), ticket


def rows(client, **query):
    return client.get(QUEUE, query).content.count(b"data-row")


def total_paid(gate):
    return sum(amount for _, amount in gate.paid())


def test_one_page_tells_the_whole_ticket_and_one_approval_carries_it_out(gate, ana):
    resolution = propose(gate)
    page = ana.get(url_of(resolution))
    text = text_of(page)
    expected = ["Ticket T-9", "No gaps", "Two mugs are <b>broken</b>.", "Refund on order #1001", "2 \u00d7 Mug"]
    expected += ["To gift card", "Cancel order #1002", "Shipping4.90 EUR", "Total 73.90 EUR", "Approve"]
    places = [text.index(words) for words in expected]
    assert places == sorted(places)
    assert b"<b>broken" not in page.content
    assert "Approved. Refund items, cancel order: 73.90 EUR" in text_of(ana.get(decide(ana, resolution, "approve").url))
    gate.work()
    assert total_paid(gate) == 7390
    assert "Every step was carried out, once. Approved by ana." in text_of(ana.get(url_of(resolution)))


def test_a_bill_with_a_discount_and_added_tax_adds_up(gate, ana):
    order = ShopOrderFactory(
        taxes_included=False,
        lines=[line("mug", 3, 1000, discount_minor=300, tax_minor=270, title="<i>Mug</i>")],
        shipping={"amount_minor": 500, "tax_minor": 50},
        tenders=[tender("card-1", 3520)],
    )
    action = gate.propose(run_on(gate, TicketFactory(orders=[order])), "refund_items", MUGS | {"shipping": True})
    text = text_of(ana.get(url_of(action)))
    assert "2 \u00d7 <i>Mug</i> of 3 ordered, at 10.00 EUR each20.00 EUR" in text
    assert "Discount-2.00 EUR Shipping5.00 EUR Tax2.30 EUR Refund25.30 EUR" in text


def test_a_press_that_comes_too_soon_or_for_another_seal_approves_nothing(gate, ana):
    resolution = propose(gate)
    assert "double click" in text_of(decide(ana, resolution, "approve", **stamp_on(ana.get(url_of(resolution)))))
    assert "Nothing was decided" in text_of(decide(ana, resolution, "approve", seal="0" * 64))
    assert "Tampered" in text_of(decide(ana, resolution, "tamper", copy="{}"))
    assert fresh(resolution).state == "waiting"


def test_a_total_above_the_threshold_needs_two_people(gate, ana, ben):
    gate.load(SHOP + "review.two_people_above = { EUR = 6000 }")
    resolution = propose(gate)
    assert "waiting for a second person" in text_of(ana.get(decide(ana, resolution, "approve").url))
    assert "ana has" in text_of(ben.get(url_of(resolution)))
    decide(ben, resolution, "approve")
    assert fresh(resolution).state == "running"


def test_a_change_shows_its_new_total_and_someone_else_approves_it(gate, ana, ben):
    resolution = propose(gate)
    changes = UNCHANGED | {"step1-quantity0": 1, "step2-drop": "on", "step3-drop": "on", "next": ""}
    text = text_of(ana.get(decide(ana, resolution, "lower", **changes).url))
    assert "Total 12.00 EUR" in text
    assert "Nobody approves what they proposed or amended" in text
    assert "your approval was not recorded" in text_of(ben.get(decide(ben, resolution, "approve").url))
    gate.work()
    assert gate.paid() == []
    decide(ben, Resolution.objects.get(state="waiting"), "approve")
    gate.work()
    assert total_paid(gate) == 1200


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, "Nothing was dropped or lowered"),
        ({"step1-quantity0": 3}, "Mug: Give a number from 0 to 2"),
        ({"step1-quantity0": 0}, "leaves nothing to give"),
        ({f"step{n}-drop": "on" for n in (1, 2, 3)}, "drops every step"),
    ],
)
def test_a_slip_in_a_change_is_named_and_keeps_what_was_typed(gate, ana, changes, words):
    resolution = propose(gate)
    text = text_of(decide(ana, resolution, "lower", note="Keep my words.", **UNCHANGED | changes))
    assert (words in text, "Keep my words." in text, fresh(resolution).state) == (True, True, "waiting")


def test_a_step_of_a_teams_own_tool_shows_its_input_and_has_its_amount_lowered(gate, ana):
    gate.load(PAYABLES)
    steps = [Proposal(tool="deploy", input={"build": "41"})]
    steps += [Proposal(tool="pay", input={"account": "GB-9", "amount_minor": 5000, "currency": "GBP"})]
    resolution = resolutions.propose(run=gate.open_run(), steps=steps, actor=gate.actor("host"))
    assert "GB-9 Not vouched for" in text_of(ana.get(url_of(resolution)))
    assert "Give less than 50.00 GBP" in text_of(decide(ana, resolution, "lower", **{"step2-amount": "60"}))
    assert "Total 40.50 GBP" in text_of(ana.get(decide(ana, resolution, "lower", **{"step2-amount": "40,50"}).url))


def test_a_refused_resolution_says_which_step_and_why(gate, ana):
    resolution = propose(gate, [STEPS[0], ("cancel_order", {"order_id": "o-1001"})])
    page = ana.get(url_of(resolution))
    assert "Why it was refused Step 2: The order has shipped" in text_of(page)
    assert url_of(resolution, "approve") not in page.content.decode()
    assert (rows(ana), rows(ana, show="stopped")) == (0, 1)


def test_an_erased_resolution_opens_and_is_not_found_by_its_order(gate, ana):
    decide(ana, resolution := propose(gate), "approve")
    gate.work()
    operator = gate.actor("operator")
    erasure.erase(erasure.of_case("t-1", operator), actor=operator)
    text = text_of(ana.get(url_of(resolution)))
    assert ("Its record was erased" in text, "Mug" in text, "73.90 EUR" in text) == (True, False, True)
    assert [rows(ana, q=term) for term in ("o-1001", "#1001", resolution.id)] == [0, 0, 1]
    assert "on erased orders73.90 EUR" in text_of(ana.get("/admin/finance/"))


def test_a_single_action_has_its_quantity_lowered(gate, ana):
    action = gate.propose(run_on(gate), "refund_items", MUGS)
    assert "Refund on order #1001, 12.00 EUR" in text_of(ana.get(decide(ana, action, "lower", quantity0=1).url))


def test_a_step_leads_to_its_resolution_and_cannot_be_decided_alone(gate, ana):
    resolution = propose(gate)
    step = resolutions.steps_of(resolution)[0]
    page = ana.get(url_of(step)).content.decode()
    assert (url_of(resolution) in page, url_of(step, "approve") in page) == (True, False)
    assert (decide(ana, step, "approve").status_code, fresh(step).state) == (409, "waiting")


def test_a_second_remedy_links_to_the_first(gate, ana):
    first = carry_out(gate, gate.propose(run_on(gate), "replace_items", MUGS))
    page = ana.get(url_of(propose(gate, ticket=TicketFactory(case_id="t-2"))))
    assert "2 \u00d7 Mug were already replaced" in text_of(page)
    assert url_of(first) in page.content.decode()


def test_the_queue_home_and_next_count_a_resolution_once(gate, ana):
    resolution = propose(gate)
    other = gate.propose(run_on(gate, TicketFactory(case_id="t-2", orders=[ShopOrderFactory(id="o-7")])), "escalate")
    assert [rows(ana), rows(ana, tool="cancel_order"), rows(ana, q="#1002"), rows(ana, q="1002")] == [2, 1, 1, 1]
    assert "1 Waiting for approval" in text_of(ana.get("/admin/"))
    assert decide(ana, other, "reject", note="No.", next="").url == url_of(resolution)
    assert text_of(ana.get(f"/admin/sealing/run/{resolution.run_id}/change/")).count("proposed:") == 1
    assert decide(ana, resolution, "reject", note="Not owed.", next="").url == QUEUE
    assert "Rejected by ana. The note says: Not owed." in text_of(ana.get(url_of(resolution)))


def test_what_waits_only_for_its_customer_says_so_and_leaves_the_queue(gate, ana):
    gate.load(SHOP + "tools.cancel_order.confirm = true")
    resolution = propose(gate)
    assert (rows(ana), "has not said yes yet" in text_of(ana.get(url_of(resolution)))) == (1, True)
    assert "waiting for the customer's yes" in text_of(ana.get(decide(ana, resolution, "approve").url))
    assert (rows(ana), rows(ana, show="customer")) == (0, 1)


def test_a_stopped_resolution_says_what_happened_and_can_be_finished(gate, ana):
    resolution, ticket = stopped(gate, ana)
    text = text_of(ana.get(url_of(resolution)))
    assert "DoneRefund on order #1001, 24.00 EURNot doneCancel order #1002Refund on order #1002, 49.90 EUR" in text
    assert "Step 2: Its facts have changed. The order has shipped" in text
    assert (rows(ana), "1 Stopped part of the way" in text_of(ana.get("/admin/"))) == (1, True)
    refused = text_of(decide(ana, resolution, "resume"))
    assert "Nothing was decided. “Cancel order” would be refused. The order has shipped" in refused
    post(gate, ticket)
    assert "Total still to do 49.90 EUR" in text_of(ana.get(decide(ana, resolution, "resume").url))
    decide(ana, Resolution.objects.get(state="waiting"), "approve")
    gate.work()
    assert (total_paid(gate), rows(ana)) == (7390, 0)


def test_an_operator_closes_a_stopped_resolution_with_a_note(gate, ana):
    resolution, _ = stopped(gate, ana)
    olga = logged_in(gate, "operator", name="olga")
    assert decide(logged_in(gate, "auditor"), resolution, "close", note="No.").status_code == 403
    assert decide(olga, resolution, "close").status_code == 400
    text = text_of(olga.get(decide(olga, resolution, "close", note="They keep the kettle.").url))
    gate.work()
    assert ("Closed by olga. The note says: They keep the kettle." in text, rows(ana)) == (True, 0)


def test_finance_shows_each_tender_and_keeps_credit_and_replacements_out_of_what_was_paid(gate, ana):
    credit = ("give_store_credit", {"order_id": "o-1001", "lines": units(teapot=1)})
    steps = [("refund_items", MUGS), credit, ("replace_items", {"order_id": "o-1002", "lines": units(kettle=1)})]
    ticket = TicketFactory(orders=[ShopOrderFactory(), OpenOrderFactory(status="delivered")])
    decide(ana, propose(gate, steps, ticket), "approve")
    gate.work()
    text = text_of(ana.get("/admin/finance/"))
    assert "Paid24.00 EUR" in text
    assert "Store credit given30.00 EUR" in text
    exported = list(csv.DictReader(io.StringIO(ana.get("/admin/finance/?csv").content.decode("utf-8-sig"))))
    out = [row for row in exported if row["direction"] == "out"]
    assert {row["tender"] for row in out} == {"card", "gift_card"}
    assert {(row["payment_ref"], int(row["amount_minor"])) for row in out} <= set(gate.paid())
    assert all(f"back to {row['tender'].replace('_', ' ')}{row['amount']} EUR" in text for row in out)
    assert [(row["direction"], row["amount"]) for row in exported if row not in out] == [("credit", "30.00")]


@pytest.mark.parametrize(
    ("name", "words"),
    [("refundCharge", "Refund charge"), ("refund_charge", "Refund charge"), ("getPDFInvoice", "Get PDF invoice")],
)
def test_a_tools_name_reads_as_words_however_it_is_spelt(name, words):
    assert wording.plain(name) == words


@pytest.mark.parametrize("count", [1, 3])
def test_an_old_link_leads_to_what_was_sealed_again_and_says_why(gate, ana, count):
    run, host = fresh(run_on(gate)), gate.actor("host")
    steps = [Proposal(tool=tool, input=input) for tool, input in STEPS]
    old = (
        resolutions.propose(run=run, steps=steps, rationale="", actor=host)
        if count > 1
        else gate.propose(run, *STEPS[0])
    )
    for text in ("One more thing.", "And another."):
        resealing.add_message(run=run, text=text, actor=host)
        gate.work()
    live = type(old).objects.get(state="waiting")
    page = ana.get(review_url(old.id), follow=True)
    assert (live != old, page.redirect_chain) == (True, [(url_of(live), 302)])
    assert "A new message came in, so it was sealed again." in text_of(page)
    assert ana.get(url_of(old, "earlier")).status_code == 200


def test_a_gift_card_that_is_named_by_its_kind_is_named_once(gate, ana):
    order = ShopOrderFactory(tenders=[tender("g-1", 7090, "gift_card", destination="Gift Card")])
    action = gate.propose(run_on(gate, TicketFactory(orders=[order])), *STEPS[0])
    text = text_of(ana.get(url_of(action)))
    assert "To gift card" in text and "To gift card Gift Card" not in text
