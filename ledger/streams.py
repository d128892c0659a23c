"""Appending events. Each stream is a hash chain with one writer at a time; different streams share no lock.

An erased stream still takes events, so that a late fact about money is recorded. It stores none of their payloads.
"""

import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from counterfoil.canonical import Json, encode
from counterfoil.errors import BrokenIntegrity
from counterfoil.events import VERSION, hash_event
from ledger.locks import lock
from ledger.models import Erasure, Event, Payload
from ledger.queries import Query, execute, integer, is_postgres, write

ERASED = "erased"
# Kinds of event that supply a stream's data anew, on purpose, and so end its erasure. Their subject is the stream.
reopening_kinds: set[str] = set()

_EVENTS = Query(lambda stream: Event.objects.filter(stream=stream).order_by("seq"))
_EVENTS_FROM = Query(lambda stream, seq: Event.objects.filter(stream=stream, seq__gte=integer(seq)).order_by("seq"))
_ADD_EVENT = """INSERT INTO ledger_event (stream, seq, hash, kind, subject, body) SELECT %s, %s, %s, %s, %s, %s
    WHERE COALESCE((SELECT hash FROM ledger_event WHERE stream = %s ORDER BY seq DESC LIMIT 1), '') = %s RETURNING id"""
_TO_BACKLOG = "INSERT INTO ledger_backlog (event_id)"  # where the sequencer finds it
# The head that this thread last read or wrote, which spares most appends a query. The insert checks that it is current.
_last_seen = threading.local()


class Head(NamedTuple):
    """A stream's last event."""

    stream: str
    seq: int = -1
    hash: str = ""
    ever_erased: bool = False  # spares all other streams the query in `is_erased`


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
    ) -> None:
        """Add an event. `data` is for ids, states and amounts; anything personal or free goes in `payloads`."""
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
        head = _add_event(guess, entry, payloads.values()) if guess and guess.stream == self.name else None
        if (head := head or _add_event(head_of(self.name), entry, payloads.values())) is None:
            raise BrokenIntegrity(f"stream {self.name} was written to without its lock")
        _last_seen.head = head
        if payloads and head.ever_erased and is_erased(self.name):
            self.record_erasure([payload.digest for payload in payloads.values()], actor="gate", why="after_erasure")
        elif payloads and head.ever_erased:
            write(*_adding_payloads(payloads.values()))

    def record_erasure(self, digests: Collection[str], *, actor: str, why: str) -> None:
        """Account for payloads that the stream's events name and the database will not hold."""
        self.append(ERASED, actor=actor, subject=self.name, data={"erased": sorted(digests), "why": why})
        event = Event.objects.filter(stream=self.name).latest("seq")
        Erasure.objects.bulk_create(Erasure(digest=digest, event=event) for digest in digests)


@contextmanager
def writing(name: str, *, durable: bool = False) -> Iterator[Stream]:
    """A transaction that holds a stream's lock. Whatever else is written in it commits with its events, or not at all.

    `durable` refuses to run inside another transaction: use it when the caller goes on to act on the world.
    """
    with transaction.atomic(durable=durable):
        lock(name)
        yield Stream(name)


def events_of(stream: str) -> list[Event]:
    if events := _EVENTS.all(stream):
        ever_erased = any(event.kind == ERASED for event in events)
        _last_seen.head = Head(stream, events[-1].seq, events[-1].hash, ever_erased)
    return events


def events_after(head: Head) -> list[Event] | None:
    """None if the stream does not have that event, as after a rollback or a restore."""
    found = _EVENTS_FROM.all(head.stream, str(head.seq))
    if not found or found[0].hash != head.hash:
        return None
    ever_erased = head.ever_erased or any(event.kind == ERASED for event in found)
    _last_seen.head = Head(head.stream, found[-1].seq, found[-1].hash, ever_erased)
    return found[1:]


def is_erased(stream: str) -> bool:
    """Only a caller that holds the stream's lock can rely on a False."""
    marks = Event.objects.filter(subject=stream, kind__in=[ERASED, *reopening_kinds])
    return marks.order_by("-seq").values_list("kind", flat=True).first() == ERASED


def head_of(stream: str) -> Head:
    rows = execute(
        """SELECT seq, hash, EXISTS (SELECT 1 FROM ledger_event WHERE subject = %s AND kind = %s)
           FROM ledger_event WHERE stream = %s ORDER BY seq DESC LIMIT 1""",
        [stream, ERASED, stream],
    )
    _last_seen.head = head = Head(stream, *rows[0]) if rows else Head(stream)
    return head


def _add_event(head: Head, entry: dict[str, Json], payloads: Collection[Payload]) -> Head | None:
    """Chain an event to `head`, and return the new head. If `head` is not the stream's last event, add nothing.

    The payloads are added too, unless the stream has ever been erased.
    """
    body = encode(entry | {"seq": head.seq + 1, "prev": head.hash or None}).decode()
    new = Head(head.stream, head.seq + 1, hash_event(body), head.ever_erased or entry["kind"] == ERASED)
    values = [new.stream, new.seq, new.hash, entry["kind"], entry["subject"], body, head.stream, head.hash]
    payloads = () if new.ever_erased else payloads
    if is_postgres():  # in one round trip
        stored, more = _adding_payloads(payloads, " WHERE EXISTS (SELECT 1 FROM event)") if payloads else ("", [])
        parts = f"WITH event AS ({_ADD_EVENT}){f', stored AS ({stored})' if stored else ''}"
        return new if write(f"{parts} {_TO_BACKLOG} SELECT id FROM event", [*values, *more]) else None
    if not (added := execute(_ADD_EVENT, values)):
        return None
    write(f"{_TO_BACKLOG} VALUES (%s)", added[0])
    if payloads:
        write(*_adding_payloads(payloads))
    return new


def _adding_payloads(payloads: Collection[Payload], condition: str = "") -> tuple[str, list[str]]:
    rows = ", ".join(["(%s, %s, %s)"] * len(payloads))
    values = [value for payload in payloads for value in (payload.digest, payload.salt, payload.body)]
    return f"INSERT INTO ledger_payload (digest, salt, body) SELECT * FROM (VALUES {rows}) AS given{condition}", values
