"""What an order has left, and what giving back part of it comes to. Pure, and all in integers.

The first k of a line's n units are worth floor(k/n) of the line, and a refund pays the difference between two such
figures. So the units add up to the line exactly, however they are grouped.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

from cases.models.orders import Given, Line, LineShare, ShopOrder, Tender

STORED_VALUE = ("gift_card", "store_credit")


class Part(NamedTuple):
    amount_minor: int  # with its tax
    tax_minor: int

    def up_to(self, count: int, of: int) -> "Part":
        return self.cut_to(self.amount_minor * count // of)

    def less(self, other: "Part") -> "Part":
        return Part(self.amount_minor - other.amount_minor, self.tax_minor - other.tax_minor)

    def cut_to(self, amount_minor: int) -> "Part":
        """Its tax is in proportion to the amount."""
        if amount_minor >= self.amount_minor:
            return self
        return Part(amount_minor, self.tax_minor * amount_minor // self.amount_minor)


class Price(NamedTuple):
    lines: list[LineShare]
    shipping: Part
    amount_minor: int
    short_minor: int  # how much more the lines and shipping are worth than the order has left


def share_out(amount: int, weights: Sequence[int]) -> list[int]:
    """Shares in proportion to the weights, which add up to the amount exactly."""
    marks = (amount * reached // (sum(weights) or 1) for reached in accumulate(weights, initial=0))
    return [after - before for before, after in pairwise(marks)]


def paid_for_line(order: ShopOrder, line: Line) -> Part:
    return _with_tax(order, line["unit_minor"] * line["quantity"] - line["discount_minor"], line["tax_minor"])


def paid_for_shipping(order: ShopOrder) -> Part:
    return _with_tax(order, order["shipping"]["amount_minor"], order["shipping"]["tax_minor"])


def total_of(order: ShopOrder) -> int:
    lines = sum(paid_for_line(order, line).amount_minor for line in order["lines"])
    return lines + paid_for_shipping(order).amount_minor


def units_in(remedies: Iterable[Given]) -> Counter[str]:
    units: Counter[str] = Counter()
    for given in remedies:
        for line in given["lines"]:
            units[line["id"]] += line["quantity"]
    return units


@dataclass(frozen=True)
class Balance:
    """An order, less the money that has gone back on it. A replacement takes nothing from it."""

    order: ShopOrder

    @property
    def given(self) -> list[Given]:
        return [given for given in self.order["refunds"] if given["kind"] != "replacement"]

    @property
    def tenders(self) -> list[Tender]:
        """Those that can be refunded, in the order in which they are: gift cards and store credit first."""
        captured = (tender for tender in self.order["tenders"] if tender["status"] == "captured")
        return sorted(captured, key=lambda tender: tender["kind"] not in STORED_VALUE)

    @property
    def paid_minor(self) -> int:
        return sum(tender["amount_minor"] for tender in self.tenders)

    @property
    def given_minor(self) -> int:
        return sum(given["amount_minor"] for given in self.given)

    @property
    def left_minor(self) -> int:
        return max(0, self.paid_minor - self.given_minor)

    @property
    def shipping_given_minor(self) -> int:
        return sum(given["shipping_minor"] for given in self.given)

    def units_left(self) -> dict[str, int]:
        given = units_in(self.given)
        return {line["id"]: max(0, line["quantity"] - given[line["id"]]) for line in self.order["lines"]}

    def shipping_left(self) -> Part:
        paid = paid_for_shipping(self.order)
        return paid.less(paid.cut_to(self.shipping_given_minor))

    def tenders_left(self) -> dict[str, int]:
        """Money that names no tender, such as store credit, counts against those that a refund would reach last."""
        left = {tender["payment_ref"]: tender["amount_minor"] for tender in self.tenders}
        for share in (share for given in self.given for share in given["tenders"] if share["payment_ref"] in left):
            left[share["payment_ref"]] = max(0, left[share["payment_ref"]] - share["amount_minor"])
        unplaced = _fill(sum(left.values()) - self.left_minor, reversed(left.items()))
        return {ref: amount - unplaced.get(ref, 0) for ref, amount in left.items()}

    def split(self, amount_minor: int, *, to_tenders: bool = True) -> dict[str, int]:
        """What each tender gives up of an amount that is within the balance."""
        left = self.tenders_left().items()
        return _fill(amount_minor, left if to_tenders else reversed(left))

    def price(self, quantities: Mapping[str, int], *, shipping: bool) -> Price:
        """The quantities must be within `units_left`. The price is never above `left_minor`."""
        lines = [line for line in self.order["lines"] if line["id"] in quantities]
        parts = [self._worth(line, quantities[line["id"]]) for line in lines]
        parts.append(self.shipping_left() if shipping else Part(0, 0))
        worth = sum(part.amount_minor for part in parts)
        if extra := self._rounded_off_elsewhere(worth):
            largest = parts.index(max(parts))
            parts[largest] = Part(parts[largest].amount_minor + extra, parts[largest].tax_minor)
        room = self.left_minor
        for index, part in enumerate(parts):
            parts[index] = part.cut_to(room)
            room -= parts[index].amount_minor
        shares = [
            LineShare(id=line["id"], title=line["title"], quantity=quantities[line["id"]], amount_minor=a, tax_minor=t)
            for line, (a, t) in zip(lines, parts, strict=False)
        ]
        return Price(shares, parts[-1], self.left_minor - room, max(0, worth - self.left_minor))

    def _worth(self, line: Line, quantity: int) -> Part:
        paid, ordered = paid_for_line(self.order, line), line["quantity"]
        before = ordered - self.units_left()[line["id"]]
        return paid.up_to(before + quantity, ordered).less(paid.up_to(before, ordered))

    def _rounded_off_elsewhere(self, worth: int) -> int:
        """Another system may have rounded a line and its tax down. The last refund makes that good, but not a fee."""
        left = self.units_left()
        rest = sum(self._worth(line, left[line["id"]]).amount_minor for line in self.order["lines"])
        is_last = worth == rest + self.shipping_left().amount_minor
        over = self.left_minor - worth
        return over if is_last and worth and 0 < over <= 2 * units_in(self.given).total() else 0


def _with_tax(order: ShopOrder, price_minor: int, tax_minor: int) -> Part:
    return Part(price_minor if order["taxes_included"] else price_minor + tax_minor, tax_minor)


def _fill(amount: int, room: Iterable[tuple[str, int]]) -> dict[str, int]:
    taken = {}
    for ref, left in room:
        if (share := min(amount, left)) > 0:
            taken[ref] = share
            amount -= share
    return taken
