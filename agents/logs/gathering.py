"""Gathering conversations that a log spreads over several lines or files."""

import sqlite3
from collections.abc import Iterator
from itertools import accumulate, count, groupby

from agents.logs.conversation import Conversation, Unread
from agents.logs.histories import likeness
from agents.logs.layouts import NO_CONTENT
from agents.logs.spans import Span, assemble, conversation_id

# Conversations that one log of requests may have under way at once.
_MAX_OPEN = 2000


class Traces:
    """Spans wait in a temporary database, since the last line of the last file may belong to the first trace."""

    def __init__(self) -> None:
        self._places: dict[str, int] = {}
        self._db = sqlite3.connect("")
        self._db.execute("CREATE TABLE spans (trace TEXT, place INTEGER, span TEXT)")
        self._db.execute("CREATE TABLE traces (trace TEXT PRIMARY KEY, conversation TEXT)")

    def close(self) -> None:
        self._db.close()

    def add(self, spans: list[Span], place: str) -> None:
        number = self._places.setdefault(place, len(self._places))
        rows = ((span.trace_id, number, span.model_dump_json()) for span in spans)
        self._db.executemany("INSERT INTO spans VALUES (?, ?, ?)", rows)

    def conversations(self) -> Iterator[Conversation | Unread]:
        for trace, _, spans in self._grouped("SELECT trace, place, span FROM spans ORDER BY trace"):
            self._db.execute("INSERT INTO traces VALUES (?, ?)", (trace, conversation_id(spans) or trace))
        blank: dict[int, int] = {}
        joined = "SELECT conversation, place, span FROM spans JOIN traces USING (trace) ORDER BY conversation"
        for id, place, spans in self._grouped(joined):
            if (conversation := assemble(id, spans)).steps:
                yield conversation
            else:
                blank[place] = blank.get(place, 0) + 1
        places = list(self._places)
        for place, number in blank.items():
            yield Unread(places[place], f"in {number:,} of its conversations, {NO_CONTENT}")

    def _grouped(self, query: str) -> Iterator[tuple[str, int, list[Span]]]:
        for key, group in groupby(self._db.execute(query), lambda row: row[0]):
            rows = list(group)
            yield key, rows[0][1], [Span.model_validate_json(row[2]) for row in rows]


class Exchanges:
    """A log of requests repeats a conversation as it grows. Only its longest form is kept, under its first id."""

    def __init__(self) -> None:
        self._numbers = count()
        self._open: dict[int, tuple[int, Conversation]] = {}
        self._by_history: dict[int, list[int]] = {}

    def add(self, conversation: Conversation) -> Iterator[Conversation]:
        """Take one request with its response, and give any conversation that has waited too long to be continued."""
        said = ((likeness(step), getattr(step, "id", "")) for step in conversation.steps if step.kind != "system")
        *before, whole = accumulate(said, lambda history, step: hash((history, step)), initial=0)
        if known := next((history for history in reversed(before) if history in self._by_history), None):
            start = self._take(self._by_history[known][0])
            conversation = conversation.model_copy(update={"id": start.id, "at": start.at or conversation.at})
        number = next(self._numbers)
        self._open[number] = whole, conversation
        self._by_history.setdefault(whole, []).append(number)
        if len(self._open) > _MAX_OPEN:
            yield self._take(next(iter(self._open)))

    def rest(self) -> list[Conversation]:
        return [conversation for _, conversation in self._open.values()]

    def _take(self, number: int) -> Conversation:
        history, conversation = self._open.pop(number)
        self._by_history[history].remove(number)
        if not self._by_history[history]:
            del self._by_history[history]
        return conversation
