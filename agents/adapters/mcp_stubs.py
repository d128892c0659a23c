"""Turning a server's own description of a tool into policy, for a person to read, classify and keep."""

import json
import re

from counterfoil.canonical import Json


def stub(server: str, definition: Json) -> str:
    """Always `irreversible`, whatever the server hints: lowering a risk is the operator's decision."""
    name = re.sub(r"[^A-Za-z0-9_.-]", "_", definition["name"])
    rule = {
        "risk": "irreversible",
        "description": definition.get("description"),
        "schema": definition["inputSchema"],
        "mcp": {"server": server, "tool": definition["name"], "pin": definition["pin"]},
    }
    return "\n".join([f"[tools.{_key(name)}]", *_pairs(rule), ""])


def _pairs(table: dict[str, Json]) -> list[str]:
    return [f"{_key(key)} = {_toml(value)}" for key, value in table.items() if value is not None]  # TOML has no null


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _toml(key)


def _toml(value: Json) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(_pairs(value)) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(_toml(item) for item in value if item is not None) + "]"
    # Whatever is invisible is written as an escape: the reader must see all that a model will.
    text = json.dumps(value, ensure_ascii=False)
    return re.sub(r"[^ -~]", lambda it: it[0] if it[0].isalnum() else f"\\U{ord(it[0]):08X}", text)
