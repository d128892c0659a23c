"""A tool's schema: the one that the model was shown, or else a loose one that fits every recorded call."""

import json
from collections import defaultdict

from pydantic import TypeAdapter, ValidationError
from referencing.exceptions import Unresolvable

from agents.drafting import fields
from agents.drafting.examples import not_failed
from agents.drafting.values import Support, Tool, counted
from counterfoil.canonical import Json
from sealing.checks import numbers, schemas

_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}
# An id that this many calls all have is required. Any other argument may be optional, however often it was given.
_ALWAYS = 30


def learn_schema(tool: Tool, shown: Json) -> None:
    if shown and (support := _fit(tool, shown)):
        given = dict.fromkeys(name for call in tool.calls for name in call.arguments if "." not in name)
        tool.arguments = list(filter(fields.is_field, shown.get("properties", given)))
        why = "As the model was shown it" + (f"; {support}." if tool.calls else ".")
        tool.add("schema", value=json.dumps(shown, ensure_ascii=False), why=why)
        return
    if shown:
        tool.undecided.append("its definition in the logs is not a JSON Schema that its calls fit, and was left out.")
    calls, values = not_failed(tool.calls) or tool.calls, defaultdict(list)
    for call in calls:
        for name in filter(fields.is_field, call.arguments):
            values[name].append(call.arguments[name])
    tool.arguments = list(values)
    if not values:
        return
    required = [
        name
        for name, seen in values.items()
        if len(seen) == len(calls) >= _ALWAYS and None not in seen and fields.names_an_id(name)
    ]
    why = f"The types seen in {counted(len(calls), 'call')}. Other arguments and values are allowed."
    tool.add("schema", "type", value="object", why=why)
    for name, seen in values.items():
        tool.add("schema", "properties", name, value=_types(seen, is_required=name in required))
    if required:
        tool.add("schema", "required", value=required)


def _fit(tool: Tool, shown: Json) -> Support | None:
    if not isinstance(shown, dict):
        return None
    try:
        TypeAdapter(schemas.Schema).validate_python(shown)
        support = Support.of(tool.calls, lambda call: schemas.first_error(shown, call.arguments) is None)
    except (ValidationError, Unresolvable, RecursionError):
        return None
    return support if support.is_strong or not support.calls else None


def _types(seen: list[Json], *, is_required: bool) -> Json:
    types = {_TYPES[type(value)] for value in seen if value is not None}
    if not types:
        return {}
    if "number" in types or any(numbers.read_number(value) is not None for value in seen):
        types |= {"number", "string"}  # models write 7 and "7" alike
    names = sorted(types) + ["null"] * (not is_required)
    return {"type": names if len(names) > 1 else names[0]}
