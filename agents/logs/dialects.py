"""The attributes of a span, as each instrumentation names them."""

from agents.logs.fields import decoded, first, items_of, loosely_decoded, name_of, object_of, output_of, text_of, word
from agents.logs.messages import answer_of, definitions, is_message, is_output_tool, mark_of, read_messages, unwrapped
from agents.logs.span import ToolRun
from agents.logs.steps import Mark
from counterfoil.canonical import Json

Content = dict[str, Json]  # fields of a Span

_PREFIXES = ("gen_ai.", "llm.", "openinference.", "traceloop.", "langsmith.", "pydantic_ai.", "langfuse.", "ai.")
_KIND = ("openinference.span.kind", "langsmith.span.kind", "langfuse.observation.type", "gen_ai.operation.name")
_MODEL_KINDS = ("llm", "generation", "chat", "text_completion", "generate_content", "completion")
_CONVERSATION = (
    *("gen_ai.conversation.id", "session.id", "langfuse.session.id", "langsmith.metadata.thread_id"),
    *("langsmith.metadata.session_id", "langsmith.metadata.conversation_id"),
    *("traceloop.association.properties.thread_id", "traceloop.association.properties.session_id"),
)
_CUSTOMER = (
    *("user.id", "enduser.id", "langfuse.user.id"),
    *("langsmith.metadata.user_id", "traceloop.association.properties.user_id"),
)
_CALL_ID = ("gen_ai.tool.call.id", "tool.id", "traceloop.association.properties.lc_tool_call_id")
_INPUT = ("input.value", "gen_ai.prompt", "traceloop.entity.input", "langfuse.observation.input")
_OUTPUT = ("output.value", "gen_ai.completion", "traceloop.entity.output", "langfuse.observation.output")


def content_of(own: Content, resource: Content, *, name: str | None, status: str, error: Json) -> Content | None:
    """What a span says of a conversation, or None if it has nothing to do with GenAI."""
    if not any(key.startswith(_PREFIXES) for key in own):
        return None
    metadata = object_of(loosely_decoded(own.get("metadata")))
    content: Content = {
        "conversation": name_of(
            first(own, *_CONVERSATION) or metadata.get("thread_id") or first(resource, *_CONVERSATION)
        ),
        "customer": name_of(first(own, *_CUSTOMER) or metadata.get("user_id") or first(resource, *_CUSTOMER)),
    }
    kind = word(first(own, *_KIND, "traceloop.span.kind", "llm.request.type"))
    failed = status in ("2", "ERROR") or "error.type" in own
    if kind in ("tool", "execute_tool") or (not kind and "gen_ai.tool.name" in own):
        return content | tool_content(
            first(own, "gen_ai.tool.name", "tool.name", "traceloop.entity.name")
            or (name or "").removeprefix("execute_tool "),
            first(own, *_CALL_ID) or metadata.get("lc_tool_call_id"),
            first(own, "gen_ai.tool.call.arguments", "tool_arguments", *_INPUT),
            first(own, "gen_ai.tool.call.result", "tool_response", *_OUTPUT),
            "failed" if failed else "ok" if status in ("1", "OK") else None,
            error or own.get("error.type"),
        )
    if kind in _MODEL_KINDS or (
        not kind and not own.keys().isdisjoint(("gen_ai.input.messages", "gen_ai.request.model"))
    ):
        tools = first(own, "gen_ai.tool.definitions") or _numbered(own, "llm.request.functions")
        return content | model_content(
            own.get("gen_ai.input.messages")
            or _flattened(own, "llm.input_messages", "gen_ai.prompt")
            or first(own, *_INPUT),
            own.get("gen_ai.output.messages")
            or _flattened(own, "llm.output_messages", "gen_ai.completion")
            or first(own, *_OUTPUT),
            failed=failed,
            system=own.get("gen_ai.system_instructions"),
            tools=tools or [tool.get("tool.json_schema") for tool in _numbered(own, "llm.tools")],
        )
    if not kind and any("tool" in key.lower() or key.startswith("ai.prompt") for key in own):
        content["unread"] = ("a span that may be a call has attributes of an unknown instrumentation",)
    return content


def model_content(request: Json, response: Json, *, failed: bool, system: Json = None, tools: Json = None) -> Content:
    content: Content = {"kind": "model"}
    unread = []
    for side, value in (("input", request), ("output", response)):
        if value is None or value == "":
            unread += [] if failed else [f"a model's span was recorded without its {side}"]
            continue
        try:
            if side == "input":
                body = object_of(value := decoded(value))
                tools = loosely_decoded(tools) or body.get("tools")
                system = loosely_decoded(system) or first(body, "system", "instructions")
                read = read_messages(_asked(value), system=system, partial=True)
            else:
                read = read_messages(answer_of(decoded(value)), partial=True)
            content[side] = tuple(read.steps)
            unread += [f"{side}, {problem}" for problem in read.unread]
        except ValueError as error:
            cause = (
                "cut short or not JSON; raise the limit on an attribute's length" if "not JSON" in str(error) else error
            )
            unread.append(f"{side}: {cause}")
    return content | {"tools": definitions(loosely_decoded(tools)), "unread": tuple(unread)}


def _asked(request: Json) -> list[Json]:
    request = first(object_of(request), "messages", "input") or request
    if isinstance(request, str):
        return [{"role": "user", "content": request}]
    messages = items_of(request)
    if len(messages) == 1 and isinstance(messages[0], list):  # LangChain sends a batch of one
        messages = messages[0]
    # Langfuse's LangChain handler lists the tools' definitions as messages.
    return [each for each in messages if not object_of(object_of(each).get("content")).get("function")]


def tool_content(tool: Json, call: Json, given: Json, output: Json, mark: Mark, error: Json) -> Content:
    if is_output_tool(tool):
        return {}
    wrapper = object_of(loosely_decoded(given))
    if wrapper.keys() == {"args", "kwargs"}:  # Langfuse's and Traceloop's decorators
        given = wrapper["kwargs"] if not wrapper["args"] else given
    elif "input_str" in wrapper:  # Traceloop's LangChain handler
        given = first(wrapper, "inputs", "input_str")
    elif wrapper.get("type") == "tool_call" and "args" in wrapper:
        call, given = call or wrapper.get("id"), wrapper["args"]
    returned = object_of(loosely_decoded(output))
    if "output" in returned and returned.keys() <= {"output", "kwargs"} and _is_tool_message(returned["output"]):
        returned = returned["output"]
    if _is_tool_message(returned):
        message = unwrapped(returned)
        call, output = call or message["tool_call_id"], message.get("content") or ""
        mark = mark if mark == "failed" else mark_of(message) or mark
    if output is None and mark == "failed":
        output = error
    run = ToolRun(
        tool=name_of(tool),
        call=name_of(call),
        arguments=None if given is None else text_of(given),
        output=None if output is None else output_of(output),
        mark=mark,
    )
    return {"kind": "tool", "run": run}


def _is_tool_message(value: Json) -> bool:
    try:
        return is_message(value) and "tool_call_id" in unwrapped(value)
    except ValueError:
        return False


def _numbered(attributes: Content, prefix: str) -> list[Content]:
    """The list that was flattened into `prefix.0.name`, `prefix.1.name` and so on."""
    items: dict[int, Content] = {}
    for key, value in attributes.items():
        if key.startswith(f"{prefix}."):
            number, _, rest = key[len(prefix) + 1 :].partition(".")
            if number.isdecimal():
                items.setdefault(int(number), {})[rest.removeprefix("message.")] = value
    return [items[number] for number in sorted(items)]


def _flattened(attributes: Content, *prefixes: str) -> list[Json]:
    """The messages of OpenInference and of older Traceloop, as OpenAI chat messages."""
    messages = []
    for flat in (message for prefix in prefixes for message in _numbered(attributes, prefix)):
        calls = [
            {
                "id": first(call, "tool_call.id", "id"),
                "name": first(call, "tool_call.function.name", "name"),
                "arguments": first(call, "tool_call.function.arguments", "arguments"),
            }
            for call in _numbered(flat, "tool_calls")
        ]
        if legacy := first(flat, "function_call_name", "function_call.name"):
            calls.append(
                {"name": legacy, "arguments": first(flat, "function_call_arguments_json", "function_call.arguments")}
            )
        texts = [text for part in _numbered(flat, "contents") if (text := part.get("message_content.text"))]
        content = flat.get("content") or "\n".join(map(text_of, texts))
        messages.append(flat | {"content": content, "tool_calls": calls})
    return messages
