"""Fences, for actions that happen once to a record."""

from agents.drafting import fields
from agents.drafting.examples import Example, Examples
from agents.drafting.money import is_customer
from agents.drafting.values import Support, Tool
from sealing.checks import words
from sealing.checks.binding import as_text
from sealing.checks.envelopes.structure import word_set

# A fence lasts for ever and logs cover days, so the tool must also be of a kind that is done once.
_ONCE = word_set("refund cancel return exchange void close terminate delete reverse waive dispute pay redeem replace")
# Paying twice is the mistake that a fence is for, so logs of money may hold more repeats.
_RARE, _RARE_FOR_MONEY = 0.95, 0.9
# With fewer calls than this, one repeat is taken for a mistake.
_FEW = 20


def learn_fences(tools: list[Tool], examples: Examples) -> None:
    # Tools whose fences name the same argument share them, so each is tried together with those before it.
    shared: dict[str, list[Example]] = {}
    for tool in sorted(tools, key=lambda it: (not it.value("money"), -len(it.calls), it.name)):
        named = set(fields.terms(tool.name))
        records = [name for name in tool.records if not is_customer(name) and not _is_a_means(name)]
        calls = examples.carried_out(tool.name)
        if not (records and calls and named & _ONCE):
            continue
        name = max(records, key=lambda it: (len(_objects(calls, it)), len(named & {*fields.terms(it)})))
        if any(type(call.arguments.get(name)) not in (str, int) for call in calls):
            continue
        earlier = shared.get(name, [])
        support = Support(len(_objects(calls, name) - _objects(earlier, name)), len(calls))
        is_rare = support.share >= (_RARE_FOR_MONEY if tool.value("money") else _RARE)
        if is_rare or (support.calls < _FEW and support.calls - support.kept == 1 and support.kept):
            tool.add("fence", value=[name], why=f"No other action had been taken on that {name}: {support}.")
            shared[name] = earlier + calls
        else:
            repeats = f"{support.calls - support.kept:,} of {support.calls:,} calls"
            tool.undecided.append(
                f"no fence, since in {repeats} that {name} had been acted on before. Were they right?"
            )


def _is_a_means(name: str) -> bool:
    """A card or a catalogue's entry is used again and again."""
    return not {"method", "card", "account", "product", "sku", "plan", "new", "code"}.isdisjoint(
        fields.terms(name)[:-1]
    )


def _objects(calls: list[Example], name: str) -> set[str]:
    return {words.one_spelling(as_text(call.arguments.get(name))) for call in calls}
