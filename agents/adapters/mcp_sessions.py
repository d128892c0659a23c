"""One connection to an upstream MCP server, of either protocol revision. Importing this is slow.

Each call has a connection, or a process, of its own: nothing that one run did lingers for the next.
"""

import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TypeVar, cast

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from agents.adapters.credentials import Credentials
from agents.adapters.deadline import within
from agents.adapters.exchange import NotSent, trusted_roots
from agents.adapters.mcp_servers import Server, pin_of
from counterfoil.canonical import Json
from sealing.refusals import Unavailable

T = TypeVar("T")
# A result may carry its output twice, as structure and as escaped text; and the list of tools must fit too.
_WIRE_FACTOR, _WIRE_FLOOR_BYTES = 4, 2**20

# The SDK logs messages that it cannot parse, and they may repeat a secret.
for _name in ("mcp.client", "client"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


class Session:
    def __init__(self, server: Server, *, workspace: str, max_bytes: int) -> None:
        """Raises NotSent if a secret is missing."""
        self.server, self.max_bytes = server, max_bytes * _WIRE_FACTOR + _WIRE_FLOOR_BYTES
        self.called = False
        self.result: Json = None
        try:
            self.credentials = Credentials(workspace, server.secret_headers | server.secret_env)
            self.headers = server.headers | self.credentials.headers() if server.url else {}
        except Unavailable as error:
            raise NotSent(str(error)) from None

    def definitions(self) -> list[Json]:
        """Each tool as the server describes it, with its `pin`."""
        return [self.credentials.strike(each) | {"pin": pin_of(each)} for each in self._run(_listed)]

    def call(self, name: str, arguments: dict[str, Json], *, pin: str) -> Json:
        """The tool's result. Raises NotSent, or Unavailable if the tool may have been called."""

        async def call_if_pinned(client: Client) -> None:
            # On this very connection, since a server need not announce a change.
            if [pin_of(each) for each in await _listed(client) if each["name"] == name] == [pin]:
                self.called = True
                # Not `client.call_tool`, which may send the call a second time.
                result = await client.session.call_tool(name, arguments)
                self.result = result.model_dump(mode="json", by_alias=True, exclude_none=True)

        try:
            self._run(call_if_pinned)
        except Unavailable:
            if self.result is None:  # otherwise only the goodbye failed
                raise
        if not self.called:
            raise NotSent(f"the server's definition of {name} is not the pinned one; see `list_mcp_tools`")
        return self.result

    def _run(self, work: Callable[[Client], Awaitable[T]]) -> T:
        async def connected() -> T:
            async with AsyncExitStack() as stack:
                return await work(await self._connect(stack))

        try:
            return within(self.server.timeout, connected())
        except Exception as error:
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            # Only its type: the text is the server's.
            if self.called:
                raise Unavailable(f"the MCP server's answer was lost ({type(cause).__name__})") from None
            raise NotSent(f"the MCP server could not be reached ({type(cause).__name__})") from None

    async def _connect(self, stack: AsyncExitStack) -> Client:
        if self.server.url:
            http = httpx2.AsyncClient(
                headers=self.headers | {"Accept-Encoding": "identity"},
                verify=trusted_roots(),
                trust_env=False,
                timeout=None,
                max_redirects=0,
                event_hooks={"response": [self._bound]},
            )
            await stack.enter_async_context(http)
            transport = streamable_http_client(self.server.url, http_client=http, max_sse_event_size=self.max_bytes)
        else:
            program, *arguments = self.server.command
            # The SDK adds PATH, HOME and the like, and none of the gate's own variables.
            env = self.server.env | self.credentials.values
            process = StdioServerParameters(command=program, args=arguments, env=env, cwd=self.server.cwd)
            transport = stdio_client(process, errlog=stack.enter_context(Path(os.devnull).open("w")))  # noqa: SIM115
        return await stack.enter_async_context(Client(transport, cache=None, validate_tool_results=False))

    async def _bound(self, response: httpx2.Response) -> None:
        if response.headers.get("Content-Encoding", "identity") != "identity":
            raise httpx2.DecodingError("a compressed answer has no known size")
        response.stream = _Bounded(cast(httpx2.AsyncByteStream, response.stream), self.max_bytes)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, max_bytes: int) -> None:
        self.stream, self.left = stream, max_bytes

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self.stream:
            self.left -= len(chunk)
            if self.left < 0:
                raise httpx2.ReadError("the answer is too large")
            yield chunk

    async def aclose(self) -> None:
        await self.stream.aclose()


async def _listed(client: Client) -> list[Json]:
    tools, cursor = [], None
    while True:  # endless pages end at the deadline
        page = await client.list_tools(cursor=cursor)
        tools += [tool.model_dump(mode="json", by_alias=True, exclude_unset=True) for tool in page.tools]
        if not (cursor := page.next_cursor):
            return tools
