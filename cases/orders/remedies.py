"""Adding the gate's own actions to an order, whose source may not show them yet. Pure."""

from collections import Counter
from collections.abc import Iterable

from cases.models.orders import Given, ShopOrder, TenderShare
from cases.refunds.tools import Refund
from counterfoil.canonical import Json
from sealing.checks.values import Read, Receipt, RunHistory
from sealing.policy import Policy
from sealing.states import FENCING, State
from sealing.tools import Tool, tool_for

# What `Given.state` says of a refund that is known only from its tender's running total.
FROM_TOTAL = "from_total"
TAKEN = (State.PENDING, State.DONE)


class ChangesOrders(Tool):
    """A tool whose actions give something back on an order, or cancel it."""

    does: str  # a `RemedyKind`, or "cancellation"

    def order_named(self, input: dict[str, Json]) -> str:
        return str(input.get("order_id"))

    def given_by(self, input: dict[str, Json]) -> Given | None:
        """None for a cancellation."""
        return None

    def read_for(self, gap: str, input: dict[str, Json]) -> Read | None:
        reads = (name for name in self.policy.tools if reads_orders(self.policy, name))
        if gap == "order" and (read := next(reads, None)):
            return Read(tool=read, arguments={"order_id": self.order_named(input)})
        return super().read_for(gap, input)

    def foresee(self, input: dict[str, Json], receipt: Receipt) -> Receipt:
        receipt = super().foresee(input, receipt)
        if not (shows_order(self.policy, receipt) and is_named(receipt.output, self.order_named(input))):
            return receipt
        return receipt.model_copy(update={"output": after(receipt.output, self, input, {"state": State.PLANNED})})


def is_named(order: ShopOrder, name: str) -> bool:
    """By its id exactly, or by its name however the customer types that."""
    return name.strip() == order["id"] or ("name" in order and _plain(name) == _plain(order["name"]))


def reads_orders(policy: Policy, tool: str) -> bool:
    return tool in policy.tools and policy.tools[tool].builtin == "shop.order"


def gives_money(policy: Policy, name: str) -> ChangesOrders | None:
    """The tool of this name, if it refunds or credits an order."""
    tool = tool_for(policy, name) if name in policy.tools else None
    return tool if isinstance(tool, ChangesOrders) and tool.does in ("refund", "credit") else None


def shows_order(policy: Policy, receipt: Receipt) -> bool:
    return reads_orders(policy, receipt.tool) and checked(receipt).outcome == "ok" and not receipt.reported


def checked(read: Receipt) -> Receipt:
    """In a recorded conversation, a read of an order may have any shape. One that is not the gate's is a gap."""
    is_order = isinstance(read.output, dict) and read.output.keys() >= ShopOrder.__required_keys__
    return read if is_order or read.outcome != "ok" else read.model_copy(update={"outcome": "malformed"})


def after(order: ShopOrder, tool: Tool, input: dict[str, Json], marks: dict[str, Json]) -> ShopOrder:
    """The order with one action counted. `marks` are the action's fields of a `Given`."""
    if isinstance(tool, Refund) and any(tender["payment_ref"] == input["payment_ref"] for tender in order["tenders"]):
        return with_given(order, _of_a_payment(input["amount_minor"], input["payment_ref"]), marks)
    if not isinstance(tool, ChangesOrders):
        return order
    if given := tool.given_by(input):
        return with_given(order, given, marks)
    return order if marks["state"] in FENCING else order | {"cancelled": True}


def with_given(order: ShopOrder, given: Given, marks: Json) -> ShopOrder:
    """What the source shows under the same action is replaced by what was sealed, so nothing counts twice."""
    others = [other for other in order["refunds"] if "action" not in marks or other.get("action") != marks["action"]]
    return order | {"refunds": [*others, given | marks]}


def _of_a_payment(amount_minor: int, payment_ref: str) -> Given:
    share = TenderShare(payment_ref=payment_ref, amount_minor=amount_minor)
    return Given(kind="refund", lines=[], shipping_minor=0, tenders=[share], amount_minor=amount_minor)


def with_totals(order: ShopOrder) -> ShopOrder:
    """Add as an outside refund whatever a tender's `refunded_minor` has beyond the refunds that are listed."""
    sent = [given for given in order["refunds"] if given["kind"] == "refund" and given.get("state") != State.PERMITTED]
    listed, unplaced = on_tenders(sent), sum(given["amount_minor"] for given in sent if not given["tenders"])
    for tender in order["tenders"]:
        beyond = max(0, tender.pop("refunded_minor", 0) - listed[tender["payment_ref"]])
        explained = min(beyond, unplaced)
        unplaced -= explained
        if beyond > explained:
            order = with_given(order, _of_a_payment(beyond - explained, tender["payment_ref"]), {"state": FROM_TOTAL})
    return order


def on_tenders(remedies: Iterable[Given]) -> Counter[str]:
    amounts: Counter[str] = Counter()
    for share in (share for given in remedies for share in given["tenders"]):
        amounts[share["payment_ref"]] += share["amount_minor"]
    return amounts


def as_it_stands(receipt: Receipt, policy: Policy, history: RunHistory) -> ShopOrder:
    """An order that the run has read, with what the run has done to it since.

    The run's open actions are left out. Each holds the order's fence, so it is the action being rechecked, or another
    step of its resolution, or else the proposal will be refused as `fenced`.
    """
    order: ShopOrder = receipt.output
    kept = [each for each in order["refunds"] if each.get("run") != history.run_id or each.get("state") not in FENCING]
    order, counted = order | {"refunds": kept}, {given.get("action") for given in kept}
    for step in (step for step in history.earlier_steps if receipt.id not in step.shown_by):
        counted.add(step.id)  # `foresee` has added it, unless it is the store's `refund`, which knows of no order
        if step.tool in policy.tools and isinstance(tool := tool_for(policy, step.tool), Refund):
            order = after(order, tool, step.input, {"state": State.PLANNED})
    for action in history.actions:
        if action.state in TAKEN and action.id not in counted and action.tool in policy.tools:
            tool = tool_for(policy, action.tool)
            if not isinstance(tool, ChangesOrders) or is_named(order, tool.order_named(action.input)):
                marks = {"action": action.id, "state": action.state}
                at = {"at": action.sent_at.isoformat()} if action.sent_at else {}
                order = after(order, tool, action.input, marks | at)
    return order


def _plain(name: str) -> str:
    return name.strip().removeprefix("#").lower()
