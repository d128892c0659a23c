"""Writing a row and the event that says so, together. The audit replays those events against the row."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django.db.models import Model

from counterfoil.canonical import Json
from ledger import statements
from ledger.models import Payload
from ledger.streams import Stream, timestamp
from sealing.refusals import Conflict


def as_json(value: Any) -> Json:
    return timestamp(value) if isinstance(value, datetime) else value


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
    statements.insert(row)
    columns = {
        field.attname: as_json(getattr(row, field.attname))
        for field in row._meta.concrete_fields
        if field.attname not in unrecorded and getattr(row, field.attname) != field.get_default()
    }
    stream.append(kind, actor=actor, subject=row.pk, data={**(data or {}), "columns": columns}, payloads=payloads)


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
    """Update a row, but only while it still matches `where`."""
    if not statements.update(row, columns, where=where or {}):
        raise Conflict("wrong_state", "Someone else changed it first.")
    for name, value in columns.items():
        setattr(row, name, value)
    recorded = {name: as_json(value) for name, value in columns.items() if name not in unrecorded}
    stream.append(kind, actor=actor, subject=row.pk, data={**(data or {}), "columns": recorded}, payloads=payloads)
