"""Refusing a request that is too large as soon as that shows, and not once all of it is on the disk."""

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from counterfoil.limits import MAX_REQUEST_BYTES


def cut_short(app: ASGIApp) -> ASGIApp:
    """Django spools a whole body before it looks at the size. End the body just past the limit, and it answers 413."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        received_bytes = 0

        async def receive_within() -> Message:
            nonlocal received_bytes
            # Past the end, Django listens only for a disconnection, and takes more of the body for a fault.
            while received_bytes > MAX_REQUEST_BYTES:
                if (message := await receive())["type"] != "http.request":
                    return message
            message = await receive()
            received_bytes += len(message.get("body", b""))
            return {**message, "more_body": False} if received_bytes > MAX_REQUEST_BYTES else message

        # Not the admin, whose forms tell a person in their own words that a file is too large.
        await app(scope, receive_within if scope.get("path", "").startswith("/api/") else receive, send)

    return serve
