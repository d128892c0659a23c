"""Manual reviews, finished through the desk's own forms. Money is counted at the sandbox bank."""

import json

import pytest

from cases import demo
from cases.intake import documents
from cases.models import Case
from cases.store.reads import FIELDS
from cases.workflow.runs import attach
from ledger.models import Event
from sealing.actions.records import record_of
from sealing.models import Action
from tests.support.desk import decide, successor, text_of, url_of
from tests.support.factories import CaseFactory, DuplicateCaseFactory, PaymentFactory, ago
from tests.support.gate import fresh
from tests.support.orders import SHOP, OpenOrderFactory, ShopOrderFactory, customer
from tests.support.shared import SHARED

SEEN = "The bank statement, page 2."


def turn(client, review, tool, order="", **fields):
    return decide(client, review, "turn", f"?tool={tool}&order={order}", **fields)


def ticket(gate, *orders):
    gate.load(SHOP)
    return gate.feed({"case_id": "t-1", "customer": customer(), "orders": list(orders)})


def test_each_manual_review_in_the_demo_is_finished_on_the_desk(gate, ana, ben):
    workspace = demo.workspace_for("default")
    cases = [*demo.seed(workspace), *demo.seed_tickets(workspace)]
    reviews = {case.case_id: review for case in cases for review in case.actions().filter(escalation=True)}
    forms = {
        "demo-1003": {"tool": "refund_duplicate", "payment": "1"},
        "demo-1004": {"tool": "refund_duplicate", "refund_destination": "GB29 NWBK 6016", "evidence": SEEN},
        "demo-1009": {"tool": "refund", "amount": "149,00"},
        "demo-1012": {"tool": "refund", "amount": "39"},
    }
    for name, review in reviews.items():
        assert "JSON" not in text_of(ana.get(url_of(review)))
        if name in forms:
            assert decide(ana, review, "act", **forms[name]).status_code == 302
            assert decide(ben, successor(review), "approve").status_code == 302
        else:
            assert decide(ana, review, "approve", note="Nothing is owed.").status_code == 302
    gate.work()
    assert reviews.keys() - forms.keys() == {"demo-1011", "demo-2003"}
    paid = [("pay-1003b", 7450), ("pay-1004b", 3299), ("pay-1009a", 14900), ("pay-1012a", 3900)]
    assert (sorted(gate.paid()), gate.findings()) == (paid, [])
    assert not Action.objects.filter(escalation=True, state="waiting").exists()


@pytest.mark.shared
def test_each_kind_of_escalation_in_a_cohort_is_finished_on_the_desk(gate, ana, ben):
    lines = (SHARED / "cases/cohort.jsonl").read_text().splitlines()
    reviews = ("escalate", "hold_for_evidence")
    kinds = {it["expected"]["kind"]: it for it in map(json.loads, lines) if it["expected"]["tool"] in reviews}
    for count, document in enumerate(kinds.values(), 1):
        review = gate.feed(document)
        (form,) = (it for it in ana.get(url_of(review)).context["decisions"] if it.slug == "act")
        known = {"payment": "0", "refund_destination": "acct-1", "order.amount_minor": "1", "evidence": SEEN}
        typed = {name: value for name, value in known.items() if name in form.fields}
        assert decide(ana, review, "act", tool="refund", amount="1", **typed).status_code == 302
        decide(ben, successor(review), "approve")
        gate.work()
        assert len(gate.paid()) == count
    assert kinds


@pytest.mark.parametrize(
    ("case", "second", "typed"),
    [
        ({"currency": None}, {}, {"currency": "usd", "amount": "100"}),
        ({"order": {"id": "o-1", "amount_minor": "100.00"}}, {}, {"order.amount_minor": "100.00"}),
        ({"order": {"amount_minor": 10_000}}, {}, {"order.id": "o-1"}),
        ({}, {"amount_minor": 100.0}, {"payments[1].amount_minor": "100"}),
        ({}, {"refunded_minor": None}, {"payments[1].refunded_minor": "0"}),
        ({}, {"status": "succeeded"}, {"payments[1].status": "captured"}),
        ({}, {"payer": None}, {"payments[1].payer": "cus-1"}),
        ({}, {"payment_ref": None, "received_at": None}, {"payments[1].payment_ref": "b", "payment": "1"}),
        ({}, {"received_at": "soon"}, {"payment": "1"}),
    ],
)
def test_every_gap_that_stops_a_duplicate_can_be_filled(gate, ana, ben, case, second, typed):
    payments = [PaymentFactory(payment_ref="a"), PaymentFactory(payment_ref="b", received_at=ago(hours=2)) | second]
    review = gate.feed(DuplicateCaseFactory(payments=payments, **case))
    assert decide(ana, review, "act", tool="refund_duplicate", evidence=SEEN).status_code == 400
    assert decide(ana, review, "act", tool="refund_duplicate", evidence=SEEN, **typed).status_code == 302
    credit = "Chosen by ana." if typed.keys() == {"payment"} else f"Supplied by ana, who wrote: {SEEN}"
    assert credit in text_of(ben.get(url_of(successor(review))))
    decide(ben, successor(review), "approve")
    gate.work()
    assert gate.paid() == [("b", 10_000)]


def test_a_fact_needs_evidence_and_what_was_typed_stays(gate, ana):
    review = gate.feed(DuplicateCaseFactory(refund_destination=None))
    page = decide(ana, review, "act", tool="refund_duplicate", refund_destination="acct-typed")
    assert ("Say how you know" in text_of(page), b'value="acct-typed"' in page.content) == (True, True)


def test_the_form_leaves_out_what_cannot_work_and_says_why(gate, ana):
    at = ago(hours=1)
    payments = [PaymentFactory(payment_ref=ref, payer=ref, received_at=at) for ref in "ab"]
    page = ana.get(url_of(gate.feed(DuplicateCaseFactory(payments=payments))))
    assert b'value="refund_duplicate"' not in page.content
    assert "It cannot be refunded as a duplicate. The two payments have different payers." in text_of(page)


def test_a_refused_try_adds_no_reads(gate, ana):
    review = gate.feed(CaseFactory())
    reads = Event.objects.filter(kind="receipt").count()
    for _ in range(2):
        assert decide(ana, review, "act", tool="refund", amount="101").status_code == 409
    assert Event.objects.filter(kind="receipt").count() == reads


def test_lines_of_an_order_are_refunded_with_no_json(gate, ana, ben):
    review = ticket(gate, ShopOrderFactory(), OpenOrderFactory())
    assert b"turn/?tool=refund_items" in ana.get(url_of(review)).content
    assert "Which order?" in text_of(ana.get(url_of(review, "turn"), {"tool": "refund_items"}))
    assert "at least one item" in text_of(turn(ana, review, "refund_items", "o-1001"))
    assert "from 0 to 3" in text_of(turn(ana, review, "refund_items", "o-1001", **{"line-mug": "4"}))
    turn(ana, review, "refund_items", "o-1001", shipping="on", **{"line-mug": "2"})
    decide(ben, successor(review), "approve")
    gate.work()
    assert sum(amount for _, amount in gate.paid()) == 2890


def test_cancelling_an_order_refunds_it_under_the_same_approval(gate, ana, ben):
    review = ticket(gate, shipped := ShopOrderFactory(), order := OpenOrderFactory())
    assert "has shipped" in text_of(turn(ana, review, "cancel_order", shipped["id"]))
    turn(ana, review, "cancel_order", order["id"], refund="on")
    assert decide(ana, successor(review).resolution, "approve").status_code == 403
    decide(ben, successor(review).resolution, "reject", note="Ask them first.")
    gate.work()
    again = Case.objects.get().actions().get(state="waiting")
    turn(ana, again, "cancel_order", order["id"], refund="on")
    decide(ben, successor(again).resolution, "approve")
    gate.work()
    assert gate.paid() == [(it["payment_ref"], it["amount_minor"]) for it in order["tenders"]]
    assert gate.findings() == []


def test_a_teams_own_tool_gets_a_field_for_each_plain_argument(gate, ana):
    gate.load("""extends = "store"
        [tools.voucher]
        risk = "irreversible"
        money = {}
        [tools.voucher.schema]
        required = ["code"]
        properties.amount_minor.type = "integer"
        properties.currency.type = "string"
        properties.code = { type = "string", pattern = "^V" }
        properties.kind.enum = ["once", 7]
        properties.days.type = "integer"
        properties.by_post.type = "boolean"
    """)
    review = gate.feed(CaseFactory())
    assert "JSON" not in text_of(ana.get(url_of(review, "turn"), {"tool": "voucher"}))
    typed = {"amount_minor": "12,50", "currency": "eur", "code": "x", "kind": "7", "by_post": "false"}
    fields = {f"input-{name}": value for name, value in typed.items()}
    assert "not a value that this action takes" in text_of(turn(ana, review, "voucher", **fields))
    turn(ana, review, "voucher", **fields | {"input-code": "V1"})
    sealed = {"amount_minor": 1250, "currency": "EUR", "code": "V1", "kind": 7, "by_post": False}
    assert record_of(successor(review)).input == sealed


def test_a_rejected_case_is_reopened_from_its_page_and_remembers(gate, ana, ben):
    refund = gate.reject(gate.feed(DuplicateCaseFactory()), "Two orders, I think.")
    case = Case.objects.get()
    path = f"/admin/cases/case/{case.id}"
    assert all("Reopen this case" in text_of(ana.get(url)) for url in (url_of(refund), f"{path}/change/"))
    assert ana.post(f"{path}/reopen/", {"note": " "}).status_code == 400
    assert ana.post(f"{path}/reopen/", {"note": "It was one order."}).status_code == 302
    twice = text_of(ana.post(f"{path}/reopen/", {"note": "Keep these words."}))
    assert ("open already" in twice, "Keep these words." in twice) == (True, True)
    review = case.actions().get(state="waiting")
    assert "It was one order." in text_of(ana.get(url_of(review)))
    decide(ana, review, "act", tool="refund_duplicate")
    assert "Two orders, I think." in text_of(ben.get(url_of(successor(review))))
    decide(ben, successor(review), "approve")
    gate.work()
    assert (gate.paid(), gate.findings()) == ([("second-c-1", 10_000)], [])
    assert "Reopen this case" not in text_of(ana.get(f"{path}/change/"))


def test_the_host_is_asked_from_the_page_and_the_review_goes_on_waiting(gate, ana):
    review = gate.feed(DuplicateCaseFactory(refund_destination=None))
    decide(ana, review, "question", gap0="on", note="The IBAN, please.")
    page = text_of(ana.get(url_of(review)))
    assert ("for: Refund destination. The IBAN, please." in page, fresh(review).state) == (True, "waiting")


def test_a_reopened_ticket_still_shows_its_number_and_what_the_customer_wrote(gate, ana):
    run = gate.open_run("The lamp flickers.", ref="T-41")
    case, _ = documents.take(document=CaseFactory(decide=False), actor=gate.actor("host"))
    attach(run=run, case=case, actor=gate.actor("host"))
    for tool in FIELDS:
        gate.read(run, tool)
    gate.reject(gate.propose(run, "refund", {"amount_minor": 700}))
    ana.post(f"/admin/cases/case/{case.id}/reopen/", {"note": "It broke again."})
    review = case.actions().get(state="waiting")
    page = text_of(ana.get(url_of(review)))
    assert review.run_id != run.id
    assert ("Ticket T-41" in page, "The lamp flickers." in page) == (True, True)


def test_the_gap_of_a_tie_is_which_payment_to_refund(gate, ana, ben):
    at = ago(hours=1)
    review = gate.feed(DuplicateCaseFactory(payments=[PaymentFactory(payment_ref=ref, received_at=at) for ref in "ab"]))
    decide(ana, review, "act", tool="refund_duplicate", payment="1")
    page = text_of(ben.get(url_of(successor(review))))
    assert ("The records do not say which payment to refund." in page, "Payment ref is absent" in page) == (True, False)


def test_a_refund_above_the_balance_is_told_how_much_is_left(gate, ana):
    review = gate.feed(CaseFactory(payments=[PaymentFactory(refunded_minor=2500)]))
    left = "Of 100.00 USD, at most 75.00 USD is left."
    assert left in text_of(decide(ana, review, "act", tool="refund", amount="80"))
    refused = Action.objects.get(state="refused")
    assert (left in text_of(ana.get(url_of(refused))), left in str(record_of(refused))) == (True, False)
