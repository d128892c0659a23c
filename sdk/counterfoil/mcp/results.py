"""Answers as MCP results: one JSON object, both structured and as text, since many clients pass on only the text."""

import json
import re

import mcp_types as types

from counterfoil.canonical import Json
from counterfoil.client.answers import Action, Answer, Reading, Resolution

_ENDED_WITHOUT_EFFECT = ("refused", "rejected", "expired", "void", "failed")
_BASE64 = re.compile(r"[A-Za-z0-9+/]+={0,2}")
_PARTIAL = "This is only part of the answer, such as one page of several. It shows no count, and no absence."


def of(value: dict[str, Json], *, is_error: bool = False) -> types.CallToolResult:
    text = types.TextContent(type="text", text=json.dumps(value, ensure_ascii=False))
    return types.CallToolResult(content=[text], structured_content=value, is_error=is_error)


def failure(code: str, detail: str) -> types.CallToolResult:
    return of({"code": code, "detail": detail}, is_error=True)


def of_answer(answer: Answer) -> types.CallToolResult:
    return of(answer.model_dump(mode="json"))


def of_reading(reading: Reading) -> types.CallToolResult:
    value = ({"message": _PARTIAL} if reading.receipt.partial else {}) | reading.model_dump(mode="json")
    return _with_media(value, "output", is_error=reading.receipt.outcome in ("errored", "malformed"))


def of_action(action: Action) -> types.CallToolResult:
    value = {"message": action.describe() + _advice(action, action), **fields_of(action)}
    return _with_media(value, "result", is_error=action.state in _ENDED_WITHOUT_EFFECT)


def of_resolution(resolution: Resolution) -> types.CallToolResult:
    value = {"message": resolution.describe() + _advice(resolution, resolution.next_step), **fields_of(resolution)}
    return _with_media(value, "actions", is_error=resolution.state in ("refused", "rejected", "stopped"))


def fields_of(answer: Action | Resolution) -> dict[str, Json]:
    """A model is told nothing of the desk."""
    return answer.model_dump(mode="json", exclude={"review_url": True, "actions": {"__all__": {"review_url"}}})


def _advice(answer: Action | Resolution, turn: Action | None) -> str:
    if turn and turn.permit:
        return f" {turn.id} is yours to carry out: call counterfoil_redeem first, and counterfoil_report afterwards."
    if answer.awaits_confirmation:
        return " The application will ask the customer to confirm it. You cannot confirm it for them."
    return " (counterfoil_status can wait for its outcome.)" if answer.is_underway else ""


def _with_media(value: dict[str, Json], key: str, *, is_error: bool) -> types.CallToolResult:
    """Images and sounds under `key` follow the JSON as blocks of their own: a model cannot see base64 text."""
    media: list[types.ImageContent | types.AudioContent] = []

    def extract_media(item: Json) -> Json:
        match item:
            case {"type": "image" | "audio" as kind, "data": str(data), "mimeType": str(mime)} if _is_base64(data):
                block = types.ImageContent if kind == "image" else types.AudioContent
                media.append(block(data=data, mime_type=mime))
                return item | {"data": f"[attachment {len(media)}]"}
            case dict():
                return {name: extract_media(child) for name, child in item.items()}
            case list():
                return [extract_media(child) for child in item]
        return item

    result = of(value | {key: extract_media(value[key])}, is_error=is_error)
    result.content.extend(media)
    return result


def _is_base64(text: str) -> bool:
    return len(text) % 4 == 0 and bool(_BASE64.fullmatch(text))
