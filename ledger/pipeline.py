"""Prepared statements on PostgreSQL, several to a round trip.

A transaction of the gate begins, takes a lock and reads a row. Through a cursor that is three trips, and psycopg's own
pipeline syncs after BEGIN. So this drives libpq's pipeline, with psycopg's adapters, errors and waiting.
Each statement still takes its own snapshot: one that follows a lock sees all that the lock's last holder wrote.
"""

from collections.abc import Sequence
from typing import Any

from psycopg import Connection, OperationalError, abc, generators
from psycopg.abc import PQGen
from psycopg.adapt import PyFormat, Transformer
from psycopg.errors import FeatureNotSupported, InvalidSqlStatementName, error_from_result
from psycopg.pq import ExecStatus, Format, TransactionStatus
from psycopg.pq.abc import PGresult

# In round trips. Before so many, no table has grown enough to matter.
_FIRST_REPLAN = 1024
# What was prepared is gone, or a migration has changed its columns. A new connection prepares it afresh.
_STALE = (InvalidSqlStatementName, FeatureNotSupported)


class Pipeline:
    """What one connection has prepared."""

    def __init__(self, connection: Connection[Any]) -> None:
        self._connection, self._libpq = connection, connection.pgconn
        self._adapters: dict[str, abc.Transformer] = {}
        self._names: dict[tuple[str, tuple[int, ...] | None], bytes] = {}
        self._trips = 0

    @classmethod
    def of(cls, connection: Connection[Any]) -> "Pipeline":
        """Kept on the connection, which passes between threads through the pool."""
        kept = vars(connection)
        return kept.get("counterfoil") or kept.setdefault("counterfoil", cls(connection))

    def run(self, statements: Sequence[tuple[str, Sequence[Any]]]) -> list[list[Any]]:
        """Run them in order, and return the rows of each. After one that fails, none runs."""
        first: list[tuple[str, Sequence[Any]]] = []
        if not self._connection.autocommit and self._libpq.transaction_status == TransactionStatus.IDLE:
            first.append(("BEGIN ISOLATION LEVEL READ COMMITTED", ()))
        # A plan made for an empty table reads all of it, however it has grown. So plan anew each time the use doubles.
        self._trips += 1
        if self._trips >= _FIRST_REPLAN and self._trips.bit_count() == 1:
            first.append(("DISCARD PLANS", ()))
        results = self._trip(self._sending([self._bound(sql, values) for sql, values in (*first, *statements)]))
        return [self._rows(sql, result) for (sql, _), result in zip(statements, results[len(first) :], strict=True)]

    def _rows(self, sql: str, result: PGresult) -> list[Any]:
        adapters = self._adapters[sql]
        adapters.set_pgresult(result)
        rows = adapters.load_rows(0, result.ntuples, tuple)
        result.clear()
        return rows

    def _bound(self, sql: str, values: Sequence[Any]) -> tuple[bytes, Any, Any]:
        """The name under which it is prepared for values of these types, and the values as they are sent."""
        adapters = self._adapters.get(sql) or self._adapters.setdefault(sql, Transformer(self._connection))
        dumped = adapters.dump_sequence(values, [PyFormat.AUTO] * len(values))
        if (name := self._names.get(key := (sql, adapters.types))) is None:
            name = b"counterfoil_%d" % len(self._names)
            self._trip(self._preparing(name, sql % tuple(f"${n + 1}" for n in range(len(values))), adapters.types))
            self._names[key] = name
        return name, dumped, adapters.formats

    def _preparing(self, name: bytes, sql: str, types: Sequence[int] | None) -> PQGen[list[PGresult]]:
        self._libpq.send_prepare(name, sql.encode(), types)
        return (yield from generators.execute(self._libpq))

    def _sending(self, bound: list[tuple[bytes, Any, Any]]) -> PQGen[list[PGresult]]:
        self._libpq.enter_pipeline_mode()
        for name, values, formats in bound:
            self._libpq.send_query_prepared(name, values, formats, Format.BINARY)
        self._libpq.pipeline_sync()
        yield from generators.send(self._libpq)
        results: list[PGresult] = []
        while not results or results[-1].status != ExecStatus.PIPELINE_SYNC:
            if self._connection.closed:
                raise OperationalError("the connection to PostgreSQL was lost")
            results += yield from generators.fetch_many(self._libpq)
        self._libpq.exit_pipeline_mode()
        return results[:-1]

    def _trip(self, exchange: PQGen[list[PGresult]]) -> list[PGresult]:
        try:
            results = self._connection.wait(exchange)
        except BaseException:
            # Answers may still be on their way, and the next statement would take them for its own.
            self._libpq.finish()
            raise
        for result in results:
            if result.status == ExecStatus.FATAL_ERROR:
                if isinstance(error := error_from_result(result), _STALE):
                    self._libpq.finish()
                raise error
        return results
