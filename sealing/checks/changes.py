"""`changes`: what an action does to a record, so that later steps of its resolution are judged on the result."""

from copy import deepcopy

from counterfoil.canonical import Json
from sealing import jsonpath
from sealing.checks import needs, numbers
from sealing.checks.binding import as_text
from sealing.checks.values import Input, Receipt
from sealing.policy import Policy, Shift, ToolRule


def declared(policy: Policy, rule: ToolRule, input: Input, receipt: Receipt) -> dict[str, Json]:
    """By path, the changes that an action makes to this very record."""
    paths = rule.changes.get(receipt.tool, {})
    return paths if paths and receipt.outcome == "ok" and _acts_on(policy, rule, input, receipt) else {}


def applied(changes: dict[str, Json], input: Input, receipt: Receipt) -> Receipt:
    if not changes:
        return receipt
    output = deepcopy(receipt.output)
    for path, change in changes.items():
        for holder, key in jsonpath.slots(path, output):
            if not isinstance(change, Shift):
                holder[key] = change
            elif isinstance(key, int) or key in holder:
                holder[key] = _shifted(holder[key], change, input)
    return receipt.model_copy(update={"output": output})


def _acts_on(policy: Policy, rule: ToolRule, input: Input, receipt: Receipt) -> bool:
    """The tool's needs say which record is its own. If none does, the read's arguments must be among the action's."""
    if naming := [need for need in rule.needs.values() if need.tool == receipt.tool and (need.match or need.equals)]:
        return any(needs.names_record(need, receipt, input) for need in naming)
    chosen = receipt.arguments.keys() - policy.tools[receipt.tool].bind.keys()
    return all(name in input and as_text(input[name]) == as_text(receipt.arguments[name]) for name in chosen)


def _shifted(old: Json, shift: Shift, input: Input) -> Json:
    """The new figure, written as the old one was. If either is no number, nothing is foreseen."""
    figure, amount = numbers.read_number(old), numbers.read_number(input.get(shift.argument))
    if figure is None or amount is None:
        return old
    new = figure + amount if shift.plus else figure - amount
    if isinstance(old, str):
        return f"{new:f}"
    return int(new) if new % 1 == 0 else float(new)
