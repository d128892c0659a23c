"""MCP at `/mcp`: the SDK's MCP server, calling this process's own REST routes with the caller's token.

So it can do nothing that the token could not do over REST, and gives the same codes. It keeps no session: any
server may take any request, in either protocol revision, and a restart loses nothing.
"""

import asyncio
from urllib.parse import urlsplit

import httpx2
from django.conf import settings
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from counterfoil.client import AsyncClient, Refused, Unavailable
from counterfoil.limits import MAX_REQUEST_BYTES
from counterfoil.mcp.server import catalogue_of, server_for
from reviewapp.api.problems import asgi_problem


async def serve(rest: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    async def uncancelled(scope: Scope, receive: Receive, send: Send) -> None:
        # Django gives its database connection back only if it is left to finish.
        await asyncio.shield(rest(scope, receive, send))

    origin = "{0.scheme}://{0.netloc}".format(urlsplit(settings.COUNTERFOIL_URL))
    transport = httpx2.ASGITransport(uncancelled, raise_app_exceptions=False)
    try:
        token = _token(Headers(scope=scope), origin)
        gate = AsyncClient(origin, token, retries=0, http=httpx2.AsyncClient(transport=transport, trust_env=False))
        catalogue = await catalogue_of(gate)
    except Refused as refusal:
        problem = asgi_problem(refusal.status, refusal.code, refusal.detail)
        if refusal.retry_after_seconds is not None:
            problem.headers["Retry-After"] = str(refusal.retry_after_seconds)
        await problem(scope, receive, send)
    except Unavailable as error:
        await asgi_problem(503, "unavailable", str(error))(scope, receive, send)
    else:
        manager = StreamableHTTPSessionManager(
            server_for(gate, catalogue), stateless=True, json_response=True, max_request_body_size=MAX_REQUEST_BYTES
        )
        async with manager.run():
            await manager.handle_request(scope, receive, send)


def _token(headers: Headers, origin: str) -> str:
    if headers.get("origin", origin).lower() != origin.lower():
        raise Refused(403, "wrong_origin", "A page from another origin may not call this server.")
    scheme, _, token = headers.get("authorization", "").partition(" ")
    # Refuse an empty token here, or the client would look for a token in this server's own environment.
    if scheme.lower() != "bearer" or not token.strip():
        raise Refused(401, "unauthenticated", "Send a valid token as `Authorization: Bearer TOKEN`.")
    return token
