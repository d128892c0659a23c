"""What every call upstream shares: a deadline, TLS roots, and `NotSent`."""

import asyncio
import os
import ssl
import threading
import time
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, TypeVar

from sealing import outside
from sealing.refusals import Unavailable

T = TypeVar("T")
# Time for a cancelled call to close its connection or end its process. Well inside `limits.sender`.
_CLEANUP_SECONDS = 10
# Over an action's five sends, this pause outlasts a per-minute rate limit.
_DEFAULT_PAUSE = timedelta(seconds=20)
# A look-up cannot be cancelled. With asyncio's few threads, one silent name server would hold up every other call.
_DNS_THREADS = 1024

_loops: dict[int, asyncio.AbstractEventLoop] = {}


class NotSent(Unavailable):
    """The call surely had no effect. After any other Unavailable, it may have had one."""

    def __init__(self, why: str, retry_after: timedelta | None = None) -> None:
        super().__init__(why)
        self.retry_after = retry_after


class StaleToken(NotSent):
    """A token from the cache was refused and has been struck out, so the call can be made again at once."""

    def __init__(self, why: str) -> None:
        super().__init__(why, timedelta())


def within(limit: timedelta, call: Coroutine[Any, Any, T], *, alone: bool = False) -> T:
    """Run a call, or cancel it and raise TimeoutError. A client's own timeouts are per read, so they set no total.

    A call that parses its answers must run `alone`, on a loop of its own, or every other call would wait for that.
    """
    seconds = limit.total_seconds()
    bounded = _until(time.monotonic() + seconds, call)
    future = _on_own_loop(bounded) if alone else asyncio.run_coroutine_threadsafe(bounded, _loop_of(os.getpid()))
    with outside.waiting():
        return future.result(seconds + _CLEANUP_SECONDS)


async def _until(deadline: float, call: Coroutine[Any, Any, T]) -> T:
    """The time runs on while the loop is busy, so a call that its caller has given up is cancelled before it begins."""
    return await asyncio.wait_for(call, deadline - time.monotonic())


def _on_own_loop(call: Coroutine[Any, Any, T]) -> Future[T]:
    future = Future[T]()

    def run() -> None:
        with asyncio.Runner() as runner:  # closing it waits for any look-up of a name, which the caller need not
            try:
                future.set_result(runner.run(call))
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=run, name="upstream alone", daemon=True).start()
    return future


def _loop_of(process: int) -> asyncio.AbstractEventLoop:
    """The loop that a process's HTTP calls share, so none may block it. Its thread does not survive a fork."""
    if (loop := _loops.get(process)) is None:
        made = asyncio.new_event_loop()
        made.set_default_executor(ThreadPoolExecutor(_DNS_THREADS, "dns"))
        if (loop := _loops.setdefault(process, made)) is made:
            threading.Thread(target=loop.run_forever, name="upstream", daemon=True).start()
        else:
            made.close()
    return loop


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
