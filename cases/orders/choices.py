"""What a reviewer can choose from, to turn a manual review into an action on an order. These reads are not stored."""

from cases.models.orders import OrderInBrief, ShopOrder
from cases.orders import remedies
from cases.orders.pricing import Balance
from cases.orders.tools import OrderTool
from cases.store.facts import has_shipped
from counterfoil.canonical import Json
from sealing.checks.values import Proposal
from sealing.models import Run
from sealing.policy import Policy
from sealing.refusals import Unavailable
from sealing.runs import receipts
from sealing.tools import tool_for


def orders_of(run: Run, policy: Policy) -> list[OrderInBrief]:
    return _read(run, policy, "shop.orders", {})["orders"]


def order_of(run: Run, policy: Policy, id: str) -> ShopOrder:
    if not (order := _read(run, policy, "shop.order", {"order_id": id})):
        raise Unavailable("this customer has no such order")
    return order


def units_open_to(tool: OrderTool, order: ShopOrder) -> dict[str, int]:
    """By line, the most that this tool can be asked for."""
    if tool.does == "replacement":
        return {line["id"]: line["quantity"] for line in order["lines"]}
    return Balance(order).units_left()


def obstacle(tool: OrderTool, order: ShopOrder) -> str:
    """Why the tool cannot work on this order, where that is plain before any line is chosen."""
    if "unreadable" in order:
        return "The order's records are incomplete. Ask the host for them."
    if tool.does == "cancellation":
        shipped = "The order has shipped, so it cannot be cancelled." if has_shipped(order["status"]) else ""
        return "The order is cancelled already." if order["cancelled"] else shipped
    if tool.does != "replacement" and not Balance(order).left_minor:
        return "Nothing that was paid for this order is left to give back."
    return ""


def refund_of_the_rest(order: ShopOrder, policy: Policy) -> Proposal | None:
    """The step that follows a cancellation, which by itself moves no money."""
    balance, tool = Balance(order), _named(policy, "shop.refund")
    if tool is None or not balance.left_minor:
        return None
    lines = [{"id": id, "quantity": left} for id, left in balance.units_left().items() if left]
    shipping = balance.shipping_left().amount_minor > 0
    return Proposal(tool=tool, input={"order_id": order["id"], "lines": lines, "shipping": shipping})


def _read(run: Run, policy: Policy, builtin: str, arguments: dict[str, Json]) -> Json:
    if (name := _named(policy, builtin)) is None:
        raise Unavailable("the policy has no read of orders")
    receipt = receipts.fetch(run, tool_for(policy, name), arguments)
    if not receipt.answered:
        raise Unavailable(receipt.output["error"])
    return remedies.checked(receipt).output if builtin == "shop.order" else receipt.output


def _named(policy: Policy, builtin: str) -> str | None:
    return next((name for name in sorted(policy.tools_of(None)) if policy.tools[name].builtin == builtin), None)
