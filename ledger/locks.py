"""Named locks that last until the transaction ends."""

from hashlib import sha256

from django.db import connection
from django.db.transaction import TransactionManagementError

from ledger.queries import is_postgres, write


def lock(name: str, *, shared: bool = False) -> None:
    """Wait for a lock. SQLite needs none: each transaction there is IMMEDIATE, and so excludes all other writers.

    The locks are advisory, because a role that may only insert into a table cannot lock its rows.
    """
    if not connection.in_atomic_block:
        raise TransactionManagementError("a lock needs a transaction")
    if is_postgres():
        key = int.from_bytes(sha256(name.encode()).digest()[:8], signed=True)
        write("SELECT pg_advisory_xact_lock_shared(%s)" if shared else "SELECT pg_advisory_xact_lock(%s)", [key])
