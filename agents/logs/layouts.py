"""Recognising the layout of one parsed document."""

from pydantic import ValidationError

from agents.adapters.storable import repaired
from agents.logs.conversation import Conversation
from agents.logs.fields import fields_of, first, items_of, moment, moment_or_none, name_of, object_of
from agents.logs.langfuse import from_langfuse, is_langfuse
from agents.logs.messages import answer_of, definitions, is_message, read_messages
from agents.logs.spans import Span, assemble, conversation_id, from_otlp_json
from counterfoil.canonical import Json, admit
from counterfoil.limits import MAX_DEPTH, MAX_TRANSCRIPT_MESSAGES
from sealing.refusals import places

ID_FIELDS = ("conversation_id", "thread_id", "session_id")
NO_CONTENT = (
    "no span has a model's messages or a tool's call; have the instrumentation record content, "
    "or export the traces with their inputs and outputs"
)
_UNKNOWN = 'not a known layout: expected a list of messages, an object with "messages", OTLP spans or a Langfuse trace'


def conversation_from(document: Json, *, name: str) -> Conversation:
    """One conversation in any layout, named `name` if it has no id. Raises ValueError, which names the cause."""
    try:
        if (spans := spans_from(document)) is not None:
            return _traced(spans)
        if isinstance(document, list):
            if not document:
                raise ValueError("the list of messages is empty")
            return _enveloped({"messages": document}, name)
        if not isinstance(document, dict):
            raise ValueError(_UNKNOWN)
        envelope = fields_of(document)
        return (
            _stored(document, name)
            if "steps" in envelope and "messages" not in envelope
            else _enveloped(envelope, name)
        )
    except RecursionError:
        raise ValueError(f"nested more than {MAX_DEPTH} levels deep") from None


def spans_from(document: Json) -> list[Span] | None:
    """The spans of an OTLP batch or a Langfuse trace, or None for any other layout."""
    if isinstance(document, dict) and ("resourceSpans" in document or "resource_spans" in document):
        return from_otlp_json(document)
    try:
        return from_langfuse(document) if is_langfuse(document) else None
    except RecursionError:
        raise ValueError(f"nested more than {MAX_DEPTH} levels deep") from None


def is_exchange(document: Json) -> bool:
    """Whether this is one request to a model with its response, which a later request may repeat."""
    return isinstance(document, dict) and "response" in fields_of(document)


def _traced(spans: list[Span]) -> Conversation:
    traces: dict[str, list[Span]] = {}
    for span in spans:
        traces.setdefault(span.trace_id, []).append(span)
    ids = {conversation_id(trace) or trace_id for trace_id, trace in traces.items()}
    if len(ids) > 1:
        raise ValueError(f"the spans are of {len(ids)} conversations; give one at a time")
    if not ids or not (conversation := assemble(ids.pop(), spans)).steps:
        raise ValueError(NO_CONTENT)
    return conversation


def _stored(document: Json, name: str) -> Conversation:
    try:
        conversation = Conversation.model_validate(admit(repaired({"id": name} | document)))
    except ValidationError as error:
        raise ValueError(places(error)) from None
    if len({step.index for step in conversation.steps}) > MAX_TRANSCRIPT_MESSAGES:
        raise ValueError(f"more than {MAX_TRANSCRIPT_MESSAGES:,} messages")
    called, unread, steps = set(), list(conversation.unread), []
    for step in conversation.steps:
        if step.kind == "call":
            called.add(step.id)
        if step.kind == "result" and step.call not in called:
            unread.append(f"message {step.index}: a result, but no earlier call has its id")
        else:
            steps.append(step)
    return conversation.model_copy(update={"steps": tuple(steps), "unread": tuple(unread)})


def _enveloped(envelope: dict[str, Json], name: str) -> Conversation:
    # A request to a model, or a LangGraph snapshot or checkpoint, keeps its messages one level down.
    inner = None if "messages" in envelope else first(envelope, "request", "values", "channel_values")
    body = fields_of(inner) if isinstance(inner, dict) else envelope
    messages, response = first(body, "messages", "input", "items"), envelope.get("response")
    if isinstance(messages, str) and "input" in body and response:
        messages = [{"role": "user", "content": messages}]
    if not isinstance(messages, list):
        raise ValueError("messages: not a list" if "messages" in body else _UNKNOWN)
    messages = [*messages, *answer_of(response)] if response else messages
    read = read_messages(messages, system=first(body, "system", "instructions"))
    if read.unread and not read.steps and not any(map(is_message, messages)):
        raise ValueError(f"{_UNKNOWN} ({read.unread[0]})")
    try:
        at = None if envelope.get("at") is None else moment(envelope["at"])
    except ValueError as error:
        raise ValueError(f"at: {error}") from None
    at = at or moment_or_none(first(envelope, "timestamp", "created_at") or object_of(response).get("created"))
    thread = object_of(object_of(envelope.get("config")).get("configurable")).get("thread_id")
    return Conversation(
        id=name_of(first(envelope, "id", *ID_FIELDS)) or name_of(thread) or repaired(name),
        steps=tuple(read.steps),
        at=at or next((step.at for step in read.steps if step.at), None),
        subject=_subject(envelope.get("subject")),
        agent=name_of(envelope.get("agent")),
        tools=definitions(items_of(first(body, "tools", "functions"))),
        unread=tuple(read.unread),
    )


def _subject(subject: Json) -> dict[str, Json]:
    if not isinstance(subject, dict | None):
        raise ValueError('subject: not an object, such as {"customer": "c-1"}')
    return admit(repaired(subject), "subject") if subject else {}
