"""Making and reading payloads. They are stored by the event that commits to them."""

import json
import secrets
from collections.abc import Iterable
from itertools import islice

from counterfoil.canonical import Json, encode
from counterfoil.errors import BrokenIntegrity
from counterfoil.events import SALT_BYTES, check_payload, digest_payload
from ledger.models import Erasure, Payload
from ledger.statements import Query

# Rows read or written by one statement: far below either database's limit on variables.
BATCH = 900
_STORED = Query(lambda *digests: Payload.objects.filter(digest__in=digests).values_list("digest", "salt", "body"))


def salted(value: Json) -> Payload:
    salt, body = secrets.token_hex(SALT_BYTES), encode(value).decode()
    return Payload(digest=digest_payload(salt=salt, body=body), salt=salt, body=body)


def read_many(digests: Iterable[str | None]) -> dict[str, Json]:
    """The values by digest, each checked against it. Erased ones are left out; any other absence is tampering."""
    values: dict[str, Json] = {}
    wanted = iter({digest for digest in digests if digest})
    while batch := set(islice(wanted, BATCH)):
        padding = [""] * ((1 << (len(batch) - 1).bit_length()) - len(batch))  # a few statements serve every count
        for digest, salt, body in _STORED.all(*batch, *padding):
            check_payload(digest=digest, salt=salt, body=body)
            values[digest] = json.loads(body)
        absent = batch - values.keys()
        if absent and Erasure.objects.filter(digest__in=absent).count() < len(absent):
            raise BrokenIntegrity("a payload is gone, and no erasure accounts for it")
    return values


def read(digest: str | None) -> Json:
    """The value, or None if there is no digest or it was erased."""
    return read_many([digest]).get(digest or "")
