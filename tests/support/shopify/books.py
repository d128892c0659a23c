"""The shop's own books, in minor units of the currency that the customer paid."""

import itertools
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

CARD, GIFT_CARD, STORE_CREDIT = "shopify_payments", "gift_card", "shopify_store_credit"
FAILED = ("FAILURE", "ERROR")
_numbers = itertools.count(5_000_000_001)


class UserError(Exception):
    """Shopify refuses the mutation, and has done nothing."""


def now():
    return datetime.now(UTC)


def _id(kind):
    return field(default_factory=lambda: f"gid://shopify/{kind}/{next(_numbers)}")


@dataclass
class Item:
    title: str
    quantity: int
    price: int  # of one
    discount: int = 0  # on the whole line, as is the tax
    tax: int = 0
    id: str = _id("LineItem")


@dataclass
class Transaction:
    kind: str
    gateway: str
    amount: int
    status: str = "SUCCESS"
    parent: "Transaction | None" = None
    id: str = _id("OrderTransaction")


@dataclass
class Refund:
    note: str | None
    lines: list  # of (item, quantity, subtotal, tax)
    shipping: tuple  # without its tax, and the tax
    transactions: list
    at: datetime = field(default_factory=now)
    settled_at: datetime = field(default_factory=now)  # when a transaction of it last ended
    id: str = _id("Refund")


@dataclass
class Cancellation:
    note: str | None
    polls_left: int  # it ends after this many polls, or after `lasts`
    ends: str
    empties: bool  # Shopify's documents do not say whether cancelling takes the lines off an order, so both are tried
    lasts: timedelta
    at: datetime = field(default_factory=now)  # when it began, and then when it ended
    began_at: datetime = field(default_factory=now)
    status: str = "STARTED"
    id: str = _id("OrderCancelJobResult")


@dataclass
class Order:
    name: str
    items: list
    currency: str = "EUR"
    taxes_included: bool = False
    shipping: int = 0
    shipping_tax: int = 0
    email: str | None = "anna@example.com"
    customer: str | None = "gid://shopify/Customer/7001"
    fulfilment: str | None = None  # such as IN_TRANSIT or DELIVERED
    disputes: list = field(default_factory=list)  # their statuses
    payments: list = field(default_factory=list)
    refunds: list = field(default_factory=list)
    cancellations: list = field(default_factory=list)
    asked: list = field(default_factory=list)  # the note of each mutation that ran, refused or not; a replay does not
    # As `Books.next_refund` and `next_cancellation`, but for every one on this order.
    refunds_are: dict = field(default_factory=dict)
    cancellations_are: dict = field(default_factory=dict)
    at: datetime = field(default_factory=now)
    id: str = _id("Order")

    @property
    def total(self):
        goods = sum(item.price * item.quantity - item.discount for item in self.items)
        return goods + self.shipping + self.added(sum(item.tax for item in self.items) + self.shipping_tax)

    @property
    def cancelled(self):
        return next((job for job in self.cancellations if job.status == "SUCCEEDED"), None)

    @property
    def returns(self):
        return [transaction for refund in self.refunds for transaction in refund.transactions]

    def added(self, tax):
        return 0 if self.taxes_included else tax

    def paid_back(self):
        """The money that has reached the customer, by gateway."""
        paid = Counter()
        for transaction in self.returns:
            paid[transaction.gateway] += transaction.amount * (transaction.status == "SUCCESS")
        return dict(+paid)

    def units_left(self, item):
        return item.quantity - sum(line[1] for refund in self.refunds for line in refund.lines if line[0] is item)

    def left_on(self, payment):
        if payment.status != "SUCCESS" or payment.kind not in ("SALE", "CAPTURE"):
            return 0
        return payment.amount - sum(t.amount for t in self.returns if t.parent is payment and t.status not in FAILED)

    def left(self):
        credited = sum(t.amount for t in self.returns if t.parent is None and t.status not in FAILED)
        return sum(map(self.left_on, self.payments)) - credited

    def price(self, quantities, shipping):
        """The lines, shipping and total of a refund. Discount and tax are each shared out of what is left of them."""
        lines = []
        for id, quantity in quantities.items():
            item = next((item for item in self.items if item.id == id), None)
            if item is None or not 0 < quantity <= (left := self.units_left(item)):
                raise UserError("Quantity cannot refund more items than were purchased")
            earlier = [line for refund in self.refunds for line in refund.lines if line[0] is item]
            subtotal = item.price * item.quantity - item.discount - sum(line[2] for line in earlier)
            tax = item.tax - sum(line[3] for line in earlier)
            lines.append((item, quantity, *((2 * rest * quantity + left) // (2 * left) for rest in (subtotal, tax))))
        net = self.shipping - self.shipping_tax * self.taxes_included - sum(r.shipping[0] for r in self.refunds)
        carriage = (net, self.shipping_tax - sum(r.shipping[1] for r in self.refunds)) if shipping else (0, 0)
        return lines, carriage, sum(subtotal + self.added(tax) for _, _, subtotal, tax in lines) + sum(carriage)

    def split(self, amount):
        """A gift card is refunded first."""
        for payment in sorted(self.payments, key=lambda payment: payment.gateway != GIFT_CARD):
            if share := min(amount, self.left_on(payment)):
                amount -= share
                yield payment, share

    def refund(self, quantities=None, *, shipping=False, shares=None, credit=0, note=None, statuses=None):
        """Also what the shop's staff do. With no `shares` and no `credit`, it pays what Shopify would suggest."""
        lines, carriage, total = self.price(quantities or {}, shipping)
        if shares is None:
            shares = [] if credit else list(self.split(min(total, self.left())))
        for payment, _ in shares:
            if sum(amount for other, amount in shares if other is payment) > self.left_on(payment):
                raise UserError("Refund amount is greater than the amount refundable on the transaction")
        if credit + sum(amount for _, amount in shares) > self.left():
            raise UserError("Refund amount is greater than net payment received")
        if credit and not self.customer:
            raise UserError("Store credit needs a customer")
        made = [Transaction("REFUND", payment.gateway, amount, parent=payment) for payment, amount in shares]
        made += [Transaction("REFUND", STORE_CREDIT, credit)] if credit else []
        for transaction in made:
            transaction.status = (statuses or {}).get(transaction.gateway, "SUCCESS")
        self.refunds.append(Refund(note, lines, carriage, made))
        return self.refunds[-1]

    def cancel(self, note=None, *, polls=0, ends="SUCCEEDED", empties=False, lasts=timedelta(minutes=5)):
        if self.cancelled:
            raise UserError("Cannot cancel an order that has already been canceled")
        if self.fulfilment:
            raise UserError("Cannot cancel an order that has outstanding fulfillments")
        self.cancellations.append(Cancellation(note, polls, ends, empties, lasts))
        if not polls:
            self.finish(self.cancellations[-1])
        return self.cancellations[-1]

    def settle(self, status="SUCCESS"):
        """End each refund's unfinished transactions with this status, and finish each cancellation."""
        for refund in self.refunds:
            for transaction in refund.transactions:
                if transaction.status not in ("SUCCESS", *FAILED):
                    transaction.status, refund.settled_at = status, now()
        for job in self.cancellations:
            self.finish(job)

    def finish(self, job):
        if job.status == "STARTED":
            job.status, job.at = "FAILED" if self.cancelled else job.ends, now()
            if job.empties and job.status == "SUCCEEDED":
                left = {item.id: self.units_left(item) for item in self.items if self.units_left(item)}
                self.refund(left, shipping=True, shares=[])


class Books:
    def __init__(self):
        self.orders = []
        self.next_refund = {}  # by gateway, the status of the next refund's transaction, if not SUCCESS
        self.next_cancellation = {}  # the next job's `polls`, `ends` and `empties`

    def order(self, *items, gift_card=0, days_ago=0, name=None, **fields):
        """A paid order: by card, but for `gift_card`."""
        order = Order(name or f"#{1001 + len(self.orders)}", list(items), at=now() - timedelta(days_ago), **fields)
        shares = {GIFT_CARD: gift_card, CARD: order.total - gift_card}
        order.payments = order.payments or [Transaction("SALE", *share) for share in shares.items() if share[1]]
        self.orders.append(order)
        return order

    def settle(self, status="SUCCESS"):
        for order in self.orders:
            order.settle(status)

    def effects(self):
        """By note, which the gate sets to its action's id: how many refunds and cancellations took any effect."""
        refunds = (refund for order in self.orders for refund in order.refunds)
        notes = [refund.note for refund in refunds if any(t.status not in FAILED for t in refund.transactions)]
        return dict(Counter(notes + [order.cancelled.note for order in self.orders if order.cancelled]))
