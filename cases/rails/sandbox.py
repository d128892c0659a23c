"""A bank for trying things out: a SQLite file of its own, outside our transactions, so it can pay while we crash.

It deduplicates nothing. Asked twice it pays twice, which makes its rows an honest count of effects.
"""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime

from django.conf import settings
from django.utils import timezone

from cases.rails.base import ListedRefund, Rail
from counterfoil.canonical import Json
from ledger.streams import timestamp
from sealing.money import Money
from sealing.refusals import Unavailable
from sealing.states import State
from sealing.tools import Attempt, Outcome

_SCHEMA = """
CREATE TABLE IF NOT EXISTS payments (
    id TEXT PRIMARY KEY, workspace TEXT NOT NULL, action TEXT NOT NULL,
    payment_ref TEXT NOT NULL, amount_minor INTEGER NOT NULL, currency TEXT NOT NULL, destination TEXT NOT NULL,
    at TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS payments_action ON payments (action);
"""


@contextmanager
def bank() -> Iterator[sqlite3.Connection]:
    path = settings.COUNTERFOIL_HOME / "sandbox-bank.sqlite3"
    with closing(sqlite3.connect(path, timeout=Rail.timeout.total_seconds())) as connection, connection:
        connection.row_factory = sqlite3.Row
        connection.executescript(_SCHEMA)
        yield connection


def payments(workspace: str) -> list[dict[str, Json]]:
    with bank() as connection:
        rows = connection.execute("SELECT * FROM payments WHERE workspace = ? ORDER BY rowid", [workspace])
        return [dict(row) for row in rows]


class Sandbox(Rail):
    def definition(self) -> Json:
        return {"rail": "sandbox"}

    def probe(self, workspace: str) -> None:
        try:
            with bank() as connection:
                connection.execute("SELECT 1 FROM payments LIMIT 1")
        except sqlite3.Error as error:
            raise Unavailable(f"the sandbox bank cannot be read: {error}") from None

    def refund(self, attempt: Attempt) -> Outcome:
        row = {"id": f"sbx_{secrets.token_hex(8)}", "workspace": attempt.workspace, "action": attempt.action_id}
        row |= attempt.request | {"at": timestamp(timezone.now())}
        with bank() as connection:
            connection.execute(
                "INSERT INTO payments"
                " VALUES (:id, :workspace, :action, :payment_ref, :amount_minor, :currency, :destination, :at)",
                row,
            )
        return _paid(row)

    def find_refund(self, attempt: Attempt) -> Outcome | None:
        with bank() as connection:
            column, value = ("id", attempt.provider_ref) if attempt.provider_ref else ("action", attempt.action_id)
            row = connection.execute(f"SELECT * FROM payments WHERE {column} = ?", [value]).fetchone()
        return row and _paid(dict(row))

    def list_refunds(self, workspace: str, since: datetime, until: datetime) -> Iterator[ListedRefund]:
        for row in payments(workspace):
            if since <= (at := datetime.fromisoformat(row["at"])) <= until:
                money = Money(amount_minor=row["amount_minor"], currency=row["currency"])
                yield ListedRefund(row["action"], row["payment_ref"], money, _paid(row), at)


def _paid(row: dict[str, Json]) -> Outcome:
    result = {key: value for key, value in row.items() if key not in ("workspace", "action", "at")}
    return Outcome(State.DONE, result | {"status": "succeeded"}, provider_ref=row["id"])
