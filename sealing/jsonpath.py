"""JSONPath (RFC 9535), and walking a JSON value."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

import jsonpath_rfc9535 as jsonpath

from counterfoil.canonical import Json

Location = tuple[str | int, ...]
_compiled = lru_cache(maxsize=4096)(jsonpath.compile)


def checked(path: str) -> str:
    try:
        _compiled(path)
    except jsonpath.JSONPathError as error:
        raise ValueError(f"not a JSONPath: {error}") from None
    return path


def select(path: str, value: Json) -> list[Json]:
    return [node.value for node in _compiled(path).finditer(value)]


def locate(path: str, value: Json) -> list[Location]:
    return [tuple(node.location) for node in _compiled(path).finditer(value)]


def slots(path: str, value: Json) -> Iterator[tuple[Json, str | int]]:
    """The container and key of each place that a path selects, or of the absent field that a plain path names."""
    names = leading_names(path)
    is_plain = one_spelling(path) == "$" + "".join(f"['{name}']" for name in names)
    for location in filter(None, locate(path, value) or ([names] if is_plain else [])):
        holder = value
        with suppress(LookupError, TypeError):
            for step in location[:-1]:
                holder = holder[step]
            if isinstance(holder, dict if isinstance(location[-1], str) else list):
                yield holder, location[-1]


def is_singular(path: str) -> bool:
    return _compiled(path).singular_query()


def one_spelling(path: str) -> str:
    """The same for `$.total` and `$["total"]`."""
    return str(_compiled(path))


def leading_names(path: str) -> tuple[str, ...]:
    """The plain names that a path starts with: ("input", "lines") for `$.input.lines[*].price`."""
    plain = re.match(r"\$(?:\['[^'\\]*'\])*", one_spelling(path))
    return tuple(re.findall(r"\['([^']*)'\]", plain[0] if plain else ""))


def leaves(value: Json, at: Location = ()) -> Iterator[tuple[Location, Json]]:
    """Every string, number and boolean in a value, with its place."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*at, key))
    elif value is not None:
        yield at, value


def spell(location: Location) -> str:
    return "$" + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location)


def in_words(name: str) -> str:
    """A name from a policy as it reads in a sentence: `bank_account` as bank account, `amount_minor` as amount."""
    return name.removesuffix("_minor").replace("_", " ")
