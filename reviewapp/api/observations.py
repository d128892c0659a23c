"""Watching an agent that does not go through the gate: whole conversations, and OpenTelemetry traces."""

import gzip
import zlib
from typing import IO, Any, cast

from django.http import HttpResponse, JsonResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from pydantic import BaseModel
from rest_framework import exceptions
from rest_framework.request import Request
from rest_framework.response import Response

from agents.logs import spans
from agents.logs.layouts import conversation_from
from agents.observing import intake
from counterfoil.canonical import parse
from counterfoil.limits import MAX_TRACE_SPANS, MAX_TRACES_BYTES
from reviewapp.api.endpoint import Endpoint, answer
from sealing.refusals import Malformed, TooLarge
from sealing.workspaces.actors import Role

PROTOBUF, JSON = "application/x-protobuf", "application/json"


class ObservationShape(BaseModel):
    id: str
    observation: str
    calls: list[dict[str, Any]]
    replies: list[dict[str, Any]]
    unread: list[str]


class Observations(Endpoint):
    admits_observers = True

    @extend_schema(request=OpenApiTypes.OBJECT, responses=ObservationShape)
    def post(self, request: Request) -> Response:
        """Store and judge one conversation, in any layout that `replay` reads. It can cause no effect."""
        self.actor.require(Role.HOST, Role.OBSERVER)
        try:
            conversation = conversation_from(parse(request.body, admitted=False), name="unnamed")
        except ValueError as error:
            raise Malformed(str(error)) from None
        observation, judged = intake.observe(conversation=conversation, actor=self.actor)
        return answer(ObservationShape(observation=observation.id, **judged.line()))


class Traces(Endpoint):
    """OTLP over HTTP. A span that comes again changes nothing, so a request needs no Idempotency-Key."""

    admits_observers, replays, schema = True, False, None

    def post(self, request: Request) -> HttpResponse:
        self.actor.require(Role.HOST, Role.OBSERVER)
        if (media_type := request.content_type.partition(";")[0].strip().lower()) not in (PROTOBUF, JSON):
            raise exceptions.UnsupportedMediaType(media_type, f"Send OTLP as {PROTOBUF} or {JSON}.")
        body = _body(request)
        try:
            found = (
                spans.from_otlp_json(parse(body, admitted=False))
                if media_type == JSON
                else spans.from_otlp_protobuf(body)
            )
        except ValueError as error:
            raise Malformed(str(error)) from None
        return _exported(intake.receive(spans=found, actor=self.actor), media_type)


def _body(request: Request) -> bytes:
    stream, encoding = cast(IO[bytes], request), request.headers.get("Content-Encoding", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise exceptions.UnsupportedMediaType(encoding, "Compress it with gzip, or not at all.")
    try:
        body = (gzip.GzipFile(fileobj=stream) if encoding == "gzip" else stream).read(MAX_TRACES_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise Malformed("The body is not whole gzip.") from None
    if len(body) > MAX_TRACES_BYTES:
        raise TooLarge(MAX_TRACES_BYTES)
    return body


def _exported(rejected: int, media_type: str) -> HttpResponse:
    from google.protobuf.json_format import MessageToDict  # only a gate that takes traces needs to load these
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

    response = ExportTraceServiceResponse()
    if rejected:
        response.partial_success.rejected_spans = rejected
        response.partial_success.error_message = f"A trace may have {MAX_TRACE_SPANS:,} spans of models and tools."
    if media_type == JSON:
        return JsonResponse(MessageToDict(response))
    return HttpResponse(response.SerializeToString(), content_type=PROTOBUF)


urlpatterns = [path("observations", Observations.as_view())]
