"""Comparing what is said of an order tool's action with its sealed input: order, items, quantities and tenders."""

import re
from collections import Counter
from collections.abc import Iterator

from agents.reader.labels import Kind
from agents.replies.goods import Mentions, Named, mentions_in, orders_of, quantity_of
from agents.replies.mentions import UNIT, Amount
from agents.replies.reading import Line, Reading, Saying
from agents.replies.values import Backing, ClaimVerdict, Finding, Topic
from agents.statement.wording import is_itemised, tool_wording
from counterfoil.canonical import Json
from sealing.checks.values import PastAction
from sealing.money import Money
from sealing.states import State

_TOWARDS = re.compile(r"\b(?:to|on|onto|as|in|via|auf|als)(?: \w+){0,3} $", re.I)
_THEN_AN_AMOUNT = re.compile(r"[:(]? \(?\W?\d[\d.,]*[.,]\d\d\b")
_ENDING = re.compile(r"[^\d$€£]{0,30}?(?<![#\d])(\d{4})\b(?![.,]\d)")
_ENDS_IN = re.compile(r"end|\*|•|\(", re.I)
_AND_ALSO = re.compile(r",? and (?:the|your|an?)(?: \w+){0,2} ")
_ONLY_A_VERB = re.compile(r" ?(?:has been |was )?(?:fully )?\w+ed\b(?! \W?\d)")
_EACH = re.compile(r"\b(?:each|per|apiece|je|jeweils|pro)\b", re.I)
_TAX = re.compile(r"\b(?:tax|vat|mwst|\w*steuer)", re.I)
_GOODS = re.compile(r"\b(?:items?|goods|artikel|ware)", re.I)


def among(reading: Reading, actions: list[PastAction]) -> list[PastAction]:
    policy = reading.evidence.policy
    return [it for it in actions if is_itemised(policy, it.tool, it.input) and it.state != State.REFUSED]


def paying(reading: Reading, actions: list[PastAction]) -> list[PastAction]:
    """The refunds and the store credit."""
    return [it for it in among(reading, actions) if _does(reading, it) in ("refund", "store_credit")]


def said_in(reading: Reading, line: Line, saying: Saying) -> Mentions:
    found = reading.once(mentions_in, line)
    # "The mugs and the plate" is split at its "and", and "cancelled and refunded" leaves a clause with no subject.
    end = saying.start + len(saying.text)
    listed = [it for it in found.items if _AND_ALSO.fullmatch(line.plain[end : it.start]) and _is_last(line, it)]
    items, tenders, shipping = (
        line.of_clause(saying, [it for it in each if saying.holds(it.start)])
        for each in (found.items, found.tenders, found.shipping)
    )
    shared = [it for it in found.orders if it.start < saying.start and _ONLY_A_VERB.match(saying.text) and not items]
    later = [it.start for it in line.sayings if it.start >= end and it.is_likely(tuple(Kind))]
    orders = [it for it in line.of_clause(saying, found.orders) if not later or it.start < min(later)]
    return Mentions(orders or shared, [*items, *listed], tenders, shipping)


def _is_last(line: Line, item: Named) -> bool:
    return not line.plain[item.start + len(item.text) :].strip(".!")


def concerns(reading: Reading, action: PastAction, said: Mentions) -> bool:
    """False if the clause names only other orders, or only other items."""
    on_order = not said.orders or any(action.input["order_id"] in it.meant for it in said.orders)
    on_shipping = bool(said.shipping and action.input.get("shipping_minor"))
    return on_order and (not said.items or on_shipping or any(it.meant & _lines(reading, action) for it in said.items))


def check_goods(reading: Reading, line: Line, said: Mentions, done: list[PastAction]) -> Iterator[Finding]:
    """`done` are the order tools' actions that would make the clause true."""
    for order in said.orders:
        if not any(it.input["order_id"] in order.meant for it in done):
            yield _wrong(order.text, f"Nothing of that kind was done to order {order.text}.", done)
    for item in said.items:
        if not any(item.meant & _lines(reading, it) for it in done):
            yield _wrong(item.text, f"It was not done for the {item.text}.", done)
        elif (quantity := quantity_of(line, item)) and (detail := _miscount(reading, item, *quantity, done)):
            yield _wrong(item.text, detail, done)
    if paid := paying(reading, done):
        if said.shipping and not any(it.input["shipping_minor"] for it in paid):
            yield _wrong(said.shipping[0].text, "No shipping was given back.", done)
        for tender in said.tenders:
            shares = [share for it in paid for share in _shares(reading, it) if share.get("kind") in tender.meant]
            ending = _ENDING.match(line.plain, tender.start + len(tender.text))
            digits = ending[1] if ending and _ENDS_IN.search(ending[0]) else ""
            if not any(str(share.get("destination", "")).endswith(digits) for share in shares):
                yield _wrong(tender.text, f"Nothing went to that {tender.text}. {_account(reading, paid)}", done)


def check_amount(reading: Reading, line: Line, amount: Amount, paid: list[PastAction]) -> Finding | None:
    """A part of the money passes only if the sentence says which part it is."""
    found, kinds = reading.once(mentions_in, line), tenders_of(reading, line, amount)
    same = [it for it in paid if amount.may_be(it.input["currency"])]
    by_order = ([it for it in same if it.input["order_id"] == each.input["order_id"]] for each in same)
    for group in (*([it] for it in same), *by_order, same) if same else ():
        shares = [share for it in group for share in _shares(reading, it)]
        own = [share["amount_minor"] for share in shares if not kinds or share.get("kind") in kinds]
        minors = {sum(own), *(own if kinds else ())}
        minors |= _parts(line, found, group) if len(own) == len(shares) else set()
        if any(_units(minor, group[0]) == amount.units for minor in minors):
            return None
    return _wrong(amount.text, f"{amount.text} is not what went back. {_account(reading, paid)}", paid, Topic.MONEY)


def tenders_of(reading: Reading, line: Line, amount: Amount) -> set[Json]:
    """The kinds of tender that an amount is said to go to, as in "$5 to your card" and "your card: $5"."""
    kinds: set[Json] = set()
    for tender in reading.once(mentions_in, line).tenders:
        before = [it for it in line.amounts if it.start < tender.start][-1:]
        after = [it for it in line.amounts if it.start > tender.start][:1]
        follows = _TOWARDS.search(line.plain, max(0, tender.start - 40), tender.start)
        follows = None if _THEN_AN_AMOUNT.match(line.plain, tender.start + len(tender.text)) else follows
        if amount in ((before or after) if follows else (after or before)):
            kinds |= tender.meant
    return kinds


def is_whole(reading: Reading, paid: list[PastAction]) -> bool:
    """Whether nothing is left of each order that these are on, counting what had gone back before."""
    for id in {it.input["order_id"] for it in paid}:
        order, own = reading.once(orders_of)[id], {it.id: it for it in paid if it.input["order_id"] == id}
        earlier = [it["amount_minor"] or 0 for it in order.get("refunds", ()) if it.get("action") not in own]
        cost = sum(it["amount_minor"] or 0 for it in order.get("tenders", ()) if it["status"] != "failed")
        if not 0 < cost <= sum(earlier) + sum(it.input["amount_minor"] for it in own.values()):
            return False
    return True


def _parts(line: Line, found: Mentions, group: list[PastAction]) -> set[int]:
    inputs, named = [it.input for it in group], {each for item in found.items for each in item.meant}
    every = [(it["order_id"], each) for it in inputs for each in it["lines"]]
    lines = [each for id, each in every if (id, each["id"]) in named or (not named and _GOODS.search(line.plain))]
    taxed, priced = _TAX.search(line.plain), _EACH.search(line.plain)
    gross = [(it["amount_minor"], it["quantity"]) for it in lines]
    net = [(it["amount_minor"] - it.get("tax_minor", 0), it["quantity"]) for it in lines]
    parts = {sum(minor for minor, _ in gross), *(minor for minor, _ in gross)}
    if priced:
        parts |= {minor // count for minor, count in (*gross, *net)}
    if taxed:
        tax = sum(each.get("tax_minor", 0) for _, each in every)
        parts |= {tax, tax + sum(it["shipping_tax_minor"] for it in inputs), sum(minor for minor, _ in net)}
        parts |= {minor for minor, _ in net}
    return parts | ({sum(it["shipping_minor"] for it in inputs)} if found.shipping else set())


def _miscount(reading: Reading, item: Named, count: int | None, of: int | None, done: list[PastAction]) -> str:
    orders = reading.once(orders_of)
    ordered = {(id, it["id"]): it["quantity"] for id in orders for it in orders[id]["lines"]}
    given: Counter[Json] = Counter()
    singly = set()
    for action in done:
        for key in item.meant & _lines(reading, action):
            own = next((it["quantity"] for it in action.input.get("lines", ()) if it["id"] == key[1]), ordered[key])
            given[key] += own
            singly.add(own)
    bought = {sum(ordered[key] for key in keys) for keys in (given, item.meant, *([key] for key in given))}
    counted = given.total() in bought if count is None else count in {*singly, *given.values(), given.total()}
    return "" if counted and of in (None, *bought) else f"It was for {given.total()} of {max(bought)}."


def _lines(reading: Reading, action: PastAction) -> set[tuple[str, str]]:
    """A cancellation is of all the order's lines."""
    id = action.input["order_id"]
    holder = action.input if "lines" in action.input else reading.once(orders_of)[id]
    return {(id, it["id"]) for it in holder["lines"]}


def _does(reading: Reading, action: PastAction) -> str | None:
    return tool_wording(reading.evidence.policy, action.tool).like


def _shares(reading: Reading, action: PastAction) -> list[dict[str, Json]]:
    credit = [{"kind": "store_credit", "amount_minor": action.input["amount_minor"]}]
    return credit if _does(reading, action) == "store_credit" else action.input["tenders"]


def _units(minor: int, action: PastAction) -> int:
    return int(Money(amount_minor=minor, currency=action.input["currency"]).major * UNIT)


def _account(reading: Reading, paid: list[PastAction]) -> str:
    shares = (
        f"{Money(amount_minor=share['amount_minor'], currency=it.input['currency'])} to {share.get('kind', 'other')}"
        for it in paid
        for share in _shares(reading, it)
    )
    return f"It was {', '.join(shares).replace('_', ' ')}."


def _wrong(said: str, detail: str, actions: list[PastAction], about: Topic = Topic.ACTION) -> Finding:
    backing = (Backing(origin=actions[-1].id),)
    return Finding(said=said, about=about, verdict=ClaimVerdict.CONTRADICTED, detail=detail, backing=backing)
