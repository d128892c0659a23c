"""A tool's output, taken apart into records and the facts in them."""

from dataclasses import dataclass
from functools import lru_cache

from agents.reader.sentences import words
from agents.replies.values import Backing
from counterfoil.canonical import Json
from sealing import jsonpath
from sealing.money import digits


@dataclass(eq=False, slots=True)
class Record:
    """One JSON object of an output. Its `names` are the ids of itself and of all that it is part of, by kind."""

    origin: str
    tool: str
    path: jsonpath.Location
    fields: dict[str, Json]
    names: dict[str, str]
    parent: "Record | None"
    currency: str | None

    @property
    def name(self) -> str | None:
        """The id of the nearest thing that it is part of."""
        return next((name for kind, name in reversed(self.names.items()) if kind != "name"), None)


@dataclass(eq=False, slots=True)
class Fact:
    record: Record
    path: jsonpath.Location
    key: str
    value: Json

    @property
    def backing(self) -> Backing:
        return Backing(origin=self.record.origin, path=jsonpath.spell(self.path))


def normal(value: Json) -> str:
    return str(value).lower().lstrip("#")


def walk(
    value: Json, path: jsonpath.Location, key: str, owner: Record, records: list[Record], facts: list[Fact]
) -> None:
    if isinstance(value, dict):
        names = owner.names | own if (own := names_in(value, key)) else owner.names
        owner = Record(owner.origin, owner.tool, path, value, names, owner, currency_in(value) or owner.currency)
        records.append(owner)
        for name, item in value.items():
            # In a table keyed by id, the members are named by the table.
            walk(
                item,
                (*path, name),
                key if name[-2:].isdigit() and isinstance(item, dict) else name,
                owner,
                records,
                facts,
            )
    elif isinstance(value, list):
        for index, item in enumerate(value):
            walk(item, (*path, index), key, owner, records, facts)
    elif value is not None:
        facts.append(Fact(owner, path, key, value))


def names_in(fields: dict[str, Json], key: str) -> dict[str, str]:
    return {
        f"{key.removesuffix('s')}_id" if name == "id" else name: normal(value)
        for name, value in fields.items()
        if _is_name(name) and isinstance(value, str | int)
    }


@lru_cache(maxsize=4096)
def _is_name(key: str) -> bool:
    return key in ("name", "title") or words(key)[-1:] in (["id"], ["ref"], ["number"], ["sku"])


def currency_in(fields: dict[str, Json]) -> str | None:
    code = fields.get("currency") or fields.get("currency_code") or fields.get("currencyCode")
    return code.upper() if isinstance(code, str) and digits(code.upper()) is not None else None
