"""Refunds at the sandbox bank. It never deduplicates, so its rows count the effects exactly."""

import sqlite3
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from cases.rails.base import ListedRefund
from cases.rails.orders import RefundsOrders
from cases.rails.sandbox.bank import BankTable, row_for
from counterfoil.canonical import Json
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
_TABLE = BankTable("payments", _SCHEMA)


def payments(workspace: str) -> list[dict[str, Json]]:
    return _TABLE.rows(workspace)


class Sandbox(RefundsOrders):
    def definition(self) -> Json:
        return {"rail": "sandbox"}

    def probe(self, workspace: str) -> list[str]:
        try:
            with _TABLE.opened() as connection:
                connection.execute("SELECT 1 FROM payments LIMIT 1")
        except sqlite3.Error as error:
            raise Unavailable(f"the sandbox bank cannot be read: {error}") from None
        return []

    def refund(self, attempt: Attempt) -> Outcome:
        _pay([row := row_for(attempt)])
        return _paid(row)

    def refund_order(self, attempt: Attempt) -> Outcome:
        currency = {"currency": attempt.request["currency"]}
        _pay(rows := [row_for(replace(attempt, request=share | currency)) for share in attempt.request["tenders"]])
        return _all_paid(rows)

    def find_order_refund(self, attempt: Attempt) -> Outcome | None:
        with _TABLE.opened() as connection:
            found = connection.execute("SELECT * FROM payments WHERE action = ? ORDER BY rowid", [attempt.action_id])
            rows = [dict(row) for row in found]
        return _all_paid(rows) if rows else None

    def find_refund(self, attempt: Attempt) -> Outcome | None:
        with _TABLE.opened() as connection:
            column, value = ("id", attempt.provider_ref) if attempt.provider_ref else ("action", attempt.action_id)
            row = connection.execute(f"SELECT * FROM payments WHERE {column} = ?", [value]).fetchone()
        return row and _paid(dict(row))

    def list_refunds(self, workspace: str, since: datetime, until: datetime) -> Iterator[ListedRefund]:
        for row in payments(workspace):
            if since <= (at := datetime.fromisoformat(row["at"])) <= until:
                money = Money.model_validate(row)
                yield ListedRefund(row["action"], row["payment_ref"], money, _paid(row), at)


def _pay(rows: list[dict[str, Json]]) -> None:
    """All of them, or none."""
    with _TABLE.opened() as connection:
        connection.executemany(
            "INSERT INTO payments"
            " VALUES (:id, :workspace, :action, :payment_ref, :amount_minor, :currency, :destination, :at)",
            rows,
        )


def _all_paid(rows: list[dict[str, Json]]) -> Outcome:
    return Outcome(State.DONE, {"refunds": [_paid(row).result for row in rows]}, ",".join(row["id"] for row in rows))


def _paid(row: dict[str, Json]) -> Outcome:
    result = {key: value for key, value in row.items() if key not in ("workspace", "action", "at")}
    return Outcome(State.DONE, result | {"status": "succeeded"}, provider_ref=row["id"])
