"""Every query that is sent. Values go in variables, never in this text.

Shopify refuses a query that could cost over 1,000 points, so pages are small. Plain lists, such as `refunds` and
`transactions` of an order, are asked for with no `first`, which would cut them without saying so.
"""

from typing import NamedTuple

_MONEY = "{ presentmentMoney { amount currencyCode } }"
_PAGE = "pageInfo { hasNextPage endCursor }"


class Paged(NamedTuple):
    """A connection of an object."""

    owner: str  # the object's type
    field: str
    size: int
    selection: str

    def __str__(self) -> str:
        return f"{self.field}(first: {self.size}) {{ nodes {{ {self.selection} }} {_PAGE} }}"

    @property
    def next_page(self) -> str:
        page = f"{self.field}(first: {self.size}, after: $after) {{ nodes {{ {self.selection} }} {_PAGE} }}"
        return f"query Page($id: ID!, $after: String) {{ node(id: $id) {{ ... on {self.owner} {{ {page} }} }} }}"


_TRANSACTION = f"id kind status gateway amountSet {_MONEY} parentTransaction {{ id gateway }}"
_TAXES = f"taxLines {{ priceSet {_MONEY} }}"
_PRICES = f"originalUnitPriceSet {_MONEY} discountAllocations {{ allocatedAmountSet {_MONEY} }} {_TAXES}"

LINES = Paged("Order", "lineItems", 25, f"id name quantity {_PRICES}")
REFUNDABLE_LINES = Paged("Order", "lineItems", 100, "id refundableQuantity")
SHIPPING = Paged("Order", "shippingLines", 3, f"discountedPriceSet {_MONEY} {_TAXES}")
REFUND_LINES = Paged(
    "Refund", "refundLineItems", 10, f"quantity lineItem {{ id }} subtotalSet {_MONEY} totalTaxSet {_MONEY}"
)
REFUND_SHIPPING = Paged("Refund", "refundShippingLines", 3, f"subtotalAmountSet {_MONEY} taxAmountSet {_MONEY}")
REFUND_TRANSACTIONS = Paged("Refund", "transactions", 10, _TRANSACTION)

_REFUND = f"id note createdAt {REFUND_TRANSACTIONS}"
_BRIEF = f"""id name email customer {{ id }} createdAt cancelledAt presentmentCurrencyCode totalPriceSet {_MONEY}
    displayFulfillmentStatus fulfillments {{ displayStatus }}"""
_JOB = "id status errors { code message }"

ORDER = f"""query Order($id: ID!) {{ order(id: $id) {{
    {_BRIEF} taxesIncluded disputes {{ status }} {LINES} {SHIPPING}
    transactions {{ {_TRANSACTION} formattedGateway accountNumber paymentDetails {{ __typename }} }}
    refunds {{ {_REFUND} {REFUND_LINES} {REFUND_SHIPPING} }} }} }}"""
REFUNDS = f"query Refunds($id: ID!) {{ order(id: $id) {{ refunds {{ {_REFUND} }} }} }}"
CANCELLATION = "query Cancellation($id: ID!) { order(id: $id) { cancelledAt cancellation { staffNote } } }"
JOB = f"query Job($id: ID!) {{ node(id: $id) {{ ... on OrderCancelJobResult {{ {_JOB} }} }} }}"
REFUNDABLE = f"query Refundable($id: ID!) {{ order(id: $id) {{ id {REFUNDABLE_LINES} }} }}"
SUGGESTION = f"""query Suggestion(
    $id: ID!, $lines: [RefundLineItemInput!], $shipping: Boolean, $to: RefundMethodAllocation
) {{ order(id: $id) {{
    suggestedRefund(refundLineItems: $lines, refundShipping: $shipping, refundMethodAllocation: $to) {{
        amountSet {_MONEY} maximumRefundableSet {_MONEY}
        suggestedTransactions {{ parentTransaction {{ id }} maximumRefundableSet {_MONEY} }} }} }} }}"""
SCOPES = "query Scopes { currentAppInstallation { accessScopes { handle } } }"


def _search(size: int, order: str, selection: str) -> str:
    found = f"orders(first: {size}, after: $after, query: $query, {order}) {{ nodes {{ {selection} }} {_PAGE} }}"
    return f"query Search($query: String!, $after: String) {{ {found} }}"


SEARCH_NAMES = _search(50, "sortKey: ID", "id name")
SEARCH_BRIEFS = _search(50, "sortKey: CREATED_AT, reverse: true", _BRIEF)
# Sorted by id, so that an order that is updated during the listing does not change pages.
SEARCH_REFUNDED = _search(200, "sortKey: ID", "id refunds { createdAt }")

REFUND_CREATE = f"""mutation Refund($input: RefundInput!, $key: String!) {{
    refundCreate(input: $input) @idempotent(key: $key) {{ refund {{ {_REFUND} }} userErrors {{ message }} }} }}"""
# With no `refundMethod`, which would refund an amount that nobody sealed.
ORDER_CANCEL = f"""mutation Cancel($id: ID!, $note: String, $restock: Boolean!, $notify: Boolean) {{
    orderCancel(orderId: $id, reason: CUSTOMER, restock: $restock, notifyCustomer: $notify, staffNote: $note) {{
        jobResult {{ {_JOB} }} orderCancelUserErrors {{ code message }} }} }}"""
