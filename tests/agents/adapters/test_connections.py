"""Reads may share a connection. Effects never do."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from agents.adapters import calling, transport
from sealing.refusals import Unavailable


@pytest.fixture
def ports(upstream, monkeypatch):
    """The port that each request came from. The server keeps connections open, and sets a cookie."""
    monkeypatch.setattr(upstream.server.RequestHandlerClass, "protocol_version", "HTTP/1.1")
    seen = []
    upstream.answers["/"] = lambda asked: seen.append(asked.client_address[1]) or (200, {}, {"Set-Cookie": "a=b"})
    return seen


def send(upstream, pool=None):
    return transport.send("GET", f"{upstream.url}/", {}, None, timeout=timedelta(seconds=10), max_bytes=99, pool=pool)


def test_only_calls_of_one_pool_share_a_connection_and_none_a_cookie(upstream, ports):
    for pool in ("a", "a", "b", None, None):
        send(upstream, pool)
    assert ports[0] == ports[1] and len(set(ports)) == 4
    assert not any("Cookie" in request.headers for request in upstream.requests)


def test_a_read_that_a_kept_connection_drops_is_sent_once_more(upstream, ports):
    send(upstream, "a")
    answers = iter([None, (200, {"id": 1}), None])
    upstream.answers["/"] = lambda asked: next(answers) or setattr(asked, "close_connection", True)
    assert send(upstream, "a").body == {"id": 1}
    with pytest.raises(Unavailable, match="was lost"):  # this one had a new connection
        send(upstream, "a")
    assert len(upstream.requests) == 4


def test_a_call_that_was_given_up_while_another_blocked_the_loop_is_never_sent(upstream, ports, monkeypatch):
    send(upstream)  # the first call is slowed by imports
    monkeypatch.setattr(calling, "_CLEANUP_SECONDS", 0)
    blocked, released = threading.Event(), threading.Event()

    async def block():
        blocked.set()
        released.wait(10)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(calling.within, timedelta(seconds=10), block())
        blocked.wait(10)
        with pytest.raises(Unavailable, match="did not finish"):
            transport.send("POST", f"{upstream.url}/", {}, b"{}", timeout=timedelta(seconds=0.3), max_bytes=99)
        released.set()
    calling.within(timedelta(seconds=10), asyncio.sleep(0.4))
    assert len(upstream.requests) == 1
