"""Refuses a request that is too large before all of it has been received."""

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from counterfoil.limits import MAX_REQUEST_BYTES, MAX_TRACES_BYTES
from reviewapp.api.problems import asgi_problem
from sealing.refusals import TooLarge


def limit_size(app: ASGIApp) -> ASGIApp:
    """Django spools a whole body before it looks at the size or at who sent it, on every route."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        limit = MAX_TRACES_BYTES if scope.get("path") == "/v1/traces" else MAX_REQUEST_BYTES
        received_bytes, answered = 0, False

        async def receive_within() -> Message:
            nonlocal received_bytes
            message = await receive()
            received_bytes += len(message.get("body", b""))
            return {"type": "http.disconnect"} if received_bytes > limit else message

        async def send_and_note(message: Message) -> None:
            nonlocal answered
            answered = True
            await send(message)

        if scope["type"] != "http":
            await app(scope, receive, send)
            return
        if (announced_bytes := int(Headers(scope=scope).get("content-length", 0))) <= limit:
            await app(scope, receive_within, send_and_note)  # after a disconnect, Django sends no response
        if max(announced_bytes, received_bytes) > limit and not answered:
            await _too_large(scope["path"], TooLarge(limit))(scope, receive, send)

    return serve


def _too_large(path: str, refusal: TooLarge) -> Response:
    if path.startswith("/admin/"):
        return PlainTextResponse(f"{refusal} Nothing was saved. Go back, and send a smaller file or less text.", 413)
    return asgi_problem(refusal.status, refusal.code, refusal.detail)
