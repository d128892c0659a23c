"""Invented orders with lines and tenders, as a host would post them, and runs on them."""

from factory import DictFactory, LazyAttribute, LazyFunction

from cases.intake import documents
from cases.workflow.runs import attach
from ledger import payloads
from sealing.actions.records import record_of
from tests.support.factories import ago
from tests.support.gate import fresh

SHOP = 'extends = "shop"\n'


def customer():
    return {"id": "cus-1", "email": "customer@example.com"}


def line(id, quantity, unit_minor, **rest):
    return {"id": id, "title": id.title(), "quantity": quantity, "unit_minor": unit_minor} | rest


def tender(payment_ref, amount_minor, kind="card", **rest):
    return {"payment_ref": payment_ref, "kind": kind, "amount_minor": amount_minor, "status": "captured"} | rest


def units(**quantities):
    """An agent's `lines`: units(mug=2) names two units of the line `mug`."""
    return [{"id": id, "quantity": quantity} for id, quantity in quantities.items()]


class ShopOrderFactory(DictFactory):
    """Three mugs at 12.00, a teapot at 30.00 and 4.90 of shipping: 70.90 EUR with tax, 20.00 of it by gift card."""

    id = "o-1001"
    name = LazyAttribute(lambda order: f"#{str(order.id).removeprefix('o-')}")
    customer = LazyFunction(customer)
    currency = "EUR"
    status = "delivered"
    created_at = LazyFunction(lambda: ago(days=5))
    taxes_included = True
    lines = LazyFunction(lambda: [line("mug", 3, 1200, tax_minor=575), line("teapot", 1, 3000, tax_minor=479)])
    shipping = LazyFunction(lambda: {"amount_minor": 490, "tax_minor": 78})
    tenders = LazyAttribute(
        lambda order: [tender(f"card-{order.id}", 5090), tender(f"gift-{order.id}", 2000, "gift_card")]
    )
    refunds = LazyFunction(list)


class OpenOrderFactory(ShopOrderFactory):
    """A kettle at 45.00 and 4.90 of shipping, paid by card and not yet shipped."""

    id = "o-1002"
    status = "open"
    created_at = LazyFunction(lambda: ago(days=1))
    lines = LazyFunction(lambda: [line("kettle", 1, 4500, tax_minor=718)])
    tenders = LazyAttribute(lambda order: [tender(f"card-{order.id}", 4990)])


class TicketFactory(DictFactory):
    """A case with those two orders, left to the host's own agent."""

    case_id = "t-1"
    decide = False
    customer = LazyFunction(customer)
    orders = LazyFunction(lambda: [ShopOrderFactory(), OpenOrderFactory()])
    evidence = LazyFunction(lambda: {"customer_message": "Two of the mugs arrived broken. Cancel my other order."})


def post(gate, ticket):
    return documents.take(document=ticket, actor=gate.actor("host"))[0]


def run_on(gate, ticket=None, *, read=True, **opening):
    """An outside agent's run on a ticket, with each of its orders read."""
    ticket = ticket or TicketFactory()
    case = post(gate, ticket)
    attach(run=(run := gate.open_run(**opening)), case=case, actor=gate.actor("host"))
    for order in ticket["orders"] if read else ():
        gate.read(run, "get_order_details", order_id=order["id"])
    return run


def carry_out(gate, action):
    gate.approve(action)
    gate.work()
    assert fresh(action).state == "done", payloads.read(fresh(action).detail)
    return fresh(action)


def reason(action, code):
    (found,) = (each for each in record_of(action).checks.reasons if each.code == code)
    return found
