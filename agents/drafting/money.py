"""Which argument is money, and which field of a record bounds it."""

import re
from collections import Counter, defaultdict
from decimal import Decimal

from agents.drafting import fields, units
from agents.drafting.examples import Example, not_failed
from agents.drafting.fields import ANY, Place
from agents.drafting.needs import NEARLY_ALWAYS, Need
from agents.drafting.values import THIN, Support, Tool
from counterfoil.canonical import Json
from sealing.checks import numbers
from sealing.checks.envelopes.structure import word_set
from sealing.money import digits
from sealing.policy import MoneyArguments

_CUSTOMERS = word_set("customer user account member client guest subscriber patient passenger tenant org organization")
# A tool moves no money only if its name is about one of these, and nothing in its calls looks like an amount.
_FREE = word_set("address email password phone contact note comment ticket profile preference tag message notification")
_COSTLY = word_set("pay payment buy purchase book reserve refund charge cancel return exchange upgrade plan issue bank")
_LEFT = word_set("balance remaining refundable available outstanding due left limit max maximum")
_TAKEN = word_set("refunded refund credited")


def is_customer(argument: str) -> bool:
    parts = fields.terms(argument)
    return not _CUSTOMERS.isdisjoint(parts[:1]) and (len(parts) == 1 or fields.names_an_id(argument))


def learn_money(tool: Tool, needs: dict[str, Need], shown: Json) -> None:
    calls = not_failed(tool.calls) or tool.calls
    numeric = [
        name
        for name in tool.arguments
        if any(numbers.read_number(call.arguments.get(name)) is not None for call in calls)
        if fields.names_an_amount(name) and name not in tool.records
    ]
    amounts = [name for name in numeric if _is_money(name, calls)]
    amounts = [name for name in amounts if "amount" in fields.terms(name)] or amounts
    if len(amounts) == 1:
        described = shown.get("properties", {}).get(amounts[0]) if tool.value("schema") else None
        _learn_amount(tool, amounts[0], calls, described.get("description", "") if isinstance(described, dict) else "")
        for label, need in needs.items():
            if need.match and _learn_bound(tool, label, need, amounts[0]):
                break
        else:
            if any(need.match for need in needs.values()):
                tool.undecided.append(
                    f"no field of its record bounds {amounts[0]}, so it may exceed what is owed. Consider `at_most`."
                )
    elif _is_free(tool):
        why = f"Its name is not about money, and none of its {len(tool.calls):,} calls names an amount or a payment."
        tool.add("money", value=False, why=why)
    elif tool.value("risk") == "irreversible":
        tool.undecided.append(
            "no one argument is its amount, so budgets cannot see it. Set `money`, or `money = false`."
        )


def _is_money(name: str, calls: list[Example]) -> bool:
    """`total_seats` and `value` may count anything, so such a name needs more evidence."""
    parts = fields.terms(name)
    is_plain = fields.names_an_amount(parts[-1]) and parts[-1] not in ("value", "total", "credit", "discount")
    return is_plain or parts == ["total"] or ("amount" in parts and len(parts) < 3) or _is_spoken_of(name, calls)


def _is_spoken_of(name: str, calls: list[Example]) -> bool:
    return sum(bool(units.unit_said([(call, call.arguments.get(name))])) for call in calls) > len(calls) / 2


def _is_free(tool: Tool) -> bool:
    named = set(fields.terms(tool.name))
    keys = {key for call in tool.calls for place, _ in fields.leaves(call.arguments) for key in place}
    keys |= {fields.name_at(place) for call in tool.calls for place, _ in fields.leaves(call.output) if len(place) < 2}
    has_money = any(fields.names_an_amount(key) or not _COSTLY.isdisjoint(fields.terms(key)) for key in keys)
    is_sale = "ticket" in named and named.isdisjoint({"support", "create", "open", "close"})
    return bool(tool.calls and named & _FREE) and not (named & _COSTLY or has_money or is_sale)


def _learn_amount(tool: Tool, name: str, calls: list[Example], description: str) -> None:
    unit = _unit(name, calls, description)
    currency = next((it for it in tool.arguments if _is_currency(it, calls)), None)
    fixed = None if currency else units.currency_of(calls)
    if unit is None or not (currency or fixed):
        lacking = "whether it counts dollars or cents" if unit is None else "that it has one currency"
        tool.undecided.append(f"{name} seems to be money, but nothing shows {lacking}. Set `money`.")
        return
    money = {"amount": name, "unit": unit[0]} | ({"fixed_currency": fixed[0]} if fixed else {"currency": currency})
    customers = [it for it in tool.arguments if is_customer(it) and all(call.arguments.get(it) for call in calls)]
    subjects = [key for key in calls[0].subject if is_customer(key) and all(call.subject.get(key) for call in calls)]
    if named := [*customers, *(f"subject.{key}" for key in subjects if key.isidentifier())]:
        money["customer"] = named[0]
    support = Support.of(tool.calls, lambda call: MoneyArguments(**money).money_in(call.arguments))
    if support.share < NEARLY_ALWAYS and support.calls - support.kept > 1:
        tool.undecided.append(f"{name} seems to be money, but `money` would refuse the calls that give no amount.")
        return
    why = f"A valid amount: {support}. The unit: {unit[1]}." + (f" The currency: {fixed[1]}." if fixed else "")
    tool.add("money", value=money, why=why)
    if fixed and "dollars" in fixed[1]:
        tool.undecided.append("its dollars are taken to be USD. If they are not, change that here and in the budgets.")


def _unit(name: str, calls: list[Example], description: str) -> tuple[str, str] | None:
    if unit := units.unit_by_name(name):
        return unit, "its name says so"
    figures = [(call, call.arguments.get(name)) for call in calls]
    if re.search(r"\bin (cents|pence|minor|the smallest)\b", description, re.IGNORECASE):
        return "minor", "its description says so"
    if said := units.unit_said(figures):
        return said
    fractions = sum((numbers.read_number(value) or 0) % 1 != 0 for _, value in figures)
    if fractions > len(figures) / 10:
        return "major", f"{fractions:,} of {len(figures):,} amounts have a fraction"
    is_described = re.search(r"\bin (dollars|euros|pounds|major)\b", description, re.IGNORECASE)
    return ("major", "its description says so") if is_described else None


def _is_currency(name: str, calls: list[Example]) -> bool:
    coded = sum(digits(str(call.arguments.get(name)).upper()) is not None for call in calls)
    return not {"currency", "ccy"}.isdisjoint(fields.terms(name)) and coded > len(calls) / 2


def _learn_bound(tool: Tool, label: str, need: Need, name: str) -> bool:
    """A field bounds the amount if the amount stays within it, and either reaches it or it is named as a limit."""
    records = {call: record for call in tool.calls if (record := need.record(call))}
    limits = defaultdict[Place, dict[Example, Decimal]](dict)
    for call, record in records.items():
        for place, value in fields.leaves(record.output):
            if ANY not in place and (number := numbers.read_number(value)) is not None:
                limits[place][call] = number
    amounts = {call: it for call in records if (it := numbers.read_number(call.arguments.get(name))) is not None}
    unit, found = (tool.value("money") or {}).get("unit") or units.unit_by_name(name), []
    for place, figures in sorted(limits.items()):
        key, named = fields.name_at(place), set(fields.terms(fields.name_at(place)))
        theirs = _field_unit(key, [(records[call], figure) for call, figure in figures.items()])
        is_converted = bool(theirs and theirs != unit)
        if not fields.names_an_amount(key) or "refunded" in named or (is_converted and not tool.value("money")):
            continue
        if theirs == "minor" and not tool.value("money") and units.unit_by_name(name) is None:
            continue
        scale = Decimal(100) ** (is_converted * (1 if theirs == "major" else -1))
        room = {call: figures[call] * scale - amounts[call] for call in amounts if call in figures}
        support = Support.of(list(amounts), lambda call, room=room: room.get(call, -1) >= 0)  # type: ignore[misc]
        reached, is_left = sum(it == 0 for it in room.values()), bool(named & _LEFT)
        # A refusal cannot be overridden, so this rule needs more support than the others.
        is_kept = support.share >= 0.9 or (support.is_strong and reached * 2 >= support.calls)
        is_limit = is_left and support.calls >= THIN and bool(theirs and unit) and support.share >= NEARLY_ALWAYS
        if is_kept and (reached >= max(1, support.calls / 10) or is_limit):
            found.append((support.kept, reached, is_left, place, theirs if is_converted else "path", support))
    if not found:
        return False
    _, reached, is_left, place, kind, support = max(found, key=lambda it: it[:3])
    bound: dict[str, Json] = {kind or "path": fields.path_of(place)}
    if is_left or _TAKEN.isdisjoint(fields.terms(tool.name)) or _is_reused(tool, need):
        bound["balance"] = False
    why = f"It stays within this field, and equals it in {reached:,}: {support}."
    tool.add("needs", label, "at_most", name, value=bound, why=why)
    return True


def _field_unit(key: str, figures: list[tuple[Example, Decimal]]) -> str | None:
    if unit := units.unit_by_name(key):
        return unit
    if any(figure % 1 for _, figure in figures):
        return "major"
    said = units.unit_said((call, str(figure)) for call, figure in figures)
    return said[0] if said else None


def _is_reused(tool: Tool, need: Need) -> bool:
    """Whether most actions are on a record that others are on too, as for an account and not for a sale."""
    uses = Counter(str([call.arguments.get(it) for it in need.match.values()]) for call in not_failed(tool.calls))
    return uses.total() >= THIN and len(uses) * 2 < uses.total()
