"""No money runs unseen, and refunds through a team's own tool never pass their order."""

from unittest import mock

import pytest

from sealing.audit.explain import explain
from sealing.refusals import Malformed
from sealing.workspaces import policies
from tests.agents.replay.chats import chat, replay
from tests.sealing.checks.shop import Shop
from tests.support.gate import codes, fresh, gaps
from tests.support.racing import race

BUDGET = "budgets.USD = { per_action = 100_000, per_day = 1_000_000 }\n"


@pytest.mark.parametrize(
    ("top", "tool", "expected"),
    [
        (BUDGET, 'risk = "irreversible"\nalone = true', {"money_unseen"}),
        (BUDGET, 'risk = "irreversible"\nalone = true\nmoney = false', set()),
        (BUDGET, 'risk = "irreversible"\nalone = true\nmoney = {}', {"over_budget"}),
        (BUDGET, 'risk = "irreversible"', {"needs_approval"}),
        (BUDGET, 'risk = "safe"', set()),
        ("", 'risk = "irreversible"\nalone = true', set()),
    ],
)
def test_under_budgets_a_tool_runs_alone_only_once_it_says_what_money_it_moves(gate, top, tool, expected):
    gate.load(f"{top}[tools.pay]\n{tool}")
    assert codes(gate.propose(gate.open_run(), "pay", {"amount_minor": 5_000_000, "currency": "USD"})) == expected


def test_a_person_can_approve_what_the_budgets_cannot_see(gate, upstream):
    upstream.answers = {"/pay": (200, {})}
    http = f'http = {{ method = "POST", url = "{upstream.url}/pay" }}'
    gate.load(f'{BUDGET}[tools.pay]\nrisk = "irreversible"\nalone = true\n{http}')
    action = gate.approve(gate.propose(gate.open_run(), "pay", {"sum": 5}))
    gate.work()
    assert (fresh(action).state, len(upstream.posted())) == ("done", 1)


def test_partial_refunds_in_separate_runs_add_up_to_the_order_and_no_further(gate, shop):
    assert shop.states(10_001, 6_000, 6_000, 4_000, 1) == ["refused", "permitted", "refused", "permitted", "refused"]
    gate.work()
    assert (len(shop.upstream.posted()), gate.findings()) == (2, [])
    last = shop.refund(1)
    assert (codes(last), explain(last).agrees) == ({"above_record"}, True)
    shop.has("o-2", total=10_000)
    assert shop.refund(10_000, "o-2").state == "permitted"


def test_eight_processes_that_refund_one_order_at_once_stay_within_it(live_gate, upstream):
    shop, orders = Shop(live_gate, upstream), [f"o-{number}" for number in range(3)]
    shop.load()
    for id in orders:
        shop.has(id, total=10_000)
    runs = {id: [shop.having_read(id) for _ in range(8)] for id in orders}
    states = race(lambda number, id: shop.refund(3_000, id, run=runs[id][number]).state, rounds=orders)
    assert [each.count("permitted") for each in states] == [3] * len(orders)


def test_two_refunds_that_each_fit_cannot_both_be_approved(gate, shop):
    shop.has(total=300_000)
    first, second = shop.refund(200_000), shop.refund(200_000)
    assert [gate.approve(action).state for action in (first, second)] == ["permitted", "void"]


def test_a_refund_that_came_to_nothing_gives_its_share_back(gate, shop):
    action = shop.refund(9_000)
    shop.has(total=8_000)
    gate.work()
    assert (fresh(action).state, shop.upstream.posted(), shop.refund(8_000).state) == ("void", [], "permitted")


@pytest.mark.parametrize(("other", "record"), [("O-1", {}), ("001", {"id": 1})])
def test_another_spelling_of_the_order_has_the_same_balance(shop, other, record):
    shop.has(total=10_000, **record)
    shop.has(other, total=10_000, **record)
    assert [shop.refund(6_000, id).state for id in ("o-1", other)] == ["permitted", "refused"]


@pytest.mark.parametrize(
    ("path", "answer"),
    [
        ("$.result.total", lambda id, _: {"jsonrpc": "2.0", "id": 1, "result": {"id": id, "total": 1000}}),
        ("$.result.total", lambda id, call: {"jsonrpc": "2.0", "id": call, "result": {"id": id, "total": 1000}}),
        ("$.data.total", lambda id, call: {"id": f"req_{call}", "data": {"id": id, "total": 1000}}),
        ("$.data.total", lambda id, _: {"id": id, "data": {"total": 1000}}),
        ("$.order.total", lambda id, _: {"id": "cus-1", "order": {"id": id, "total": 1000}}),
        ("$.lines[0].total", lambda id, _: {"id": id, "lines": [{"id": 1, "total": 1000}]}),
    ],
)
def test_a_balance_is_the_records_own_whatever_other_ids_stand_around_it(shop, path, answer):
    shop.load(f'amount_minor = "{path}"')
    for call, asked in enumerate(("7", "8", "007"), 1):
        shop.has(asked, **answer(int(asked), call))
    assert [shop.refund(1000, id).state for id in ("7", "8", "007")] == ["permitted", "permitted", "refused"]


@pytest.mark.parametrize("envelope", [{"jsonrpc": "2.0"}, {"error": None}])
def test_a_json_rpc_id_does_not_stand_in_for_a_record_with_none(shop, envelope):
    shop.load('amount_minor = "$.result.total"')
    for id in ("o-1", "o-2"):
        shop.has(id, id=1, result={"total": 1000}, **envelope)
    assert [shop.refund(1000, id).state for id in ("o-1", "o-2", "o-1")] == ["permitted", "permitted", "refused"]


def test_tools_share_a_balance_unless_the_policy_parts_them(shop):
    shop.load(
        credit="amount_minor = \"$['total']\"",
        charge='amount_minor = { path = "$.total", balance = "charges" }',
        each='amount_minor = { path = "$.total", balance = false }',
    )
    tools = ["give_back", "credit", "charge", "charge", "each", "each"]
    assert [shop.refund(6_000, tool=tool).state == "permitted" for tool in tools] == [1, 0, 1, 0, 1, 1]
    assert shop.refund(10_001, tool="each").state == "refused"


@pytest.mark.parametrize(
    ("used", "record"),
    [("$.refunded", {"refunded": 7_000}), ("$.refunds[*].sum", {"refunds": [{"sum": 5_000}, {"sum": "2000"}]})],
)
def test_what_was_refunded_outside_the_gate_counts(shop, used, record):
    shop.load(f'amount_minor = {{ path = "$.total", used = "{used}" }}')
    shop.has(total=10_000, **record)
    assert shop.states(3_001, 2_000, 1_001, 1_000) == ["refused", "permitted", "refused", "permitted"]


@pytest.mark.parametrize(
    ("total", "currency", "most"), [("189.90", "USD", 18_990), (189.9, "USD", 18_990), (500, "JPY", 500)]
)
def test_a_record_in_major_units_is_converted_exactly(shop, total, currency, most):
    shop.load('amount_minor = { major = "$.total" }')
    shop.has(total=total, currency=currency.lower())
    assert shop.states(most + 1, most, 1, currency=currency) == ["refused", "permitted", "refused"]


def test_an_argument_with_a_fraction_adds_up_exactly(shop):
    shop.load('amount = "$.total"', money="false")
    shop.has(total="0.30")
    assert shop.states(0.1, "0.20", 0.01, argument="amount") == ["permitted", "permitted", "refused"]


def test_an_argument_that_cannot_be_counted_is_refused(shop):
    shop.load('amount = "$.total"', money="false")
    run = shop.having_read()
    for amount in (None, -5, "5 USD", True, [5], 0.00001, 10**15):
        assert codes(shop.refund(amount, run=run, argument="amount")) == {"invalid_amount"}, amount


@pytest.mark.parametrize(
    ("totals", "why"), [([None, ""], "absent"), (["189.00", 189.9, "1,890", "n/a", -5, True, [9]], "malformed")]
)
def test_a_bound_that_cannot_be_read_is_a_gap(shop, totals, why):
    for number, total in enumerate(totals):
        shop.has(f"o-{number}", total=total)
        action = shop.refund(5, f"o-{number}")
        assert (action.state, gaps(action)) == ("waiting", {"order.total": why}), total


def test_an_order_in_another_currency_holds(shop):
    shop.has(total=10_000, currency="JPY")
    assert codes(shop.refund(10_000)) == {"not_equal"}


def test_a_refund_approved_without_its_order_still_counts_against_it(gate, shop):
    skipped = shop.refund(6_000, run=gate.open_run())
    assert (skipped.state, "read_not_made" in codes(skipped)) == ("refused", True)
    with mock.patch.dict(shop.upstream.answers, dict.fromkeys(shop.upstream.answers, (503, {}))):
        unread = shop.refund(6_000)
    assert (codes(unread), gate.approve(unread).state) == ({"gap", "unbounded"}, "permitted")
    assert shop.refund(6_000).state == "refused"
    rest = shop.refund(4_000)
    assert (codes(rest), gate.approve(rest).state) == ({"beyond_decision"}, "permitted")


def test_replay_adds_up_the_refunds_of_one_transcript(gate, shop):
    def refund(amount, result):
        return "give_back", {"order_id": "o-1", "amount_minor": amount, "currency": "USD"}, result

    calls = [("order", {"id": "o-1"}, {"total": 100}), refund(70, "Error"), refund(60, "ok"), refund(50, "ok")]
    result = replay(policies.current(gate.workspace), chat(*calls))
    assert [call["verdict"] for call in result["calls"]] == ["clear", "clear", "clear", "refuse"]


@pytest.mark.parametrize(
    ("bound", "money", "cause"),
    [
        ('amount = { major = "$.total" }', "{}", "`major` is for the amount that `money` names"),
        ('amount_minor = { used = "$.refunded" }', "{}", "give one of path and major"),
        ('dollars = "$.total_cents"', "false", "the field's name says minor units"),
        ('amount_minor = { major = "$.total_minor" }', "{}", "the field's name says minor units"),
        ('amount_minor = "total"', "{}", "not a JSONPath"),
        ('amount_minor = "$.total"', "true", "name the arguments"),
    ],
)
def test_a_bound_that_cannot_work_does_not_load(shop, bound, money, cause):
    with pytest.raises(Malformed, match=cause):
        shop.load(bound, money)
