"""Making and reading payloads. They are stored by the event that commits to them."""

import secrets
from collections.abc import Iterable
from typing import Any

from pydantic_core import from_json

from counterfoil.canonical import Json, encode
from counterfoil.errors import BrokenIntegrity
from counterfoil.events import SALT_BYTES, check_payload, digest_payload
from ledger.models import Erasure, Payload
from ledger.statements import Query, few, is_postgres, listed

Stored = tuple[str, str, str]  # digest, salt and body
_ROWS = Payload.objects.values_list("digest", "salt", "body")
ONE = Query(lambda digest: _ROWS.filter(digest=digest))
STORED = Query(lambda digests: _ROWS.filter(digest__in=listed(digests)))
ERASING_EVENTS = Query(
    lambda digests: Erasure.objects.filter(digest__in=listed(digests)).values_list("digest", "event__body")
)


def named_in_stream(*names: str) -> Query[Stored]:
    """Given a stream, reads the payloads that its events hold under these names, without waiting for the events."""

    def query(stream: str) -> Any:
        # PostgreSQL will not parse an escaped NUL, wherever in the event it stands.
        on_postgres = "json_each_text(replace(body, 'u0000', 'u0001')::json -> 'payloads')"
        held = on_postgres if is_postgres() else "json_each(body, '$.payloads')"
        keys = f"SELECT value FROM ledger_event, {held} WHERE stream = %s AND key IN ({', '.join(['%s'] * len(names))})"
        return _ROWS.filter(digest__in=few(keys, stream, *names))

    return Query(query)


def salted(value: Json) -> Payload:
    salt, body = secrets.token_hex(SALT_BYTES), encode(value).decode()
    return Payload(digest=digest_payload(salt=salt, body=body), salt=salt, body=body)


def read_many(digests: Iterable[str | None], *, at_hand: Iterable[Stored] = ()) -> dict[str, Json]:
    """The values by digest, each checked against it. Erased ones are left out; any other absence is tampering.

    `at_hand` are stored rows that need not be read again.
    """
    values: dict[str, Json] = {}
    wanted = {digest for digest in digests if digest}
    rows = {row[0]: row for row in at_hand if row[0] in wanted}
    for digest, salt, body in (*rows.values(), *STORED.among(wanted - rows.keys())):
        check_payload(digest=digest, salt=salt, body=body)
        values[digest] = from_json(body)
    absent = wanted - values.keys()
    if absent - dict(ERASING_EVENTS.among(absent)).keys():
        raise BrokenIntegrity("a payload is gone, and no erasure accounts for it")
    return values


def read(digest: str | None, *, at_hand: Iterable[Stored] = ()) -> Json:
    """The value, or None if there is no digest or it was erased."""
    return read_many([digest], at_hand=at_hand).get(digest or "")
