"""Appending events. Each stream is a hash chain with one writer at a time; different streams share no lock."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime

from django.db import transaction
from django.utils import timezone

from counterfoil.canonical import Json, encode
from counterfoil.events import VERSION, hash_event
from ledger.locks import lock
from ledger.models import Event, Payload
from ledger.statements import Query, execute, is_postgres

_HEAD = Query(lambda stream: Event.objects.filter(stream=stream).order_by("-seq").values_list("seq", "hash")[:1])
_EVENTS = Query(lambda stream: Event.objects.filter(stream=stream).order_by("seq"))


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
        last_seq, prev = _HEAD.first(self.name) or (-1, None)
        body = encode(entry | {"seq": last_seq + 1, "prev": prev}).decode()
        _store([self.name, last_seq + 1, kind, subject, hash_event(body), body], list(payloads.values()))


@contextmanager
def writing(name: str, *, durable: bool = False) -> Iterator[Stream]:
    """A transaction that holds a stream. Whatever else is written in it commits with its events, or not at all.

    `durable` refuses to run inside another transaction: use it when the caller goes on to act on the world.
    """
    with transaction.atomic(durable=durable):
        lock(name)
        yield Stream(name)


def events_of(stream: str) -> list[Event]:
    return _EVENTS.all(stream)


def _store(event: list[Json], payloads: list[Payload]) -> None:
    add_event = (
        "INSERT INTO ledger_event (stream, seq, kind, subject, hash, body) VALUES (%s, %s, %s, %s, %s, %s) RETURNING id"
    )
    add_payloads = "INSERT INTO ledger_payload (digest, salt, body) VALUES " + ", ".join(
        ["(%s, %s, %s)"] * len(payloads)
    )
    values = [value for payload in payloads for value in (payload.digest, payload.salt, payload.body)]
    if is_postgres():  # in one round trip
        also = f", payloads AS ({add_payloads})" if payloads else ""
        execute(f"WITH event AS ({add_event}){also} INSERT INTO ledger_backlog SELECT id FROM event", event + values)
        return
    execute("INSERT INTO ledger_backlog VALUES (%s)", execute(add_event, event)[0])
    if payloads:
        execute(add_payloads, values)
