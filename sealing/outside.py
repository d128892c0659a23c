"""Waiting for the outside world, without holding what other work needs."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from django.db import connection


class _Thread(threading.local):
    # A worker's thread sets this to what frees its place for the length of a wait.
    step_aside: Callable[[], AbstractContextManager[None]] | None = None


this_thread = _Thread()


@contextmanager
def waiting() -> Iterator[None]:
    """Wrap each call that leaves the gate in this. No `QuerySet.iterator()` may be open across it.

    Neither entering nor leaving waits for other work, so it cannot make a send late.
    """
    return_connection()
    step_aside, this_thread.step_aside = this_thread.step_aside, None  # a wait inside this one frees nothing more
    try:
        with step_aside() if step_aside else nullcontext():
            yield
    finally:
        this_thread.step_aside = step_aside


def return_connection() -> None:
    """The next query takes another from the pool. SQLite has no pool, and an idle connection to it costs nobody."""
    if connection.vendor == "postgresql" and connection.connection is not None and not connection.in_atomic_block:
        connection.close()
