"""Shopify's own working of a refund, as a second opinion on the gate's."""

from cases.models.orders import RemedyInput
from cases.rails.shopify import queries
from cases.rails.shopify.admin import Admin, readable
from cases.rails.shopify.amounts import from_shopify
from cases.rails.shopify.refunds import is_itemised, line_inputs
from sealing.money import Money

# For each line, and for shipping: each side rounds its share of the discount, and of the tax.
_ROUNDING_MINOR = 2


@readable()
def disagreement(admin: Admin, input: RemedyInput, *, as_credit: bool) -> str | None:
    """In words, how Shopify would refund these lines otherwise, if it would."""
    if not is_itemised(input):
        return None  # Shopify has no lines left to price, and still refuses more than was paid
    order_id, currency, amount = input["order_id"], input["currency"], input["amount_minor"]

    def money(amount_minor: int) -> Money:
        return Money(amount_minor=amount_minor, currency=currency)

    # Asked first, because Shopify answers too high a quantity with an error and no suggestion.
    items = admin.all_of(admin.order(queries.REFUNDABLE, order_id), queries.REFUNDABLE_LINES)
    left = {item["id"]: item["refundableQuantity"] for item in items}
    for line in input["lines"]:
        if (units := left.get(line["id"], 0)) < line["quantity"]:
            return f"Shopify will refund only {units} of line {line['id']}, and this is for {line['quantity']}."

    to, shipping = "STORE_CREDIT" if as_credit else "ORIGINAL_PAYMENT_METHODS", bool(input["shipping_minor"])
    order = admin.order(queries.SUGGESTION, order_id, lines=line_inputs(input), shipping=shipping, to=to)
    suggestion = order["suggestedRefund"]
    if (most := from_shopify(suggestion["maximumRefundableSet"], currency)) < amount:
        return f"Shopify will refund at most {money(most)} of this order, and this is for {money(amount)}."
    theirs = from_shopify(suggestion["amountSet"], currency)
    if abs(theirs - amount) > _ROUNDING_MINOR * (len(input["lines"]) + shipping):
        return f"Shopify works this out as {money(theirs)}, and the gate as {money(amount)}."
    shares = {tender["payment_ref"]: tender["amount_minor"] for tender in input["tenders"]}
    for suggested in suggestion["suggestedTransactions"]:
        share, limit = (
            shares.get((suggested["parentTransaction"] or {}).get("id", ""), 0),
            suggested["maximumRefundableSet"],
        )
        if limit and (most := from_shopify(limit, currency)) < share:
            return (
                f"Shopify will refund at most {money(most)} to one of the payments, and this gives it {money(share)}."
            )
    return None
