"""Binding arguments by a tool's rule alone: the run's subject, the schema, the fence and the amount."""

import unicodedata

import jsonschema
import referencing

from counterfoil.canonical import Json, encode
from sealing.checks.values import Binding, Proposal, Reason, Trace, refuse
from sealing.money import Money, digits
from sealing.policy import ToolRule


def as_text(value: Json) -> str:
    """One spelling for 17 and "17", which name the same object in a URL."""
    return value if isinstance(value, str) else encode(value).decode()


def plain_name(name: str) -> str:
    """What is left of an argument's name once a lenient server has read it: `Vendor-ID[]` may pass for `vendor_id`."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name.partition("[")[0]).casefold()))


def is_positive_integer(value: Json) -> bool:
    return type(value) is int and value > 0


def bind_arguments(
    rule: ToolRule, given: dict[str, Json], subject: dict[str, Json]
) -> tuple[dict[str, Json], list[Reason]]:
    arguments, reasons = dict(given), []
    for name, source in rule.bind.items():
        value = subject.get(source.removeprefix("subject."))
        if value is None:
            reasons.append(refuse("unbound", f"The run has no {source}, which {name} is bound to.", name))
        elif as_text(given.get(name, value)) != as_text(value):
            reasons.append(refuse("bound_argument", f"{name} is bound to the run's own {source}.", name))
        else:
            arguments[name] = value
    if rule.arguments is not None and not reasons:
        # The schema need not mention what the gate fills in. An empty registry fetches no remote $ref.
        described = rule.arguments.get("properties", {})
        shown = {key: value for key, value in arguments.items() if key not in rule.bind or key in described}
        validator = jsonschema.Draft202012Validator(rule.arguments, registry=referencing.Registry())
        if error := next(validator.iter_errors(shown), None):
            detail = error.message if error.validator == "required" else f"it fails the schema's `{error.validator}`"
            reasons.append(refuse("invalid_input", f"At {error.json_path}: {detail}."))
    return arguments, reasons


def bind_by_rule(rule: ToolRule, proposal: Proposal, trace: Trace) -> Binding:
    input, reasons = bind_arguments(rule, proposal.input, trace.subject)
    if absent := [name for name in rule.fence if input.get(name) in (None, "")]:
        reasons.append(refuse("invalid_input", f"{absent[0]} is needed: it names what the action is about.", absent[0]))
    fence = as_text({name: as_text(input.get(name)) for name in rule.fence})
    money = customer = None
    if rule.money:
        amount, currency = input.get(rule.money.amount), str(input.get(rule.money.currency)).upper()
        if is_positive_integer(amount) and digits(currency) is not None:
            money = Money(amount_minor=input[rule.money.amount], currency=currency)
        else:
            reasons.append(refuse("invalid_amount", "Give a positive integer of minor units, and its ISO currency."))
        if rule.money.customer in input:
            customer = as_text(input[rule.money.customer or ""])
    return Binding(
        input=input, reasons=tuple(reasons), fences=(fence,) if rule.fence else (), money=money, customer=customer
    )
