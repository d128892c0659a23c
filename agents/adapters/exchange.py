"""One call to a policy's endpoint, with its credentials."""

from dataclasses import replace
from http import HTTPStatus

from agents.adapters import encodings, transport
from agents.adapters.credentials import Credentials
from agents.adapters.endpoints import Http, Request
from agents.adapters.transport import Answer

__all__ = ["Answer", "exchange"]


def exchange(
    http: Http, request: Request, *, workspace: str, max_bytes: int, idempotency_key: str = "", harmless: bool = False
) -> Answer:
    """The answer, with secrets redacted. Raises NotSent, or Unavailable if the request may have arrived."""
    credentials = Credentials(workspace, http.secret_headers, http.oauth)
    content = encodings.encode(request["body"], http.encoding) if "body" in request else None
    headers = {} if content is None else {"Content-Type": encodings.CONTENT_TYPES[http.encoding]}
    headers |= http.headers | credentials.headers()
    if idempotency_key and http.idempotency_header:
        headers[http.idempotency_header] = idempotency_key
    method, url = request["method"], request["url"]
    pool = (workspace, http.url) if harmless else None
    answer = transport.send(method, url, headers, content, timeout=http.timeout, max_bytes=max_bytes, pool=pool)
    if answer.status == HTTPStatus.UNAUTHORIZED:
        credentials.strike_out()
        answer = replace(answer, stale_token=credentials.reused)
    return replace(answer, body=credentials.redact(answer.body))
