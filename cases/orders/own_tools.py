"""`[tools.NAME.order]`: a team's own tool that gives back on an order, and so shares its balance, lines and fence."""

from datetime import datetime
from typing import Literal

from cases.models.orders import Given
from cases.orders import remedies
from cases.orders.guards import NO_ITEMS, Guard, quantities_in
from cases.orders.pricing import Balance
from cases.store.binding import CannotBind
from cases.store.facts import as_text, field_of
from counterfoil.canonical import Json
from sealing.checks.binding import plain_name
from sealing.checks.values import Binding, Proposal, RunHistory
from sealing.policy import Policy, Section


class OnOrder(Section):
    """But for `gives`, each key names an argument of the tool. The amount is the one that its `money` names."""

    key = "order"

    gives: Literal["refund", "credit", "replacement"]
    id: str = "order_id"
    lines: str | None = None  # a list of objects, which have the next two keys
    line_id: str = "id"
    line_quantity: str = "quantity"
    shipping_minor: str | None = None  # how much of the amount is for shipping


class OwnTool(remedies.ChangesOrders):
    """Extends an HTTP or MCP tool, or one that the host carries out."""

    def __init__(self, name: str, policy: Policy) -> None:
        super().__init__(name, policy)
        self.names = self.rule.required_section(OnOrder)
        self.does = self.names.gives

    def check_rule(self) -> None:
        super().check_rule()
        place = f"tools.{self.name}.order"
        if self.rule.builtin or self.rule.risk != "irreversible":
            raise ValueError(f"{place}: only an irreversible tool with no `builtin` can have this")
        if not any(remedies.reads_orders(self.policy, name) for name in self.policy.tools):
            raise ValueError(f'{place}: the policy has no read of orders; give it `extends = "shop"`')
        if (self.does == "replacement") == bool(self.rule.money):
            raise ValueError(f"{place}: a refund or a credit needs the tool's `money`, and a replacement has none")
        if self.does == "replacement" and not self.names.lines:
            raise ValueError(f"{place}.lines: name the argument that lists what is replaced")
        described = (self.rule.arguments or {}).get("properties")
        for key in ("id", "lines", "shipping_minor"):
            if described and (name := getattr(self.names, key)) and name not in (*described, *self.rule.bind):
                raise ValueError(f"{place}.{key}: {name} is not in the tool's schema")

    def order_named(self, input: dict[str, Json]) -> str:
        return field_of(input, self.names.id, as_text) or ""

    def given_by(self, input: dict[str, Json]) -> Given:
        money = self.rule.money.money_in(input) if self.rule.money else None
        return Given(
            kind=self.names.gives,
            lines=[{"id": id, "quantity": quantity} for id, quantity in (self._quantities(input) or {}).items()],
            shipping_minor=input.get(self.names.shipping_minor or "", 0),
            tenders=[],
            amount_minor=money.amount_minor if money else 0,
        )

    def bind(self, proposal: Proposal, history: RunHistory, now: datetime) -> Binding:
        bound, guard = super().bind(proposal, history, now), Guard(self.policy, history)
        try:
            self._require_room(bound, guard)
            given = self.given_by(bound.input)
            reasons, draws = tuple(guard.holds(given, now)), tuple(guard.draws(given))
        except CannotBind as stop:
            reasons, draws = (stop.reason,), ()
        more = {"reasons": (*bound.reasons, *reasons), "draws": (*bound.draws, *draws)}
        return guard.add_to(bound.model_copy(update=more))

    def _quantities(self, input: dict[str, Json]) -> dict[str, int] | None:
        lines = input.get(self.names.lines) if self.names.lines else []
        return quantities_in(lines, id=self.names.line_id, quantity=self.names.line_quantity)

    def _require_room(self, bound: Binding, guard: Guard) -> None:
        input, names = bound.input, self.names
        guarded = {name for name in (names.id, names.lines, names.shipping_minor) if name}
        if {*map(plain_name, guarded)} & {*map(plain_name, input.keys() - guarded)}:
            detail = f"Another argument could be taken for {' or '.join(sorted(guarded))}."
            raise CannotBind("invalid_input", detail, words="It gives the order, its items or its shipping twice.")
        if not (name := self.order_named(input)):
            raise CannotBind("invalid_input", f"Give {names.id}, the order's id.", words="It names no order.")
        # The tool is sent the name as it is, and might take an order's name for another order's id.
        if (id := guard.find(name)["id"]) != str(input[names.id]):
            words = f"This tool needs the order's id, which is {id}."
            raise CannotBind("invalid_input", f"Give {names.id} as {id}, the order's id.", words=words)
        if (quantities := self._quantities(input)) is None or not (quantities or self.rule.money):
            shape = f'[{{"{names.line_id}": "...", "{names.line_quantity}": 1}}]'
            raise CannotBind("invalid_input", f"Give {names.lines} as {shape}, each line once.", words=NO_ITEMS)
        guard.require_lines(quantities, money=self.does != "replacement")
        given, balance = self.given_by(input), Balance(guard.order)
        if type(shipping := given["shipping_minor"]) is not int or not 0 <= shipping <= given["amount_minor"]:
            detail = f"Give {names.shipping_minor} in minor units, within the amount."
            raise CannotBind("invalid_amount", detail, words="The shipping must be part of the amount, and no more.")
        if bound.money is None:  # a replacement, or an amount that is refused already
            return
        if bound.money.currency != guard.order["currency"]:
            raise CannotBind("invalid_amount", f"The order was paid in {guard.order['currency']}.")
        if given["amount_minor"] > balance.left_minor:
            raise CannotBind("above_balance", f"The order has {guard.money(balance.left_minor)} left.")
        if shipping > (left := balance.shipping_left().amount_minor):
            raise CannotBind("above_balance", f"The shipping has {guard.money(left)} left.")
        if quantities:
            worth = balance.price(quantities, shipping=False).amount_minor
            if given["amount_minor"] - shipping > worth:
                raise CannotBind("above_balance", f"Those lines cost {guard.money(worth)}.")
