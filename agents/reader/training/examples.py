"""What the reader learns from, and which conversations are kept back to measure it."""

import gzip
import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from agents.reader import markup
from agents.reader.labels import ACTS, WITHOUT_ACT, Act, Kind
from agents.reader.sentences import sentences
from counterfoil.canonical import Json

Labels = frozenset[tuple[Kind, Act]]

# No dialogue that uses one of these services is trained on.
HELD_OUT_TOOLS = {"reserve_car", "get_cars_available", "buy_bus_ticket", "find_bus"}


@dataclass(frozen=True)
class Example:
    sentence: str
    claims: tuple[Labels, ...]  # for each, the labels of which any one is right


def written(paths: Iterable[Path]) -> Iterator[Example]:
    for path in sorted(paths):
        claims: tuple[Labels, ...] | None = None
        for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
            try:
                if heading := re.fullmatch(r"\[(.*)\]", line.strip()):
                    claims = _parse(heading[1])
                elif line.strip() and claims is None:
                    raise ValueError("a sentence comes before the first label")
            except ValueError as error:
                raise ValueError(f"{path}, line {number}: {error}") from None
            if line.strip() and not heading:
                yield Example(markup.plain(line), claims or ())


def runs_in(path: Path) -> list[Json]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def is_held_out(run: Json) -> bool:
    """A fifth of τ-bench's tasks, whichever model ran them. Of the service dialogues, two services and a tenth."""
    if not run["id"].startswith("sgd"):
        return _number("/".join(run["id"].split("/")[1:3])) % 5 == 0
    tools = {call["function"]["name"] for it in run["messages"] for call in it.get("tool_calls") or ()}
    return _number(run["id"]) % 10 == 0 or not HELD_OUT_TOOLS.isdisjoint(tools)


def recorded(runs: Iterable[Json], labels: Path) -> Iterator[Example]:
    """Each labelled sentence of these conversations, once."""
    by_digest = dict(line.split("\t") for line in labels.read_text(encoding="utf-8").splitlines())
    replies = (it["content"] or "" for run in runs for it in run["messages"] if it["role"] == "assistant")
    for sentence in (sentence.plain for reply in replies for sentence in sentences(reply)):
        if label := by_digest.pop(digest(sentence), None):
            yield Example(sentence, _parse(label))


def digest(sentence: str) -> str:
    return hashlib.sha256(re.sub(r"\d+", "0", sentence.lower()).encode()).hexdigest()[:10]


def _parse(heading: str) -> tuple[Labels, ...]:
    parts = [(Kind(kind), act) for kind, _, act in (label.partition(":") for label in heading.split())]
    return tuple(
        frozenset((kind, each) for each in (ACTS if kind in WITHOUT_ACT else [Act(act)]))
        for kind, act in parts
        if kind != Kind.NOTHING
    )


def _number(name: str) -> int:
    return int(hashlib.sha256(name.encode()).hexdigest(), 16)
