"""One HTTP request and its answer: bounded in time and size, with no redirect, proxy or retry."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta

from agents.adapters import storable
from agents.adapters.calling import NotSent, trusted_roots, within
from counterfoil.canonical import Json
from counterfoil.errors import InvalidJson
from sealing.refusals import Unavailable

_HEADERS = {"Accept": "application/json, */*;q=0.5", "Accept-Encoding": "identity", "User-Agent": "counterfoil"}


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
    method: str, url: str, headers: Mapping[str, str], content: bytes | None, *, timeout: timedelta, max_bytes: int
) -> Answer:
    """Raises NotSent, or Unavailable if the request may have arrived. The caller redacts the answer."""
    import httpx2

    sent_headers = httpx2.Headers(_HEADERS)
    for name, value in headers.items():  # one by one, so that the last spelling of a name wins
        sent_headers[name] = value

    async def call() -> Answer:
        # Connecting gets half of the time, so that a host that is down gives NotSent and not a timeout.
        limits = httpx2.Timeout(None, connect=timeout.total_seconds() / 2)
        async with (
            httpx2.AsyncClient(verify=trusted_roots(), trust_env=False, timeout=limits) as client,
            client.stream(method, url, headers=sent_headers, content=content) as response,
        ):
            body = bytearray()
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > max_bytes:
                    return Answer(response.status_code, flaw=f"the answer is larger than {max_bytes:,} bytes")
            is_json = "json" in response.headers.get("Content-Type", "").lower()
            answer = _read(response.status_code, bytes(body), response.encoding or "utf-8", is_json)
            links = {relation: link["url"] for relation, link in response.links.items()}
            return replace(answer, headers=dict(response.headers), links=links)

    # Only an error's type is passed on: its text may quote a header.
    try:
        return within(timeout, call())
    except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.InvalidURL) as error:
        raise NotSent(f"the endpoint could not be reached ({type(error).__name__})") from None
    except TimeoutError:
        raise Unavailable(f"the endpoint did not finish answering in {timeout.total_seconds():g} s") from None
    except httpx2.HTTPError as error:
        raise Unavailable(f"the endpoint's answer was lost ({type(error).__name__})") from None


def _read(status: int, body: bytes, encoding: str, is_json: bool) -> Answer:
    try:
        text = body.decode(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        return Answer(status, flaw="the answer is not text")
    try:
        return Answer(status, storable.parse(text))
    except InvalidJson:
        return Answer(status, flaw="the answer is not JSON with one meaning") if is_json else Answer(status, text)
