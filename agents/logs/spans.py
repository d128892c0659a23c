"""OpenTelemetry spans: decoding OTLP, and making conversations of them."""

from base64 import b64decode
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from agents.logs.assembly import assemble, in_order
from agents.logs.dialects import content_of
from agents.logs.fields import fields_of, name_of, object_of
from agents.logs.span import Span
from counterfoil.canonical import Json

__all__ = ["Span", "assemble", "conversation_id", "from_otlp_json", "from_otlp_protobuf"]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def from_otlp_json(document: Json) -> list[Span]:
    """The GenAI spans of one export request. Raises ValueError if it is malformed."""
    spans = []
    try:
        request = fields_of(document)
        if request and "resource_spans" not in request:
            raise ValueError("it has no resourceSpans")
        for resource in map(fields_of, request.get("resource_spans") or ()):
            shared = _attributes(object_of(resource.get("resource")).get("attributes"))
            for scope in resource.get("scope_spans") or resource.get("instrumentation_library_spans") or ():
                spans += [_span(fields_of(span), shared) for span in scope.get("spans") or ()]
    except ValueError as error:
        raise ValueError(f"not OTLP traces: {error}") from None
    except (TypeError, AttributeError, KeyError, OverflowError, RecursionError):
        raise ValueError("not OTLP traces: a field is missing or has the wrong type") from None
    return [span for span in spans if span]


def from_otlp_protobuf(body: bytes) -> list[Span]:
    """The GenAI spans of one export request. Raises ValueError if it is malformed."""
    from google.protobuf import json_format, message
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    try:
        return from_otlp_json(json_format.MessageToDict(ExportTraceServiceRequest.FromString(body)))
    except (message.Error, json_format.Error):
        raise ValueError("not OTLP traces: the protobuf cannot be decoded") from None


def conversation_id(spans: Iterable[Span]) -> str | None:
    """The id that the earliest span of a trace names, since a sub-agent may name one of its own."""
    return next((span.conversation for span in in_order(spans) if span.conversation), None)


def _span(span: dict[str, Json], shared: dict[str, Json]) -> Span | None:
    status = object_of(span.get("status"))
    raised = [event for event in span.get("events") or () if event.get("name") == "exception"]
    cause = _attributes(raised[-1].get("attributes")).get("exception.message") if raised else None
    content = content_of(
        _attributes(span.get("attributes")),
        shared,
        name=name_of(span.get("name")),
        status=str(status.get("code")).removeprefix("STATUS_CODE_"),
        error=cause or status.get("message"),
    )
    if content is None:
        return None
    if "kind" in content and span.get("dropped_attributes_count") not in (None, 0, "0"):
        content["unread"] = (*content.get("unread", ()), "attributes were dropped; raise OTEL_ATTRIBUTE_COUNT_LIMIT")
    trace_id, span_id = _id(span.get("trace_id"), 16), _id(span.get("span_id"), 8)
    if not (trace_id and span_id):
        raise ValueError("a span has no traceId or no spanId")
    return Span(
        trace_id=trace_id,
        span_id=span_id,
        parent_id=_id(span.get("parent_span_id"), 8),
        start=_time(span.get("start_time_unix_nano")),
        end=_time(span.get("end_time_unix_nano")),
        **content,
    )


def _id(value: Json, size: int) -> str | None:
    """OTLP/JSON has ids in hex, and protobuf's own JSON has them in base64."""
    if isinstance(value, str) and value.endswith("=") and len(raw := b64decode(value)) == size:
        return raw.hex()
    return text.lower() if (text := name_of(value)) else None


def _time(nanoseconds: Json) -> datetime | None:
    if nanoseconds and not str(nanoseconds).isdecimal() and not isinstance(nanoseconds, float):
        raise ValueError("a span's time is not a number of nanoseconds")
    return _EPOCH + timedelta(microseconds=int(nanoseconds) // 1000) if nanoseconds and int(nanoseconds) else None


def _attributes(pairs: Json) -> dict[str, Json]:
    return {str(pair["key"]): _value(pair.get("value")) for pair in pairs or () if "key" in pair}


def _value(wrapped: Json) -> Json:
    for kind, value in fields_of(wrapped or {}).items():
        if kind == "array_value":
            return [_value(item) for item in value.get("values") or ()]
        if kind == "kvlist_value":
            return _attributes(value.get("values"))
        return int(value) if kind == "int_value" and str(value).lstrip("-").isdecimal() else value
    return None
