"""Store credit, replacements and cancellations at the sandbox, which only writes them down."""

import json

from cases.rails.sandbox.bank import BankTable, row_for
from counterfoil.canonical import Json
from sealing.states import State
from sealing.tools import Attempt, Outcome

_SCHEMA = """
CREATE TABLE IF NOT EXISTS order_records (
    id TEXT PRIMARY KEY, workspace TEXT NOT NULL, action TEXT NOT NULL,
    kind TEXT NOT NULL, order_id TEXT NOT NULL, request TEXT NOT NULL, at TEXT NOT NULL
);
"""
_TABLE = BankTable("order_records", _SCHEMA)


def records(workspace: str) -> list[dict[str, Json]]:
    return [row | {"request": json.loads(row["request"])} for row in _TABLE.rows(workspace)]


def record(kind: str, attempt: Attempt) -> Outcome:
    row = row_for(attempt) | {"kind": kind, "request": json.dumps(attempt.request)}
    with _TABLE.opened() as connection:
        connection.execute(
            "INSERT INTO order_records VALUES (:id, :workspace, :action, :kind, :order_id, :request, :at)", row
        )
    return _recorded(row)


def find(attempt: Attempt) -> Outcome | None:
    with _TABLE.opened() as connection:
        row = connection.execute("SELECT * FROM order_records WHERE action = ?", [attempt.action_id]).fetchone()
    return row and _recorded(dict(row))


def _recorded(row: dict[str, Json]) -> Outcome:
    result = {"id": row["id"], "order_id": row["order_id"], "effect": f"{row['kind']} recorded at the sandbox"}
    return Outcome(State.DONE, result, provider_ref=row["id"])
