"""Reading messages. Each is recognised by its own shape, since frameworks pass on their providers' parts unchanged."""

from agents.adapters.storable import repaired
from agents.logs.conversation import Definition
from agents.logs.fields import (
    SKIPPED_TYPES,
    fields_of,
    first,
    items_of,
    loosely_decoded,
    moment_or_none,
    name_of,
    object_of,
    output_of,
    text_of,
    word,
)
from agents.logs.steps import Mark, Speaker, Steps
from counterfoil.canonical import Json, admit
from counterfoil.limits import MAX_TRANSCRIPT_MESSAGES

Fields = dict[str, Json]

_SPEAKERS: dict[str, Speaker] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model"), "reply"),
}
_ROLES = (*_SPEAKERS, "tool", "function")
_ITEMS = ("function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output", "mcp_call")
_SKIPPED_ITEMS = ("reasoning", "compaction", "mcp_list_tools", "remove")
_CALL_PARTS = ("tool_use", "server_tool_use", "mcp_tool_use", "tool_call", "server_tool_call", "function_call")
_RESULT_PARTS = ("tool_result", "mcp_tool_result", "tool_call_response", "server_tool_result")
_CALL_FIELDS = ("tool_calls", "invalid_tool_calls", "function_call")
_MARKS: dict[str, Mark] = {
    "success": "ok",
    **dict.fromkeys(("error", "failed", "retried", "denied", "skipped"), "failed"),
}


def read_messages(messages: list[Json], *, system: Json = None, partial: bool = False) -> Steps:
    if len(messages) > MAX_TRANSCRIPT_MESSAGES:
        raise ValueError(f"more than {MAX_TRANSCRIPT_MESSAGES:,} messages")
    steps = Steps(partial=partial)
    if system:
        _content(steps, "system", system)
    for steps.index, message in enumerate(messages):
        try:
            _message(steps, message)
        except ValueError as error:
            steps.not_read(error)
    return steps


def is_message(value: Json) -> bool:
    if not isinstance(value, dict):
        return False
    fields = fields_of(value)
    kind = word(fields.get("type"))
    return "messages" not in fields and (
        not fields.keys().isdisjoint(("role", "parts", "lc", "call_id"))
        or kind in (*_ROLES, *_ITEMS, *_SKIPPED_ITEMS)
        or kind.endswith("_call")
        or "role" in object_of(fields.get("message"))
    )


def answer_of(response: Json) -> list[Json]:
    """The messages in a provider's response."""
    if isinstance(response, str):
        return [{"role": "assistant", "content": response}]
    fields = object_of(response)
    if choices := items_of(fields.get("choices")):
        return [object_of(choices[0]).get("message", choices[0])]
    if generations := items_of(fields.get("generations")):
        best = object_of(next(iter(items_of(generations[0])), None))
        return [best.get("message") or {"role": "assistant", "content": best.get("text")}]
    return items_of(first(fields, "output", "messages") or response)


def definitions(tools: Json) -> dict[str, Definition]:
    found = {}
    for tool in map(object_of, map(loosely_decoded, items_of(tools))):
        tool = object_of(tool.get("function")) or tool
        if name := name_of(tool.get("name")):
            schema = loosely_decoded(first(tool, "parameters", "input_schema", "parameters_json_schema"))
            found[name] = Definition(description=text_of(tool.get("description") or ""), parameters=_storable(schema))
    return found


def _storable(schema: Json) -> Json:
    try:
        return admit(repaired(schema), depth=8)  # with room for what it is stored in
    except ValueError:
        return None


def unwrapped(message: Json) -> Fields:
    """A message's own fields, without the wrapping of LangChain's `dumpd` or `messages_to_dict`, or of a logger."""
    if isinstance(message, list) and len(message) == 2 and word(message[0]) in _SPEAKERS:
        return {"role": message[0], "content": message[1]}
    fields = fields_of(message)
    if "lc" in fields and "kwargs" in fields:
        return {"type": (items_of(fields.get("id")) or [None])[-1]} | fields_of(fields["kwargs"])
    if isinstance(fields.get("message"), dict) and "content" not in fields:
        return fields | fields_of(fields["message"])
    if "type" in fields and isinstance(fields.get("data"), dict):
        return {"type": fields["type"]} | fields_of(fields["data"])
    return fields


def mark_of(fields: Fields) -> Mark:
    if (failed := fields.get("is_error")) is not None:
        return "failed" if failed is True else "ok" if failed is False else "unknown"
    said = word(first(fields, "outcome", "status"))
    # "completed" only says that the item was written in full.
    return None if said in ("", "completed") else _MARKS.get(said, "unknown")


def _message(steps: Steps, message: Json) -> None:
    fields = unwrapped(message)
    steps.at = moment_or_none(first(fields, "timestamp", "at", "created_at"))
    kind = word(fields.get("type"))
    role = word(fields.get("role")) or kind.removesuffix("chunk").removesuffix("message")
    if "parts" in fields and fields.get("kind") in ("request", "response"):
        _pydantic_ai(steps, fields)
    elif kind in _ITEMS:
        _responses_item(steps, kind, fields)
    elif role in _ROLES:
        _chat(steps, role, fields)
    elif kind not in _SKIPPED_ITEMS:
        raise ValueError(f'unknown role or type "{(role or kind)[:60]}"' if role or kind else "it has no role or type")


def _chat(steps: Steps, role: str, fields: Fields) -> None:
    """OpenAI chat, Anthropic, LangChain and OpenTelemetry: a role, with content or parts."""
    content = first(fields, "parts", "content", "refusal")
    if role not in _SPEAKERS or fields.get("tool_call_id"):
        if "parts" in fields or any(object_of(part).get("type") in _RESULT_PARTS for part in items_of(content)):
            _content(steps, "system", content, only_results=True)
        else:
            steps.result(fields.get("tool_call_id"), content, mark=mark_of(fields), tool=fields.get("name"))
        return
    if fields.keys().isdisjoint(("parts", "content", "refusal", "audio", *_CALL_FIELDS)):
        raise ValueError("it has no content")
    # LangChain keeps a call up to three times: parsed, as the provider sent it, and in the content, maybe unfinished.
    holder = fields if any(map(fields.get, _CALL_FIELDS)) else object_of(fields.get("additional_kwargs"))
    calls = [fields_of(call) for name in _CALL_FIELDS for call in items_of(holder.get(name) or None)]
    if calls and isinstance(content, list):
        ids = [call["id"] for call in calls if call.get("id")]
        content = [part for part in content if first(object_of(part), "call_id", "id") not in ids]
    _content(steps, _SPEAKERS[role], content or object_of(fields.get("audio")).get("transcript"))
    for call in calls:
        inner = fields_of(first(call, "function", "custom") or call)
        steps.call(call.get("id"), inner.get("name"), first(inner, "arguments", "args", "input"))
    for name in fields.keys() - {*_CALL_FIELDS, "tool_call_chunks"}:
        if ("call" in name or "tool" in name) and fields[name] and isinstance(fields[name], list | dict):
            steps.not_read(f'unknown field "{name[:60]}"')


def _content(steps: Steps, speaker: Speaker, content: Json, *, only_results: bool = False) -> None:
    """One text for the whole message, after its results and before its calls."""
    if isinstance(content, str) and not only_results:
        steps.text(speaker, content)
        return
    texts, before = [], len(steps.steps)
    for part in items_of(content):
        try:
            if (text := part if isinstance(part, str) else _part(steps, fields_of(part))) and only_results:
                raise ValueError("a result, but it names no call")
            texts += [text] if text else []
        except ValueError as error:
            steps.not_read(error)
    _say_before_calls(steps, speaker, texts, before)


def _say_before_calls(steps: Steps, speaker: Speaker, texts: list[str], start: int) -> None:
    made = steps.steps[start:]
    steps.text(speaker, "\n".join(texts))
    # A hosted tool is answered within the message, and then the text may rest on its result.
    if made and all(step.kind == "call" for step in made):
        steps.steps[start:] = steps.steps[start + len(made) :] + made


def _part(steps: Steps, part: Fields) -> str | None:
    """Add a call or a result, or return the part's text."""
    kind = word(part.get("type"))
    if kind in ("text", "input_text", "output_text", "refusal"):
        if (text := first(part, "text", "content", "refusal")) is None:
            raise ValueError("text was recorded without its content")
        return text_of(text)
    id = first(part, "tool_use_id", "tool_call_id", "call_id", "id")
    if kind in _CALL_PARTS:
        if kind == "tool_call" and is_output_tool(part.get("name")):
            steps.ignore(id)
        elif part.keys().isdisjoint(("input", "arguments", "args")):
            raise ValueError("a call was recorded without its arguments")
        else:
            steps.call(id, part.get("name"), first(part, "input", "arguments", "args"))
    elif kind in _RESULT_PARTS or kind.endswith("_tool_result"):
        if kind == "tool_call_response" and part.keys().isdisjoint(("response", "result")):
            raise ValueError("a result was recorded without its content")
        if not is_output_tool(part.get("name")):
            output = first(part, "content", "response", "result", "output")
            steps.result(id, output, mark=mark_of(part), tool=part.get("name"))
    elif kind not in SKIPPED_TYPES:
        raise ValueError(f'unknown part "{kind[:60]}"' if kind else "a part has no type")
    return None


def _responses_item(steps: Steps, kind: str, item: Fields) -> None:
    if kind.endswith("_output"):
        steps.result(item.get("call_id"), item.get("output"))
        return
    id = first(item, "call_id", "id")
    steps.call(id, item.get("name"), first(item, "arguments", "input"))
    if kind == "mcp_call" and (output := first(item, "error", "output")) is not None:
        steps.result(id, output, mark="failed" if item.get("error") else None)


def _pydantic_ai(steps: Steps, message: Fields) -> None:
    if (instructions := message.get("instructions")) and instructions != steps.instructions:
        steps.instructions = instructions
        steps.text("system", instructions)
    texts, before, sent = [], len(steps.steps), steps.at
    for part in map(object_of, items_of(message["parts"])):
        kind = word(part.get("part_kind")).removeprefix("builtin-").removeprefix("native-")
        id, tool, content = part.get("tool_call_id"), part.get("tool_name"), part.get("content")
        steps.at = moment_or_none(part.get("timestamp")) or sent
        try:
            if kind == "text":
                texts.append(output_of(content))
            elif kind in ("system-prompt", "user-prompt"):
                said = [item for item in items_of(content) if isinstance(item, str)]
                said += [text_of(item["content"]) for item in items_of(content) if _is_text_content(item)]
                steps.text("user" if kind == "user-prompt" else "system", "\n".join(said))
            elif is_output_tool(tool) or (kind == "retry-prompt" and tool is None):
                continue
            elif kind == "tool-call":
                steps.call(id, tool, part.get("args"))
            elif kind in ("tool-return", "retry-prompt"):
                steps.result(id, content, mark=mark_of(part) if kind == "tool-return" else "failed", tool=tool)
            elif kind not in SKIPPED_TYPES:
                raise ValueError(f'unknown part "{kind[:60]}"')
        except ValueError as error:
            steps.not_read(error)
    _say_before_calls(steps, "reply", texts, before)


def _is_text_content(item: Json) -> bool:
    return isinstance(item, dict) and item.get("kind") == "text-content" and "content" in item


def is_output_tool(name: Json) -> bool:
    """pydantic-ai has the model give structured output by calling a tool that does nothing."""
    return isinstance(name, str) and (name == "final_result" or name.startswith("final_result_"))
