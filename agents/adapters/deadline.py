"""One bound on the whole of a call. A client's own timeouts are per read, so a dripping server never trips them."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import Any, TypeVar

T = TypeVar("T")
# For a cancelled call to close its connection or end its process. Well inside `limits.sender`.
_WINDING_UP_SECONDS = 10


def within(limit: timedelta, call: Coroutine[Any, Any, T]) -> T:
    """Run a call to its end, or cancel it and raise TimeoutError."""
    # In a thread of its own: the caller may have an event loop, and a name look-up cannot be cancelled.
    pool = ThreadPoolExecutor(1, thread_name_prefix="upstream")
    try:
        future = pool.submit(asyncio.run, asyncio.wait_for(call, limit.total_seconds()))
        return future.result(limit.total_seconds() + _WINDING_UP_SECONDS)
    finally:
        pool.shutdown(wait=False)
