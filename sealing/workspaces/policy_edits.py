"""Changing a stored policy, and taking one out as files. Both keep the comments of its `policy.toml`.

A version's document is what is in force. Its files may no longer give that document, since an upgrade can change
the shipped policy that they extend. So an edit is made to both, and an export writes out whatever was inherited.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, InlineTable

from counterfoil.canonical import Json
from sealing.workspaces.policy_files import PolicySource, check_source, document_of, read_toml

Place = tuple[str, ...]
_WRITTEN_OUT = "# This extended a shipped policy, which would now give other rules. All that it inherited is below.\n"


def edited(stored: Json, document: Json) -> PolicySource:
    """A stored version with this document in place of its own, put through the checks of `load_policy`."""
    own = read_toml(text := stored["files"]["policy.toml"])
    for place in differences(stored["document"], document):
        put(own, place, value_at(document, place))
    return check_source(stored["files"] | {"policy.toml": _rewritten(text, own)}, document)


def exported(stored: Json) -> dict[str, str]:
    """Files from which `load_policy` reads this version's rules."""
    files, document = stored["files"], stored["document"]
    with suppress(ValueError):  # the shipped policy may be gone
        if document_of(files) == document:
            return files
    rules = {key: value for key, value in document.items() if key != "cedar"}
    extends = "".join(f"# {line}\n" for line in re.findall(r"(?m)^extends\b.*", files["policy.toml"]))
    written = files | {"policy.toml": _WRITTEN_OUT + extends + _rewritten(files["policy.toml"], rules)}
    for name in sorted(document["cedar"].keys() - files.keys()):
        free = name.replace("/", "-")  # an inherited file is named SHIPPED/FILE
        while free.lower() in map(str.lower, written):
            free = f"shipped-{free}"
        written[free] = document["cedar"][name]
    return written


def differences(old: Json, new: Json, at: Place = ()) -> Iterator[Place]:
    """The places where two documents differ. A list counts as one value, as it does for `extends`."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from differences(old.get(key), new.get(key), (*at, key))
    elif old is None and new and isinstance(new, dict):
        yield from differences({}, new, at)
    elif old != new:
        yield at


def value_at(document: Json, place: Place) -> Json:
    for key in place:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def put(document: Json, place: Place, value: Json) -> None:
    """None removes the key."""
    if value is None:
        (value_at(document, place[:-1]) or {}).pop(place[-1], None)
        return
    for key in place[:-1]:
        document = document.setdefault(key, {})
    document[place[-1]] = deepcopy(value)


def _rewritten(text: str, wanted: Json) -> str:
    # tomlkit can misplace a key among dotted keys and scattered tables, so its work is read back.
    with suppress(TOMLKitError, ValueError):
        parsed = tomlkit.parse(text)
        added = "".join(f"\n{table}" for table in _make_equal(parsed, read_toml(text), wanted, ()))
        rewritten = tomlkit.dumps(parsed)
        rewritten += f"\n{added}" if added and not rewritten.endswith("\n") else added
        if read_toml(rewritten) == wanted:
            return rewritten
    earlier = "".join(f"# {line}\n" for line in text.split("\n"))
    return f"{tomlkit.dumps(wanted)}\n# The file as it was, with its comments:\n{earlier}"


def _make_equal(table: Any, held: Json, wanted: Json, at: Place | None) -> list[str]:
    """Returns the new tables, for the end of the file: tomlkit would put them under the next table's comment.

    `at` is None where no header can reach, which is inside an inline table or a row of a list.
    """
    added = []
    for key in held.keys() - wanted.keys():
        del table[key]
    for key, value in wanted.items():
        if (old := held.get(key)) == value:
            continue
        place = None if at is None or isinstance(table, InlineTable) else (*at, key)
        if isinstance(old, dict) and isinstance(value, dict):
            added += _make_equal(table[key], old, value, place)
        elif place and old is None and (isinstance(value, dict) or _are_tables(value)):
            added.append(_written_at(place, value))
        elif _are_tables(old) and _are_tables(value) and len(old) <= len(value):
            for index, row in enumerate(value):
                if index < len(old):
                    _make_equal(table[key][index], old[index], row, None)
                elif place and isinstance(table[key], AoT):
                    added.append(_written_at(place, [row]))
                else:
                    table[key].append(row)
        else:
            table[key] = value
    return added


def _written_at(place: Place, value: Json) -> str:
    document: Json = {}
    put(document, place, value)
    return tomlkit.dumps(document)


def _are_tables(value: Json) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, dict) for row in value)
