"""The two reads of orders. Each shows only what belongs to the run's customer."""

from collections.abc import Iterator
from datetime import datetime
from functools import cached_property

from agents.adapters.endpoints import Http
from cases.models import CaseRun
from cases.models.orders import Customer, OrderInBrief, ShopOrder
from cases.orders import pricing, remedies
from cases.orders.own_actions import with_own_actions
from cases.orders.posted import read_order
from cases.rails.base import KnowsPayments
from cases.rails.orders import KnowsOrders, NoSuchOrder
from cases.store import customers
from cases.store.facts import as_text, field_of, orders_in
from cases.store.offers import ORDERS
from cases.store.reads import NO_INPUT, StoreTool, posted_facts
from cases.store.settings import rail_of
from counterfoil.canonical import Json
from counterfoil.limits import MAX_LIVE_PAYMENTS, MAX_NAME_CHARS
from sealing.checks.values import Binding, Proposal, RunHistory, refuse
from sealing.models import Run
from sealing.policy import Policy
from sealing.refusals import Unavailable, Unreadable
from sealing.runs.lifecycle import opening_of
from sealing.tools import Call

ORDER_ID = {"type": "string", "description": "The order's id, or the name that the customer knows, such as #1001."}


class _OrderRead(StoreTool):
    works_on = ORDERS

    def check_rule(self) -> None:
        if self.rule.risk != "read" or self.rule.section(Http):
            raise ValueError(
                f"tools.{self.name}: {self.rule.builtin} is a read of the rail or the case, with no `http`"
            )


class FindOrders(_OrderRead):
    def bind(self, proposal: Proposal, history: RunHistory, now: datetime) -> Binding:
        refusal = refuse(
            "bound_argument", f"Call {self.name} with {{}}: it lists the orders of the run's own customer."
        )
        return Binding(input={}, reasons=(refusal,) if proposal.input else ())

    def read(self, call: Call) -> Json:
        return {"orders": CustomersOrders(self.policy, call).in_brief()}

    def is_empty(self, output: Json) -> bool:
        return output == {"orders": []} or super().is_empty(output)


class OrderDetails(_OrderRead):
    def input_schema(self) -> Json:
        return NO_INPUT | {"properties": {"order_id": ORDER_ID}, "required": ["order_id"]}

    def bind(self, proposal: Proposal, history: RunHistory, now: datetime) -> Binding:
        name = field_of(proposal.input, "order_id", as_text)
        if name and len(name) <= MAX_NAME_CHARS and len(proposal.input) == 1:
            return Binding(input={"order_id": name})
        refusal = refuse("invalid_input", f'Call {self.name} with {{"order_id": "..."}}, and nothing else.')
        return Binding(input=proposal.input, reasons=(refusal,))

    def read(self, call: Call) -> Json:
        return CustomersOrders(self.policy, call).named(call.arguments["order_id"])


class CustomersOrders:
    def __init__(self, policy: Policy, call: Call) -> None:
        self.rail, self.root = rail_of(policy), Run.objects.select_related("workspace").get(id=call.root_id)
        self.workspace = self.root.workspace

    @cached_property
    def case(self) -> dict[str, Json]:
        return posted_facts(self.root.id) if CaseRun.objects.filter(run=self.root).exists() else {}

    @cached_property
    def customer(self) -> Customer:
        """Only the host's word counts, so a child run has its root's customer."""
        if customer := customers.of_run(opening_of(self.root).subject, self.case):
            return customer
        raise Unavailable("the run has no customer: the host names one in its subject or its case")

    def in_brief(self) -> list[OrderInBrief]:
        if isinstance(self.rail, KnowsOrders):
            return self.rail.orders_of(self.workspace.slug, self.customer)
        orders = [with_own_actions(order, self.workspace) for order, _ in self._posted()]
        return sorted(map(_in_brief, orders), key=lambda order: order["created_at"], reverse=True)

    def named(self, name: str) -> ShopOrder | None:
        """Another customer's order gets the same answer as one that does not exist."""
        if isinstance(self.rail, KnowsOrders):
            customer, order = self.customer, self.rail.read_order(self.workspace.slug, name)
            if not customers.is_same(customer, customers.as_customer(order["customer"])):
                raise NoSuchOrder
        else:
            found = [(order, raw) for order, raw in self._posted() if remedies.is_named(order, name)]
            if not (found := [(order, raw) for order, raw in found if order["id"] == name] or found):
                return None
            if len(found) > 1:
                raise Unreadable("the case has two orders of that name")
            order, raw = found[0]
            if isinstance(self.rail, KnowsPayments):
                order = self._with_live_payments(self.rail, order, raw)
        order = with_own_actions(order, self.workspace)
        return order if "unreadable" in order else remedies.with_totals(order)

    def _posted(self) -> Iterator[tuple[ShopOrder, dict[str, Json]]]:
        customer = self.customer
        if not isinstance(self.case.get("orders"), list):
            raise Unavailable("the run has no case with a list of `orders`")
        for raw in orders_in(self.case):
            if customers.is_same(customer, customers.as_customer(raw.get("customer"))):
                yield read_order(raw, currency=self.case.get("currency")), raw

    def _with_live_payments(self, rail: KnowsPayments, posted: ShopOrder, raw: dict[str, Json]) -> ShopOrder:
        """The provider's word on its own tenders replaces the posted one."""
        refs = [ref for tender in posted["tenders"] if rail.is_payment_ref(ref := tender["payment_ref"] or "")]
        if not refs:
            return posted
        if len(refs) > MAX_LIVE_PAYMENTS:
            raise Unreadable(f"the order has more than {MAX_LIVE_PAYMENTS} payments")
        live = {ref: rail.read_payment(self.workspace.slug, ref) for ref in refs}
        named = [(each, field_of(each, "payment_ref", as_text) or "") for each in raw["tenders"]]
        tenders = [each | live[name] | {"payment_ref": name} if name in live else each for each, name in named]
        order = read_order(raw | {"tenders": tenders}, currency=self.case.get("currency"))
        for index, tender in enumerate(order["tenders"]):
            if payment := live.get(tender["payment_ref"]):
                tender["rail_details"] = payment.get("rail_details", {})
                if payment["currency"] != order["currency"]:
                    order.setdefault("unreadable", []).append(
                        {"name": f"tenders[{index}].currency", "why": "malformed"}
                    )
        # A payment may have two names, and its balance and fence go by the provider's.
        for share in (*order["tenders"], *(share for given in order["refunds"] for share in given["tenders"])):
            if payment := live.get(share["payment_ref"]):
                share["payment_ref"] = payment["payment_ref"]
        if len({payment["payment_ref"] for payment in live.values()}) < len(live):
            order.setdefault("unreadable", []).append({"name": "tenders", "why": "malformed"})
        return order


def _in_brief(order: ShopOrder) -> Json:
    brief = {key: value for key, value in order.items() if key in OrderInBrief.__annotations__}
    total = None if "unreadable" in order else pricing.total_of(order)
    return brief | {"total_minor": total} | ({"status": "cancelled"} if order["cancelled"] else {})
