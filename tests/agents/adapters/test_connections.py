"""Reads may share a connection. Effects never do."""

from datetime import timedelta

import pytest

from agents.adapters import transport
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
