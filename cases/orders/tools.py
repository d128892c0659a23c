"""The four actions on an order. An agent names lines, quantities and shipping, and the gate derives the rest."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import ClassVar, cast

from cases.models.orders import Given, LineShare, RemedyInput, RemedyKind, TenderShare
from cases.orders import remedies
from cases.orders.guards import NO_ITEMS, Guard, call_to, quantities_in
from cases.orders.pricing import Balance, Price
from cases.orders.reads import ORDER_ID
from cases.orders.sending import Sender
from cases.rails.base import KnowsPayments
from cases.refunds.tools import with_refunds
from cases.store.binding import CannotBind
from cases.store.facts import as_text, field_of, has_shipped
from cases.store.offers import ORDERS
from cases.store.reads import NO_INPUT, StoreTool
from counterfoil.canonical import Json
from sealing.checks.values import Binding, Gap, Proposal, Reason, Receipt, RunHistory, hold, refuse
from sealing.policy import Policy
from sealing.tools import Attempt, Outcome

_LINES = {
    "type": "array",
    "description": "Which of the order's lines, each named once.",
    "items": NO_INPUT
    | {
        "properties": {
            "id": {"type": "string", "description": "The line's id in the order's details."},
            "quantity": {"type": "integer", "minimum": 1, "description": "How many of its units."},
        },
        "required": ["id", "quantity"],
    },
}
_SHIPPING = {"type": "boolean", "description": "Whether what was paid for shipping goes back too. False if left out."}
_TIMES = "\N{MULTIPLICATION SIGN}"
_UNSHIPPED = ("open", "new", "paid", "pending", "confirmed", "processing", "unfulfilled", "on_hold", "awaiting_payment")


class OrderTool(remedies.ChangesOrders, StoreTool, ABC):
    works_on = ORDERS
    arguments: ClassVar[dict[str, Json]] = {"order_id": ORDER_ID}
    required: ClassVar[list[str]] = ["order_id"]

    def __init__(self, name: str, policy: Policy) -> None:
        super().__init__(name, policy)
        self.sender = Sender(self.does, name, policy)
        self.timeout, self.resend_within = self.sender.timeout, self.sender.resend_within
        self.is_reconciled = bool(self.sender.shop or (self.sender.refunder and not self.sender.http))

    def check_rule(self) -> None:
        if self.rule.risk != "irreversible":
            raise ValueError(f"tools.{self.name}.risk: {self.rule.builtin} is irreversible")
        self.sender.check()

    def is_offered(self, at_hand: frozenset[str]) -> bool:
        return super().is_offered(at_hand) and self.sender.has_someone

    def definition(self) -> Json:
        return super().definition() | self.sender.rail.definition()

    def input_schema(self) -> Json:
        return NO_INPUT | {"properties": self.arguments, "required": self.required}

    def bind(self, proposal: Proposal, history: RunHistory, now: datetime) -> Binding:
        guard = Guard(self.policy, history)
        try:
            self.sender.require_someone()
            # A reviewer may send back the sealed input. What the gate derived in it is derived again.
            known = {*self.arguments, *(RemedyInput.__annotations__ if proposal.amends else ())}
            if unknown := proposal.input.keys() - known:
                code = "chosen_by_gate" if unknown & {*RemedyInput.__annotations__, "destination"} else "invalid_input"
                detail = f"Give only {', '.join(self.arguments)}. The gate works out the rest."
                raise CannotBind(code, detail, words="It gives a detail that only the order's records may give.")
            if not (name := field_of(proposal.input, "order_id", as_text)):
                detail = f"Give an order_id. To find it, call {self._listing}."
                raise CannotBind("invalid_input", detail, words="It names no order.")
            guard.find(name)
            bound = self._derive(proposal, guard, now)
            bound = bound.model_copy(update={"http": self.sender.endpoint_for(bound.input)})
        except CannotBind as stop:
            bound = Binding(input=proposal.input, reasons=(stop.reason,))
        return guard.add_to(bound)

    @abstractmethod
    def _derive(self, proposal: Proposal, guard: Guard, now: datetime) -> Binding: ...

    @property
    def _listing(self) -> str:
        return call_to(self.policy, "shop.orders", {})

    def request(self, action_id: str, input: dict[str, Json]) -> Json:
        return self.sender.request(action_id, input)

    def execute(self, attempt: Attempt) -> Outcome:
        return self.sender.send(attempt)

    def look_up(self, attempt: Attempt) -> Outcome | None:
        return self.sender.look_up(attempt)


class Remedy(OrderTool):
    def foresee(self, input: dict[str, Json], receipt: Receipt) -> Receipt:
        """A step that could not be priced still has the agent's own input. It is refused, so it changes nothing."""
        if not input.keys() >= RemedyInput.__required_keys__:
            return receipt
        if self.does == "refund" and isinstance(self.sender.rail, KnowsPayments):
            receipt = with_refunds(receipt, input["tenders"])
        return super().foresee(input, receipt)

    def given_by(self, input: dict[str, Json]) -> Given:
        return Given(
            kind=cast(RemedyKind, self.does),
            lines=[{"id": line["id"], "quantity": line["quantity"]} for line in input["lines"]],
            shipping_minor=input["shipping_minor"],
            tenders=[{"payment_ref": to["payment_ref"], "amount_minor": to["amount_minor"]} for to in input["tenders"]],
            amount_minor=input["amount_minor"],
        )

    def asks_less(self, old: dict[str, Json], new: dict[str, Json]) -> bool:
        before, after = (Counter(quantities_in(input["lines"])) for input in (old, new))
        within = after <= before and all(new[key] <= old[key] for key in ("shipping_minor", "amount_minor"))
        return old["order_id"] == new["order_id"] and within and (after < before or new["shipping"] < old["shipping"])

    def _asked(self, proposal: Proposal) -> tuple[dict[str, int], bool]:
        lines, shipping = proposal.input.get("lines", []), proposal.input.get("shipping", False)
        if proposal.amends and isinstance(lines, list):  # a reviewer drops a line by lowering it to nothing
            lines = [line for line in lines if field_of(line, "quantity", as_text) != "0"]
        if (quantities := quantities_in(lines)) is None or not isinstance(shipping, bool) or not (lines or shipping):
            also = ', and "shipping" as true or false' if "shipping" in self.arguments else ""
            detail = f'Give "lines" as [{{"id": "...", "quantity": 1}}], each line once{also}.'
            raise CannotBind("invalid_input", detail, words=NO_ITEMS)
        if not proposal.amends and any(line.keys() - {"id", "quantity"} for line in lines):
            raise CannotBind("chosen_by_gate", "Give only the id and quantity of a line. The gate works out the rest.")
        return quantities, shipping

    def _input(self, guard: Guard, lines: list[LineShare]) -> RemedyInput:
        return RemedyInput(
            order_id=guard.order["id"],
            order_name=guard.name,
            lines=lines,
            shipping=False,
            shipping_minor=0,
            shipping_tax_minor=0,
            tenders=[],
            amount_minor=0,
            currency=guard.order["currency"],
        )


class ReplaceItems(Remedy):
    does = "replacement"
    arguments = {"order_id": ORDER_ID, "lines": _LINES}
    required = ["order_id", "lines"]

    def _derive(self, proposal: Proposal, guard: Guard, now: datetime) -> Binding:
        quantities, _ = self._asked(proposal)
        guard.require_lines(quantities, money=False)
        named = (line for line in guard.order["lines"] if line["id"] in quantities)
        lines = [LineShare(id=line["id"], title=line["title"], quantity=quantities[line["id"]]) for line in named]
        input = dict(self._input(guard, lines))
        summary = f"Send a replacement for {_in_words(lines)} of order {guard.name}."
        return Binding(input=input, summary=summary, reasons=tuple(guard.holds(self.given_by(input), now)))


class GiveCredit(Remedy):
    does = "credit"
    arguments = {"order_id": ORDER_ID, "lines": _LINES, "shipping": _SHIPPING}
    required = ["order_id", "lines"]
    sentence = "Give {money} of store credit for {what} of order {order}."

    def _derive(self, proposal: Proposal, guard: Guard, now: datetime) -> Binding:
        price = self._price(guard, *self._asked(proposal))
        tenders, words, reasons = self._pay(guard, price.amount_minor)
        input = dict(self._input(guard, price.lines)) | {
            "shipping": price.shipping.amount_minor > 0,
            "shipping_minor": price.shipping.amount_minor,
            "shipping_tax_minor": price.shipping.tax_minor,
            "tenders": tenders,
            "amount_minor": price.amount_minor,
        }
        given, money = self.given_by(input), guard.money(price.amount_minor)
        reasons += guard.holds(given, now)
        if price.short_minor:
            worth = guard.money(price.amount_minor + price.short_minor)
            reasons.append(hold("capped", f"This cost {worth}, but the order has only {money} left."))
        what = _in_words(price.lines, shipping=price.shipping.amount_minor > 0)
        return Binding(
            input=input,
            summary=" ".join([self.sentence.format(money=money, what=what, order=guard.name), *words]),
            reasons=tuple(reasons),
            money=money,
            draws=tuple(guard.draws(given)),
        )

    def _price(self, guard: Guard, quantities: dict[str, int], shipping: bool) -> Price:
        guard.require_lines(quantities, money=True)
        balance = Balance(guard.order)
        if not balance.tenders:
            guard.gaps.append(Gap(name="order.tenders", why="absent"))
            raise CannotBind("no_payment", "No payment for this order has been captured.")
        if shipping and balance.shipping_given_minor and not balance.shipping_left().amount_minor:
            words = "The shipping has gone back already."
            raise CannotBind("above_balance", f'{words} Give "shipping": false.', words=words)
        if not balance.left_minor:
            raise CannotBind("above_balance", "All that was paid for this order has gone back already.")
        if not (price := balance.price(quantities, shipping=shipping)).amount_minor:
            raise CannotBind("invalid_amount", "Nothing was paid for this, so there is nothing to give back.")
        return price

    def _pay(self, guard: Guard, amount_minor: int) -> tuple[list[TenderShare], list[str], list[Reason]]:
        """The tenders that get the money, that in words, and what a person must weigh first."""
        return [], [], []


class RefundItems(GiveCredit):
    does = "refund"
    sentence = "Refund {money} for {what} of order {order}."

    def _pay(self, guard: Guard, amount_minor: int) -> tuple[list[TenderShare], list[str], list[Reason]]:
        balance, rail = Balance(guard.order), self.sender.rail
        split, shares, words = balance.split(amount_minor), [], []
        reasons: list[Reason] = []
        for tender in (tender for tender in balance.tenders if tender["payment_ref"] in split):
            ref, kind, to = tender["payment_ref"], tender["kind"], tender["destination"]
            share, money = (
                TenderShare(payment_ref=ref, amount_minor=split[ref], kind=kind, destination=to),
                guard.money(split[ref]),
            )
            method = "payment" if kind == "other" else kind.replace("_", " ")
            words.append(f"{money} goes back to {method} {to}.")
            if self.sender.rail_pays(ref):
                terms = rail.refund_terms(details := tender.get("rail_details", {}))
                if details:
                    share["rail_details"] = details | terms.input
                words += filter(None, [terms.summary])
                reasons += terms.holds
                if objection := rail.objection_to(money):
                    reasons.append(refuse("invalid_amount", objection))
            shares.append(share)
        return shares, words, reasons


class CancelOrder(OrderTool):
    does = "cancellation"

    def _derive(self, proposal: Proposal, guard: Guard, now: datetime) -> Binding:
        order = guard.order
        guard.facts["shipped"] = has_shipped(order["status"])
        has_gaps = guard.note_gaps(prices=True)
        if order["cancelled"]:
            raise CannotBind("already_cancelled", "The order is cancelled already.")
        if has_shipped(order["status"]):
            raise CannotBind("already_shipped", "The order has shipped, so it cannot be cancelled. Refund its items.")
        if not order["id"]:
            raise CannotBind("incomplete_records", "The order has no id.")
        if order["status"] not in _UNSHIPPED:
            guard.gaps.append(Gap(name="order.status", why="absent" if order["status"] == "unknown" else "malformed"))
        reasons = () if has_gaps else self._money_kept(guard)
        summary = f"Cancel order {guard.name}. This step moves no money."
        return Binding(
            input={"order_id": order["id"], "order_name": guard.name}, summary=summary, reasons=tuple(reasons)
        )

    def _money_kept(self, guard: Guard) -> Iterator[Reason]:
        balance = Balance(guard.order)
        later = self._given_later(guard, balance)
        if later and later >= balance.price(+Counter(balance.units_left()), shipping=True).amount_minor:
            return
        if kept := balance.left_minor - later:
            lines = [{"id": id, "quantity": left} for id, left in balance.units_left().items() if left]
            rest = {"order_id": guard.order["id"], "lines": lines, "shipping": balance.shipping_left().amount_minor > 0}
            detail = f"Cancelling refunds nothing, and {guard.money(kept)} of this order would stay paid."
            mend = f"Propose it in one resolution, followed by {call_to(self.policy, 'shop.refund', rest)}."
            yield hold("cancelled_unrefunded", f"{detail} {mend}", words=detail)

    def _given_later(self, guard: Guard, balance: Balance) -> int:
        """How much of the order's money the later steps ask to give back."""
        units, shipping, amount = Counter[str](), False, 0
        for step in guard.history.later_steps:
            gives = remedies.gives_money(self.policy, step.tool)
            if not (gives and remedies.is_named(guard.order, gives.order_named(step.input))):
                continue
            if not isinstance(gives, Remedy):
                amount += given["amount_minor"] if (given := gives.given_by(step.input)) else 0
                continue
            with suppress(CannotBind):  # that step is refused in its turn
                quantities, with_shipping = gives._asked(step)
                units, shipping = units + Counter(quantities), shipping or with_shipping
        return amount + balance.price(units & Counter(balance.units_left()), shipping=shipping).amount_minor


def _in_words(lines: list[LineShare], *, shipping: bool = False) -> str:
    *others, last = [f"{line['quantity']} {_TIMES} {line['title']}" for line in lines] + ["the shipping"] * shipping
    return f"{', '.join(others)} and {last}" if others else last
