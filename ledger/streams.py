"""Appending events. Each stream is a hash chain with one writer at a time; different streams share no lock."""

import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, NamedTuple

from django.db import transaction
from django.utils import timezone

from counterfoil.canonical import Json, encode
from counterfoil.errors import BrokenIntegrity
from counterfoil.events import VERSION, hash_event
from ledger.locks import locking
from ledger.models import Event, Payload
from ledger.statements import Query, Read, Write, execute, is_postgres, together

_HEAD = Query(lambda stream: Event.objects.filter(stream=stream).order_by("-seq").values_list("seq", "hash")[:1])
_EVENTS = Query(lambda stream: Event.objects.filter(stream=stream).order_by("seq"))
_ADD_EVENT = """
    INSERT INTO ledger_event (stream, seq, hash, kind, subject, body) SELECT %s, %s, %s, %s, %s, %s
    WHERE COALESCE((SELECT hash FROM ledger_event WHERE stream = %s ORDER BY seq DESC LIMIT 1), '') = %s"""
_ADD_PAYLOADS = "INSERT INTO ledger_payload (digest, salt, body)"
# A thread mostly appends to the stream that it has just read or written. Only a guess: the insert itself checks it.
_last_seen = threading.local()


class Head(NamedTuple):
    stream: str
    seq: int = -1
    hash: str = ""


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


class Stream:
    """The right to append to one stream, held until the transaction ends."""

    def __init__(self, name: str) -> None:
        self.name = name

    def append(
        self,
        kind: str,
        *,
        actor: str,
        subject: str,
        data: Mapping[str, Json] | None = None,
        payloads: Mapping[str, Payload] | None = None,
        along: Write | None = None,
    ) -> bool:
        """Add an event. `data` is for ids, states and amounts; anything personal or free goes in `payloads`.

        `along` is the write that the event describes. If that finds no row, nothing is added, and False is returned.
        """
        payloads = payloads or {}
        entry = {
            "v": VERSION,
            "stream": self.name,
            "at": timestamp(timezone.now()),
            "kind": kind,
            "actor": actor,
            "subject": subject,
            "data": dict(data or {}),
            "payloads": {name: payload.digest for name, payload in payloads.items()},
        }
        guess = getattr(_last_seen, "head", None)
        head = guess if guess and guess.stream == self.name else self._head()
        written, added = _store(head, entry, payloads.values(), along)
        if written and not added and not all(_store(self._head(), entry, payloads.values(), None)):
            raise BrokenIntegrity(f"stream {self.name} was written to without its lock")
        return written

    def _head(self) -> Head:
        return Head(self.name, *_HEAD.first(self.name) or ())


@contextmanager
def writing(name: str, *, durable: bool = False, reading: Sequence[Read[Any]] = ()) -> Iterator[Stream]:
    """A transaction that holds a stream. Whatever else is written in it commits with its events, or not at all.

    `durable` refuses to run inside another transaction: use it when the caller goes on to act on the world.
    `reading` is run once the stream is held, in the same round trip.
    """
    with transaction.atomic(durable=durable):
        together(locking(name), *reading)
        yield Stream(name)


def events_of(stream: str, *reading: Read[Any]) -> list[Event]:
    together(read := _EVENTS.read(stream), *reading)
    if events := read.rows:
        _last_seen.head = Head(stream, events[-1].seq, events[-1].hash)
    return events


def _store(head: Head, entry: Json, payloads: Collection[Payload], along: Write | None) -> tuple[bool, bool]:
    """Whether `along` was written, and whether the event was added: it is not, if `head` is no longer the last."""
    body = encode(entry | {"seq": head.seq + 1, "prev": head.hash or None}).decode()
    new = Head(head.stream, head.seq + 1, hash_event(body))
    event = [*new, entry["kind"], entry["subject"], body, head.stream, head.hash]
    values = [value for payload in payloads for value in (payload.digest, payload.salt, payload.body)]
    rows = ", ".join(["(%s, %s, %s)"] * len(payloads))
    if is_postgres():  # all in one round trip
        along = along or Write("SELECT 1", [])
        also = f", kept AS ({_ADD_PAYLOADS} SELECT new.* FROM event, (VALUES {rows}) new)" if payloads else ""
        ((written, added),) = execute(
            f"WITH written AS ({along.sql}), event AS ({_ADD_EVENT} AND EXISTS (TABLE written) RETURNING id){also},"
            " waiting AS (INSERT INTO ledger_backlog TABLE event) SELECT EXISTS (TABLE written), EXISTS (TABLE event)",
            along.values + event + values,
        )
    else:
        written = along is None or along.run()
        if added := written and execute(f"{_ADD_EVENT} RETURNING id", event):
            execute("INSERT INTO ledger_backlog VALUES (%s)", added[0])
            if payloads:
                execute(f"{_ADD_PAYLOADS} VALUES {rows}", values)
    _last_seen.head = new if added else None
    return written, bool(added)
