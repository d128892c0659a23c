"""Single values, as logs spell them."""

import json
import re
from datetime import UTC, datetime
from functools import lru_cache

from agents.adapters.storable import repaired
from counterfoil.canonical import Json, parse
from sealing.times import read_time

_TEXT_TYPES = ("text", "input_text", "output_text")
# Pictures, sounds, files and the model's own thinking: never a call or a result.
SKIPPED_TYPES = (
    *("image", "image_url", "input_image", "audio", "input_audio", "output_audio", "video", "file", "input_file"),
    *("document", "text-plain", "search_result", "blob", "uri", "binary", "image-url", "audio-url", "video-url"),
    *("document-url", "thinking", "redacted_thinking", "reasoning", "reasoning_content", "compaction", "cache-point"),
)


@lru_cache(maxsize=1024)
def _snake_case(key: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key.strip()).lower()


def fields_of(value: Json) -> dict[str, Json]:
    """An object with names in snake case, or the calls under `Tool_Calls` or `toolCalls` would be silently skipped."""
    if not isinstance(value, dict):
        raise ValueError("not an object")
    fields = {_snake_case(key): item for key, item in value.items()}
    if len(fields) < len(value):
        raise ValueError("two fields differ only in letter case")
    return fields


def items_of(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [] if value is None else [value]


def object_of(value: Json) -> dict[str, Json]:
    return value if isinstance(value, dict) else {}


def first(fields: dict[str, Json], *names: str) -> Json:
    for name in names:
        if (value := fields.get(name)) is not None:
            return value
    return None


def word(value: Json) -> str:
    return value.strip().lower() if isinstance(value, str) else ""


def name_of(value: Json) -> str | None:
    """An id or a name, which some logs keep as a number."""
    return repaired(str(value)) if type(value) in (str, int, float) and value != "" else None


def text_of(value: Json) -> str:
    """Text as it is, and anything else as JSON."""
    return repaired(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def output_of(content: Json) -> str:
    """A tool's result, which may be text, blocks of text and pictures, or already parsed."""
    if isinstance(content, list) and content and all(isinstance(block, dict) for block in content):
        texts = [block["text"] for block in content if block.get("type") in _TEXT_TYPES and "text" in block]
        if texts and all(block.get("type") in (*_TEXT_TYPES, *SKIPPED_TYPES) for block in content):
            return "\n".join(map(text_of, texts))
    return "" if content is None else text_of(content)


def decoded(value: Json) -> Json:
    """The value inside JSON text. Raises ValueError for text that starts as JSON and is cut short."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        return parse(value, admitted=False)
    return value


def loosely_decoded(value: Json) -> Json:
    try:
        return decoded(value)
    except ValueError:
        return value


def moment(value: Json) -> datetime:
    """A time with its zone, or seconds or milliseconds since 1970. Raises ValueError, which names the cause."""
    try:
        if type(value) in (int, float) or (isinstance(value, str) and re.fullmatch(r"\d{9,13}(\.\d+)?", value)):
            return datetime.fromtimestamp(float(value) / (1000 if float(value) > 2e10 else 1), UTC)
        if not isinstance(value, str):
            raise ValueError("not a date and time")
        if (time := read_time(value)).tzinfo is None:
            raise ValueError("the time has no timezone; write it like 2026-11-02T10:00:00Z")
        time.astimezone(UTC)
    except (OverflowError, OSError):
        raise ValueError("not a date and time") from None
    return time


def moment_or_none(value: Json) -> datetime | None:
    try:
        return None if value is None else moment(value)
    except ValueError:
        return None
