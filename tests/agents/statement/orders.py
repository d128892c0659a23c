"""Two invented orders, and the inputs that the order tools would seal for them."""

import tomllib

from sealing.policy import Policy

SHOP = Policy.model_validate(
    tomllib.loads("""
    tools.get_order_details = { risk = "read", builtin = "shop.order" }
    tools.refund_items = { risk = "irreversible", builtin = "shop.refund" }
    tools.give_store_credit = { risk = "irreversible", builtin = "shop.credit" }
    tools.replace_items = { risk = "irreversible", builtin = "shop.replace" }
    tools.cancel_order = { risk = "irreversible", builtin = "shop.cancel" }
    """)
)
CARD = {"payment_ref": "pay-a", "kind": "card", "destination": "card-0000-4242"}
GIFT = {"payment_ref": "pay-b", "kind": "gift_card", "destination": "gift-0000-7781"}


def order(id, name, lines, tenders):
    keys = ("id", "title", "quantity", "unit_minor", "tax_minor")
    return {
        "id": id,
        "name": name,
        "currency": "USD",
        "status": "open",
        "cancelled": False,
        "lines": [dict(zip(keys, line, strict=True), discount_minor=0) for line in lines],
        "shipping": {"amount_minor": 500, "tax_minor": 0},
        "tenders": [tender | {"amount_minor": paid, "status": "captured"} for tender, paid in tenders],
        "refunds": [],
    }


def remedy(order, quantity, shares, shipping=0):
    line = order["lines"][0]
    tax = line["tax_minor"] * quantity // line["quantity"]
    amount = line["unit_minor"] * quantity + tax
    share = {"id": line["id"], "title": line["title"], "quantity": quantity, "amount_minor": amount, "tax_minor": tax}
    return {
        "order_id": order["id"],
        "order_name": order["name"],
        "lines": [share],
        "shipping": bool(shipping),
        "shipping_minor": shipping,
        "shipping_tax_minor": 0,
        "tenders": [tender | {"amount_minor": part} for tender, part in shares],
        "amount_minor": amount + shipping,
        "currency": "USD",
    }


FIRST = order(
    "ord-a",
    "#1001",
    [("l-1", "Blue Stoneware Mug", 3, 2000, 480), ("l-2", "Dinner Plate", 1, 1500, 120)],
    [(CARD, 7600), (GIFT, 1000)],
)
SECOND = order("ord-b", "#1002", [("l-3", "Kettle", 1, 5000, 400)], [(CARD, 5900)])
MUGS, CREDIT = remedy(FIRST, 2, [(CARD, 3320), (GIFT, 1000)]), remedy(FIRST, 2, [])
REPLACE, KETTLE = CREDIT, remedy(SECOND, 1, [(CARD, 5900)], shipping=500)
CANCEL = {"order_id": "ord-b", "order_name": "#1002"}
