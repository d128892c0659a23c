"""The rail's reads, called directly."""

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from cases.orders.pricing import total_of
from cases.rails.orders import NoSuchOrder
from cases.rails.shopify.amounts import from_shopify, to_shopify
from cases.store.settings import rail_of
from reviewapp import doctor
from sealing.refusals import Unavailable, Unreadable
from sealing.workspaces import policies
from tests.support.gate import refused
from tests.support.shopify.books import CARD, Item, Transaction
from tests.support.shopify.server import Fault


def bag(amount, currency="EUR"):
    return {"presentmentMoney": {"amount": amount, "currencyCode": currency}}


def test_an_order_is_read_in_the_money_that_the_customer_paid(rail, order):
    read = rail.read_order("default", order.id)
    mug = {"id": order.items[0].id, "title": "Mug", "quantity": 3, "unit_minor": 1200}
    assert read["lines"][0] == mug | {"discount_minor": 100, "tax_minor": 665}
    assert (read["currency"], read["shipping"]) == ("EUR", {"amount_minor": 490, "tax_minor": 93})
    assert [(each["kind"], each["amount_minor"], each["status"], each["destination"]) for each in read["tenders"]] == [
        ("gift_card", 1000, "captured", "Gift Card"),
        ("card", 7225, "captured", "•••• 4242"),
    ]
    assert read["customer"] == {"id": order.customer, "email": order.email}


@pytest.mark.parametrize(("currency", "included"), [("EUR", True), ("JPY", False), ("KWD", True)])
def test_an_order_and_its_refunds_add_up_as_in_the_shops_books(rail, shopify, currency, included):
    item = Item("Mug", 3, 1201, discount=7, tax=333)
    order = shopify.order(item, shipping=490, shipping_tax=78, currency=currency, taxes_included=included)
    order.refund({item.id: 2}, shipping=True)
    read = rail.read_order("default", order.name)
    (given,) = read["refunds"]
    assert total_of(read) == order.total
    assert given["lines"][0]["amount_minor"] + given["shipping_minor"] == given["amount_minor"]
    assert given["amount_minor"] == order.paid_back()[CARD]


@pytest.mark.parametrize("bad", [bag(12.5), bag("1e3"), bag("-1.0"), bag("0.005"), bag("NaN"), bag("1.0", "USD")])
def test_an_amount_that_is_not_exact_is_unreadable(bad):
    with pytest.raises(Unreadable):
        from_shopify(bad, "EUR")


def test_amounts_are_sent_in_major_units():
    assert [to_shopify(1000, currency) for currency in ("EUR", "JPY", "KWD")] == ["10.00", "1000", "1.000"]


def test_a_pending_refund_and_store_credit_count_and_a_failed_refund_does_not(rail, order):
    mug = order.items[0].id
    for status in ("FAILURE", "PENDING"):
        order.refund({mug: 1}, shares=[(order.payments[1], 1388)], statuses={CARD: status})
    order.refund({mug: 1}, credit=1300)
    given = rail.read_order("default", order.id)["refunds"]
    assert [(each["kind"], each["amount_minor"], len(each["tenders"])) for each in given] == [
        ("refund", 1388, 1),
        ("credit", 1300, 0),
    ]


def test_an_authorisation_is_pending_until_its_capture_takes_its_place(rail, shopify):
    held = Transaction("AUTHORIZATION", CARD, 500)
    order = shopify.order(Item("Mug", 1, 500), payments=[Transaction("SALE", CARD, 500, "FAILURE"), held])

    def tenders():
        return [(each["payment_ref"], each["status"]) for each in rail.read_order("default", order.id)["tenders"]]

    assert tenders() == [(held.id, "pending")]
    order.payments.append(capture := Transaction("CAPTURE", CARD, 500, parent=held))
    assert tenders() == [(capture.id, "captured")]
    order.disputes.append("NEEDS_RESPONSE")
    assert tenders() == [(capture.id, "disputed")]


def test_every_page_is_read_and_a_lost_one_fails_the_read(rail, shopify):
    order = shopify.order(*(Item(f"Card {number}", 1, 100) for number in range(30)))
    order.refund({item.id: 1 for item in order.items[:12]}, shares=[(order.payments[0], 100)] * 12)
    read = rail.read_order("default", order.id)
    assert (len(read["lines"]), len(read["refunds"][0]["lines"]), read["refunds"][0]["amount_minor"]) == (30, 12, 1200)
    shopify.fail("node", Fault.LOSE_REPLY)
    with pytest.raises(Unavailable):
        rail.read_order("default", order.id)


def test_an_order_is_found_by_its_exact_name_or_its_number(rail, shopify, order):
    shopify.order(Item("Mug", 1, 100), name="#10011")
    for name in ("#1001", " 1001", order.id.rpartition("/")[2]):
        assert rail.read_order("default", name)["id"] == order.id


@pytest.mark.parametrize("name", ["100", "#", 'x" OR name:"1001', "1001\\", "gid://shopify/Order/x"])
def test_a_name_that_only_resembles_an_orders_finds_none(rail, order, name):
    with pytest.raises(NoSuchOrder):
        rail.read_order("default", name)


def test_a_customer_gets_only_their_own_orders_newest_first(rail, shopify, order):
    older = shopify.order(Item("Mug", 1, 100), days_ago=3, fulfilment="DELIVERED", email="Anna@example.com")
    shopify.order(Item("Mug", 1, 100), email="hanna@example.com", customer="gid://shopify/Customer/2")
    for customer in ({"email": "anna@example.com"}, {"id": order.customer}):
        found = rail.orders_of("default", customer)
        assert [(each["id"], each["status"]) for each in found] == [(order.id, "open"), (older.id, "delivered")]
    assert rail.orders_of("default", {"email": 'x" OR email:"anna'}) == []
    assert shopify.searches[-1] == r'email:"x\" OR email:\"anna"'
    with pytest.raises(Unavailable, match="gid://shopify/Customer"):
        rail.orders_of("default", {"id": "7001 OR 2"})


def test_an_old_order_is_hidden_without_the_scope_for_it(rail, shopify):
    old = shopify.order(Item("Mug", 1, 100), days_ago=61)
    with pytest.raises(NoSuchOrder):
        rail.read_order("default", old.id)
    assert "60 days" in rail.probe("default")[0]
    shopify.scopes.add("read_all_orders")
    assert (rail.read_order("default", old.id)["name"], rail.probe("default")) == (old.name, [])


@pytest.mark.parametrize("fault", [Fault.ERRORS_BESIDE_DATA, Fault.GARBLE_REPLY, Fault.BAD_GATEWAY])
def test_any_error_fails_a_read(rail, shopify, order, fault):
    shopify.fail("order", fault)
    with pytest.raises(Unavailable):
        rail.read_order("default", order.id)


def test_a_read_waits_until_the_shop_has_points_for_it(rail, shopify, order):
    rail.probe("default")
    shopify.available, shopify.restore_rate = -1000, 10_000
    assert rail.read_order("default", order.id)["id"] == order.id
    assert shopify.requests.count("order") > 1
    shopify.fail("order", Fault.THROTTLE, times=3)
    with pytest.raises(Unavailable, match="throttling"):
        rail.read_order("default", order.id)


def test_a_token_is_reused_until_it_expires(rail, shopify, order):
    rail.read_order("default", order.name)
    assert len(shopify.tokens) == 1
    with time_machine.travel(timezone.now() + timedelta(hours=25)):
        rail.read_order("default", order.name)
    assert len(shopify.tokens) == 2


def test_a_fixed_token_needs_no_grant(gate, shopify, order):
    gate.load(shopify.policy('access_token = "SHOPIFY_TOKEN"'))
    assert rail_of(policies.current(gate.workspace)).read_order("default", order.id)["name"] == order.name
    assert shopify.tokens == {}


def test_a_probe_names_what_is_wrong(rail, shopify, monkeypatch):
    shopify.scopes = {"read_orders"}
    with pytest.raises(Unavailable, match="write_orders, read_customers"):
        rail.probe("default")
    monkeypatch.setenv("COUNTERFOIL_DEFAULT_SHOPIFY_CLIENT_SECRET", "wrong")
    with pytest.raises(Unavailable, match="no access token"):
        rail.probe("default")


@pytest.mark.parametrize("shop", ["acme.example", "http://acme.myshopify.com", "acme.myshopify.com@acme.example"])
def test_a_policy_may_name_only_a_shops_own_address(gate, shop):
    with refused("invalid_policy"):
        gate.load(f'extends = "shopify-store"\n[shopify]\nshop = "{shop}"')


def test_a_policy_on_shopify_must_name_its_shop(gate):
    with refused("invalid_policy"):
        gate.load('extends = "shop"\n[store]\nrail = "shopify"')


def test_doctor_tells_of_the_sixty_days(rail):
    assert any("60 days" in str(finding) for finding in doctor.examine())
