"""The checks that a policy passes as it is loaded. A stored policy is not put through them again.

A rule that can never apply is an error, since what it was meant to stop would pass silently.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from difflib import get_close_matches

from sealing import jsonpath
from sealing.checks import budgets, cedar_context, cedar_files, words
from sealing.checks.cedar_context import Mistake
from sealing.policy import Need, Policy, Shift, ToolRule
from sealing.tools import Escalation, Tool, tool_for

# Low enough that `refnud` matches `refund`, and high enough that `delete_evidence` does not match `get_evidence`.
_ALIKE = 0.82
_MINOR = re.compile(r"(?:minor|cents)\W*$", re.IGNORECASE)
# Higher apps' checks. Each raises ValueError, naming the place in the policy.
extra_checks: list[Callable[[Policy], None]] = []


def check_policy(policy: Policy) -> None:
    """Raises ValueError, naming the place and why."""
    policy.check_sections()
    cedar_files.check_files(policy)
    for name in policy.tools:
        _check_tool(tool_for(policy, name))
    for mistake in _mistakes(policy):
        if mistake.is_error:
            raise ValueError(mistake.text)
    for check in extra_checks:
        check(policy)


def warnings(policy: Policy) -> Iterator[str]:
    if not policy.tools:
        yield "policy.toml lists no tools, so every call will be refused"
    for name, rule in policy.tools.items():
        tied = {*rule.grounded, *rule.bind, *(argument for need in rule.needs.values() for argument in need.equals)}
        for argument in rule.fence if rule.runs_alone else ():
            if argument not in tied:
                loose = f"its fence argument {argument} is not grounded: a respelling would escape it"
                yield f"tools.{name}: runs alone, and {loose}"
        if budgets.must_show_money(policy, rule) and not rule.money and rule.builtin is None:
            yield f"tools.{name}: will wait for a person until it says `money = {{...}}` or `money = false`"
    yield from dict.fromkeys(mistake.text for mistake in _mistakes(policy))
    yield from cedar_files.warnings(policy)


def _check_tool(tool: Tool) -> None:
    tool.check_rule()
    for key, value in (("schema", tool.rule.arguments), ("bind", tool.rule.bind), ("fence", tool.rule.fence)):
        if value and tool.derives_input:
            raise ValueError(f"tools.{tool.name}.{key}: the gate derives this tool's input; bound it with a condition")
    # An escalation is closed with a note and no recheck, by someone who has been told that nothing will be sent.
    if tool.rule.escalation and not isinstance(tool, Escalation):
        raise ValueError(f"tools.{tool.name}.escalation: this tool has an effect; `alone = false` has it approved")
    if tool.rule.payments and (tool.rule.risk != "read" or not tool.rule.trusted):
        raise ValueError(f"tools.{tool.name}.payments: only the `trusted` fields of a read can list payments")
    for label, need in tool.rule.needs.items():
        _check_need(f"tools.{tool.name}.needs.{label}", need, tool_for(tool.policy, need.tool))
    for read in tool.rule.changes:
        _check_changes(f"tools.{tool.name}.changes.{read}", tool, tool_for(tool.policy, read))
    if amount := tool.rule.grounded_amount:
        layouts = [rule.payments for rule in tool.policy.tools.values() if rule.payments]
        if amount.changes and not any(layout.id for layout in layouts):
            raise ValueError(f"tools.{tool.name}.grounded_amount.changes: no read has `payments` with an `id`")


def _check_need(place: str, need: Need, read: Tool) -> None:
    arguments = read.input_schema().get("properties", {}).keys() - read.rule.bind.keys()
    if need.at_most and arguments and not (need.match or need.equals):
        raise ValueError(f"{place}.at_most: any record that the agent read would do; name the right one with `match`")
    for theirs in need.match:
        if (mistake := _missing(read.policy, read.name, ("input", theirs))) and mistake.is_error:
            raise ValueError(f"{place}.match: {theirs} is not an argument of {read.name}, so no read would meet it")


def _check_changes(place: str, tool: Tool, read: Tool) -> None:
    changes, ours = tool.rule.changes[read.name], tool.input_schema().get("properties", {}).keys()
    if not changes or "$" in map(jsonpath.one_spelling, changes):
        raise ValueError(f"{place}: name each field that changes")
    if not (tool.rule.arguments and ours):  # any argument may be given
        return
    ours |= tool.rule.bind.keys()
    for change in changes.values():
        if isinstance(change, Shift) and change.argument not in ours:
            raise ValueError(f"{place}: {change.argument} is not in the tool's schema")
    named = any(need.tool == read.name and (need.match or need.equals) for need in tool.rule.needs.values())
    if not named and (lacking := set(read.input_schema().get("required", ())) - read.rule.bind.keys() - ours):
        advice = "say which record it acts on with a need's `match`"
        raise ValueError(f"{place}: this tool has no argument {min(lacking)}, so no read would be changed; {advice}")


def _mistakes(policy: Policy) -> Iterator[Mistake]:
    for name in policy.tools:
        yield from _unknown_arguments(policy, name)
        yield from _empty_derivations(policy, name)
        yield from _mixed_units(policy, name)
    yield from _mixed_balances(policy)
    yield from _mixed_payments(policy)
    yield from _misspelt_forbidden(policy)
    yield from _idle_review_limits(policy)
    yield from cedar_context.mistakes(policy)


def _missing(policy: Policy, tool: str, names: tuple[str, ...]) -> Mistake | None:
    return cedar_context.missing_field("$", names, [cedar_context.context_schema(policy, tool)])


def _unknown_arguments(policy: Policy, name: str) -> Iterator[Mistake]:
    rule = policy.tools[name]
    for argument, key in rule.named_arguments.items():
        # A builtin works out its own money, so that `money` only tells the review page which field to lower.
        if rule.builtin and key == "money":
            continue
        if mistake := _missing(policy, name, ("input", argument)):
            # An absent argument needs no grounding, so a misspelt name would switch that check off. Others would hold.
            is_error = mistake.is_error or argument in rule.grounded
            yield Mistake(f"tools.{name}.{key}: {argument} is not in the tool's schema", is_error)


def _empty_derivations(policy: Policy, name: str) -> Iterator[Mistake]:
    """A path that finds nothing counts and sums to 0, which passes every limit."""
    rule = policy.tools[name]
    reads = {tool for tool in policy.tools if policy.tools[tool].risk == "read"}
    # A read is judged without its run's history.
    namespaces = {"reads": reads, "actions": policy.tools.keys() - reads} if rule.risk != "read" else {}
    for label, derivation in rule.derive.items():
        place, names = f"tools.{name}.derive.{label}.path", jsonpath.leading_names(derivation.path)
        if names[0] not in ("reads", "actions"):
            if mistake := _missing(policy, name, names):
                yield Mistake(f"{place}: {mistake.text}", mistake.is_error)
        elif not namespaces or set(names[1:2]) - namespaces[names[0]]:
            yield Mistake(f"{place}: there is never a $.{'.'.join(names[:2])} for this tool", is_error=True)


def _mixed_units(policy: Policy, name: str) -> Iterator[Mistake]:
    """A bound in cents on an argument in dollars would be a hundred times too loose."""
    rule = policy.tools[name]
    if _takes_major(rule) and rule.builtin:
        yield Mistake(f"tools.{name}.money.unit: a builtin tool takes minor units", is_error=True)
    if rule.money and _takes_major(rule) and _MINOR.search(rule.money.amount):
        yield Mistake(f"tools.{name}.money.unit: the name {rule.money.amount} says minor units", is_error=True)
    for label, need in rule.needs.items():
        for argument, bound in need.at_most.items():
            unit = rule.unit_of(argument, bound) or ("minor" if _MINOR.search(argument) else None)
            paths = [bound.limit, bound.used or ""] if _takes_major(rule) else [bound.limit]
            if unit != "minor" and any(map(_MINOR.search, paths)):
                place = f"tools.{name}.needs.{label}.at_most.{argument}"
                why = "name the argument in `money`, and give the field as `minor`"
                yield Mistake(f"{place}: the field's name says minor units; {why}", is_error=True)


def _takes_major(rule: ToolRule) -> bool:
    return rule.money is not None and rule.money.unit == "major"


def _mixed_balances(policy: Policy) -> Iterator[Mistake]:
    """A balance is counted in its field's units, whatever the tools take, so its bounds must agree on them."""
    sharing = defaultdict(list)
    for name, rule in policy.tools.items():
        for label, need in rule.needs.items():
            for argument, bound in need.at_most.items():
                unit = rule.unit_of(argument, bound) or ("minor" if _MINOR.search(argument) else None)
                if bound.balance and unit:
                    place = f"tools.{name}.needs.{label}.at_most.{argument}"
                    sharing[need.tool, bound.balance_name].append((unit, place, _takes_major(rule) or bound.minor))
    for bounds in sharing.values():
        if len(places := {unit: place for unit, place, _ in bounds}) > 1:
            text = f"{places['major']}: counts in major units a balance that {places['minor']} counts in minor units"
            # Only a warning for a policy that release 0.1.0 would have loaded.
            yield Mistake(f"{text}; give both the same field, as `major` or `minor`", any(new for *_, new in bounds))


def _mixed_payments(policy: Policy) -> Iterator[Mistake]:
    """`grounded_amount` compares an argument as it stands with payments on record, and with other tools' amounts."""
    units, minor = {}, []
    for name, rule in policy.tools.items():
        if rule.grounded_amount:
            units[f"tools.{name}.grounded_amount"] = rule.unit_of(rule.grounded_amount.argument)
        if rule.payments and _MINOR.search(rule.payments.amount):
            minor.append(f"tools.{name}.payments")
    minor += [place for place, unit in units.items() if unit == "minor"]
    for place, unit in units.items():
        if unit == "major" and minor:
            yield Mistake(f"{place}: its major units would be compared with the minor units of {minor[0]}", True)


def _misspelt_forbidden(policy: Policy) -> Iterator[Mistake]:
    """An unlisted tool is refused anyway, so forbidding a name close to a listed one is a typo."""
    allowed = {words.mark(name): name for name in policy.tools if name not in policy.forbidden}
    for name in policy.forbidden:
        for near in get_close_matches(words.mark(name), allowed, 1, _ALIKE) if name not in policy.tools else ():
            text = f"forbidden: {name} is not a tool of this policy, so {allowed[near]} is still allowed"
            # An anagram is certainly a typo. Any other name may be a future tool's.
            yield Mistake(text, is_error=sorted(near) == sorted(words.mark(name)))


def _idle_review_limits(policy: Policy) -> Iterator[Mistake]:
    places = ["review.two_people_above"] if policy.review.two_people_above else []
    places += [f"review.limits.{name}.up_to" for name, limit in policy.review.limits.items() if limit.up_to is not None]
    if not any(rule.money or rule.builtin for rule in policy.tools.values()):
        for place in places:
            yield Mistake(f"{place}: no tool has `money`, so no amount would ever be compared with it", is_error=True)
