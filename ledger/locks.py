"""Named locks that last until the transaction ends."""

from hashlib import sha256

from django.db import connection
from django.db.transaction import TransactionManagementError

from ledger.statements import execute, is_postgres


def lock(name: str, *, shared: bool = False) -> None:
    """Wait for a lock. On SQLite every transaction is IMMEDIATE, so it already excludes all other writers.

    Advisory, because a role that may only insert into a table cannot lock its rows.
    """
    if not connection.in_atomic_block:
        raise TransactionManagementError("a lock needs a transaction")
    if is_postgres():
        function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
        execute(f"SELECT {function}(%s::bigint)", [int.from_bytes(sha256(name.encode()).digest()[:8], signed=True)])
