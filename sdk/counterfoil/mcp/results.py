"""Answers as MCP results: one JSON object, both structured and as text, since many clients pass on only the text."""

import json

import mcp_types as types

from counterfoil.canonical import Json
from counterfoil.client.answers import Action, Answer, Reading

_FRUITLESS = ("refused", "rejected", "expired", "void", "failed")


def of(value: dict[str, Json], *, is_error: bool = False) -> types.CallToolResult:
    text = types.TextContent(type="text", text=json.dumps(value, ensure_ascii=False))
    return types.CallToolResult(content=[text], structured_content=value, is_error=is_error)


def failure(code: str, detail: str) -> types.CallToolResult:
    return of({"code": code, "detail": detail}, is_error=True)


def of_answer(answer: Answer) -> types.CallToolResult:
    return of(answer.model_dump(mode="json"))


def of_reading(reading: Reading) -> types.CallToolResult:
    return of(reading.model_dump(mode="json"), is_error=reading.receipt.outcome in ("errored", "malformed"))


def of_action(action: Action) -> types.CallToolResult:
    message = action.describe()
    if action.permit:
        message += " It is yours to carry out: call counterfoil_redeem first, and counterfoil_report afterwards."
    elif action.is_underway:
        message += " (counterfoil_status can wait for its outcome.)"
    return of({"message": message, **action.model_dump(mode="json")}, is_error=action.state in _FRUITLESS)
