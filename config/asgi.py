import asyncio
import logging
import os
from importlib import import_module

from django.core.asgi import get_asgi_application
from starlette.types import ASGIApp, Receive, Scope, Send

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")


def build() -> ASGIApp:
    django = get_asgi_application()
    # These import models, so they must follow Django's set-up.
    from agents.reader import reader
    from reviewapp.api.long_poll import LongPoll
    from reviewapp.api.uploads import limit_size

    if reader.encoder_source():  # it may have to be downloaded, which no request should wait for
        try:
            reader.installed()
        except reader.Unreadable as error:
            logging.getLogger(__name__).warning("Only English replies can be checked. %s", error)

    rest = limit_size(LongPoll(django))  # type: ignore[arg-type]

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] in ("/mcp", "/mcp/"):
            # The MCP SDK is slow to import, so load it on first use, off the event loop.
            mcp = await asyncio.to_thread(import_module, "reviewapp.mcp")
            await mcp.serve(rest, scope, receive, send)
        else:
            await rest(scope, receive, send)

    return route


application = build()
