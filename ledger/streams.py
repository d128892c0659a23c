"""Appending events. Each stream is a hash chain with one writer at a time; different streams share no lock."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime

from django.db import connection, transaction
from django.utils import timezone

from counterfoil.canonical import Json, encode
from counterfoil.events import VERSION, hash_event
from ledger.locks import lock
from ledger.models import Event, Payload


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
        # Plain SQL: every transition comes through here, and the ORM would triple its cost.
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT seq, hash FROM ledger_event WHERE stream = %s ORDER BY seq DESC LIMIT 1", [self.name]
            )
            last_seq, prev = cursor.fetchone() or (-1, None)
            entry = {
                "v": VERSION,
                "stream": self.name,
                "seq": last_seq + 1,
                "prev": prev,
                "at": timestamp(timezone.now()),
                "kind": kind,
                "actor": actor,
                "subject": subject,
                "data": dict(data or {}),
                "payloads": {name: payload.digest for name, payload in payloads.items()},
            }
            body = encode(entry).decode()
            cursor.execute(
                "INSERT INTO ledger_event (stream, seq, kind, subject, hash, body)"
                " VALUES (%s, %s, %s, %s, %s, %s) RETURNING id",
                [self.name, last_seq + 1, kind, subject, hash_event(body), body],
            )
            cursor.execute("INSERT INTO ledger_backlog (event_id) VALUES (%s)", cursor.fetchone())
            for payload in payloads.values():
                cursor.execute(
                    "INSERT INTO ledger_payload (digest, salt, body) VALUES (%s, %s, %s)",
                    [payload.digest, payload.salt, payload.body],
                )


@contextmanager
def writing(name: str, *, durable: bool = False) -> Iterator[Stream]:
    """A transaction that holds a stream. Whatever else is written in it commits with its events, or not at all.

    `durable` refuses to run inside another transaction: use it when the caller goes on to act on the world.
    """
    with transaction.atomic(durable=durable):
        lock(name)
        yield Stream(name)


def events_of(stream: str) -> list[Event]:
    return list(Event.objects.filter(stream=stream).order_by("seq"))
