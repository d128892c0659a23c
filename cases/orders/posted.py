"""Reading a posted order. A fact that cannot be read is None, and is named in the order's `unreadable`."""

from collections.abc import Callable
from typing import cast, get_args

from cases.models.orders import RemedyKind, ShopOrder
from cases.orders import pricing
from cases.store.customers import as_customer
from cases.store.facts import FactGroup, as_currency, as_minor, as_price, as_status, as_text, as_time, as_word
from counterfoil.canonical import Json

Fields = dict[str, Json]
_CANCELLED = ("cancelled", "canceled")


def read_order(raw: Fields, *, currency: Json = None) -> ShopOrder:
    """`currency` is the case's, for an order that names none."""
    group = FactGroup("", {"currency": currency} | {key: value for key, value in raw.items() if value is not None}, [])
    status, created = _or(group, "status", as_word, "unknown"), group.optional("created_at", as_time)
    shipping = _child(group, "shipping", raw.get("shipping") or {})
    order: Fields = {
        "id": group.require("id", as_text),
        **({"name": name} if (name := group.optional("name", as_text)) else {}),
        "customer": as_customer(raw.get("customer")),
        "currency": group.require("currency", as_currency),
        "status": status,
        "cancelled": _or(group, "cancelled", _as_flag, False) or status in _CANCELLED,
        "created_at": created.isoformat() if created else "",
        "taxes_included": _or(group, "taxes_included", _as_flag, False),
        "lines": _each(group, "lines", _line, unique="id"),
        "shipping": {name: _or(shipping, name, as_minor, 0) for name in ("amount_minor", "tax_minor")},
        "tenders": _each(group, "tenders", _tender, unique="payment_ref"),
    }
    order["refunds"] = _each(group, "refunds", lambda given: _given(given, order), needed=False)
    discount, total = _or(group, "discount_minor", as_minor, 0), _or(group, "total_minor", as_minor, None)
    if not group.gaps:
        _share_discount(group, order["lines"], discount)
    if not group.gaps:
        _check_sums(group, cast(ShopOrder, order), total)
    return cast(ShopOrder, order | ({"unreadable": [gap.model_dump() for gap in group.gaps]} if group.gaps else {}))


def _line(group: FactGroup) -> Fields:
    id = group.require("id", as_text)
    return {
        "id": id,
        "title": group.optional("title", as_text) or id,
        "quantity": group.require("quantity", as_price),
        "unit_minor": group.require("unit_minor", as_minor),
        "discount_minor": _or(group, "discount_minor", as_minor, 0),
        "tax_minor": _or(group, "tax_minor", as_minor, 0),
    }


def _tender(group: FactGroup) -> Fields:
    ref, kind = group.require("payment_ref", as_text), _or(group, "kind", as_word, "other")
    refunded = _or(group, "refunded_minor", as_minor, 0)
    return {
        "payment_ref": ref,
        "kind": kind if kind in ("card", *pricing.STORED_VALUE) else "other",
        "amount_minor": group.require("amount_minor", as_price),
        "status": group.require("status", as_status),
        "destination": _or(group, "destination", as_text, ref),
        **({"refunded_minor": refunded} if refunded else {}),
    }


def _given(group: FactGroup, order: Fields) -> Fields | None:
    def line(share: FactGroup) -> Fields:
        return {"id": _one_of(share, "id", order["lines"]), "quantity": share.require("quantity", as_price)}

    def tender(share: FactGroup) -> Fields:
        ref = _one_of(share, "payment_ref", order["tenders"])
        return {"payment_ref": ref, "amount_minor": share.require("amount_minor", as_price)}

    if group.optional("status", as_word) in ("failed", *_CANCELLED):
        return None
    kind, tenders = _or(group, "kind", _as_kind, "refund"), _each(group, "tenders", tender, needed=False)
    named = sum(share["amount_minor"] or 0 for share in tenders)
    amount: int | None = 0
    if kind != "replacement":
        amount = _or(group, "amount_minor", as_minor, named) if tenders else group.require("amount_minor", as_minor)
    if tenders and amount not in (None, named):
        group.add_gap("amount_minor", "malformed")
    at = group.optional("at", as_time)
    return {
        "kind": kind,
        "lines": _each(group, "lines", line, needed=False),
        "shipping_minor": _or(group, "shipping_minor", as_minor, 0),
        "tenders": tenders,
        "amount_minor": amount,
        **({"action": action} if (action := group.optional("action", as_text)) else {}),
        **({"at": at.isoformat()} if at else {}),
    }


def _share_discount(group: FactGroup, lines: list[Fields], discount: int) -> None:
    prices = [line["unit_minor"] * line["quantity"] - line["discount_minor"] for line in lines]
    for index in (index for index, price in enumerate(prices) if price < 0):
        group.add_gap(f"lines[{index}].discount_minor", "malformed")
    if not group.gaps and discount > sum(prices):
        group.add_gap("discount_minor", "malformed")
    if not group.gaps:
        for line, share in zip(lines, pricing.share_out(discount, prices), strict=True):
            line["discount_minor"] += share


def _check_sums(group: FactGroup, order: ShopOrder, stated_total: int | None) -> None:
    parts = {f"lines[{index}]": pricing.paid_for_line(order, line) for index, line in enumerate(order["lines"])}
    for place, part in (parts | {"shipping": pricing.paid_for_shipping(order)}).items():
        if part.tax_minor > part.amount_minor:
            group.add_gap(f"{place}.tax_minor", "malformed")
    total = pricing.total_of(order)
    if stated_total not in (None, total):
        group.add_gap("total_minor", "malformed")
    # An order with no tenders is unpaid, and can still be cancelled.
    if sum(tender["amount_minor"] for tender in order["tenders"] if tender["status"] != "failed") not in (0, total):
        group.add_gap("tenders", "malformed")


def _each(
    group: FactGroup, name: str, read: Callable[[FactGroup], Fields | None], *, unique: str = "", needed: bool = True
) -> list[Fields]:
    if not isinstance(items := group.raw.get(name), list):
        if needed or not group.is_blank(name):
            group.add_gap(name, "absent" if group.is_blank(name) else "malformed")
        return []
    found, seen = [], set()
    for index, raw in enumerate(items):
        child = _child(group, f"{name}[{index}]", raw)
        if isinstance(raw, dict) and (item := read(child)):
            if item.get(unique) in seen:
                child.add_gap(unique, "malformed")
            seen |= {item.get(unique)} - {None}
            found.append(item)
    return found


def _child(group: FactGroup, name: str, raw: Json) -> FactGroup:
    if not isinstance(raw, dict):
        group.add_gap(name, "malformed")
    return FactGroup(f"{group.path}{name}.", raw if isinstance(raw, dict) else {}, group.gaps)


def _or(group: FactGroup, name: str, read: Callable[[Json], Json], default: Json) -> Json:
    """The default stands in only for a blank field. One that is there must be readable."""
    return default if group.is_blank(name) else group.require(name, read)


def _one_of(group: FactGroup, name: str, known: list[Fields]) -> str | None:
    if (value := group.require(name, as_text)) and all(item[name] != value for item in known):
        group.add_gap(name, "malformed")
    return value


def _as_flag(value: Json) -> bool:
    if (word := str(value).strip().lower()) not in ("true", "false"):
        raise ValueError
    return word == "true"


def _as_kind(value: Json) -> str:
    if (kind := as_word(value).removeprefix("store_")) not in get_args(RemedyKind):
        raise ValueError
    return kind
