"""Reading cases from files. A bad line or file is named with its cause, and the rest are still read."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain
from pathlib import Path
from typing import TextIO

from cases.files.repeated_charges import DUPLICATE_WITHIN
from cases.files.stripe_export import read_export
from counterfoil.canonical import Json, parse
from counterfoil.errors import InvalidJson
from counterfoil.files import UNDECODED
from counterfoil.limits import MAX_FILE_BYTES

_TABLES = (".csv", ".tsv")
_LINES = (".jsonl", ".ndjson")


@dataclass(frozen=True)
class Entry:
    place: str
    document: Json = None
    problem: str | None = None


def read_cases(path: Path, duplicate_within: timedelta = DUPLICATE_WITHIN) -> Iterator[Entry]:
    try:
        yield from (_read_folder if path.is_dir() else _read_file)(path, duplicate_within)
    except OSError as error:
        yield Entry(str(path), problem=error.strerror)


def is_table(path: Path) -> bool:
    return path.suffix.lower() in _TABLES


def _read_folder(folder: Path, within: timedelta) -> Iterator[Entry]:
    # Skip the hidden files that macOS and Excel leave beside real ones.
    children = [child for child in sorted(folder.iterdir()) if not child.name.startswith((".", "~$"))]
    files = [child for child in children if child.is_file() and child.suffix.lower() in (".json", *_LINES, *_TABLES)]
    if not files:
        yield Entry(str(folder), problem="holds no .json, .jsonl or .csv file")
    for file in files:
        yield from read_cases(file, within)


def _read_file(path: Path, within: timedelta) -> Iterator[Entry]:
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xls", ".numbers", ".ods"):
        yield Entry(str(path), problem="a workbook; save it as CSV UTF-8")
    elif path.stat().st_size > MAX_FILE_BYTES:
        yield Entry(str(path), problem=f"larger than {MAX_FILE_BYTES:,} bytes; split it")
    else:
        # A byte that is not UTF-8 spoils only the case, or the cell, that contains it.
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            if is_table(path):
                for found in read_export(file, within):
                    yield Entry(f"{path}:{found.line}", found.case, found.problem)
            else:
                yield from _read_json(path, file)


def _read_json(path: Path, file: TextIO) -> Iterator[Entry]:
    lines = ((number, text) for number, text in enumerate(file, 1) if text.strip())
    if (first := next(lines, None)) is None:
        yield Entry(str(path), problem="empty")
        return
    opening = first[1].strip()
    whole_case = opening.startswith("{") and opening.endswith("}")
    if "\x00" in opening:
        yield Entry(str(path), problem="not UTF-8 text; save it as UTF-8")
    elif whole_case or (path.suffix.lower() in _LINES and opening not in ("{", "[")):
        for number, text in chain([first], lines):
            # Files that were joined keep a byte-order mark each.
            yield from _entries(f"{path}:{number}", text.removeprefix("\ufeff"))
    else:
        yield from _entries(str(path), "\n" * (first[0] - 1) + first[1] + file.read())


def _entries(place: str, text: str) -> Iterator[Entry]:
    try:
        value = parse(text, admitted=False)
    except InvalidJson as error:
        yield Entry(place, problem=str(error))
        return
    is_list, spoilt = isinstance(value, list), UNDECODED.search(text)
    for number, document in enumerate(value if is_list else [value], 1):
        where = f"{place}, case {number}" if is_list else place
        if spoilt and UNDECODED.search(json.dumps(document, ensure_ascii=False)):
            yield Entry(where, problem="not UTF-8 text; save it as UTF-8")
        else:
            yield Entry(where, document)
