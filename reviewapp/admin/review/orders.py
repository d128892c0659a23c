"""An action on an order in plain words: its items, discount, tax and shipping, and where the money goes."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, NamedTuple

from cases.models.orders import LineShare, ShopOrder
from cases.orders.own_tools import OnOrder, OwnTool
from cases.orders.remedies import shows_order
from counterfoil.canonical import Json
from reviewapp import wording
from sealing.actions.records import Record
from sealing.checks.judge import is_unchecked
from sealing.checks.values import Reason, RunHistory, Verdict
from sealing.money import Money
from sealing.policy import Policy
from sealing.states import State
from sealing.tools import tool_for

REFUND, CREDIT, REPLACE, CANCEL = "shop.refund", "shop.credit", "shop.replace", "shop.cancel"
SECOND_REMEDY = "second_remedy"
_GIVEN = {"refund": "refunded", "credit": "given as store credit", "replacement": "replaced"}
_KINDS = {"refund": REFUND, "credit": CREDIT, "replacement": REPLACE}
_TITLES = {
    REFUND: "Refund on order {}",
    CREDIT: "Store credit for order {}",
    REPLACE: "Replacement for order {}",
    CANCEL: "Cancel order {}",
}


class Row(NamedTuple):
    label: str
    money: Money | None
    aside: str = ""


class EarlierRemedy(NamedTuple):
    words: str
    action: str  # its id, if the gate made it


@dataclass(frozen=True)
class OrderAction:
    """Every amount that is paid comes from the sealed input. The order, as it was read, only explains them."""

    kind: str
    input: dict[str, Json]
    order: ShopOrder | None
    reasons: tuple[Reason, ...]
    is_priced: ClassVar[bool] = True  # the gate worked out its amounts from its lines

    @property
    def title(self) -> str:
        return _TITLES[self.kind].format(self.input["order_name"] or self.input["order_id"])

    @property
    def lines(self) -> list[LineShare]:
        return self.input.get("lines", [])

    @property
    def total(self) -> Money | None:
        return self._money(self.input["amount_minor"]) if self.kind in (REFUND, CREDIT) else None

    @property
    def total_label(self) -> str:
        return "Store credit" if self.kind == CREDIT else "Refund"

    @property
    def remark(self) -> str:
        return {
            CANCEL: "Nothing more will be shipped. Cancelling moves no money by itself.",
            REPLACE: "The items are sent again. No money moves.",
            CREDIT: "The customer gets this as store credit. No money is paid out.",
        }.get(self.kind, "")

    def name_of(self, share: LineShare) -> str:
        return share.get("title") or f"Item {share['id']}"

    def rows(self) -> Iterator[Row]:
        """A receipt whose amounts add up to the total."""
        ordered = {line["id"]: line for line in self.order["lines"]} if self.order else {}
        included = bool(self.order and self.order["taxes_included"])
        discount, tax = 0, self.input.get("shipping_tax_minor", 0)
        for share in self.lines:
            label, line = f"{share['quantity']} \u00d7 {self.name_of(share)}", ordered.get(share["id"])
            of = f"of {line['quantity']} ordered" if line and line["quantity"] > 1 else ""
            if not self.total:
                yield Row(label, None, of)
                continue
            net = share["amount_minor"] - (0 if included else share["tax_minor"])
            listed = max(net, line["unit_minor"] * share["quantity"]) if line else net
            discount, tax = discount + listed - net, tax + share["tax_minor"]
            each = f"{of}, at {self._money(line['unit_minor'])} each" if line and of else ""
            yield Row(label, self._money(listed), each)
        if not self.total:
            return
        if discount:
            yield Row("Discount", self._money(-discount))
        if shipping := self.input["shipping_minor"]:
            yield Row("Shipping", self._money(shipping - (0 if included else self.input["shipping_tax_minor"])))
        elif self.order and self.order["shipping"]["amount_minor"]:
            yield Row("Shipping", None, "not given back")
        if tax:
            yield Row("Tax", None, f"{self._money(tax)}, in the prices") if included else Row("Tax", self._money(tax))

    def tenders(self) -> list[Row]:
        shares = self.input["tenders"] if self.kind == REFUND else []
        rows = []
        for share in shares:
            label, to = wording.tender(share.get("kind", "")), share.get("destination", "")
            # A shop may name a gift card by its kind alone.
            rows.append(
                Row(label, self._money(share["amount_minor"]), "" if wording.plain(to.lower()) == label else to)
            )
        return rows

    def earlier_remedies(self) -> list[EarlierRemedy]:
        names, found = {line["id"]: self.name_of(line) for line in self.lines}, []
        for hold in (reason for reason in self.reasons if reason.code == SECOND_REMEDY):
            for given in hold.data:
                count = sum(line["quantity"] for line in given["lines"] if line["id"] == hold.about)
                what, how = f"{count} \u00d7 {names.get(hold.about, hold.about)}", _GIVEN[given["kind"]]
                if given.get("state") == State.PLANNED:
                    found.append(EarlierRemedy(f"{what} will be {how} by an earlier step.", ""))
                    continue
                at = datetime.fromisoformat(given["at"]) if "at" in given else None
                when = f" on {at.day} {at:%b %Y}" if at else ""
                where = "" if "action" in given else ", outside the gate"
                words = f"{what} {'was' if count == 1 else 'were'} already {how}{when}{where}."
                found.append(EarlierRemedy(words, given.get("action", "")))
        return found

    def _money(self, amount_minor: int) -> Money:
        return Money(amount_minor=amount_minor, currency=self.input["currency"])


class OwnOrderAction(OrderAction):
    """Of a team's own tool. It names its amount, and does not say how that splits into items, tax and tenders."""

    is_priced = False

    def rows(self) -> Iterator[Row]:
        ordered = {line["id"]: line["quantity"] for line in self.order["lines"]} if self.order else {}
        for share in self.lines:
            of = f"of {ordered[share['id']]} ordered" if ordered.get(share["id"], 0) > 1 else ""
            yield Row(f"{share['quantity']} \u00d7 {self.name_of(share)}", None, of)
        if shipping := self.input["shipping_minor"]:
            yield Row("Shipping", None, f"{self._money(shipping)} of the amount")


def title_of(policy: Policy, record: Record) -> str | None:
    """For any action that names an order, even one that was refused."""
    own = _own_names(policy, record.tool)
    order = record.input.get("order_name") or record.input.get(own.id if own else "order_id")
    if type(order) not in (str, int) or record.tool not in policy.tools:
        return None
    if kind := _KINDS[own.gives] if own else kind_of(policy, record.tool):
        return _TITLES[kind].format(order)
    name = wording.plain(record.tool)
    return (
        None if policy.tools[record.tool].builtin else f"{name}{'' if name.endswith(' order') else ' on order'} {order}"
    )


def kind_of(policy: Policy, tool: str) -> str | None:
    rule = policy.tools.get(tool)
    return rule.builtin if rule and rule.builtin in _TITLES else None


def order_action(policy: Policy, history: RunHistory, record: Record) -> OrderAction | None:
    """None for any other tool, and if the gate could not work out the input, which is then the agent's own."""
    if _own_names(policy, record.tool):
        return _own_action(policy, history, record) if record.verdict != Verdict.REFUSE else None
    kind = kind_of(policy, record.tool)
    if kind is None or "order_name" not in record.input or record.input == record.proposal.input:
        return None
    return OrderAction(kind, record.input, _order(policy, history, record.input["order_id"]), record.checks.reasons)


def _own_names(policy: Policy, tool: str) -> OnOrder | None:
    return policy.tools[tool].section(OnOrder) if tool in policy.tools else None


def _own_action(policy: Policy, history: RunHistory, record: Record) -> OwnOrderAction | None:
    tool, money = tool_for(policy, record.tool), record.checks.money
    if not isinstance(tool, OwnTool) or is_unchecked(record.checks):
        return None
    order, given = _order(policy, history, tool.order_named(record.input)), tool.given_by(record.input)
    if order is None or (money is None and tool.does != "replacement"):
        return None
    titles = {line["id"]: line.get("title") for line in order["lines"]}
    input = {
        **given,
        "order_id": order["id"],
        "order_name": order.get("name"),
        "lines": [line | {"title": titles.get(line["id"])} for line in given["lines"]],
        "currency": money.currency if money else order["currency"],
    }
    return OwnOrderAction(_KINDS[tool.does], input, order, record.checks.reasons)


def _order(policy: Policy, history: RunHistory, id: str) -> ShopOrder | None:
    shown = (receipt.output for receipt in reversed(history.receipts) if shows_order(policy, receipt))
    return next((order for order in shown if order["id"] == id), None)
