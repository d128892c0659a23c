"""Shopify's orders, as the gate's."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Literal

from cases.models.orders import Customer, Given, Line, LineShare, OrderInBrief, ShopOrder, Tender
from cases.rails.orders import NoSuchOrder
from cases.rails.shopify import queries
from cases.rails.shopify.admin import Admin, Object, phrase, readable
from cases.rails.shopify.amounts import from_shopify, total_of
from cases.rails.shopify.transactions import FAILED, GIFT_CARD, STORE_CREDIT, SUCCEEDED, Effect, action_of, effects_in
from sealing.refusals import Unavailable, Unreadable

ORDER_ID = "gid://shopify/Order/"
# In a tender's `rail_details`: cancelling took the lines off the order, so a refund can name only its amounts.
EMPTIED = "order_emptied"
_CUSTOMER_ID = re.compile(r"gid://shopify/Customer/([0-9]{1,20})")
_NUMBER = re.compile(r"[0-9]{1,20}")
# Name searches are loose, so `1` can match the whole shop.
_MOST_CANDIDATES = 250
_CANCELLING_TAKES = timedelta(minutes=1)


@readable()
def read_order(admin: Admin, id_or_name: str) -> ShopOrder:
    order = admin.order(queries.ORDER, _id_of(admin, id_or_name.strip()))
    currency, shipping = order["presentmentCurrencyCode"], admin.all_of(order, queries.SHIPPING)
    refunds = [refund for refund in order["refunds"] if not _came_with_cancelling(order, refund)]
    details = {EMPTIED: True} if len(refunds) < len(order["refunds"]) else {}
    return {
        "id": order["id"],
        "name": order["name"],
        "customer": _customer(order),
        "currency": currency,
        "status": _status(order),
        "cancelled": order["cancelledAt"] is not None,
        "created_at": order["createdAt"],
        "taxes_included": order["taxesIncluded"],
        "lines": [_line(item, currency) for item in admin.all_of(order, queries.LINES)],
        "shipping": {
            "amount_minor": total_of(shipping, "discountedPriceSet", currency),
            "tax_minor": sum(total_of(line["taxLines"], "priceSet", currency) for line in shipping),
        },
        "tenders": list(_tenders(order, details)),
        "refunds": [given for effect in effects_in(admin, refunds) for given in _given(admin, order, effect)],
    }


@readable()
def orders_of(admin: Admin, customer: Customer) -> list[OrderInBrief]:
    if known := _CUSTOMER_ID.fullmatch(customer.get("id", "")):
        found = admin.search(queries.SEARCH_BRIEFS, f"customer_id:{known[1]}")
        theirs = [order for order in found if _customer(order).get("id") == known[0]]
    elif "id" not in customer and (email := customer.get("email")):
        found = admin.search(queries.SEARCH_BRIEFS, f"email:{phrase(email)}")
        # As bytes, so that only ASCII letters are lowered: some others would turn into them.
        theirs = [order for order in found if (order["email"] or "").encode().lower() == email.encode().lower()]
    else:
        raise Unavailable("Shopify knows a customer by e-mail address, or by an id such as gid://shopify/Customer/1")
    return [
        {
            "id": order["id"],
            "name": order["name"],
            "status": "cancelled" if order["cancelledAt"] else _status(order),
            "created_at": order["createdAt"],
            "currency": order["presentmentCurrencyCode"],
            "total_minor": from_shopify(order["totalPriceSet"], order["presentmentCurrencyCode"]),
        }
        for order in theirs
    ]


def _id_of(admin: Admin, text: str) -> str:
    """A bare number is first taken as a name, since customers leave out the #."""
    if text.startswith(ORDER_ID) and _NUMBER.fullmatch(text.removeprefix(ORDER_ID)):
        return text
    if not (name := _bare(text)):
        raise NoSuchOrder
    named = []
    for count, order in enumerate(admin.search(queries.SEARCH_NAMES, f"name:{phrase(name)}")):
        if count == _MOST_CANDIDATES:
            raise Unavailable("too many orders have a name like that; give the order's id")
        if _bare(order["name"]) == name:
            named.append(order["id"])
    if len(named) > 1:
        raise Unavailable("several orders have that name; give the order's id")
    if not (named or _NUMBER.fullmatch(text)):
        raise NoSuchOrder
    return named[0] if named else ORDER_ID + text


def _bare(name: str) -> str:
    return name.removeprefix("#").lower()


def _customer(order: Object) -> Customer:
    customer: Customer = {"id": order["customer"]["id"]} if order["customer"] else {}
    return customer | {"email": order["email"]} if order["email"] else customer


def _status(order: Object) -> str:
    if order["displayFulfillmentStatus"] == "PARTIALLY_FULFILLED":
        return "partly_shipped"
    if order["displayFulfillmentStatus"] != "FULFILLED":
        return "open"
    parcels = {parcel["displayStatus"] for parcel in order["fulfillments"]} - {"CANCELED"}
    return "delivered" if parcels and parcels <= {"DELIVERED", "PICKED_UP"} else "shipped"


def _line(item: Object, currency: str) -> Line:
    return {
        "id": item["id"],
        "title": item["name"],
        "quantity": item["quantity"],
        "unit_minor": from_shopify(item["originalUnitPriceSet"], currency),
        "discount_minor": total_of(item["discountAllocations"], "allocatedAmountSet", currency),
        "tax_minor": total_of(item["taxLines"], "priceSet", currency),
    }


def _came_with_cancelling(order: Object, refund: Object) -> bool:
    """A record that takes a cancelled order's lines off it and pays nothing. The customer is still owed them."""
    if not order["cancelledAt"] or refund["transactions"]["nodes"]:
        return False
    apart = datetime.fromisoformat(refund["createdAt"]) - datetime.fromisoformat(order["cancelledAt"])
    return abs(apart) <= _CANCELLING_TAKES


def _tenders(order: Object, details: Object) -> Iterator[Tender]:
    listed = [each for each in order["transactions"] if each["kind"] != "REFUND"]
    disputed = any(dispute["status"] != "WON" for dispute in order["disputes"])
    for payment in listed:
        is_money = payment["kind"] in ("SALE", "CAPTURE") and payment["status"] == SUCCEEDED
        if not (is_money or _is_awaited(payment, listed)):
            continue
        kind = _kind(payment)
        # Shopify does not say which payment a dispute is about, so it counts against all that a bank can take back.
        at_risk = disputed and kind in ("card", "other")
        yield {
            "payment_ref": payment["id"],
            "kind": kind,
            "amount_minor": from_shopify(payment["amountSet"], order["presentmentCurrencyCode"]),
            "status": "pending" if not is_money else "disputed" if at_risk else "captured",
            "destination": _destination(payment),
            "rail_details": {"gateway": payment["gateway"]} | details,
        }


def _is_awaited(payment: Object, listed: list[Object]) -> bool:
    """An authorisation or an unfinished payment, until a later transaction takes its place."""
    later = (each for each in listed if (each["parentTransaction"] or {}).get("id") == payment["id"])
    is_payment = payment["kind"] in ("SALE", "CAPTURE", "AUTHORIZATION", "EMV_AUTHORIZATION")
    return is_payment and payment["status"] not in FAILED and all(each["status"] in FAILED for each in later)


def _kind(payment: Object) -> Literal["card", "gift_card", "store_credit", "other"]:
    if payment["gateway"] == GIFT_CARD:
        return "gift_card"
    if payment["gateway"] == STORE_CREDIT:
        return "store_credit"
    return "card" if (payment["paymentDetails"] or {}).get("__typename") == "CardPaymentDetails" else "other"


def _destination(payment: Object) -> str:
    last_digits = re.search(r"[0-9]{4}$", payment["accountNumber"] or "")
    return f"•••• {last_digits[0]}" if last_digits else payment["formattedGateway"] or payment["gateway"] or ""


def _given(admin: Admin, order: Object, effect: Effect) -> Iterator[Given]:
    """One refund can be part money and part credit. Its lines and shipping are counted once."""
    currency, refund, payouts = order["presentmentCurrencyCode"], effect.refund, effect.payouts
    if any(payout.currency != currency for payout in payouts):
        raise Unreadable("a refund at Shopify is in another currency than its order")
    standing = [payout for payout in payouts if not payout.failed]
    if payouts and not standing:
        return
    money = [payout for payout in standing if payout.to != STORE_CREDIT]
    credit = sum(payout.amount_minor for payout in standing if payout.to == STORE_CREDIT)
    shipping = admin.all_of(refund, queries.REFUND_SHIPPING)
    given: Given = {
        "kind": "credit" if credit and not money else "refund",
        "lines": [_line_share(line, order) for line in admin.all_of(refund, queries.REFUND_LINES)],
        "shipping_minor": sum(total_of(shipping, part, currency) for part in ("subtotalAmountSet", "taxAmountSet")),
        "tenders": [{"payment_ref": payout.to, "amount_minor": payout.amount_minor} for payout in money],
        "amount_minor": sum(payout.amount_minor for payout in money) or credit,
        "at": refund["createdAt"],
    }
    if (action := action_of(refund)) and not effect.is_repeat:  # a repeat is money beyond what the action sealed
        given["action"] = action
    yield given
    if money and credit:
        yield given | {"kind": "credit", "lines": [], "shipping_minor": 0, "tenders": [], "amount_minor": credit}


def _line_share(line: Object, order: Object) -> LineShare:
    subtotal, tax = (
        from_shopify(line[part], order["presentmentCurrencyCode"]) for part in ("subtotalSet", "totalTaxSet")
    )
    amount = subtotal if order["taxesIncluded"] else subtotal + tax
    return {"id": line["lineItem"]["id"], "quantity": line["quantity"], "amount_minor": amount, "tax_minor": tax}
