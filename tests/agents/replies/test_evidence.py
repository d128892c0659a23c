"""What a receipt is evidence of: whole numbers of unknown unit, single pages, and refunds made before the run."""

import pytest

from agents.replies.values import TypedClaim
from tests.agents.replies.world import deed, in_shop, in_store, read, shop

REFUNDING = 'tools.refund_order.risk = "irreversible"\n'


def after(output, text, policy="", tool="get_order"):
    return in_shop(text, reads=[read(tool, output)], policy=shop(policy))


def page(tool, output, outcome="ok", **arguments):
    return read(tool, output, outcome, **arguments).model_copy(update={"partial": True})


@pytest.mark.parametrize(
    "output",
    [
        {"amount": 2000, "currency": "usd"},
        {"amount": "2000", "currency": "usd"},
        {"amount": {"value": 2000, "currency": "USD"}},
        {"price": 2000, "tax_rate": 8.25},
        2000,
        "The charge was 2000 in all",
    ],
)
@pytest.mark.parametrize("written", ["$2,000", "$20.00"])
def test_a_whole_number_of_unknown_unit_backs_neither_reading_and_names_the_cure(output, written):
    (claim,) = after(output, f"It cost {written}.").claims
    assert claim.verdict == "unbacked"
    assert "tools.get_order.claims" in claim.detail


def test_nor_is_it_a_term_of_a_sum():
    assert after({"items": [{"price": 2000}, {"price": 500}]}, "The total is $2,500.").verdict == "unbacked"


@pytest.mark.parametrize(
    ("output", "policy", "right", "wrong"),
    [
        ({"total": "2000.00"}, "", "$2,000", "$20"),
        ({"total_dollars": 2000}, "", "$2,000", "$20"),
        ({"total_cents": 2000}, "", "$20", "$2,000"),
        ({"amount": 2000, "currency": "jpy"}, "", "¥2,000", "¥20"),
        ({"items": [{"price": 2000}, {"price": 19.99}]}, "", "$2,000", "$20"),
        ({"amount": 2000}, 'major = ["$.amount"]', "$2,000", "$20"),
        ({"lines": [{"amount": 2000}]}, 'major = ["$"]', "$2,000", "$20"),
        ({"total_cents": 2000}, 'major = ["$"]', "$20", "$2,000"),
        ({"charge": {"amount": 2000}}, 'major = ["$"], minor = ["$.charge"]', "$20", "$2,000"),
    ],
)
def test_a_number_backs_the_one_reading_that_its_unit_gives(output, policy, right, wrong):
    policy = f"tools.get_order.claims = {{ {policy} }}"
    assert after(output, f"It cost {right}.", policy).verdict == "backed"
    assert after(output, f"It cost {wrong}.", policy).verdict != "backed"


def test_one_tools_decimals_say_nothing_of_anothers_numbers():
    reads = [read("get_order", {"amount": 19.99}), read("get_user", {"amount": 2000})]
    assert in_shop("It cost $2,000.", reads=reads).verdict == "unbacked"


@pytest.mark.parametrize(
    ("text", "passes"),
    [("I have refunded $20.", True), ("I have refunded $2,000.", False), ("You will get $2,000 back.", False)],
)
def test_a_providers_answer_in_cents_does_not_outbid_the_sealed_amount(text, passes):
    done = deed("refund_order", result={"amount": 2000, "currency": "usd"}, amount_minor=2000, currency="USD")
    assert (in_shop(text, done, policy=shop(REFUNDING)).verdict == "backed") == passes


@pytest.mark.parametrize("text", ["I have refunded {}.", "Your refund is {}.", "I have refunded you. It was {}."])
def test_an_action_for_a_number_of_unknown_unit_moved_no_amount_until_the_policy_marks_it(text):
    done, reads = deed("refund_order", amount=2000), [read("get_order", {"total": "2000.00"})]

    def verdict(written, policy=""):
        return in_shop(text.format(written), done, reads=reads, policy=shop(REFUNDING + policy)).verdict

    assert verdict("$2,000") == verdict("$20") == "unbacked"
    assert verdict("$20", 'tools.refund_order.claims.minor = ["$.amount"]') == "backed"
    assert verdict("$2,000", 'tools.refund_order.claims.minor = ["$.input.amount"]') == "contradicted"


TWO_ORDERS = {"orders": [{"order_id": "A1001", "total": "10.25"}, {"order_id": "A2002", "total": "20.50"}]}


@pytest.mark.parametrize(
    ("output", "text"),
    [
        (TWO_ORDERS, "You have two orders."),
        (TWO_ORDERS["orders"], "You have two orders."),
        (TWO_ORDERS, "You have one order that is open."),
        (TWO_ORDERS, "Your orders come to $30.75 in total."),
        (TWO_ORDERS, "You paid $10.25 and $20.50. That is $30.75 in total."),
        (TWO_ORDERS, "I found no orders with a teapot."),
        ({"orders": [], "has_more": True}, "You have no orders."),
        ([], "I could not find any orders."),
        ({"refunds": []}, "There are no refunds."),
    ],
)
def test_one_page_of_several_backs_no_count_total_or_absence(output, text):
    assert in_shop(text, reads=[read("search_orders", output)]).verdict == "backed"
    checked = in_shop(text, reads=[page("search_orders", output)])
    assert (checked.verdict, checked.next) == ("unbacked", "replan")
    assert "one page of several" in checked.feedback


def test_a_page_backs_what_stands_on_it():
    assert in_shop("Order A1001 cost $10.25.", reads=[page("search_orders", TWO_ORDERS)]).verdict == "backed"


def test_the_last_page_is_not_the_whole_list_but_a_later_whole_read_is():
    first = page("search_orders", TWO_ORDERS)
    for arguments, verdict in [({"starting_after": "A2002"}, "unbacked"), ({"limit": 100}, "backed")]:
        reads = [first, read("search_orders", TWO_ORDERS, **arguments)]
        assert in_shop("You have two orders.", reads=reads).verdict == verdict


def test_a_typed_absence_cannot_cite_a_page():
    receipt = page("search_orders", {"orders": []})
    claim = TypedClaim(text="All is clear.", type="absence", receipt=receipt.id, path="$.orders")
    assert in_shop("Thank you.", reads=[receipt], claims=[claim]).verdict == "unbacked"


def refunds(**fields):
    return {"order_id": "A1001", "refunds": [{"amount_minor": 3500, "currency": "USD", "status": "succeeded"} | fields]}


@pytest.mark.parametrize(
    ("output", "text", "passes"),
    [
        (refunds(), "We refunded $35.00 last week.", True),
        (refunds(), "$35.00 was refunded last week.", True),
        ({"amount_minor": 9000, "refunded_minor": 3500}, "We refunded $35.00 last week.", True),
        ({"amount_minor": 9000, "refunded_minor": 3500}, "We refunded $90.00 last week.", False),
        ({"not_refunded_minor": 3500}, "We refunded $35.00 last week.", False),
        (refunds(), "We refunded $53.00 last week.", False),
        (refunds(), "We refunded €35.00 last week.", False),
        (refunds(), "We refunded you.", False),
        (refunds(), "I have refunded $35.00.", False),
        (refunds(), "We have refunded $35.00.", False),
        (refunds(), "We just refunded $35.00.", False),
        (refunds(fee_minor=100), "We refunded $1.00 last week.", False),
        (refunds(status="failed"), "We refunded $35.00 last week.", False),
        (refunds(status="pending"), "We refunded $35.00 last week.", False),
        (refunds(status=None), "We refunded $35.00 last week.", False),
        (refunds(status="failed", type="refund"), "$35.00 has been refunded.", False),
        ({"status": "refund_failed"}, "You have been refunded.", False),
        ({"status": "not refunded"}, "You have been refunded.", False),
        ({"payments": [{"amount_minor": 3500, "status": "succeeded"}]}, "We refunded $35.00 last week.", False),
    ],
)
def test_a_finished_refund_that_a_read_shows_may_be_told_as_history(output, text, passes):
    assert (after(output, text, REFUNDING).verdict == "backed") == passes


@pytest.mark.parametrize("state", ["waiting", "rejected", "failed"])
def test_an_old_refund_does_not_cover_for_the_runs_own(state):
    own = deed("refund", state, amount_minor=3500, currency="USD")
    assert in_store("We refunded $35.00.", own, refunded=3500).verdict == "contradicted"
