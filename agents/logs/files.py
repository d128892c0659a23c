"""Reading files and folders of logs. A bad line is reported, and the rest are read."""

import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import TextIO

from agents.logs.conversation import Conversation, Unread
from agents.logs.fields import fields_of, first, name_of, text_of
from agents.logs.gathering import Exchanges, Traces
from agents.logs.layouts import ID_FIELDS, NO_CONTENT, conversation_from, is_exchange, spans_from
from agents.logs.messages import is_message
from counterfoil.canonical import Json, parse
from counterfoil.files import UNDECODED
from counterfoil.limits import MAX_TRANSCRIPT_CHARS, MAX_TRANSCRIPT_MESSAGES

_NOT_UTF8 = "not UTF-8 text; save it as UTF-8"
_LOG_NAME = re.compile(r"\.(json|jsonl|ndjson)(\.gz)?$", re.IGNORECASE)

# Where a document is, the id for it if it has none, and the document.
Document = tuple[str, str, Json]


def read_logs(paths: Iterable[Path]) -> Iterator[Conversation | Unread]:
    """Every conversation in these files and folders. Those made of spans come last, when all their spans are known."""
    with closing(Traces()) as traces:
        for path in paths:
            if not path.is_dir():
                yield from _file(path, traces)
                continue
            files = sorted((file for file in path.rglob("*") if _is_log(file, path)), key=_as_numbered)
            if not files:
                yield Unread(str(path), "the folder has no .json, .jsonl or .ndjson file")
            for file in files:
                yield from _file(file, traces)
        yield from traces.conversations()


def _as_numbered(file: Path) -> str:
    """Puts ticket-3 before ticket-17, since conversations with no time are taken to have happened in this order."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file))


def _is_log(file: Path, folder: Path) -> bool:
    hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
    return bool(_LOG_NAME.search(file.name)) and not hidden and not file.is_dir()


def _file(path: Path, traces: Traces) -> Iterator[Conversation | Unread]:
    stem = Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
    exchanges, loose = Exchanges(), _LooseMessages(str(path), stem)
    empty, found = True, False
    for entry in _documents(path, stem):
        empty = False
        if isinstance(entry, Unread):
            found = True
            loose.damaged = loose.damaged or entry
            yield entry
            continue
        place, name, document = entry
        try:
            if (spans := spans_from(document)) is not None:
                traces.add(spans, str(path))
                found = found or bool(spans)
                continue
            found = True
            if is_message(document):
                loose.add(document)
            elif is_exchange(document):
                yield from exchanges.add(conversation_from(document, name=name))
            else:
                yield conversation_from(document, name=name)
        except ValueError as error:
            found = True
            yield Unread(place, str(error))
    yield from exchanges.rest()
    yield from loose.conversations()
    if not found:
        yield Unread(str(path), "the file is empty" if empty else NO_CONTENT)


class _LooseMessages:
    """JSON Lines with a message on each line: one conversation, unless the lines name theirs."""

    def __init__(self, place: str, stem: str) -> None:
        self.place, self.stem = place, stem
        self.by_id: dict[str, list[Json]] = {}
        self.damaged: Unread | None = None  # the first bad line, which may have been a message of any conversation
        self.latest = stem

    def add(self, message: Json) -> None:
        self.latest = name_of(first(fields_of(message), *ID_FIELDS)) or self.latest
        if len(messages := self.by_id.setdefault(self.latest, [])) <= MAX_TRANSCRIPT_MESSAGES:
            messages.append(message)

    def conversations(self) -> Iterator[Conversation | Unread]:
        lost = [text_of(f"{self.damaged.place}: {self.damaged.problem}")] if self.damaged else []
        for id, messages in self.by_id.items():
            try:
                read = conversation_from(messages, name=id)
                yield read.model_copy(update={"unread": (*read.unread, *lost)})
            except ValueError as error:
                yield Unread(self.place, str(error))


def _documents(path: Path, stem: str) -> Iterator[Document | Unread]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        # A byte that is not UTF-8 spoils only its own line.
        with opener(path, "rt", encoding="utf-8-sig", errors="surrogateescape") as file:
            lines = _lines(file)
            if (head := next(lines, None)) is None:
                return
            number, opening = head
            by_line = bool(re.search(r"\.(jsonl|ndjson)", path.name, re.IGNORECASE))
            if "\x00" in opening[:2] or UNDECODED.match(opening):  # UTF-16, or no text at all
                yield Unread(str(path), _NOT_UTF8)
            elif not by_line and opening.rstrip().endswith(("{", "[", ",")):
                yield from _split(str(path), stem, "\n" * (number - 1) + opening + file.read(MAX_TRANSCRIPT_CHARS))
            elif (second := next(lines, None)) is None and not by_line:
                yield from _split(f"{path}:{number}", stem, opening)
            else:
                for number, line in chain([head], [second] if second else [], lines):
                    yield from _split(f"{path}:{number}", f"{stem}:{number}", line)
    except (OSError, EOFError, zlib.error) as error:
        yield Unread(str(path), getattr(error, "strerror", None) or "not a whole gzip file")


def _lines(file: TextIO) -> Iterator[tuple[int, str]]:
    """Each non-blank line with its number. An overlong line is cut just past the limit."""
    for number, line in enumerate(iter(lambda: file.readline(MAX_TRANSCRIPT_CHARS + 1), ""), 1):
        if line.strip():
            yield number, line.removeprefix("\ufeff")  # files that were joined keep a byte-order mark each
        rest = line
        while rest and not rest.endswith("\n"):
            rest = file.readline(MAX_TRANSCRIPT_CHARS)


def _split(place: str, name: str, text: str) -> Iterator[Document | Unread]:
    """The one document in this text, or each of a list of them."""
    try:
        value = _parsed(text)
        listed = isinstance(value, list) and value and not any(map(is_message, value))
    except ValueError as error:
        hint = "; give one whole conversation a line, or a .json file" if str(error).startswith("not JSON") else ""
        yield Unread(place, f"{error}{hint}")
        return
    if listed:
        yield from ((f"{place}, item {number}", f"{name}:{number}", item) for number, item in enumerate(value, 1))
    else:
        yield place, name, value


def _parsed(text: str) -> Json:
    if len(text.removesuffix("\n")) > MAX_TRANSCRIPT_CHARS:
        raise ValueError(f"longer than {MAX_TRANSCRIPT_CHARS:,} characters; put each conversation on a line of its own")
    if not text.isascii() and UNDECODED.search(text):
        raise ValueError(_NOT_UTF8)
    # Not admitted, since one odd value must not cost the conversation: what is kept of it is repaired.
    return parse(text, admitted=False)
