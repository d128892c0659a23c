"""An order with lines and tenders, and what is given back on one. Amounts are in the customer's currency."""

from typing import Literal, NotRequired, TypedDict

from counterfoil.canonical import Json

RemedyKind = Literal["refund", "credit", "replacement"]


class Customer(TypedDict, total=False):
    id: str
    email: str


class Line(TypedDict):
    id: str
    title: str
    quantity: int  # as ordered
    unit_minor: int
    discount_minor: int  # on the whole line, with its share of the order's discounts
    tax_minor: int  # on the whole line


class Shipping(TypedDict):
    amount_minor: int  # after discounts
    tax_minor: int


class Tender(TypedDict):
    """One of the payments that paid for the order."""

    payment_ref: str
    kind: Literal["card", "gift_card", "store_credit", "other"]
    amount_minor: int
    status: Literal["captured", "pending", "failed", "disputed"]
    destination: str  # where a refund will go
    rail_details: NotRequired[dict[str, Json]]  # what the rail needs to refund it, which is sealed with the refund
    refunded_minor: NotRequired[int]  # a source's running total, which a read turns into an entry of `refunds`


class LineShare(TypedDict):
    id: str
    quantity: int
    title: NotRequired[str]
    amount_minor: NotRequired[int]  # with its tax, and less its discount
    tax_minor: NotRequired[int]


class TenderShare(TypedDict):
    payment_ref: str
    amount_minor: int
    kind: NotRequired[str]
    destination: NotRequired[str]
    rail_details: NotRequired[dict[str, Json]]


class Given(TypedDict):
    """Something already given back, by the gate or outside it. What is pending counts, and what failed does not."""

    kind: RemedyKind
    action: NotRequired[str]  # the gate's action, if it made it
    run: NotRequired[str]  # that action's run
    state: NotRequired[str]  # that action's state
    at: NotRequired[str]
    lines: list[LineShare]
    shipping_minor: int  # with its tax
    tenders: list[TenderShare]  # empty for a replacement, and for store credit that names no tender
    amount_minor: int


class ShopOrder(TypedDict):
    id: str
    name: NotRequired[str]  # what the customer calls it, such as #1001
    customer: Customer
    currency: str
    status: str  # such as open, shipped or delivered
    cancelled: bool
    created_at: str
    taxes_included: bool  # whether prices have their tax in them already
    lines: list[Line]
    shipping: Shipping
    tenders: list[Tender]
    refunds: list[Given]
    unreadable: NotRequired[list[dict[str, str]]]  # the name and why of each gap; those facts are None


class OrderInBrief(TypedDict):
    id: str
    name: NotRequired[str]
    status: str
    created_at: str
    currency: str
    total_minor: int


class CancellationInput(TypedDict):
    order_id: str
    order_name: str


class RemedyInput(CancellationInput):
    """What is sealed, and so what a person approves."""

    lines: list[LineShare]
    shipping: bool
    shipping_minor: int  # with its tax
    shipping_tax_minor: int
    tenders: list[TenderShare]  # of a refund
    amount_minor: int
    currency: str
