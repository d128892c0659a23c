"""The budgets, and who may approve how much, in words."""

from collections.abc import Iterable, Iterator
from math import inf

from reviewapp.admin.policy.sentences import (
    REST,
    Heading,
    Kind,
    Sentence,
    amount,
    amounts,
    length,
    listed,
    several,
    tools_named,
)
from sealing.policy import Policy, RollingBudget

BUDGETS = {
    "per_action": "in one action or resolution",
    "per_day": "in a day (UTC), all tools together",
    "per_customer": "in a day for one customer",
    "per_agent": "in a day by one agent",
}
THRESHOLDS = {
    "two_people_above": ("Two different people approve", "One person's approval is enough for any amount."),
    "passkey_above": ("An approval is signed with a passkey", "No approval needs a passkey."),
}
WHOSE = {"workspace": "in all", "customer": "for one customer", "agent": "by one agent"}
_UNKNOWN_CUSTOMER = " It waits if the customer is not known."


def budgets(policy: Policy) -> Iterator[Sentence]:
    for currency, budget in sorted(policy.budgets.items()):
        for key, scope in BUDGETS.items():
            if (most := getattr(budget, key)) is not None:
                text = f"At most {amount(most, currency)} goes alone {scope}."
                text += _UNKNOWN_CUSTOMER if key == "per_customer" else ""
                kind = Kind.GRANT if key in ("per_action", "per_day") else Kind.GUARD
                yield Sentence(("budgets", currency, key), Heading.BUDGETS, text, kind, leeway={REST: most})
        for index, window in enumerate(budget.rolling):
            yield _window(window, currency, index)


def _window(window: RollingBudget, currency: str, index: int) -> Sentence:
    limits = [] if window.amount is None else [amount(window.amount, currency)]
    limits += [] if window.count is None else [f"{several(window.count, 'action')} in {currency}"]
    text = f"At most {listed(limits)} may go alone {WHOSE[window.per]} in any {length(window.within)}."
    text += _UNKNOWN_CUSTOMER if window.per == "customer" else ""
    leeway = {key: inf if most is None else most for key, most in (("amount", window.amount), ("count", window.count))}
    leeway["within"] = -window.within.total_seconds()
    return Sentence(("budgets", currency, "rolling", window.per, str(index)), Heading.BUDGETS, text, leeway=leeway)


def who_may(policy: Policy) -> Iterator[str]:
    return (sentence.text for sentence in review(policy) if sentence.shown)


def review(policy: Policy, also: Iterable[str] = ()) -> Iterator[Sentence]:
    """`also` names reviewers who have a limit of their own in the version that this is compared with."""
    rules = policy.review
    text = "Nobody approves what they proposed or amended"
    text += ", except their own lowering of an amount." if rules.self_lowering else "."
    yield Sentence(("review", "self_lowering"), Heading.WHO, text, leeway={REST: rules.self_lowering})
    if rules.second_factor:
        text = "Approving needs a login with a second factor, or a passkey's signature."
        yield Sentence(("review", "second_factor"), Heading.WHO, text)
    for key, (needed, otherwise) in THRESHOLDS.items():
        above = getattr(rules, key)
        text = f"{needed} above {amounts(above)}, and for any amount in another currency." if above else otherwise
        if above and key == "passkey_above":
            text += " So is that of an action that cannot be undone, if the gate cannot tell how much it moves."
        yield Sentence(("review", key), Heading.WHO, text, leeway=above or {REST: inf}, shown=bool(above))
    named = sorted({*rules.limits, *also} - {"default"})
    yield from (_reviewer(policy, name, name) for name in named)
    yield _reviewer(policy, "default", "Any other reviewer" if named else "Any reviewer")


def _reviewer(policy: Policy, name: str, who: str) -> Sentence:
    limits = policy.review.limits
    limit = limits.get(name) or limits.get("default")
    tools, up_to = (limit.tools, limit.up_to) if limit else (None, None)
    what = "any action" if tools is None else f"only {tools_named(tools)}" if tools else "nothing"
    how_much = f", up to {amounts(up_to)}, and no money in another currency" if up_to else ", but no money at all"
    text = f"{who} may approve {what}{'' if tools == [] else ', for any amount' if up_to is None else how_much}."
    leeway: dict[str, float] = {REST: inf} if up_to is None else {**up_to}
    leeway |= {f"tool {tool}": tools is None or tool in tools for tool in policy.tools}
    return Sentence(("review", "limits", name), Heading.WHO, text, leeway=leeway, value=(tools, up_to))
