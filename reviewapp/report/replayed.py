"""A report's material, from logs that are judged and not stored."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from agents.logs.conversation import Conversation
from agents.replay.digests import digest_of
from agents.replay.memory import together
from agents.replay.values import Judged
from reviewapp.report.figures import Report
from reviewapp.report.transcripts import Opener


@contextmanager
def replayed(pairs: Iterable[tuple[Conversation, Judged]], report: Report) -> Iterator[Opener]:
    """Add the conversations to the report, and keep them at hand until it has been written."""
    # Keyed by position, because a log may give two conversations one id.
    keyed = ((it, judged.model_copy(update={"id": str(number)})) for number, (it, judged) in enumerate(pairs))
    # With no name, SQLite makes a private file that vanishes when it is closed.
    with closing(sqlite3.connect("")) as kept:
        kept.execute("CREATE TABLE kept (key TEXT PRIMARY KEY, conversation TEXT, judged TEXT)")
        for conversation, judged in together(keyed):
            report.add(judged.id, judged.at, digest := digest_of(judged))
            if digest.findings or digest.writes:
                row = judged.id, conversation.model_dump_json(), judged.model_dump_json()
                kept.execute("INSERT INTO kept VALUES (?, ?, ?)", row)

        def open(key: str) -> tuple[Conversation, Judged] | None:
            row = kept.execute("SELECT conversation, judged FROM kept WHERE key = ?", [key]).fetchone()
            return row and (Conversation.model_validate_json(row[0]), Judged.model_validate_json(row[1]))

        yield open
