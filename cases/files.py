"""Reading cases from files. A bad line or file is named, and the good ones still come."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from counterfoil.canonical import Json, parse
from counterfoil.errors import InvalidJson


@dataclass(frozen=True)
class Entry:
    place: str
    document: Json = None
    problem: str | None = None


def read_cases(path: Path) -> Iterator[Entry]:
    if path.is_dir():
        for child in sorted(path.iterdir()):
            if child.suffix.lower() in (".json", ".jsonl"):
                yield from read_cases(child)
        return
    try:
        with path.open(encoding="utf-8-sig") as file:
            texts = enumerate(file, 1) if path.suffix.lower() == ".jsonl" else [(1, file.read())]
            for number, text in texts:
                if text.strip():
                    yield from _entries(f"{path}:{number}", text)
    except OSError as error:
        yield Entry(str(path), problem=error.strerror)
    except UnicodeDecodeError:
        yield Entry(str(path), problem="not UTF-8 text; save it as UTF-8")


def _entries(place: str, text: str) -> Iterator[Entry]:
    try:
        value = parse(text)
    except InvalidJson as error:
        yield Entry(place, problem=str(error))
    else:
        yield from (Entry(place, each) for each in (value if isinstance(value, list) else [value]))
