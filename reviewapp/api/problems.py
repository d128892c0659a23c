"""Errors as RFC 9457 problems, each with a stable code."""

import logging
from http import HTTPStatus
from typing import Any

from django.core.exceptions import RequestDataTooBig, SuspiciousOperation
from django.db import OperationalError
from pydantic import BaseModel
from rest_framework import exceptions
from rest_framework.response import Response

from counterfoil.errors import BrokenIntegrity, InvalidJson
from counterfoil.limits import MAX_REQUEST_BYTES
from sealing.refusals import Refused, Unavailable

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str


def problem(status: int, code: str, detail: str) -> Response:
    body = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return Response(body.model_dump(), status=status, content_type=MEDIA_TYPE, headers=headers)


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    match error:
        case Refused():
            return problem(error.status, error.code, error.detail)
        case InvalidJson():
            return problem(400, "malformed", str(error))
        case RequestDataTooBig():
            return problem(413, "too_large", f"A request may have {MAX_REQUEST_BYTES:,} bytes.")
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
