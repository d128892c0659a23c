"""Body templates. The policy fixes the structure, and an argument fills one slot with one value of the slot's type.

A slot is a whole string: `{name}` for text, or `{name:TYPE}`. `TYPE[]` is a flat list, and a final `?` leaves the
member out if the argument is absent. Any other string is sent as it is, so nothing is spliced into a GraphQL query.
"""

import re
from collections.abc import Mapping
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from counterfoil.canonical import Json
from sealing import jsonpath

_SLOT = re.compile(r"\{([A-Za-z_][\w-]*)(?::(\w+)(\[\])?)?(\?)?\}", re.ASCII)
_TYPES = {"string": (str,), "integer": (int,), "number": (int, float), "boolean": (bool,)}
_QUERY = "query"


class Slot(NamedTuple):
    name: str
    type: str
    is_list: bool
    optional: bool

    @property
    def schema(self) -> Json:
        return {"type": "array", "items": {"type": self.type}} if self.is_list else {"type": self.type}

    def check(self, value: Json) -> None:
        items = value if isinstance(value, list) else [value]
        if isinstance(value, list) != self.is_list or any(type(item) not in _TYPES[self.type] for item in items):
            wanted = f"a list of {self.type}s" if self.is_list else f"one {self.type}"
            raise ValueError(f"{self.name} fills a slot of the body: give {wanted}")


def _slot(value: Json) -> Slot | None:
    found = _SLOT.fullmatch(value) if isinstance(value, str) else None
    return Slot(found[1], found[2] or "string", bool(found[3]), bool(found[4])) if found else None


def _checked(template: dict[str, Json]) -> dict[str, Json]:
    seen: dict[str, Slot] = {}
    for place, value in jsonpath.leaves(template):
        if any(_slot(key) for key in place):
            raise ValueError("a slot cannot be a key")
        if slot := _slot(value):
            if slot.type not in _TYPES:
                raise ValueError(f"{value}: a slot's type is one of {', '.join(_TYPES)}")
            if seen.setdefault(slot.name, slot) != slot:
                raise ValueError(f"{value}: write each slot for {slot.name} in the same way")
            if slot.optional and not isinstance(place[-1], str):
                raise ValueError(f"{value}: an item of a list cannot be optional, since the others would move up")
            if tuple(place) == (_QUERY,) and "variables" in template:
                raise ValueError("query: write the GraphQL query out, and put the slots in variables")
        elif isinstance(value, str) and tuple(place) != (_QUERY,) and (inside := _SLOT.search(value)):
            raise ValueError(f"{inside[0]}: a slot must be the whole string")
    return template


Template = Annotated[dict[str, Json], AfterValidator(_checked)]


def slots(template: Json) -> dict[str, Slot]:
    return {slot.name: slot for _, value in jsonpath.leaves(template) if (slot := _slot(value))}


def fill(template: Json, arguments: Mapping[str, Json]) -> Json:
    """Raises ValueError if an argument does not fit its slot."""
    if isinstance(template, dict):
        return {key: fill(item, arguments) for key, item in template.items() if not _is_left_out(item, arguments)}
    if isinstance(template, list):
        return [fill(item, arguments) for item in template]
    if slot := _slot(template):
        slot.check(arguments.get(slot.name))
        return arguments[slot.name]
    return template


def _is_left_out(template: Json, arguments: Mapping[str, Json]) -> bool:
    slot = _slot(template)
    return bool(slot and slot.optional and arguments.get(slot.name) is None)
