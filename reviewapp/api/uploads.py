"""Refuses a request that is too large before all of it has been received."""

import re

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from counterfoil.limits import MAX_PROOF_REQUEST_BYTES, MAX_REQUEST_BYTES, MAX_TRACES_BYTES
from reviewapp.api.problems import asgi_problem
from sealing.refusals import TooLarge

_DESK_PROOF = re.compile(r"/admin/(in/[\w-]+/)?cases/execution/\w+/proof/")
_LARGER = {
    re.compile("/v1/traces"): MAX_TRACES_BYTES,
    re.compile(r"/api/v1/executions/\w+/proof"): MAX_PROOF_REQUEST_BYTES,
    _DESK_PROOF: MAX_PROOF_REQUEST_BYTES,
}


def limit_size(app: ASGIApp) -> ASGIApp:
    """Django spools a whole body before it looks at the size or at who sent it, on every route."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        limit = next((larger for route, larger in _LARGER.items() if route.fullmatch(path)), MAX_REQUEST_BYTES)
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
        elif _DESK_PROOF.fullmatch(path):
            # The form's text comes before its file. The view refuses it by its length, and shows that text again.
            await app(scope, _cut_short(receive), send_and_note)
        if max(announced_bytes, received_bytes) > limit and not answered:
            await _too_large(path, TooLarge(limit))(scope, receive, send)

    return serve


def _cut_short(receive: Receive) -> Receive:
    """Ends the body once it has passed the usual limit, and discards the rest."""
    received_bytes = 0

    async def receive_start() -> Message:
        nonlocal received_bytes
        message = await receive()
        while received_bytes > MAX_REQUEST_BYTES and message["type"] == "http.request":
            message = await receive()
        received_bytes += len(message.get("body", b""))
        return {**message, "more_body": False} if received_bytes > MAX_REQUEST_BYTES else message

    return receive_start


def _too_large(path: str, refusal: TooLarge) -> Response:
    if path.startswith("/admin/"):
        return PlainTextResponse(f"{refusal} Nothing was saved. Go back, and send a smaller file or less text.", 413)
    return asgi_problem(refusal.status, refusal.code, refusal.detail)
