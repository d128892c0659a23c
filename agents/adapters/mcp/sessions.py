"""One connection to an upstream MCP server, of either protocol revision. Importing this is slow.

Each call has its own connection or process, so no state passes between runs.
"""

import json
import logging
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from datetime import timedelta
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar, cast

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp_types import CONNECTION_CLOSED, INTERNAL_ERROR, INVALID_REQUEST, PARSE_ERROR, REQUEST_TIMEOUT

from agents.adapters.calling import NotSent, StaleToken, pause_of, trusted_roots, within
from agents.adapters.credentials import Credentials
from agents.adapters.mcp import wire
from agents.adapters.mcp.servers import Server, pins_of
from counterfoil.canonical import Json
from sealing.refusals import Unavailable

T = TypeVar("T")
# A result may carry its output twice, as structure and as escaped text; and the list of tools must fit too.
_WIRE_FACTOR, _WIRE_FLOOR_BYTES = 4, 2**20
# The MCP SDK also uses these codes for its own failures, such as a 502, so none of them is a refusal.
_TRANSPORT_CODES = (PARSE_ERROR, INTERNAL_ERROR, INVALID_REQUEST, CONNECTION_CLOSED, REQUEST_TIMEOUT)

# The SDK logs messages that it cannot parse, and they may repeat a secret.
for _name in ("mcp.client", "client"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


class CallError(Unavailable):
    """The server answered the call with a JSON-RPC error. The tool may have run all the same."""


class Session:
    def __init__(self, server: Server, *, workspace: str, max_bytes: int) -> None:
        self.server, self.bound = server, wire.Bound(max_bytes * _WIRE_FACTOR + _WIRE_FLOOR_BYTES)
        self.called = False
        self.definition: Json = None
        self.result: Json = None
        self.retry_after: timedelta | None = None
        self.unauthorized = False
        self.credentials = Credentials(workspace, server.secret_headers | server.secret_env, server.oauth)
        self.headers = server.headers | self.credentials.headers() if server.url else {}

    def definitions(self) -> list[Json]:
        """Secrets are not yet redacted."""
        return self._run(_list_tools)

    def call(self, name: str, arguments: dict[str, Json], *, pin: str) -> Json:
        """The tool's result. Raises NotSent, or Unavailable if the tool may have been called."""
        deadline = time.monotonic() + self.server.timeout.total_seconds()

        async def call_if_pinned(client: Client) -> None:
            # Check the pin on this connection, because a server need not announce a change.
            named = [tool for tool in await _list_tools(client) if tool["name"] == name]
            if len(named) == 1 and pin in pins_of(named[0]):
                if time.monotonic() >= deadline:  # the loop stalled, and our caller may already have said NotSent
                    raise TimeoutError
                self.called, self.definition, self.retry_after = True, named[0], None
                self.unauthorized = False
                # Not `client.call_tool`, which may send the call a second time.
                result = await client.session.call_tool(name, arguments)
                self.result = result.model_dump(mode="json", by_alias=True, exclude_none=True)

        try:
            self._run(call_if_pinned)
        except Unavailable:
            if self.result is None:  # otherwise only disconnecting failed
                raise
        if not self.called:
            raise NotSent(f"the server's definition of {name} is not the pinned one; see `list_mcp_tools`")
        return self.result

    def _run(self, work: Callable[[Client], Awaitable[T]]) -> T:
        async def connected() -> T:
            async with AsyncExitStack() as stack:
                return await work(await self._connect(stack))

        try:
            return within(self.server.timeout, connected(), alone=True)
        except Exception as error:
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            raise self._failure(cause) from None

    def _failure(self, cause: BaseException) -> Unavailable:
        if self.retry_after is not None:
            return NotSent("the MCP server answered 429", self.retry_after)
        if self.unauthorized:
            return (StaleToken if self.credentials.reused else NotSent)("the MCP server answered 401")
        if self.bound.exceeded:
            return (Unavailable if self.called else NotSent)(f"the MCP server's answer has {self.bound.exceeded}")
        # The text of other errors may quote a header or part of a secret, which cannot be redacted.
        what = type(cause).__name__
        if isinstance(cause, MCPError) and not isinstance(cause, ConnectionClosedError):
            code, message = cause.error.code, self.credentials.redact(cause.error.message)
            what = f"error {code}" if code == PARSE_ERROR else f"error {code}: {message!r:.500}"
            if self.called and code not in _TRANSPORT_CODES:
                return CallError(f"the MCP server answered with {what}")
        if self.called:
            return Unavailable(f"the MCP server's answer was lost ({what})")
        return NotSent(f"the MCP server could not be reached ({what})")

    async def _connect(self, stack: AsyncExitStack) -> Client:
        if self.server.url:
            http = httpx2.AsyncClient(
                headers=self.headers | {"Accept-Encoding": "identity"},
                verify=trusted_roots(),
                trust_env=False,
                timeout=None,
                max_redirects=0,
                event_hooks={"response": [self._note_refusal, self._limit_size]},
            )
            await stack.enter_async_context(http)
            most = self.bound.max_bytes
            transport = streamable_http_client(self.server.url, http_client=http, max_sse_event_size=most)
        else:
            wire.stdio_bound.set(self.bound)
            program, *arguments = self.server.command
            # The SDK adds PATH, HOME and the like, and none of the gate's own variables.
            env = self.server.env | self.credentials.values
            process = StdioServerParameters(
                command=program, args=arguments, env=env, cwd=self.server.cwd, encoding=wire.ENCODING
            )
            transport = stdio_client(process, errlog=stack.enter_context(Path(os.devnull).open("w")))  # noqa: SIM115
        return await stack.enter_async_context(Client(transport, cache=None, validate_tool_results=False))

    async def _note_refusal(self, response: httpx2.Response) -> None:
        unauthorized = response.status_code == HTTPStatus.UNAUTHORIZED and self.server.oauth is not None
        if unauthorized:
            self.credentials.strike_out()
        elif response.status_code != HTTPStatus.TOO_MANY_REQUESTS:
            return
        # After the call, ignore a refusal of any other message, such as a cancellation: the tool may have run.
        if self.called and json.loads(response.request.content or "{}").get("method") != "tools/call":
            return
        if unauthorized:
            self.unauthorized = True
        else:
            self.retry_after = pause_of(response.headers.get("Retry-After", ""))

    async def _limit_size(self, response: httpx2.Response) -> None:
        if response.headers.get("Content-Encoding", "identity") != "identity":
            raise httpx2.DecodingError("a compressed answer has no known size")
        response.stream = wire.BoundedStream(cast(httpx2.AsyncByteStream, response.stream), self.bound)


async def _list_tools(client: Client) -> list[Json]:
    tools, cursor = [], None
    while True:  # endless pages end at the deadline
        page = await client.list_tools(cursor=cursor)
        tools += [tool.model_dump(mode="json", by_alias=True, exclude_unset=True) for tool in page.tools]
        if not (cursor := page.next_cursor):
            return tools
