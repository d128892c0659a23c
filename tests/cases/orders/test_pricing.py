from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cases.orders import pricing
from cases.orders.posted import read_order
from cases.orders.pricing import Balance
from tests.support.orders import ShopOrderFactory, line, tender, units


def gaps(**changes):
    return {gap["name"]: gap["why"] for gap in read_order(ShopOrderFactory(**changes)).get("unreadable", ())}


@st.composite
def orders(draw):
    included, lines = draw(st.booleans()), []
    for index in range(draw(st.integers(1, 4))):
        quantity, unit = draw(st.integers(1, 7)), draw(st.integers(0, 9) | st.integers(0, 10**7))
        lines.append(line(f"l{index}", quantity, unit, discount_minor=draw(st.integers(0, quantity * unit))))
    prices = [each["quantity"] * each["unit_minor"] - each["discount_minor"] for each in lines]
    discount, postage = draw(st.integers(0, sum(prices))), draw(st.integers(1, 2000))
    for each, price, share in zip(lines, prices, pricing.share_out(discount, prices), strict=True):
        each["tax_minor"] = draw(st.integers(0, price - share))
    shipping = {"amount_minor": postage, "tax_minor": draw(st.integers(0, postage))}
    tax = sum(each["tax_minor"] for each in (*lines, shipping))
    total = sum(prices) - discount + postage + (0 if included else tax)
    cuts = sorted({0, total, *draw(st.lists(st.integers(0, total), max_size=3))})
    kinds = st.sampled_from(["card", "gift_card", "store_credit", "other"])
    tenders = [tender(f"t{n}", cuts[n + 1] - cuts[n], draw(kinds)) for n in range(len(cuts) - 1)]
    currency = draw(st.sampled_from(["JPY", "EUR", "KWD"]))
    facts = {"lines": lines, "shipping": shipping, "tenders": tenders, "discount_minor": discount}
    return read_order(ShopOrderFactory(currency=currency, taxes_included=included, **facts)), total, tax


@settings(max_examples=100, deadline=None)
@given(orders(), st.booleans(), st.booleans(), st.data())
def test_returning_everything_in_any_sequence_returns_exactly_what_was_paid(made, outside, credits, data):
    order, total, tax = made
    assert "unreadable" not in order
    paid = {each["payment_ref"]: each["amount_minor"] for each in order["tenders"]}
    back, credit, tax_back = Counter(), 0, 0
    to_return, shipping_due = {each["id"]: each["quantity"] for each in order["lines"]}, True
    meddled = outside

    def add(kind, amount, split, lines=(), shipping=0):
        shares = [{"payment_ref": ref, "amount_minor": share} for ref, share in split.items()]
        order["refunds"].append(
            {"kind": kind, "lines": lines, "shipping_minor": shipping, "tenders": shares, "amount_minor": amount}
        )
        back.update(split)

    while any(to_return.values()) or shipping_due:
        if outside and data.draw(st.booleans()):
            outside, ref = False, data.draw(st.sampled_from(sorted(paid)))
            amount = data.draw(st.integers(0, min(paid[ref] - back[ref], total - credit - back.total())))
            add("refund", amount, {ref: amount})
        asked = {id: data.draw(st.integers(0, left)) for id, left in to_return.items()}
        asked = {id: count for id, count in asked.items() if count}
        shipping = shipping_due and (not asked or data.draw(st.booleans()))
        if not (asked or shipping):
            asked = {id: left for id, left in to_return.items() if left}
        price = Balance(order).price(asked, shipping=shipping)
        parts = [*((each["amount_minor"], each["tax_minor"]) for each in price.lines), price.shipping]
        assert all(0 <= its_tax <= amount for amount, its_tax in parts)
        assert sum(amount for amount, _ in parts) == price.amount_minor
        if credits and data.draw(st.booleans()):
            credit += price.amount_minor
            add("credit", price.amount_minor, {}, price.lines, price.shipping.amount_minor)
        else:
            split = Balance(order).split(price.amount_minor)
            assert sum(split.values()) == price.amount_minor
            add("refund", price.amount_minor, split, price.lines, price.shipping.amount_minor)
        tax_back += sum(its_tax for _, its_tax in parts)
        to_return, shipping_due = (
            {id: n - asked.get(id, 0) for id, n in to_return.items()},
            shipping_due and not shipping,
        )
        assert all(back[ref] <= paid[ref] for ref in paid) and back.total() + credit <= total and tax_back <= tax

    assert back.total() + credit == total
    assert credit or back == Counter(paid)
    assert meddled or tax_back == tax


def test_an_orders_discount_is_shared_over_its_lines_to_the_cent():
    lines = [line(id, 1, 1000) for id in "abc"]
    order = read_order(ShopOrderFactory(lines=lines, discount_minor=100, shipping=None, tenders=[tender("t", 2900)]))
    assert [each["discount_minor"] for each in order["lines"]] == [33, 33, 34]


@pytest.mark.parametrize(("paid_outside", "last"), [(332, 668), (333, 667), (250, 667)])
def test_the_last_refund_makes_good_anothers_rounding_but_not_a_fee(paid_outside, last):
    refunds = [{"lines": units(a=1), "amount_minor": paid_outside}]
    lines = [line("a", 3, 400, discount_minor=200)]
    order = read_order(ShopOrderFactory(lines=lines, shipping=None, tenders=[tender("t", 1000)], refunds=refunds))
    assert Balance(order).price({"a": 2}, shipping=False).amount_minor == last


def test_digit_strings_letter_case_and_defaults_are_read():
    tenders = [{"payment_ref": 9, "amount_minor": "600", "status": "Captured", "kind": "Gift Card"}]
    raw = {
        "id": 7,
        "lines": [{"id": 1, "quantity": "2", "unit_minor": " 300"}],
        "tenders": tenders,
        "status": "Canceled",
    }
    order = read_order(raw, currency="jpy")
    assert "unreadable" not in order
    assert (order["id"], order["currency"], order["cancelled"]) == ("7", "JPY", True)
    assert Balance(order).tenders == [tender("9", 600, "gift_card", destination="9")]


@pytest.mark.parametrize(
    ("changes", "name", "why"),
    [
        ({"lines": [line("mug", 3, "12.00")]}, "lines[0].unit_minor", "malformed"),
        ({"lines": [line("mug", None, 1200)]}, "lines[0].quantity", "absent"),
        ({"lines": [line("mug", 1, 1), line("mug", 1, 1)]}, "lines[1].id", "malformed"),
        ({"lines": [line("mug", 1, 100, discount_minor=101)]}, "lines[0].discount_minor", "malformed"),
        ({"lines": ["mug"]}, "lines[0]", "malformed"),
        ({"tenders": None}, "tenders", "absent"),
        ({"tenders": [tender("t", 7089)]}, "tenders", "malformed"),
        ({"taxes_included": False}, "tenders", "malformed"),
        ({"taxes_included": "perhaps"}, "taxes_included", "malformed"),
        ({"total_minor": 1}, "total_minor", "malformed"),
        ({"discount_minor": 6601}, "discount_minor", "malformed"),
        ({"currency": "EURO"}, "currency", "malformed"),
        ({"shipping": 490}, "shipping", "malformed"),
        ({"refunds": [{"lines": units(mug=1)}]}, "refunds[0].amount_minor", "absent"),
        ({"refunds": [{"lines": units(cup=1), "amount_minor": 1}]}, "refunds[0].lines[0].id", "malformed"),
    ],
)
def test_a_fact_that_is_unreadable_or_does_not_add_up_is_a_gap(changes, name, why):
    assert gaps(**changes) == {name: why}
