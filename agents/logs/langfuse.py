"""Langfuse's downloads of a trace, `{observations, scores}` and the older `{trace, observations}`, as spans."""

from agents.logs.dialects import model_content, tool_content
from agents.logs.fields import fields_of, first, items_of, loosely_decoded, moment_or_none, name_of, object_of, word
from agents.logs.span import Span
from counterfoil.canonical import Json


def is_langfuse(document: Json) -> bool:
    if not isinstance(document, dict) or "messages" in document:
        return False
    return "observations" in document or {"traceId", "startTime", "type"} <= document.keys()


def from_langfuse(document: dict[str, Json]) -> list[Span]:
    """The spans of a whole trace, or of one line of an export of observations."""
    trace = fields_of(document.get("trace") or document)
    observations = items_of(document.get("observations", document))
    if not all(isinstance(observation, dict) for observation in observations):
        raise ValueError("the trace lists its observations without their content; download it with them")
    return [_span(fields_of(observation), trace) for observation in observations]


def _span(observation: dict[str, Json], trace: dict[str, Json]) -> Span:
    trace_id, span_id = name_of(observation.get("trace_id") or trace.get("id")), name_of(observation.get("id"))
    if not (trace_id and span_id):
        raise ValueError("an observation has no id or no traceId")
    kind, failed = word(observation.get("type")), word(observation.get("level")) == "error"
    given, output = observation.get("input"), observation.get("output")
    metadata = object_of(loosely_decoded(observation.get("metadata")))
    content = {}
    if kind == "generation":
        content = model_content(given, output, failed=failed)
    elif kind == "tool":
        call = first(metadata | object_of(metadata.get("attributes")), "tool_call_id", "gen_ai.tool.call.id")
        error = observation.get("status_message")
        content = tool_content(observation.get("name"), call, given, output, "failed" if failed else None, error)
    return Span(
        trace_id=trace_id,
        span_id=span_id,
        parent_id=name_of(observation.get("parent_observation_id")),
        start=moment_or_none(observation.get("start_time")),
        end=moment_or_none(observation.get("end_time")),
        conversation=name_of(observation.get("session_id") or trace.get("session_id")),
        customer=name_of(observation.get("user_id") or trace.get("user_id")),
        **content,
    )
