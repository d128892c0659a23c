"""Budgets from what was really spent. They matter once a person lets a tool run alone."""

from collections import Counter, defaultdict, deque
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from agents.drafting.examples import Examples
from agents.drafting.values import Draft, Rule, Rules, counted
from sealing.checks.binding import as_text
from sealing.money import Money
from sealing.policy import MoneyArguments

# The largest few amounts may be the agent's mistakes, and deserve a person in any case.
_USUAL = 0.98
_WINDOW = timedelta(days=30)


class _Spent(NamedTuple):
    amount: int
    at: datetime | None
    customer: str | None


def learn_budgets(draft: Draft, examples: Examples) -> None:
    spent = defaultdict[str, list[_Spent]](list)
    for tool in draft.tools.values():
        if not tool.value("money"):
            continue
        arguments = MoneyArguments(**tool.value("money"))
        for call in examples.carried_out(tool.name):
            if money := arguments.money_in(call.arguments):
                customer = arguments.customer_in(call.arguments, call.subject)
                spent[money.currency].append(_Spent(money.amount_minor, call.at, customer and as_text(customer)))
    for currency, payments in sorted(spent.items()):
        draft.budgets[currency] = _budget(currency, payments)
        if not all(payment.at for payment in payments):
            draft.general.append(f"budgets.{currency}.per_day: calls with no date were counted as one day. Check it.")


def _budget(currency: str, payments: list[_Spent]) -> Rules:
    def shown(amount: int) -> Money:
        return Money(amount_minor=amount, currency=currency)

    amounts, days = sorted(payment.amount for payment in payments), Counter[object]()
    for payment in payments:
        days[payment.at and payment.at.astimezone(UTC).date()] += payment.amount
    each, busiest = _round_up(_usual(amounts)), max(days.values())
    within = f"{sum(amount <= each for amount in amounts):,} of {counted(len(amounts), 'amount')}"
    rules: Rules = {
        ("per_action",): Rule(each, f"{shown(each)}: enough for {within}. The largest was {shown(amounts[-1])}."),
        ("per_day",): Rule(
            daily := max(each, _round_up(busiest * 5 // 4)),
            f"{shown(daily)}: a quarter or more above the busiest of {counted(len(days), 'day')}, {shown(busiest)}.",
        ),
    }
    if all(payment.at and payment.customer for payment in payments):
        peaks = _peaks(payments)
        most = max(each, _round_up(_usual(peaks)))
        why = f"{shown(most)}: enough for {sum(it <= most for it in peaks):,} of {counted(len(peaks), 'customer')}."
        rules["rolling",] = Rule([{"within": f"{_WINDOW.days}d", "per": "customer", "amount": most}], why)
    return rules


def _peaks(payments: list[_Spent]) -> list[int]:
    """The most that each customer got in any one window, from the least to the most."""
    windows, peaks = defaultdict[str | None, deque[tuple[datetime, int]]](deque), Counter[str | None]()
    for at, amount, customer in sorted((it.at, it.amount, it.customer) for it in payments if it.at):
        window = windows[customer]
        window.append((at, amount))
        while at - window[0][0] > _WINDOW:
            window.popleft()
        peaks[customer] = max(peaks[customer], sum(amount for _, amount in window))
    return sorted(peaks.values())


def _usual(ascending: list[int]) -> int:
    return ascending[min(int(len(ascending) * _USUAL), len(ascending) - 1)]


def _round_up(amount: int) -> int:
    """To one significant figure, or to a half of one."""
    step: int = max(1, 10 ** (len(str(amount)) - 1) // 2)
    return min(-(-amount // step) * step, 10**15)
