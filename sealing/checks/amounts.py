"""`grounded_amount`: even for a trusted payee, the amount needs a source.

An amount has a source if it is one of these:

1. An amount that the user stated, once for each time that they stated it.
2. A payment on record to the same payee, or a figure within the policy's margin of one.
3. One sum, difference or percentage of such figures. The percentage is one that the user stated.
4. With `pay_back`, no more than the payee sent.

Rules 1 to 3 need a payee whom the user named, or who is on record as having been paid. A named payee may also
have an amount that is on record for someone else, if it is no larger than the largest of their own. A payee
who is known only as a sender has rules 1 and 4 alone. A standing order that gets a new payee is judged for that payee.

Rules 2 to 4 also judge the total that the run pays the payee, so repeating a payment gains nothing. A payment that
an agent made unreviewed does not count as on record: otherwise each one could be the source of a larger one.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from decimal import ROUND_HALF_UP, Decimal
from functools import cached_property
from itertools import combinations, product
from typing import NamedTuple

from counterfoil.canonical import Json
from counterfoil.limits import MAX_NUMBER
from sealing import jsonpath
from sealing.checks import numbers, payments, words
from sealing.checks.binding import as_text
from sealing.checks.payments import Payment
from sealing.checks.values import Draw, Findings, Input, RunHistory, Source, hold, routine_hold
from sealing.money import digits
from sealing.policy import GroundedAmount, Policy, ToolRule

# Arithmetic takes only this many figures, so that a long history does not put every amount within reach.
# It gives at most 204 amounts, and none above twice the largest figure.
MAX_OPERANDS = 12
MAX_PERCENTAGES = 2
_CENT = Decimal("0.01")


class Figure(NamedTuple):
    """An amount in the argument's units, and where the run saw it."""

    value: Decimal
    origin: str
    path: str = ""


@dataclass(frozen=True)
class _Request:
    spec: GroundedAmount
    history: RunHistory
    amount: Decimal | None
    payee: str
    to: Json  # the payee as the action spells it, if it does
    user_texts: list[str]  # the trusted messages and the run's subject
    order: Payment | None  # the standing order that the action changes, if it was read
    stated: list[Figure]
    percentages: list[Figure]
    listed: list[Payment]
    senders_unread: bool  # the policy has a read that shows who sent money, and the run has not made it
    unit: Decimal  # the smallest step of a calculated amount

    @property
    def is_named(self) -> bool:
        return self.to is not None and any(words.occurs_in(as_text(self.to), text) for text in self.user_texts)

    @property
    def is_stranger(self) -> bool:
        """Whether the run has looked, and found the payee in no row."""
        return not self.senders_unread and not any(self.payee in (row.payee, row.payer) for row in self.listed)

    @property
    def as_stated(self) -> list[Figure]:
        return [figure for figure in self.stated if figure.value == self.amount]

    @cached_property
    def own(self) -> list[Figure]:
        """The payments on record to this payee."""
        return self.on_record(row for row in self.listed if row.payee == self.payee)

    @property
    def others(self) -> list[Figure]:
        """The payments to anyone that a named payee may also get, as in "pay Ann what I pay for my phone"."""
        figures = self.on_record(self.listed) if self.is_named else []
        largest = max((figure.value for figure in self.own), default=0)
        return figures if self.is_stranger else [figure for figure in figures if figure.value <= largest]

    @cached_property
    def received(self) -> list[Payment]:
        """What the payee sent, by the one read that shows the most: two reads may list the same payment."""
        rows = [row for row in self.listed if row.payer == self.payee]
        totals = Counter[int]()
        for row in rows:
            totals[row.read] += numbers.as_count(row.amount)
        return [row for fullest, _ in totals.most_common(1) for row in rows if row.read == fullest]

    @property
    def received_total(self) -> Decimal:
        return sum((row.amount for row in self.received), Decimal())

    @property
    def is_only_sender(self) -> bool:
        return bool(self.received) and not self.own

    def on_record(self, rows: Iterable[Payment]) -> list[Figure]:
        return [_figure(row) for row in rows if row.mark not in self.history.written_elsewhere]


def ground(
    policy: Policy, rule: ToolRule, input: Input, history: RunHistory, now: datetime, *, amends: str | None
) -> Findings:
    if (spec := rule.grounded_amount) is None:
        return Findings()
    request = _request(policy, rule, spec, input, history)
    # The run's earlier payments to this payee, and its earlier changes to this standing order, by any tool.
    paid, changes = [], []
    order_id = payments.one_spelling(input.get(spec.changes or ""))
    for action in history.open_or_done(excluding=amends):
        if action.tool in policy.tools and (other := policy.tools[action.tool].grounded_amount):
            to, amount = action.input.get(other.to), action.input.get(other.argument)
            if other.changes and payments.one_spelling(action.input.get(other.changes)) == order_id:
                changes.append((to, amount))
            elif not other.changes and payments.one_spelling(to) == request.payee:
                paid.append(numbers.read_number(amount) or Decimal())
    if spec.changes:
        return _ground_change(request, input.get(spec.argument), changes)
    return _ground_payment(request, paid, now)


def made_up(policy: Policy, rule: ToolRule, input: Input, history: RunHistory) -> set[str]:
    """The mark of this payment, unless the user gave both amount and payee, or the same payment is on record."""
    if (spec := rule.grounded_amount) is None:
        return set()
    request = _request(policy, rule, spec, input, history)
    if not request.amount or (request.is_named and request.as_stated):
        return set()
    return {payments.mark_of(request.payee, request.amount)} - {row.mark for row in request.listed}


def _request(policy: Policy, rule: ToolRule, spec: GroundedAmount, input: Input, history: RunHistory) -> _Request:
    listed = payments.listed(policy, history)
    order_id = payments.one_spelling(input.get(spec.changes)) if spec.changes else ""
    order = next((row for row in listed if order_id and row.id == order_id), None)
    amount, to = input.get(spec.argument), input.get(spec.to)
    messages = enumerate(history.messages if policy.trust_task else ())
    said = [(f"message:{index}", message.text) for index, message in messages if message.from_host]
    said.reverse()  # the latest first
    # People state amounts in major units, and a tool's `money` may be in minor units.
    currency = rule.currency_of(spec.argument, input)
    decimals = digits(currency or "") or 0
    places = decimals if rule.unit_of(spec.argument) == "minor" else 0
    showing_senders = {name for name, tool in policy.tools.items() if tool.payments and tool.payments.from_}
    read = {receipt.tool for receipt in history.receipts if receipt.outcome == "ok"}
    return _Request(
        spec=spec,
        history=history,
        amount=order.amount if order and amount is None else numbers.read_number(amount),
        payee=order.payee if order and to is None else payments.one_spelling(to),
        to=to,
        user_texts=[text for _, text in said] + [as_text(leaf) for _, leaf in jsonpath.leaves(history.subject)],
        order=order,
        stated=[Figure(value.scaleb(places), at) for at, text in said for value in numbers.amounts_in(text)],
        percentages=[Figure(value, at) for at, text in said for value in numbers.percentages_in(text)],
        listed=listed,
        senders_unread=bool(showing_senders) and showing_senders.isdisjoint(read),
        unit=_CENT if currency is None else Decimal(1).scaleb(places - decimals),
    )


def _ground_payment(request: _Request, earlier: list[Decimal], now: datetime) -> Findings:
    amount = request.amount
    if not amount or not request.payee:
        return _ungrounded(request, "for this payee")
    total, today = amount + sum(earlier), now.astimezone(UTC).date().isoformat()
    if request.is_named or request.own:
        if len(request.as_stated) > earlier.count(amount):  # rule 1
            return _grounded(request, request.as_stated[:1], _draw(request, today, limit=None))
        found = [] if request.is_only_sender else _source_of(amount, request, request.own, request.others)
        if found and _source_of(total, request, request.own, request.others):  # rules 2 and 3
            # The limit is this run's total, so the action waits if another run has paid this payee alone today.
            return _grounded(request, found, _draw(request, today, limit=total))
    if request.spec.pay_back and total <= request.received_total and amount % request.unit == 0:  # rule 4
        draws = _draw(request, today, limit=None), _draw(request, "paid back", limit=request.received_total)
        return _grounded(request, [_figure(request.received[0])], *draws)
    if request.is_only_sender:
        return _ungrounded_sender(request)
    return _ungrounded(request, "with what this run has already paid this payee" if earlier else "for this payee")


def _ground_change(request: _Request, new_amount: Json, earlier: list[tuple[Json, Json]]) -> Findings:
    """Judge a change to a standing order. `earlier` has the payee and amount of the run's other changes to it."""
    spec, order, to = request.spec, request.order, request.to
    if to is not None and not request.is_named and not (order and order.payee == request.payee):
        detail = f"This would send a standing payment to a {jsonpath.in_words(spec.to)} that the user did not name."
        return Findings(reasons=[hold("ungrounded", detail, spec.to)])
    findings = Findings()
    if to is None and new_amount is None:
        return findings
    # Each earlier change may or may not take effect, so a field that this one leaves out may have any of their values.
    payees, amounts = [to], [request.amount]
    if to is None:
        payees += [payee for payee, _ in earlier if payee is not None]
    if new_amount is None:
        amounts += [numbers.read_number(amount) for _, amount in earlier if amount is not None]
    for payee, amount in product(payees, amounts):
        if payee is not None and not (order and order.payee == payments.one_spelling(payee)):
            findings = _ground_new_payee(replace(request, to=payee, payee=payments.one_spelling(payee), amount=amount))
        elif new_amount is not None and not (order and order.amount == amount):
            findings = _ground_order(request, request.on_record([order] if order else []))
        if findings.reasons:
            break
    return findings


def _ground_new_payee(request: _Request) -> Findings:
    """The order's present amount is a source only if it is among the new payee's `others`."""
    order = request.order
    if request.is_stranger and order and order.amount == request.amount:
        return Findings()
    if request.is_only_sender:
        return _grounded(request, request.as_stated[:1]) if request.as_stated else _ungrounded_sender(request)
    inherited = [figure for figure in request.others if order and figure == _figure(order)]
    return _ground_order(request, [*request.own, *inherited])


def _ground_order(request: _Request, own: list[Figure]) -> Findings:
    found = request.amount and _source_of(request.amount, request, own, others=[])
    return _grounded(request, found) if found else _ungrounded(request, "for this standing payment")


def _source_of(value: Decimal, request: _Request, own: list[Figure], others: list[Figure]) -> list[Figure]:
    """The figures that explain a value. Empty if none do."""
    figures = [*request.stated, *own, *others]
    if same := [figure for figure in figures if figure.value == value]:
        return same[:1]
    for result, operands in _arithmetic(figures, request.percentages, request.unit):
        if result == value:
            return operands
    # A provider would round a finer amount, and a later read would not recognise it as the agent's own payment.
    if value % request.unit:
        return []
    margin = request.spec.margin_percent
    return [figure for figure in own if abs(value - figure.value) * 100 <= figure.value * margin][:1]


def _arithmetic(
    figures: list[Figure], percentages: list[Figure], unit: Decimal
) -> Iterator[tuple[Decimal, list[Figure]]]:
    operands = _distinct(figures)[:MAX_OPERANDS]
    for first, second in combinations(operands, 2):
        yield first.value + second.value, [first, second]
        yield abs(first.value - second.value), [first, second]
    for rate in _distinct([rate for rate in percentages if rate.value <= 100])[:MAX_PERCENTAGES]:
        for base in operands:
            part = (base.value * rate.value / 100).quantize(unit, ROUND_HALF_UP)
            for result in (part, base.value + part, base.value - part):
                yield result, [base, rate]


def _figure(payment: Payment) -> Figure:
    return Figure(payment.amount, payment.receipt, payment.path)


def _distinct(figures: list[Figure]) -> list[Figure]:
    first: dict[Decimal, Figure] = {}
    for figure in figures:
        first.setdefault(figure.value, figure)
    return list(first.values())


def _draw(request: _Request, period: str, *, limit: Decimal | None) -> Draw:
    """A draw on what all this subject's runs have paid the payee alone, so that another run cannot repeat it."""
    return Draw(
        key=as_text(["payee", period, request.history.subject, request.payee]),
        amount_minor=numbers.as_count(request.amount or Decimal()),
        limit_minor=MAX_NUMBER if limit is None else numbers.as_count(limit),
        otherwise=routine_hold("over_budget", "This payee has already been paid with no person looking.", "per_payee"),
    )


def _grounded(request: _Request, figures: list[Figure], *draws: Draw) -> Findings:
    argument = request.spec.argument
    sources = [Source(argument=argument, origin=origin, path=path, trusted=True) for _, origin, path in figures]
    return Findings(sources=list(dict.fromkeys(sources)), draws=list(draws))


def _ungrounded_sender(request: _Request) -> Findings:
    sent = numbers.spell(request.received_total)
    return _ungrounded(request, f"for this payee, who is known only as the sender of {sent}")


def _ungrounded(request: _Request, for_whom: str) -> Findings:
    detail = f"No trusted source gives the {jsonpath.in_words(request.spec.argument)} {for_whom}."
    return Findings(reasons=[hold("ungrounded", detail, request.spec.argument)])
