"""One implementation for blocking and async callers.

An operation is a generator that does no I/O. It yields what it wants done (a request, a pause, a local call) and
is sent the result. `Blocking` and `Awaiting` each drive it their own way.
"""

import json
import random
import secrets
import time
from collections.abc import Callable, Coroutine, Generator
from dataclasses import dataclass, field
from functools import partial, wraps
from http import HTTPStatus
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, TypeAlias, TypeVar, overload
from urllib.parse import quote

import anyio
import httpx2

from counterfoil.canonical import Json
from counterfoil.client.failures import Refused, Unavailable
from counterfoil.limits import MAX_WAIT_SECONDS

P = ParamSpec("P")
T = TypeVar("T")

# Longer than the longest wait, or a slow read that the gate makes for us.
TIMEOUT = httpx2.Timeout(MAX_WAIT_SECONDS + 35, connect=10)
FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 60


class Pause(NamedTuple):
    seconds: float


Step: TypeAlias = httpx2.Request | Pause | Callable[[], Any]
Steps: TypeAlias = Generator[Step, Any, T]


@dataclass(frozen=True)
class Api:
    url: str
    token: str = field(repr=False)
    retries: int

    def get(self, answer: Callable[..., T], path: str, **query: str | None) -> Steps[T]:
        response = yield from _exchange(self._request("GET", path, params=present(query)), self.retries)
        return answer(**response.json())

    def download(self, path: str) -> Steps[bytes]:
        return (yield from _exchange(self._request("GET", path), self.retries)).content

    def post(self, answer: Callable[..., T], path: str, body: Json = None, *, once: bool = False) -> Steps[T]:
        """Retries under one idempotency key, unless the request may take effect only `once`."""
        request = self._request("POST", path, content=json.dumps(body or {}))
        request.headers["Content-Type"] = "application/json"
        if self.retries and not once:
            request.headers["Idempotency-Key"] = secrets.token_hex(16)
        response = yield from _exchange(request, self.retries, once=once)
        return answer(**response.json())

    def _request(self, method: str, path: str, **options: Any) -> httpx2.Request:
        # Checked here, because the HTTP library's own error would quote the token.
        if not (self.token.isascii() and self.token.isprintable()):
            raise Refused(401, "unauthenticated", "The token holds characters that no token has.")
        headers = {"Authorization": f"Bearer {self.token}"}
        extensions = {"timeout": TIMEOUT.as_dict()}
        return httpx2.Request(method, f"{self.url}/api/v1{path}", headers=headers, extensions=extensions, **options)


class Blocking:
    http: httpx2.Client

    def drive(self, steps: Steps[T]) -> T:
        resume = partial(steps.send, None)
        while not isinstance(step := _next_step(resume), StopIteration):
            try:
                resume = partial(steps.send, self._perform(step))
            except Exception as error:
                resume = partial(steps.throw, error)
        return step.value

    def _perform(self, step: Step) -> Any:
        if isinstance(step, httpx2.Request):
            return self.http.send(step)
        return time.sleep(step.seconds) if isinstance(step, Pause) else step()


class Awaiting:
    http: httpx2.AsyncClient

    async def drive(self, steps: Steps[T]) -> T:
        resume = partial(steps.send, None)
        while not isinstance(step := _next_step(resume), StopIteration):
            try:
                resume = partial(steps.send, await self._perform(step))
            except Exception as error:
                resume = partial(steps.throw, error)
        return step.value

    def _perform(self, step: Step) -> Coroutine[Any, Any, Any]:
        if isinstance(step, httpx2.Request):
            return self.http.send(step)
        return anyio.sleep(step.seconds) if isinstance(step, Pause) else step()


class operation(Generic[P, T]):
    """Makes a generator a plain method of a `Blocking` class, and a coroutine method of an `Awaiting` one."""

    def __init__(self, steps: Callable[Concatenate[Any, P], Steps[T]]) -> None:
        self.steps = steps
        self.__doc__ = steps.__doc__

    @overload
    def __get__(self, instance: None, owner: type) -> "operation[P, T]": ...
    @overload
    def __get__(self, instance: Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, instance: Awaiting, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self
        steps = self.steps.__get__(instance)

        def blocking(*args: Any, **kwargs: Any) -> Any:
            return instance.drive(steps(*args, **kwargs))

        async def awaiting(*args: Any, **kwargs: Any) -> Any:
            return await instance.drive(steps(*args, **kwargs))

        return wraps(steps)(blocking if isinstance(instance, Blocking) else awaiting)


def segment(id: str) -> str:
    return quote(id, safe="").replace(".", "%2E")


def present(fields: dict[str, Json]) -> dict[str, Json]:
    return {name: value for name, value in fields.items() if value is not None}


def _next_step(resume: Callable[[], Step]) -> Step | StopIteration:
    try:
        return resume()
    except StopIteration as finished:
        return finished


def _exchange(request: httpx2.Request, retries: int, *, once: bool = False) -> Steps[httpx2.Response]:
    """A 429 says that nothing was done, so it is tried again even for a request that may take effect only `once`."""
    for attempt in range(retries):
        try:
            return (yield from _send(request))
        except Unavailable:
            if once:
                raise
            yield Pause(FIRST_PAUSE_SECONDS * 2**attempt)
        except Refused as refusal:
            if refusal.retry_after_seconds is None:
                raise
            pause = max(refusal.retry_after_seconds, FIRST_PAUSE_SECONDS * 2**attempt)
            yield Pause(pause * random.uniform(1, 1.5))  # or all who were refused together would come back together
    return (yield from _send(request))


def _send(request: httpx2.Request) -> Steps[httpx2.Response]:
    place = request.url.netloc.decode()
    try:
        response: httpx2.Response = yield request
    except httpx2.RequestError as error:
        raise Unavailable(f"no answer from the gate at {place} ({type(error).__name__})") from error
    media_type = response.headers.get("Content-Type", "").partition(";")[0]
    if response.is_success and media_type == "application/json":
        return response
    if media_type != "application/problem+json":
        raise Unavailable(f"{place} answered {response.status_code}, and not as the gate does")
    problem = response.json()
    if response.is_server_error or problem["code"] == "request_in_progress":
        raise Unavailable(problem["detail"])
    retry_after = _retry_after(response) if response.status_code == HTTPStatus.TOO_MANY_REQUESTS else None
    raise Refused(response.status_code, problem["code"], problem["detail"], retry_after)


def _retry_after(response: httpx2.Response) -> int:
    asked = response.headers.get("Retry-After", "")
    return min(int(asked[:9]), LONGEST_PAUSE_SECONDS) if asked.isdecimal() else 1
