"""Writing a row and the event that says so, together. The audit replays those events against the row."""

from collections.abc import Mapping
from datetime import datetime
from functools import cache
from typing import Any

from django.db.models import Model

from counterfoil.canonical import Json
from ledger import queries
from ledger.models import Payload
from ledger.streams import Stream, timestamp
from sealing.refusals import Conflict


def as_json(value: Any) -> Json:
    return timestamp(value) if isinstance(value, datetime) else value


@cache
def defaults(model: Any) -> dict[str, Any]:
    return {field.attname: field.get_default() for field in model._meta.concrete_fields}


def create(
    stream: Stream,
    row: Model,
    kind: str,
    *,
    actor: str,
    unrecorded: frozenset[str] = frozenset(),
    data: Mapping[str, Json] | None = None,
    payloads: Mapping[str, Payload] | None = None,
) -> None:
    """Insert a row. Its event lists every column that is not at its default, less the `unrecorded`."""
    values = vars(row)
    changed = {name for name, default in defaults(type(row)).items() if values[name] != default} - unrecorded
    data = {**(data or {}), "columns": {name: as_json(values[name]) for name in changed}}
    queries.insert(row)
    stream.append(kind, actor=actor, subject=row.pk, data=data, payloads=payloads)


def change(
    stream: Stream,
    row: Model,
    kind: str,
    *,
    actor: str,
    columns: Mapping[str, Any],
    where: Mapping[str, Any] | None = None,
    unrecorded: frozenset[str] = frozenset(),
    data: Mapping[str, Json] | None = None,
    payloads: Mapping[str, Payload] | None = None,
) -> None:
    """Update a row, but only while it still matches `where`. The caller holds the stream's lock."""
    # This UPDATE spends a permit at most once: of two senders that expect `permitted`, only one matches, even if the
    # lock were missing.
    if not queries.update(type(row), columns, {"id": row.pk, **(where or {})}):
        raise Conflict("wrong_state", "Someone else changed it first.")
    recorded = {name: as_json(value) for name, value in columns.items() if name not in unrecorded}
    stream.append(kind, actor=actor, subject=row.pk, data={**(data or {}), "columns": recorded}, payloads=payloads)
    for name, value in columns.items():
        setattr(row, name, value)
