"""When each tool may run alone. It calls the gate's own checks."""

from collections.abc import Iterator
from math import inf

from cases.escrow.tools.base import EscrowAction
from cases.orders.tools import GiveCredit, OrderTool
from cases.refunds.tools import Refund
from cases.store.orders import OrderAction
from reviewapp.admin.policy import conditions
from reviewapp.admin.policy.sentences import REST, Heading, Kind, Sentence, amounts
from sealing.checks import budgets
from sealing.checks.values import Binding
from sealing.money import Money
from sealing.policy import Policy
from sealing.tools import tool_for


def standing(policy: Policy, name: str) -> Sentence:
    """What becomes of a call against which the gate finds nothing else."""
    rule = policy.tools[name]
    heading, text = _standing(policy, name)
    allowed = heading != Heading.NEVER
    leeway: dict[str, float] = {"allowed": allowed}
    if heading in (Heading.ALONE, Heading.READS):
        leeway |= ceilings(policy, name) if moves_money(policy, name) else {REST: inf}
    leeway["offered"] = any(name in policy.tools_of(agent) for agent in policy.agents or ["any"]) and allowed
    if heading == Heading.ALONE:
        text = " ".join([text, *_provisos(policy, name)])
    if allowed and not leeway["offered"]:
        heading, text = Heading.GATE if rule.gate_only else heading, f"{text} No agent is offered it."
    keys = (rule.runs_alone, rule.escalation, rule.gate_only)
    return Sentence(("tools", name, "alone"), heading, text, Kind.GRANT, (name,), value=keys, leeway=leeway)


def moves_money(policy: Policy, name: str) -> bool:
    """Whether the budgets see an amount. A builtin works out its own, whatever its rule says."""
    rule = policy.tools[name]
    return isinstance(tool_for(policy, name), Refund | GiveCredit) if rule.builtin else rule.money is not None


def ceilings(policy: Policy, name: str) -> dict[str, int]:
    """The most that one action of a tool that runs alone may move, in each currency that has any."""
    rule, review, found = policy.tools[name], policy.review, {}
    money = None if rule.builtin else rule.money
    names_customer = money is None or money.customer or "order" in (rule.model_extra or {})
    for currency, budget in policy.budgets.items():
        limits = [budget.per_action, budget.per_day, budget.per_customer, budget.per_agent]
        limits += [0 if window.count == 0 else window.amount for window in budget.rolling]
        limits += [above.get(currency, 0) for above in (review.two_people_above, review.passkey_above) if above]
        most = Money(amount_minor=min(limit for limit in limits if limit is not None), currency=currency)
        probe = Binding(input={}, money=most, customer="anyone" if names_customer else None)
        takes_it = money is None or money.fixed_currency in (None, currency)
        if takes_it and most.amount_minor and not any(budgets.check_amount(policy, probe, alone=True)):
            found[currency] = most.amount_minor
    return found


def _provisos(policy: Policy, name: str) -> Iterator[str]:
    """What stops so many calls that `goes alone` would mislead without it."""
    rule = policy.tools[name]
    if isinstance(tool_for(policy, name), OrderAction):
        yield "Only where the store's own rules call for it."
    if rule.confirm:
        yield "The customer must say yes first."
    if rule.after_untrusted != "allow":
        yield f"Not after any untrusted text{'' if policy.trust_task else ', which includes every message'}."


def _standing(policy: Policy, name: str) -> tuple[Heading, str]:
    rule, tool, always = policy.tools[name], tool_for(policy, name), conditions.always(policy, name)
    if name in policy.forbidden:
        return Heading.NEVER, "Forbidden, whoever would approve it."
    if rule.escalation:
        return Heading.WAITS, "Hands the matter to a person. It does nothing itself, and never expires."
    if "refuse" in always or (always and rule.risk == "read"):
        return Heading.NEVER, "A condition stops every call."
    if isinstance(tool, OrderTool) and not tool.sender.has_someone:
        return Heading.NEVER, "Refused, since the policy names no system that could carry it out."
    if rule.risk == "read":
        return Heading.READS, "May be read at once, and the gate keeps a receipt."
    if isinstance(tool, EscrowAction):
        return Heading.WAITS, "A person approves an escrow's funding and any ruling. Its other steps carry that out."
    if always or not rule.runs_alone:
        return Heading.WAITS, "Waits for a person every time."
    if moves_money(policy, name):
        if most := ceilings(policy, name):
            rest = "while the budgets last. A larger amount, or another currency, waits for a person."
            return Heading.ALONE, f"Goes alone up to {amounts(most)} at a time, {rest}"
        return Heading.WAITS, "Waits for a person every time: it could go alone, but the limits let no amount through."
    probe = Binding(input={})
    if any([*budgets.check_money_is_seen(policy, rule, probe), *budgets.check_unknown_amount(policy, rule, probe)]):
        return Heading.WAITS, "Waits for a person every time, until the policy's files say whether it moves money."
    if rule.risk == "irreversible" and not rule.moves_no_money:
        return Heading.ALONE, "Goes alone, though it cannot be undone. No budget limits any money that it moves."
    return Heading.ALONE, "Goes alone, though it cannot be undone." if rule.risk == "irreversible" else "Goes alone."
