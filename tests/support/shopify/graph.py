"""The books as the schema's types, for graphql-core's default resolver: a field is a value or a function."""

import json
import re
from datetime import datetime, timedelta
from decimal import Decimal

from graphql import GraphQLError, get_directive_values

from tests.support.shopify.books import CARD, UserError, now

KEY_LIFE, WINDOW, LARGEST_PAGE = timedelta(hours=24), timedelta(days=60), 250
_DIGITS = {"JPY": 0, "KRW": 0, "KWD": 3}
_TERM = re.compile(r'\s*(\w+):(>=)?(?:"((?:[^"\\]|\\.)*)"|([^\s"]+))\s*')


def minor(text, currency):
    """The schema lets any value pass as Money."""
    if not (isinstance(text, str) and re.fullmatch(r"\d+(\.\d+)?", text)):
        raise GraphQLError(f"invalid money {text!r}")
    amount = Decimal(text).scaleb(_DIGITS.get(currency, 2))
    if amount % 1 or not amount:
        raise UserError("Amount must be a positive amount of the currency")
    return int(amount)


def bag(amount, order):
    """As Shopify writes it, with one decimal place at least. The shop's own currency is always another."""
    text = f"{Decimal(amount).scaleb(-_DIGITS.get(order.currency, 2)).normalize():f}"
    return {
        "presentmentMoney": {"amount": text if "." in text else f"{text}.0", "currencyCode": order.currency},
        "shopMoney": {"amount": f"{Decimal(amount * 3).scaleb(-2)}", "currencyCode": "CAD"},
    }


def connection(nodes, show=lambda node: node):
    def resolve(info, first=None, after=None, **_):
        if first is None or first > LARGEST_PAGE:
            raise GraphQLError("you must provide first, of at most 250")
        start = int(after or 0)
        page = {"hasNextPage": start + first < len(nodes), "endCursor": str(start + first)}
        return {"nodes": [show(node) for node in nodes[start : start + first]], "pageInfo": page}

    return resolve


def cut(values):
    return lambda info, first=None, **_: values[:first]


def halves(amount, name, order):
    """Shopify lists each discount and each tax apart."""
    return [{name: bag(part, order)} for part in (amount // 2, amount - amount // 2) if part]


def show_transaction(transaction, order):
    by_card = transaction.gateway == CARD
    return {
        **{name: getattr(transaction, name) for name in ("id", "kind", "status", "gateway")},
        "formattedGateway": transaction.gateway.replace("_", " ").title(),
        "accountNumber": "•••• •••• •••• 4242" if by_card else "",
        "paymentDetails": {"__typename": "CardPaymentDetails", "company": "Visa"} if by_card else None,
        "amountSet": bag(transaction.amount, order),
        "parentTransaction": transaction.parent and show_transaction(transaction.parent, order),
    }


def show_item(item, order):
    return {
        "id": item.id,
        "name": item.title,
        "quantity": item.quantity,
        "refundableQuantity": order.units_left(item),
        "originalUnitPriceSet": bag(item.price, order),
        "discountAllocations": halves(item.discount, "allocatedAmountSet", order),
        "taxLines": cut(halves(item.tax, "priceSet", order)),
    }


def show_refund(refund, order):
    lines = [
        {"lineItem": show_item(item, order), "quantity": quantity}
        | {"subtotalSet": bag(subtotal, order), "totalTaxSet": bag(tax, order)}
        for item, quantity, subtotal, tax in refund.lines
    ]
    shipping = {"subtotalAmountSet": bag(refund.shipping[0], order), "taxAmountSet": bag(refund.shipping[1], order)}
    return {
        "__typename": "Refund",
        "id": refund.id,
        "note": refund.note,
        "createdAt": refund.at.isoformat(),
        "totalRefundedSet": bag(sum(t.amount for t in refund.transactions if t.status == "SUCCESS"), order),
        "refundLineItems": connection(lines),
        "refundShippingLines": connection([shipping] if any(refund.shipping) else []),
        "transactions": connection(refund.transactions, lambda transaction: show_transaction(transaction, order)),
    }


def show_job(job):
    errors = [{"code": "INVALID", "message": "The order could not be canceled"}] if job.status == "FAILED" else []
    ended = {"status": job.status, "done": job.status != "STARTED", "errors": errors}
    return {"__typename": "OrderCancelJobResult", "id": job.id} | ended


def quantities(lines):
    return {line["lineItemId"]: line["quantity"] for line in lines or ()}


def suggest(order, refundLineItems=None, refundShipping=False, refundMethodAllocation=None):
    try:
        _, _, total = order.price(quantities(refundLineItems), refundShipping)
    except UserError as error:
        raise GraphQLError(str(error)) from None
    amount = min(total, order.left())
    suggested = [
        {"gateway": payment.gateway, "parentTransaction": show_transaction(payment, order)}
        | {"amountSet": bag(share, order), "maximumRefundableSet": bag(order.left_on(payment), order)}
        for payment, share in order.split(0 if refundMethodAllocation == "STORE_CREDIT" else amount)
    ]
    most = bag(order.left(), order)
    return {"amountSet": bag(amount, order), "maximumRefundableSet": most, "suggestedTransactions": suggested}


def updated_at(order):
    return max([order.at, *(refund.at for refund in order.refunds)])


def matches(order, query):
    """Terms must all hold, unless OR joins them. Like Shopify's, a match of text is loose."""
    if not (term := _TERM.match(query)):
        return True  # Shopify ignores what it cannot parse
    name, wanted = term[1], re.sub(r"\\(.)", r"\1", term[4] or term[3]).lower()
    if name == "updated_at":
        holds = updated_at(order) >= datetime.fromisoformat(wanted.upper())
    elif name == "customer_id":
        holds = (order.customer or "").endswith(f"/{wanted}")
    else:
        holds = name not in ("name", "email") or wanted in (getattr(order, name) or "").lower()
    rest = query[term.end() :]
    return holds or matches(order, rest[3:]) if rest.startswith("OR ") else holds and matches(order, rest)


class Root:
    """The fields of QueryRoot and Mutation."""

    def __init__(self, shop):
        self._shop = shop

    def currentAppInstallation(self, info):
        return {"accessScopes": [{"handle": scope} for scope in sorted(self._shop.scopes)]}

    def order(self, info, id):
        order = self._find(id)
        return order and self._show(order)

    def orders(self, info, query="", reverse=False, sortKey=None, **page):
        self._shop.searches.append(query)
        found = [order for order in self._visible() if matches(order, query)]
        found.sort(key=lambda order: order.id if sortKey == "ID" else order.at, reverse=reverse)
        return connection(found, self._show)(info, **page)

    def node(self, info, id):
        for order in self._visible():
            for refund in (refund for refund in order.refunds if refund.id == id):
                return show_refund(refund, order)
            for job in (job for job in order.cancellations if job.id == id):
                job.polls_left -= 1
                if job.polls_left <= 0:
                    order.finish(job)
                return show_job(job)
        return self.order(info, id)

    def refundCreate(self, info, input):
        self._require("write_orders")
        directive = get_directive_values(
            info.schema.get_directive("idempotent"), info.field_nodes[0], info.variable_values
        )
        if not (directive and directive["key"].strip()):
            raise GraphQLError("The @idempotent directive is required for this mutation but was not provided.")
        asked, kept = json.dumps(input, sort_keys=True), self._shop.keys.get(directive["key"])
        if kept and now() - kept[0] < KEY_LIFE:
            return kept[2] if kept[1] == asked else _refused("The idempotency key was used with other parameters")
        try:
            answer = {"refund": self._refund(input), "userErrors": []}
        except UserError as error:
            answer = _refused(str(error))
        self._shop.keys[directive["key"]] = (now(), asked, answer)
        return answer

    def _refund(self, input):
        if (order := self._find(input["orderId"])) is None:
            raise UserError("Order does not exist")
        order.asked.append(input.get("note"))
        if input.get("currency") != order.currency:
            raise UserError("Currency must match the presentment currency of the order")
        shares, credit = [], 0
        for sent in input.get("transactions") or ():
            parent = next((payment for payment in order.payments if payment.id == sent.get("parentId")), None)
            if not parent or (sent["kind"], sent["gateway"], sent["orderId"]) != ("REFUND", parent.gateway, order.id):
                raise UserError("Unable to find parent transaction")
            shares.append((parent, minor(sent["amount"], order.currency)))
        for method in input.get("refundMethods") or ():
            money = method["storeCreditRefund"]["amount"]
            if money["currencyCode"] != order.currency:
                raise UserError("Store credit must be in the presentment currency of the order")
            credit += minor(money["amount"], order.currency)
        statuses, self._shop.next_refund = order.refunds_are | self._shop.next_refund, {}
        shipping = (input.get("shipping") or {}).get("fullRefund", False)
        lines = quantities(input.get("refundLineItems"))
        made = order.refund(
            lines, shipping=shipping, shares=shares, credit=credit, note=input.get("note"), statuses=statuses
        )
        # A repeat gets this answer as it is now, whatever becomes of the transactions.
        transactions = [show_transaction(transaction, order) for transaction in made.transactions]
        return show_refund(made, order) | {"transactions": connection(transactions)}

    def orderCancel(self, info, orderId, staffNote=None, refundMethod=None, refund=False, **_):
        self._require("write_orders")
        if (order := self._find(orderId)) is None:
            return {"orderCancelUserErrors": [{"code": "NOT_FOUND", "message": "Order does not exist"}]}
        order.asked.append(staffNote)
        how, self._shop.next_cancellation = order.cancellations_are | self._shop.next_cancellation, {}
        try:
            job = order.cancel(staffNote, **{"polls": 1} | how)
        except UserError as error:
            return {"orderCancelUserErrors": [{"code": "INVALID", "message": str(error)}]}
        if refund or (refundMethod or {}).get("originalPaymentMethodsRefund"):
            order.refund(shares=list(order.split(order.left())))
        return {"jobResult": show_job(job), "orderCancelUserErrors": []}

    def _require(self, *any_of):
        if not self._shop.scopes & set(any_of):
            raise GraphQLError(f"Access denied. Required access: `{any_of[0]}`", extensions={"code": "ACCESS_DENIED"})

    def _visible(self):
        self._require("read_orders", "write_orders")
        for order in self._shop.orders:
            for job in (job for job in order.cancellations if now() - job.at > job.lasts):
                order.finish(job)
        everything = "read_all_orders" in self._shop.scopes
        return [order for order in self._shop.orders if everything or now() - order.at <= WINDOW]

    def _find(self, id):
        if not re.fullmatch(r"gid://shopify/\w+/\d+", id):
            raise GraphQLError(f"Invalid global id '{id}'")
        return next((order for order in self._visible() if order.id == id), None)

    def _show(self, order):
        def customer(info):
            self._require("read_customers")
            return order.customer and {"id": order.customer}

        shipping = {
            "discountedPriceSet": bag(order.shipping, order),
            "taxLines": halves(order.shipping_tax, "priceSet", order),
        }
        return {
            "__typename": "Order",
            **{name: getattr(order, name) for name in ("id", "name", "email")},
            "customer": customer,
            "createdAt": order.at.isoformat(),
            "cancelledAt": order.cancelled and order.cancelled.at.isoformat(),
            "cancellation": order.cancelled and {"staffNote": order.cancelled.note},
            "presentmentCurrencyCode": order.currency,
            "taxesIncluded": order.taxes_included,
            "totalPriceSet": bag(order.total, order),
            "displayFulfillmentStatus": "FULFILLED" if order.fulfilment else "UNFULFILLED",
            "fulfillments": cut([{"displayStatus": order.fulfilment}] if order.fulfilment else []),
            "disputes": [{"status": status} for status in order.disputes],
            "lineItems": connection(order.items, lambda item: show_item(item, order)),
            "shippingLines": connection([shipping] if order.shipping else []),
            "transactions": cut([show_transaction(t, order) for t in order.payments + order.returns]),
            "refunds": cut([show_refund(refund, order) for refund in order.refunds]),
            "suggestedRefund": lambda info, suggestFullRefund, **asked: suggest(order, **asked),
        }


def _refused(message):
    return {"refund": None, "userErrors": [{"field": None, "message": message}]}
