import json
from pathlib import Path

import pytest

from cases.audit import erasure
from cases.intake import documents
from cases.models import Case
from cases.rails.sandbox import orders as sandbox
from cases.reconciliation import reports
from sealing.actions import amendments
from sealing.actions.records import record_of
from tests.support.factories import CaseFactory, OrderFactory, PaymentFactory, ago
from tests.support.gate import codes, fresh, gaps, refused
from tests.support.orders import (
    SHOP,
    OpenOrderFactory,
    ShopOrderFactory,
    TicketFactory,
    carry_out,
    line,
    post,
    reason,
    run_on,
    tender,
    units,
)

ALL = {"lines": units(mug=3, teapot=1), "shipping": True}


def ticket(case_id="t-1", **order):
    return TicketFactory(case_id=case_id, orders=[ShopOrderFactory(**order)])


def ask(gate, tool="refund_items", case_id="t-1", *, order=None, **input):
    run = run_on(gate, ticket(case_id, **order or {}))
    return gate.propose(run, tool, {"order_id": "o-1001", "lines": units(mug=2)} | input)


def test_two_of_three_mugs_go_back_to_the_gift_card_first_and_then_the_card(gate):
    action = ask(gate, order_id="1001")
    assert record_of(action).checks.summary == (
        "Refund 24.00 EUR for 2 × Mug of order #1001. 20.00 EUR goes back to gift card gift-o-1001."
        " 4.00 EUR goes back to card card-o-1001."
    )
    carry_out(gate, action)
    assert gate.paid() == [("gift-o-1001", 2000), ("card-o-1001", 400)]
    assert reports.reconcile(actor=gate.actor("operator")).findings == ()


def test_one_run_credits_replaces_and_cancels_on_two_orders_and_the_sandbox_records_each(gate):
    run = run_on(gate)
    carry_out(gate, gate.propose(run, "give_store_credit", {"order_id": "o-1001", "lines": units(mug=1)}))
    carry_out(gate, gate.propose(run, "replace_items", {"order_id": "o-1001", "lines": units(teapot=1)}))
    carry_out(gate, gate.propose(run, "cancel_order", {"order_id": "o-1002"}))
    recorded = [(row["kind"], row["order_id"]) for row in sandbox.records(gate.slug)]
    assert recorded == [("credit", "o-1001"), ("replacement", "o-1001"), ("cancellation", "o-1002")]
    assert gate.paid() == []
    listed = gate.read(run, "find_orders").output["orders"]
    assert [(order["id"], order["status"]) for order in listed] == [("o-1002", "cancelled"), ("o-1001", "delivered")]


@pytest.mark.parametrize("shown", [False, True])
def test_a_second_ticket_counts_the_first_once_whether_or_not_its_case_shows_it(gate, shown):
    first = carry_out(gate, ask(gate))
    refunds = [{"action": first.id, "lines": units(mug=2), "amount_minor": 2400}] * shown
    assert (
        '{"id": "mug", "quantity": 1}'
        in reason(ask(gate, case_id="t-2", order={"refunds": refunds}), "above_balance").detail
    )
    rest = ask(gate, case_id="t-3", order={"refunds": refunds}, lines=units(mug=1, teapot=1), shipping=True)
    assert f"2 were refunded on {first.sent_at:%Y-%m-%d} by {first.id}" in reason(rest, "second_remedy").detail
    carry_out(gate, rest)
    assert gate.paid() == [("gift-o-1001", 2000), ("card-o-1001", 400), ("card-o-1001", 4690)]


def test_a_replaced_line_holds_for_a_refund_which_a_person_may_still_approve(gate):
    first = carry_out(gate, ask(gate, "replace_items", lines=units(mug=3)))
    second = ask(gate, case_id="t-2", lines=units(mug=3))
    assert [given["action"] for given in reason(second, "second_remedy").data] == [first.id]
    carry_out(gate, second)
    assert ask(gate, "give_store_credit", "t-3", lines=units(mug=1)).state == "refused"


def test_an_outside_refund_is_remembered_when_a_later_case_is_stale(gate):
    outside = [{"lines": units(mug=2), "amount_minor": 2400}]
    action = ask(gate, order={"refunds": outside}, lines=units(mug=1))
    assert {"second_remedy", "refunded_before"} <= codes(action)
    carry_out(gate, action)
    assert codes(ask(gate, case_id="t-2", lines=units(mug=1))) >= {"above_balance"}


def test_a_refund_is_cut_to_what_an_outside_refund_has_left_and_says_so(gate):
    tenders = [tender("card-o-1001", 5090, refunded_minor=1000), tender("gift-o-1001", 2000, "gift_card")]
    action = ask(gate, order={"tenders": tenders}, **ALL)
    assert reason(action, "capped").detail == "This cost 70.90 EUR, but the order has only 60.90 EUR left."
    carry_out(gate, action)
    assert gate.paid() == [("gift-o-1001", 2000), ("card-o-1001", 4090)]


def test_an_open_action_fences_its_order_against_every_other_tool(gate):
    ask(gate)
    assert "fenced" in codes(ask(gate, "replace_items", "t-2", lines=units(teapot=1)))


def test_the_stores_refund_and_the_order_tools_share_a_payments_balance(gate):
    def refund(case_id, amount):
        payments = [PaymentFactory(payment_ref="card-o-1001", amount_minor=5090)]
        case = CaseFactory(case_id=case_id, currency="EUR", order=OrderFactory(id="o-1001"), payments=payments)
        return gate.propose(gate.run_on(case), "refund", {"amount_minor": amount})

    carry_out(gate, refund("c-1", 1000))
    assert carry_out(gate, ask(gate, "give_store_credit", **ALL)).amount_minor == 6090
    assert "above_balance" in codes(refund("c-2", 1))


@pytest.mark.parametrize("owner", [{"id": "cus-2", "email": "customer@example.com"}, {"id": "CUS-1"}, {}, None])
def test_an_order_of_another_customer_or_of_nobody_looks_like_one_that_does_not_exist(gate, owner):
    run = run_on(gate, ticket(customer=owner), read=False)
    seen = []
    for id in ("o-1001", "o-404"):
        receipt = gate.read(run, "get_order_details", order_id=id)
        action = gate.propose(run, "refund_items", {"order_id": id, "lines": units(mug=1)})
        seen.append((receipt.outcome, receipt.output, action.state, reason(action, "no_order").detail))
    assert seen[0] == seen[1] and seen[0][:3] == ("empty", None, "refused")
    assert gate.read(run, "find_orders").outcome == "empty"


@pytest.mark.parametrize(
    ("subject", "case", "outcome"),
    [
        ({"email": "Customer@EXAMPLE.com"}, None, "ok"),
        ({"customer_id": "cus-2"}, {"id": "cus-1"}, "empty"),
        ({}, None, "errored"),
    ],
)
def test_the_runs_subject_names_its_customer_ahead_of_its_case(gate, subject, case, outcome):
    run = run_on(gate, TicketFactory(customer=case), read=False, subject=subject)
    assert gate.read(run, "get_order_details", order_id="#1001").outcome == outcome


@pytest.mark.parametrize(
    ("input", "code", "advice"),
    [
        ({"order_id": "o-9"}, "read_not_made", 'get_order_details with {"order_id": "o-9"}'),
        ({"lines": units(cup=1)}, "unknown_line", '["mug", "teapot"]'),
        ({"lines": units(mug=4)}, "above_balance", '{"id": "mug", "quantity": 3}'),
        ({"lines": units(mug=1) * 2}, "invalid_input", "each line once"),
        ({"lines": units(mug=-1)}, "invalid_input", "quantity"),
        ({"lines": []}, "invalid_input", "shipping"),
        ({"amount_minor": 1}, "chosen_by_gate", "order_id, lines, shipping"),
    ],
)
def test_a_refusal_tells_the_agent_how_to_mend_it(gate, input, code, advice):
    action = ask(gate, **input)
    assert action.state == "refused" and advice in reason(action, code).detail


def test_an_unreadable_price_stops_money_but_not_a_replacement(gate):
    order = {"lines": [line("mug", 3, 12.0)]}
    action = ask(gate, order=order)
    assert (action.state, gaps(action)) == ("refused", {"order.lines[0].unit_minor": "malformed"})
    assert codes(ask(gate, "replace_items", order=order)) == {"needs_approval"}


@pytest.mark.parametrize(
    ("change", "state"),
    [
        ({"status": "delivered"}, "done"),
        ({"cancelled": True}, "void"),
        ({"refunds": [{"amount_minor": 100}]}, "void"),
        (
            {"tenders": [tender("card-o-1001", 5090, status="disputed"), tender("gift-o-1001", 2000, "gift_card")]},
            "void",
        ),
    ],
)
def test_the_recheck_compares_only_what_a_refund_rests_on(gate, change, state):
    action = gate.approve(ask(gate, order={"status": "shipped"}))
    post(gate, ticket(**{"status": "shipped"} | change))
    gate.work()
    assert fresh(action).state == state
    assert bool(gate.paid()) == (state == "done")


@pytest.mark.parametrize(("status", "state"), [("Delivered", "done"), ("cancelled", "void")])
def test_delivery_does_not_void_the_stores_refund_either(gate, status, state):
    case = CaseFactory(order=OrderFactory(status="shipped"), decide=False)
    action = gate.approve(gate.propose(gate.run_on(case), "refund", {"amount_minor": 500}))
    post(gate, case | {"order": case["order"] | {"status": status}})
    gate.work()
    assert fresh(action).state == state


def test_a_cancellation_with_no_refund_says_what_to_add_and_is_void_once_the_order_ships(gate):
    action = gate.propose(run_on(gate), "cancel_order", {"order_id": "#1002"})
    advice = 'refund_items with {"order_id": "o-1002", "lines": [{"id": "kettle", "quantity": 1}], "shipping": true}'
    assert advice in reason(action, "cancelled_unrefunded").detail
    gate.approve(action)
    post(gate, TicketFactory(orders=[OpenOrderFactory(status="shipped")]))
    gate.work()
    assert (fresh(action).state, sandbox.records(gate.slug)) == ("void", [])


def test_a_small_refund_runs_alone_within_the_window_and_the_customers_budget(gate):
    gate.load(
        SHOP + "tools.refund_items.alone = true\nbudgets.EUR = {per_action=3000, per_day=9000, per_customer=3000}"
    )

    def refund(id, **order):
        return ask(gate, case_id=id, order={"id": id} | order, order_id=id)

    assert codes(refund("o-1", created_at=ago(days=31))) == {"outside_window"}
    assert refund("o-2").state == "permitted"
    assert reason(refund("o-3"), "over_budget").about == "per_customer"
    gate.work()
    assert gate.paid() == [("gift-o-2", 2000), ("card-o-2", 400)]


def test_a_reviewer_may_approve_their_own_lowering_of_a_quantity_but_no_raising(gate):
    gate.load(SHOP + "review.self_lowering = true")

    def amended(action, **lines):
        input = record_of(action).input | {"lines": units(**lines)}
        return amendments.amend(action=action, seal=action.seal, input=input, actor=gate.actor("reviewer"))

    carry_out(gate, amended(ask(gate), mug=1))
    assert gate.paid() == [("gift-o-1001", 1200)]
    with refused("self_approval"):
        gate.approve(amended(ask(gate, case_id="t-2", lines=units(teapot=1)), mug=1))


def test_a_case_is_found_by_any_order_and_erased_by_its_customer_and_the_balance_outlives_it(gate):
    posted = {"Case_ID": "t-1", "decide": False, "Customer": {"ID": "cus-1", "Email": "Customer@example.com"}}
    posted["orders"] = [ShopOrderFactory(), {key.upper(): value for key, value in OpenOrderFactory().items()}]
    run = run_on(gate, posted, read=False)
    for term in ("o-1002", "#1001", "card-o-1002", "CUSTOMER@example.com"):
        assert Case.objects.filter(terms__key__in=documents.term_keys(gate.workspace, term)).count() == 1
    gate.read(run, "get_order_details", order_id="o-1001")
    carry_out(gate, gate.propose(run, "refund_items", {"order_id": "o-1001", "lines": units(mug=2)}))
    operator = gate.actor("operator")
    erasure.erase(erasure.of_customer("CUSTOMER@example.com", operator), actor=operator)
    assert erasure.mentions("cus-1", gate.workspace) == []
    assert "above_balance" in codes(ask(gate, case_id="t-2"))
    carry_out(gate, ask(gate, case_id="t-3", lines=units(mug=1)))
    assert gate.paid()[2:] == [("card-o-1001", 1200)]
    assert gate.findings() == []


def test_the_manuals_order_is_readable(gate):
    manual = (Path(__file__).parents[3] / "docs/reference/orders.md").read_text()
    posted = json.loads(manual.split("```json")[2].partition("```")[0])
    action = gate.propose(run_on(gate, posted), "refund_items", {"order_id": "#1001", "lines": units(mug=3)})
    assert (action.state, action.amount_minor, gaps(action)) == ("waiting", 3600, {})
