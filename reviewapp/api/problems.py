"""Errors as RFC 9457 problems, each with a stable code."""

import logging
from http import HTTPStatus
from typing import Any

from django.core.exceptions import RequestDataTooBig, SuspiciousOperation
from django.db import OperationalError
from pydantic import BaseModel
from rest_framework import exceptions
from rest_framework.response import Response
from starlette.responses import JSONResponse

from counterfoil.errors import BrokenIntegrity, InvalidJson
from counterfoil.limits import MAX_REQUEST_BYTES
from sealing.refusals import Refused, TooLarge, TooMany, Unavailable

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str


def problem(status: int, code: str, detail: str) -> Response:
    return Response(_body(status, code, detail), status, headers=_HEADERS.get(status), content_type=MEDIA_TYPE)


def asgi_problem(status: int, code: str, detail: str) -> JSONResponse:
    """For a request that is refused before it reaches Django."""
    return JSONResponse(_body(status, code, detail), status, _HEADERS.get(status), MEDIA_TYPE)


def _body(status: int, code: str, detail: str) -> dict[str, Any]:
    return Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail).model_dump()


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    match error:
        case TooMany():
            response = problem(error.status, error.code, error.detail)
            response["Retry-After"] = error.retry_after_seconds
            return response
        case Refused():
            return problem(error.status, error.code, error.detail)
        case InvalidJson():
            return problem(400, "malformed", str(error))
        case RequestDataTooBig():
            return handle(TooLarge(MAX_REQUEST_BYTES), context)
        case SuspiciousOperation():
            return problem(400, "malformed", "The request has too many fields.")
        case exceptions.NotAuthenticated() | exceptions.AuthenticationFailed():
            return problem(401, "unauthenticated", "Send a valid token as `Authorization: Bearer TOKEN`.")
        case exceptions.APIException():
            return problem(error.status_code, error.default_code, str(error.detail))
        case Unavailable():
            return problem(503, "unavailable", str(error))
        case OperationalError():
            logger.error("the database is unavailable", exc_info=error)
            return problem(503, "unavailable", "The database is unavailable. Send the same request again.")
        case BrokenIntegrity():
            logger.error("broken integrity", exc_info=error)
            return problem(500, "broken_integrity", "A stored record does not verify. Run verify_ledger.")
    return None
