"""Having PostgreSQL plan each frequent statement once, where that is safe. Planning costs it more than running does."""

from typing import Any

# psycopg's default of 100 is fewer than the statements of one refund and its pages.
_MOST_PREPARED = 400
_AFTER_USES = 2
_is_direct: dict[str, bool] = {}


def prepare_if_direct(connection: Any, **_: Any) -> None:
    """A pooler such as PgBouncer may give each transaction another server, which would lack the prepared statement.

    To route cancellations, a pooler greets its client with a process id of its own making, and that gives it away.
    """
    if connection.vendor != "postgresql" or (raw := connection.connection).prepare_threshold is not None:
        return
    if (address := raw.info.dsn) not in _is_direct:
        _is_direct[address] = raw.execute("SELECT pg_backend_pid()").fetchone() == (raw.info.backend_pid,)
    if _is_direct[address]:
        raw.prepare_threshold, raw.prepared_max = _AFTER_USES, _MOST_PREPARED
