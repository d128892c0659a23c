"""Binding arguments by a tool's rule alone: the run's subject, the schema, the fence and the amount."""

from counterfoil.canonical import Json, encode
from sealing import jsonpath
from sealing.checks import schemas, words
from sealing.checks.values import Binding, Input, PastAction, Proposal, Reason, RunHistory, refuse
from sealing.policy import MoneyArguments, ToolRule


def as_text(value: Json) -> str:
    """One spelling for 17 and "17", which name the same object in a URL."""
    return value if isinstance(value, str) else encode(value).decode()


def in_one_spelling(value: Json) -> dict[jsonpath.Location, str]:
    """Equal for two inputs that differ only in letter case, spacing, or 17 against "17"."""
    return {place: words.one_spelling(as_text(leaf)) for place, leaf in jsonpath.leaves(value)}


def spelling_of(action: PastAction, rule: ToolRule) -> dict[jsonpath.Location, str]:
    return in_one_spelling(rule.comparable(action.input))


def plain_name(name: str) -> str:
    """An argument's name as a lenient server may read it: `Vendor-ID[]` may pass for `vendor_id`."""
    return words.mark(name.partition("[")[0])


def is_positive_integer(value: Json) -> bool:
    return type(value) is int and value > 0


def _bind_arguments(rule: ToolRule, given: Input, subject: dict[str, Json]) -> tuple[Input, list[Reason]]:
    arguments, reasons = dict(given), []
    for name, value in rule.bound_arguments(subject).items():
        source, what = rule.bind[name], jsonpath.in_words(name)
        if value is None:
            said = f"Nothing says which {what} this work is for."
            reasons.append(refuse("unbound", f"The run has no {source}, which {name} is bound to.", name, words=said))
        elif as_text(given.get(name, value)) != as_text(value):
            said = f"It gives another {what} than the one that this work is for."
            reasons.append(refuse("bound_argument", f"{name} is bound to the run's own {source}.", name, words=said))
        else:
            arguments[name] = value
    exact = {*rule.named_arguments, *(rule.arguments or {}).get("properties", ())}
    guarded = {plain_name(name): name for name in rule.named_arguments}
    lookalikes = guarded.keys() & map(plain_name, given.keys() - exact)
    for name in sorted(guarded[plain] for plain in lookalikes):
        detail = f"Another argument could be taken for {name}, which is checked."
        reasons.append(refuse("invalid_input", detail, name, words=f"It gives the {jsonpath.in_words(name)} twice."))
    if rule.arguments is not None and not reasons:
        # The schema need not mention what the gate fills in.
        described = rule.arguments.get("properties", {})
        shown = {key: value for key, value in arguments.items() if key not in rule.bind or key in described}
        if error := schemas.first_error(rule.arguments, shown):
            detail = error.message if error.validator == "required" else f"it fails the schema's `{error.validator}`"
            reasons.append(refuse("invalid_input", f"At {error.json_path}: {detail}.", words=schemas.in_words(error)))
    return arguments, reasons


def _valid_amount(money: MoneyArguments) -> str:
    amount = "a positive integer of minor units"
    if money.unit == "major":
        amount = "a plain number above zero, with no more decimals than the currency has"
    currency = f"no currency but {money.fixed_currency}" if money.fixed_currency else "its ISO currency"
    return f"Give {amount}, and {currency}."


def bind_by_rule(rule: ToolRule, proposal: Proposal, history: RunHistory) -> Binding:
    input, reasons = _bind_arguments(rule, proposal.input, history.subject)
    for name in rule.fence:
        if type(input.get(name)) not in (str, int, float) or input[name] == "":
            detail = f"{name} names what the action is about: give one value."
            reasons.append(refuse("invalid_input", detail, name, words=f"It needs one {jsonpath.in_words(name)}."))
    fence = as_text({name: words.one_spelling(as_text(rule.comparable(input).get(name))) for name in rule.fence})
    money = customer = None
    if rule.money:
        if (money := rule.money.money_in(input)) is None:
            said = "The amount must be above zero, and in a currency that this tool pays in."
            reasons.append(refuse("invalid_amount", _valid_amount(rule.money), words=said))
        if (named := rule.money.customer_in(input, history.subject)) not in (None, ""):
            customer = as_text(named)
    return Binding(
        input=input, reasons=tuple(reasons), fences=(fence,) if rule.fence else (), money=money, customer=customer
    )
