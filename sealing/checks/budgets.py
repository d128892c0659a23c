"""How much money may move with no person, and how much needs two, or a passkey."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta

from counterfoil.limits import MAX_NUMBER
from counterfoil.passkeys import NEEDS_PASSKEY
from sealing.checks import words
from sealing.checks.values import Binding, Draw, Reason, RunHistory, hold, routine_hold
from sealing.money import Money, totals
from sealing.policy import Policy, RollingBudget, ToolRule

TWO_PEOPLE = "two_people"
_WHOSE = {"workspace": "", "customer": " for one customer", "agent": " for one agent"}
_SPANS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}


def must_show_money(policy: Policy, rule: ToolRule) -> bool:
    """Whether the tool could overspend the budgets if its amount were unknown."""
    return bool(policy.budgets) and rule.risk == "irreversible" and rule.runs_alone and not rule.moves_no_money


def check_money_is_seen(policy: Policy, rule: ToolRule, binding: Binding) -> Iterator[Reason]:
    # A binding with a gap or a reason already stops the action.
    if must_show_money(policy, rule) and binding.money is None and not (binding.gaps or binding.reasons):
        advice = "Give it `money = {...}` or `money = false` in the policy."
        yield routine_hold("money_unseen", f"The budgets cannot see what this tool moves. {advice}")


def check_unknown_amount(policy: Policy, rule: ToolRule, binding: Binding) -> Iterator[Reason]:
    """An amount that nobody can see may be above the threshold. The gate's own tools always show theirs."""
    may_move_money = rule.risk == "irreversible" and not (rule.moves_no_money or rule.gate_only)
    if policy.review.passkey_above and may_move_money and binding.money is None:
        yield hold(NEEDS_PASSKEY, "The gate cannot tell how much this moves, so its approval needs a passkey.")


def check_amount(
    policy: Policy, binding: Binding, earlier: Iterable[Money | None] = (), *, alone: bool
) -> Iterator[Reason]:
    """`earlier` is what the earlier steps of its resolution move. It counts, so splitting an amount gains nothing."""
    if binding.money is None:
        return
    (money,) = (total for total in totals([*earlier, binding.money]) if total.currency == binding.money.currency)
    if _is_above(money, policy.review.two_people_above):
        yield hold(TWO_PEOPLE, "An amount of this size needs two different people.")
    if _is_above(money, policy.review.passkey_above):
        yield hold(NEEDS_PASSKEY, "An amount of this size needs an approval that is signed with a passkey.")
    if not alone:
        return
    budget = policy.budgets.get(money.currency)
    if budget is None:
        yield routine_hold("no_budget", f"The policy lets no amount in {money.currency} run alone.")
    elif money.amount_minor > budget.per_action:
        limit = Money(amount_minor=budget.per_action, currency=money.currency)
        yield routine_hold("over_budget", f"No more than {limit} may run alone.", "per_action")
    elif binding.customer is None and budget.limits_each_customer:
        detail = "There is a limit for each customer, and this one is not known."
        yield routine_hold("over_budget", detail, "per_customer")


def budget_draws(policy: Policy, binding: Binding, history: RunHistory, now: datetime) -> Iterator[Draw]:
    money = binding.money
    if money is None or (budget := policy.budgets.get(money.currency)) is None:
        return
    customer = words.one_spelling(binding.customer or "")
    for name, whose, limit in (
        ("per_day", "", budget.per_day),
        ("per_customer", customer, budget.per_customer),
        ("per_agent", history.agent, budget.per_agent),
    ):
        if limit is not None:
            shown = Money(amount_minor=limit, currency=money.currency)
            yield Draw(
                key=f"budget:{name}:{money.currency}:{now.astimezone(UTC).date()}:{whose or ''}",
                amount_minor=money.amount_minor,
                limit_minor=limit,
                otherwise=routine_hold("over_budget", f"It would pass today's {name} limit of {shown}.", name),
            )
    owners = {"workspace": "", "customer": customer, "agent": history.agent or ""}
    for window in budget.rolling:
        yield from _window_draws(window, money, owners[window.per])


def is_budget(draw: Draw) -> bool:
    return draw.key.startswith("budget:")


def _is_above(money: Money, thresholds: dict[str, int]) -> bool:
    """Once any threshold is set, every amount in a currency that has none is above it."""
    return bool(thresholds) and money.amount_minor > thresholds.get(money.currency, 0)


def _window_draws(window: RollingBudget, money: Money, whose: str) -> Iterator[Draw]:
    """So that a change of policy forgets nothing, keys name no limit or length, and both measures are always drawn."""
    seconds = int(window.within.total_seconds())
    for measure, drawn, limit in (("amount", money.amount_minor, window.amount), ("count", 1, window.count)):
        limit = MAX_NUMBER if limit is None else limit
        shown = _several(limit, "action") if measure == "count" else Money(amount_minor=limit, currency=money.currency)
        detail = f"It would pass the limit of {shown}{_WHOSE[window.per]} in {in_words(window.within)}."
        yield Draw(
            key=f"budget:rolling:{measure}:{window.per}:{money.currency}:{whose}",
            amount_minor=drawn,
            limit_minor=limit,
            within_seconds=seconds,
            otherwise=routine_hold("over_budget", detail, f"rolling_{window.per}"),
        )


def in_words(span: timedelta) -> str:
    """In the largest unit that measures it exactly."""
    seconds = int(span.total_seconds())
    return next(_several(seconds // length, unit) for unit, length in _SPANS.items() if seconds % length == 0)


def _several(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
