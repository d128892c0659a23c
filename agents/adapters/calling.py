"""What every call upstream shares: a deadline, TLS roots, and `NotSent`."""

import asyncio
import ssl
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, TypeVar

from sealing.refusals import Unavailable

T = TypeVar("T")
# Time for a cancelled call to close its connection or end its process. Well inside `limits.sender`.
_CLEANUP_SECONDS = 10
# Over an action's five sends, this pause outlasts a per-minute rate limit.
_DEFAULT_PAUSE = timedelta(seconds=20)


class NotSent(Unavailable):
    """The call surely had no effect. After any other Unavailable, it may have had one."""

    def __init__(self, why: str, retry_after: timedelta | None = None) -> None:
        super().__init__(why)
        self.retry_after = retry_after


class StaleToken(NotSent):
    """A token from the cache was refused and has been struck out, so the call can be made again at once."""

    def __init__(self, why: str) -> None:
        super().__init__(why, timedelta())


def within(limit: timedelta, call: Coroutine[Any, Any, T]) -> T:
    """Run a call, or cancel it and raise TimeoutError. A client's own timeouts are per read, so they set no total."""
    # A thread is needed because the caller may have an event loop, and a DNS look-up cannot be cancelled.
    pool = ThreadPoolExecutor(1, thread_name_prefix="upstream")
    try:
        future = pool.submit(asyncio.run, asyncio.wait_for(call, limit.total_seconds()))
        return future.result(limit.total_seconds() + _CLEANUP_SECONDS)
    finally:
        pool.shutdown(wait=False)


def pause_of(retry_after: str) -> timedelta:
    with suppress(ValueError, OverflowError):
        return timedelta(seconds=float(retry_after))
    with suppress(ValueError, OverflowError):
        until = parsedate_to_datetime(retry_after)
        return until.replace(tzinfo=until.tzinfo or UTC) - datetime.now(UTC)
    return _DEFAULT_PAUSE


@cache
def trusted_roots() -> ssl.SSLContext:
    """The system's certificates, or those that SSL_CERT_FILE names."""
    return ssl.create_default_context()
