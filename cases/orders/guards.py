"""What guards an action on an order, whichever tool takes it: the read, the balances and the holds. Pure."""

import json
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from cases.models.orders import Given, ShopOrder
from cases.orders import remedies
from cases.orders.pricing import Balance, paid_for_shipping, units_in
from cases.rails.base import KnowsPayments
from cases.rails.orders import KnowsOrders
from cases.store.binding import CannotBind, balance_draw, credit_draw, fence_of_order, payment_fence
from cases.store.customers import as_customer
from cases.store.facts import as_price, as_text, as_time, field_of
from cases.store.settings import rail_of, store_of
from counterfoil.canonical import Json
from sealing.checks import binding
from sealing.checks.budgets import in_words
from sealing.checks.values import Binding, Draw, Gap, Reason, RunHistory, hold, refuse, routine_hold
from sealing.money import Money
from sealing.policy import Policy
from sealing.states import State

NO_ITEMS = "It must name at least one item, each once and with how many."
_DONE_TO_IT = {"refund": "refunded", "credit": "credited", "replacement": "replaced"}


def line_key(order_id: str, line_id: str) -> str:
    return binding.as_text(["order", order_id, "line", line_id])


def shipping_key(order_id: str) -> str:
    return binding.as_text(["order", order_id, "shipping"])


def call_to(policy: Policy, builtin: str, input: Json) -> str:
    """A call in words, for a refusal that the agent can mend."""
    name = next((name for name, rule in policy.tools.items() if rule.builtin == builtin), builtin)
    return f"{name} with {json.dumps(input, ensure_ascii=False)}"


def quantities_in(lines: Json, *, id: str = "id", quantity: str = "quantity") -> dict[str, int] | None:
    """None unless each item names a line of its own, and a whole number of units above zero."""
    if not isinstance(lines, list):
        return None
    found = {field_of(line, id, as_text) or "": field_of(line, quantity, as_price) or 0 for line in lines}
    return found if len(found) == len(lines) and all(found) and all(found.values()) else None


class Guard:
    """Make a new one for each binding, since it gathers the gaps and the facts of whatever it is asked."""

    order: ShopOrder

    def __init__(self, policy: Policy, history: RunHistory) -> None:
        self.policy, self.history = policy, history
        self.gaps: list[Gap] = []
        self.facts: dict[str, Json] = {}
        self.reread: tuple[str, ...] = ()

    def find(self, name: str) -> ShopOrder:
        """The order as the run last read it."""
        reads = [
            remedies.checked(read)
            for read in reversed(self.history.receipts)
            if remedies.reads_orders(self.policy, read.tool) and not read.reported
        ]
        shown = {read.id: read.output["id"] for read in reads if read.outcome == "ok"}
        asked = {read.id for read in reads if read.arguments.get("order_id") == name}
        asked |= {read.id for read in reads if read.id in shown and remedies.is_named(read.output, name)}
        # An id comes ahead of another order's name, and a later read of the order may have used its other name.
        ids = {name} if name in shown.values() else {shown[id] for id in asked & shown.keys()}
        about = (read for read in reads if (shown[read.id] in ids if read.id in shown else read.id in asked))
        receipt, call = next(about, None), call_to(self.policy, "shop.order", {"order_id": name})
        if receipt is None:
            raise CannotBind("read_not_made", f"First call {call}.", "order", words="The order was not looked up.")
        if receipt.outcome != "ok":
            self.gaps.append(Gap(name="order", why="absent" if receipt.outcome == "empty" else receipt.outcome))
            again = "" if receipt.answered else f"call {call} again, or "
            listing = call_to(self.policy, "shop.orders", {})
            words = "No such order of this customer's was read"
            raise CannotBind("no_order", f"{words}: {again}call {listing}.", words=f"{words}.")
        self.order, self.reread = remedies.as_it_stands(receipt, self.policy, self.history), (receipt.id,)
        self.facts = {"cancelled": self.order["cancelled"]}
        return self.order

    @property
    def name(self) -> str:
        return self.order.get("name", self.order["id"])

    def note_gaps(self, *, prices: bool) -> bool:
        """Add the order's gaps, and say whether it has any. An action that moves no money rests on no price."""
        for gap in self.order.get("unreadable", ()):
            is_price = gap["name"].startswith(("tenders", "shipping", "currency", "taxes")) or "_minor" in gap["name"]
            if prices or not is_price:
                self.gaps.append(Gap.model_validate(gap | {"name": f"order.{gap['name']}"}))
        if "unreadable" not in self.order:
            balance = Balance(self.order)
            self.facts |= {
                "given_minor": balance.given_minor,
                "shipping_given_minor": balance.shipping_given_minor,
                "tenders": {
                    tender["payment_ref"]: {"status": tender["status"], "amount_minor": tender["amount_minor"]}
                    for tender in self.order["tenders"]
                    if tender["status"] != "failed"
                },
            }
        return bool(self.gaps)

    def require_lines(self, quantities: Mapping[str, int], *, money: bool) -> None:
        if self.note_gaps(prices=money):
            words = "The order's records are incomplete."
            raise CannotBind("incomplete_records", f"{words} Hand it to a person.", words=words)
        ordered = {line["id"]: line["quantity"] for line in self.order["lines"]}
        if quantities.keys() - ordered.keys():
            detail = f"The ids of this order's lines are {json.dumps(list(ordered))}."
            raise CannotBind("unknown_line", detail, words="The order has no such item.")
        self.facts["lines"] = {
            id: {word: self._units(kind)[id] for kind, word in _DONE_TO_IT.items()} for id in sorted(quantities)
        }
        left = Balance(self.order).units_left() if money else ordered
        for id in (id for id, quantity in quantities.items() if quantity > left[id]):
            earlier = "".join(f" {words}" for words in self._earlier_on(id))
            mend = f"Give {json.dumps({'id': id, 'quantity': left[id]})} at most" if left[id] else "Leave it out"
            has = f"has {left[id]} of {ordered[id]} left.{earlier}"
            raise CannotBind("above_balance", f"Line {id} {has} {mend}.", words=f"{self._title(id)} {has}")
        if money and any(tender["status"] == "disputed" for tender in self.order["tenders"]):
            raise CannotBind("disputed", "A payment for this order is disputed, so the customer could be paid twice.")

    def holds(self, given: Given, now: datetime) -> Iterator[Reason]:
        for id in (line["id"] for line in given["lines"]):
            if earlier := list(self._earlier_on(id)):
                first = [each for each in self.order["refunds"] if id in units_in([each])]
                had = f"has had a remedy. {' '.join(earlier)}"
                yield hold("second_remedy", f"Line {id} {had}", id, first, words=f"{self._title(id)} {had}")
        created, window = field_of(self.order, "created_at", as_time), store_of(self.policy).refund_window
        if created is None or now - created.replace(tzinfo=created.tzinfo or UTC) > window:
            yield routine_hold("outside_window", f"The order is not known to be from the last {in_words(window)}.")
        # The fence's history already holds for the gate's own actions.
        outside = [
            each for each in self.order["refunds"] if each.get("state", remedies.FROM_TOTAL) == remedies.FROM_TOTAL
        ]
        if amount := sum(each["amount_minor"] or 0 for each in outside):
            yield routine_hold("refunded_before", f"{self.money(amount)} of this order has gone back outside the gate.")
        if given["kind"] == "replacement" and self.order["cancelled"]:
            yield hold("order_cancelled", "The order is cancelled.")
        if given["kind"] == "replacement" and any(tender["status"] == "disputed" for tender in self.order["tenders"]):
            yield hold("was_disputed", "A payment for this order is disputed.")

    def draws(self, given: Given) -> Iterator[Draw]:
        """On the order, its shipping, each line and each tender. A tender's is the balance that `refund` draws on."""
        if given["kind"] == "replacement":
            return
        balance, floors, id = Balance(self.order), Balance(self._remembered()), self.order["id"]
        # The gate's own actions have drawn for themselves, and will release that if they are reversed.
        outside = sum(each["amount_minor"] for each in floors.given if "run" not in each)
        yield _draw("The order", fence_of_order(id), given["amount_minor"], balance.paid_minor, outside)
        if shipping := given["shipping_minor"]:
            paid = paid_for_shipping(self.order).amount_minor
            yield _draw("The shipping", shipping_key(id), shipping, paid, floors.shipping_given_minor)
        asked, before = units_in([given]), units_in(floors.given)
        ordered = {line["id"]: line["quantity"] for line in self.order["lines"]}
        for line, count in asked.items():
            yield _draw(f"Line {line}", line_key(id, line), count, ordered[line], before[line])
        shares = remedies.on_tenders([given]) or balance.split(given["amount_minor"], to_tenders=False)
        left = floors.tenders_left()
        for tender in (tender for tender in balance.tenders if tender["payment_ref"] in shares):
            ref, paid = tender["payment_ref"], tender["amount_minor"]
            yield balance_draw(ref, shares[ref], paid_minor=paid, floor_minor=paid - left[ref])
            if given["kind"] == "credit" and isinstance(rail_of(self.policy), KnowsPayments):
                yield credit_draw(ref, shares[ref], limit_minor=paid)

    def money(self, amount_minor: int) -> Money:
        return Money(amount_minor=amount_minor, currency=self.order["currency"] or "")

    def add_to(self, bound: Binding) -> Binding:
        """Add the gaps, the fences, the facts that the recheck must find unchanged, and the read that it repeats."""
        more: dict[str, Json] = {"gaps": (*bound.gaps, *self.gaps), "reread": (*bound.reread, *self.reread)}
        if self.reread:
            refs = [tender["payment_ref"] for tender in self.order["tenders"] if tender["payment_ref"]]
            customer = as_customer(self.order["customer"])
            more |= {
                "facts": bound.facts | {"order": self.facts},
                "fences": (*bound.fences, fence_of_order(self.order["id"]), *map(payment_fence, sorted(refs))),
                "customer": customer.get("id") or customer.get("email"),
            }
        return bound.model_copy(update=more)

    def _title(self, id: str) -> str:
        title = next(line.get("title") for line in self.order["lines"] if line["id"] == id)
        return f"“{title}”" if title else f"Line {id}"

    def _units(self, kind: str) -> Mapping[str, int]:
        return units_in(given for given in self.order["refunds"] if given["kind"] == kind)

    def _earlier_on(self, line: str) -> Iterator[str]:
        for given in self.order["refunds"]:
            if count := units_in([given])[line]:
                what, when = _DONE_TO_IT[given["kind"]], f" on {given['at'][:10]}" if "at" in given else ""
                if given.get("state") == State.PLANNED:
                    yield f"{count} will be {what} by an earlier step."
                else:
                    who = f"by {given['action']}" if "action" in given else "outside the gate"
                    yield f"{count} {'was' if count == 1 else 'were'} {what}{when} {who}."

    def _remembered(self) -> ShopOrder:
        """With only the refunds that a tally should keep for good: the posted ones, since the next case may be stale.

        A provider's word is read again before each send, and may be taken back. An earlier step draws for itself.
        """
        rail = rail_of(self.policy)
        passing = (State.PLANNED, remedies.FROM_TOTAL) if isinstance(rail, KnowsPayments) else (State.PLANNED,)
        kept = [given for given in self.order["refunds"] if given.get("state") not in passing]
        return self.order | {"refunds": [] if isinstance(rail, KnowsOrders) else kept}


def _draw(what: str, key: str, amount: int, limit: int, floor: int) -> Draw:
    refusal = refuse("above_balance", f"{what} has less left than that, counting other tickets.")
    return Draw(key=key, amount_minor=amount, limit_minor=limit, floor_minor=floor, otherwise=refusal)
