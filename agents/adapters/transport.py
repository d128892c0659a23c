"""One HTTP request and its answer: bounded in time and size, with no redirect, proxy or cookie."""

import os
from collections.abc import Hashable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import TYPE_CHECKING

from agents.adapters import storable
from agents.adapters.calling import NotSent, trusted_roots, within
from counterfoil.canonical import Json
from counterfoil.errors import InvalidJson
from sealing.refusals import Unavailable

if TYPE_CHECKING:
    import httpx2

_HEADERS = {"Accept": "application/json, */*;q=0.5", "Accept-Encoding": "identity", "User-Agent": "counterfoil"}
# Below the five seconds after which many servers close an idle connection.
_KEPT_CONNECTIONS, _KEPT_SECONDS = 4, 4

_pools: "dict[Hashable, httpx2.AsyncHTTPTransport]" = {}  # used only in the thread of `within`'s loop


@dataclass(frozen=True)
class Answer:
    status: int
    body: Json = None
    flaw: str = ""  # why the body is unusable
    headers: dict[str, str] = field(default_factory=dict, repr=False)  # by lower-case name; never stored
    links: dict[str | None, str] = field(default_factory=dict, repr=False)  # the Link header's addresses, by relation
    stale_token: bool = False  # a 401 to a token from the cache, so a new token may do better

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300


def send(
    method: str,
    url: str,
    headers: Mapping[str, str],
    content: bytes | None,
    *,
    timeout: timedelta,
    max_bytes: int,
    pool: Hashable = None,
) -> Answer:
    """Raises NotSent, or Unavailable if the request may have arrived. The caller redacts the answer.

    Calls that name the same `pool` share connections. Name one only for a call that has no effect: if a connection
    that was kept open breaks, nobody can tell whether the request arrived, and it is sent again.
    """
    import httpx2

    sent_headers = httpx2.Headers(_HEADERS)
    for name, value in headers.items():  # one by one, so that the last spelling of a name wins
        sent_headers[name] = value
    # Connecting gets half of the time, so that a host that is down gives NotSent and not a timeout.
    limits = {"timeout": {"connect": timeout.total_seconds() / 2}}

    # Only an error's type is passed on: its text may quote a header.
    try:
        request = httpx2.Request(method, url, headers=sent_headers, content=content, extensions=limits)
        response, body = within(timeout, _call(request, pool, max_bytes))
    except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.InvalidURL) as error:
        raise NotSent(f"the endpoint could not be reached ({type(error).__name__})") from None
    except TimeoutError:
        raise Unavailable(f"the endpoint did not finish answering in {timeout.total_seconds():g} s") from None
    except httpx2.HTTPError as error:
        raise Unavailable(f"the endpoint's answer was lost ({type(error).__name__})") from None
    if len(body) > max_bytes:
        return Answer(response.status_code, flaw=f"the answer is larger than {max_bytes:,} bytes")
    is_json = "json" in response.headers.get("Content-Type", "").lower()
    answer = _read(response.status_code, body, response.encoding or "utf-8", is_json)
    links = {relation: link["url"] for relation, link in response.links.items()}
    return replace(answer, headers=dict(response.headers), links=links)


async def _call(request: "httpx2.Request", pool: Hashable, max_bytes: int) -> tuple["httpx2.Response", bytes]:
    """By a bare transport, which unlike a client keeps no cookies."""
    response = await (_on_new_connection(request) if pool is None else _on_kept_connection(request, pool))
    body = bytearray()
    async with aclosing(response):
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > max_bytes:
                break
    return response, bytes(body)


async def _on_new_connection(request: "httpx2.Request") -> "httpx2.Response":
    return await _transport(keep=0).handle_async_request(request)


async def _on_kept_connection(request: "httpx2.Request", pool: Hashable) -> "httpx2.Response":
    import httpx2

    steps: list[str] = []

    async def note(step: str, _: object) -> None:
        steps.append(step)

    if (key := (os.getpid(), pool)) not in _pools:  # two processes on one connection would mix up their answers
        _pools[key] = _transport(keep=_KEPT_CONNECTIONS)
    request.extensions["trace"] = note
    try:
        return await _pools[key].handle_async_request(request)
    except (httpx2.NetworkError, httpx2.RemoteProtocolError):
        if "connection.connect_tcp.started" in steps:
            raise
    return await _on_new_connection(request)  # the server closed the old one just as we used it


def _transport(*, keep: int) -> "httpx2.AsyncHTTPTransport":
    import httpx2

    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=keep, keepalive_expiry=_KEPT_SECONDS)
    return httpx2.AsyncHTTPTransport(verify=trusted_roots(), trust_env=False, limits=limits)


def _read(status: int, body: bytes, encoding: str, is_json: bool) -> Answer:
    try:
        text = body.decode(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        return Answer(status, flaw="the answer is not text")
    try:
        return Answer(status, storable.parse(text))
    except InvalidJson:
        return Answer(status, flaw="the answer is not JSON with one meaning") if is_json else Answer(status, text)
