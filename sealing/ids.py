"""Ids that sort by age and cannot be guessed."""

import re
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

ID = re.compile(r"\b[a-z]+_[0-9a-f]{28}\b")
_lock = threading.Lock()
_last_us = 0


class Issued:
    """The ids made in a transaction, so that it makes the same ones if it is rolled back and run again."""

    def __init__(self) -> None:
        self._made: list[str] = []
        self._left: list[str] = []
        self.repeated: set[str] = set()

    @contextmanager
    def again(self) -> Iterator[None]:
        """No id from an earlier use of this may have been committed."""
        self._made, self._left, self.repeated = [], self._made, set()
        token = _issued.set(self)
        try:
            yield
        finally:
            _issued.reset(token)

    def forget(self) -> None:
        self._made, self._left = [], []

    def next(self, prefix: str) -> str:
        if id := next((old for old in self._left if old.startswith(f"{prefix}_")), None):
            self._left.remove(id)
            self.repeated.add(id)
        self._made.append(id or _fresh_id(prefix))
        return self._made[-1]


_issued = ContextVar[Issued | None]("issued", default=None)


def new_id(prefix: str) -> str:
    return issued.next(prefix) if (issued := _issued.get()) else _fresh_id(prefix)


def _fresh_id(prefix: str) -> str:
    global _last_us
    with _lock:
        _last_us = moment = max(_last_us + 1, time.time_ns() // 1000)
    return f"{prefix}_{moment:014x}{secrets.token_hex(7)}"
