"""A request's body as bytes: JSON, or a form that nests with brackets, as in `items[0][price]=p_1`."""

from collections.abc import Iterator
from typing import Literal
from urllib.parse import urlencode

from counterfoil import canonical
from counterfoil.canonical import Json
from sealing.checks.binding import as_text

Encoding = Literal["json", "form"]
CONTENT_TYPES = {"json": "application/json", "form": "application/x-www-form-urlencoded"}


def encode(body: dict[str, Json], encoding: Encoding) -> bytes:
    """Raises ValueError if a form cannot express the body."""
    return canonical.encode(body) if encoding == "json" else urlencode(list(_fields("", body))).encode()


def _fields(name: str, value: Json) -> Iterator[tuple[str, str]]:
    if name and value in ([], {}):
        # Left out, it would not arrive. Sent as empty text, it would tell some providers to clear the field.
        raise ValueError("a form cannot hold an empty list or object")
    if isinstance(value, dict):
        for key, item in sorted(value.items()):
            # A server would read such a key as a path to another field.
            if not key or "[" in key or "]" in key:
                raise ValueError("a key in a form cannot be empty, or hold a square bracket")
            yield from _fields(f"{name}[{key}]" if name else key, item)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _fields(f"{name}[{index}]", item)
    elif value is not None:
        yield name, as_text(value)
