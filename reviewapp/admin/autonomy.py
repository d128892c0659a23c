"""When each tool may run alone, for the policy page. It calls the gate's own checks."""

from collections.abc import Iterator

from cases.refunds.tools import Refund
from sealing.checks import budgets
from sealing.checks.values import Binding
from sealing.money import Money
from sealing.policy import Policy
from sealing.tools import tool_for

_AFTER_UNTRUSTED = {
    "allow": "",
    "hold": " With a person once the run has seen untrusted text.",
    "refuse": " Refused once the run has seen untrusted text.",
}


def goes_ahead(policy: Policy, name: str) -> str:
    rule = policy.tools[name]
    if policy.agents and not any(name in policy.tools_of(agent) for agent in policy.agents):
        return f"{_when(policy, name)} No agent is offered it."
    return _when(policy, name) + _AFTER_UNTRUSTED[rule.after_untrusted]


def _when(policy: Policy, name: str) -> str:
    rule = policy.tools[name]
    if rule.risk == "read":
        return "With a receipt."
    if not rule.runs_alone:
        return "With a person."
    is_refund = isinstance(tool_for(policy, name), Refund)
    if not (rule.money or is_refund):
        if budgets.must_show_money(policy, rule):
            return "With a person, until the policy gives it money = {...} or money = false."
        return "Alone, if every check clears."
    names_customer = is_refund or bool(rule.money and rule.money.customer)
    fixed = rule.money.fixed_currency if rule.money else None
    if ceilings := list(_ceilings(policy, fixed, names_customer=names_customer)):
        return (
            f"Alone up to {' or '.join(map(str, ceilings))}, if every check clears and the day's budget lasts."
            " Any other amount, with a person."
        )
    return "With a person: the policy's budgets let no amount of this run alone."


def _ceilings(policy: Policy, fixed_currency: str | None, *, names_customer: bool) -> Iterator[Money]:
    """The most that one action may move alone, in each currency that has any."""
    for currency, budget in sorted(policy.budgets.items()):
        if fixed_currency not in (None, currency):
            continue
        limits = [budget.per_action, budget.per_day, budget.per_customer, budget.per_agent]
        limits += [0 if window.count == 0 else window.amount for window in budget.rolling]
        if policy.review.two_people_above:
            limits.append(policy.review.two_people_above.get(currency, 0))
        most = Money(amount_minor=min(limit for limit in limits if limit is not None), currency=currency)
        probe = Binding(input={}, money=most, customer="anyone" if names_customer else None)
        if most.amount_minor and not any(budgets.check_amount(policy, probe, alone=True)):
            yield most
