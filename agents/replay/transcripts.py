"""Reading JSON Lines of OpenAI chat messages. A bad line is named, and the good ones still come."""

import gzip
import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from counterfoil.canonical import Json
from sealing.refusals import places


def _text(content: Json) -> Json:
    """Content is text, null, or a list of parts."""
    if not isinstance(content, list):
        return "" if content is None else content
    kinds = [part.get("type") if isinstance(part, dict) else None for part in content]
    if not set(map(str, kinds)) <= {"text", "refusal", "image_url", "input_audio", "file"}:
        raise ValueError("not the parts of an OpenAI chat message; calls go in tool_calls, results in a tool message")
    return "\n".join(str(part.get(kind, "")) for part, kind in zip(content, kinds, strict=True) if kind in _SPOKEN)


_SPOKEN = ("text", "refusal")


class _Logged(BaseModel):
    """Logs carry fields of their own, which are ignored."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)


class Function(_Logged):
    name: str
    arguments: Json = None  # JSON text, as the model wrote it, or already an object


class ToolCall(_Logged):
    id: str
    function: Function


class Turn(_Logged):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Annotated[str, BeforeValidator(_text)] = ""
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None
    function_call: None = None  # the form before tool_calls: its calls must not go unjudged in silence

    @model_validator(mode="before")
    @classmethod
    def _result_as_text(cls, turn: Json) -> Json:
        """Some logs keep a tool's result parsed."""
        if isinstance(turn, dict) and turn.get("role") == "tool" and not _is_spoken(turn.get("content")):
            return turn | {"content": json.dumps(turn["content"])}
        return turn


def _is_spoken(content: Json) -> bool:
    if isinstance(content, list):
        return bool(content) and all(isinstance(part, dict) and part.get("type") == "text" for part in content)
    return content is None or isinstance(content, str)


class Transcript(_Logged):
    id: str
    messages: list[Turn]
    at: AwareDatetime | None = None
    subject: dict[str, Json] = {}
    agent: str | None = None

    @model_validator(mode="after")
    def _check_results(self) -> Self:
        called: set[str | None] = set()
        for index, turn in enumerate(self.messages):
            called |= {call.id for call in turn.tool_calls or ()}
            if turn.role == "tool" and turn.tool_call_id not in called:
                raise ValueError(f"messages.{index}.tool_call_id: no earlier call has this id")
        return self


@dataclass(frozen=True)
class Unread:
    place: str
    problem: str


def read_transcripts(path: Path) -> Iterator[Transcript | Unread]:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            entries = (_transcript(f"{path}:{number}", line) for number, line in enumerate(file, 1) if line.strip())
            yield next(entries, Unread(str(path), "the file is empty"))
            yield from entries
    except UnicodeDecodeError:
        yield Unread(str(path), "not UTF-8 text; save it as UTF-8")
    except (OSError, EOFError, zlib.error) as error:
        yield Unread(str(path), getattr(error, "strerror", None) or "not a whole gzip file")


def _transcript(place: str, line: str) -> Transcript | Unread:
    try:
        return Transcript.model_validate(json.loads(line))
    except ValidationError as error:
        return Unread(place, places(error).removeprefix("top level: "))
    except (ValueError, RecursionError):
        return Unread(place, 'not JSON; each line must be one whole {"id", "messages"} object')
