"""Folding long messages and long conversations, so that they do not push the decision down the page."""

from collections.abc import Sequence
from typing import Any

import regex

from reviewapp.admin.characters import hides_something

# About eight lines of a phone's screen.
MAX_UNFOLDED_CHARS = 320
MAX_UNFOLDED_LINES = 6
MAX_UNFOLDED_MESSAGES = 3
_BEGINNING = regex.compile(r"\X{,120}")  # whole graphemes, so that no emoji is cut in two


def message(text: str, untrusted: bool = True) -> dict[str, Any]:
    is_long = len(text) > MAX_UNFOLDED_CHARS or text.count("\n") >= MAX_UNFOLDED_LINES
    beginning = _BEGINNING.match(text[:MAX_UNFOLDED_CHARS].strip()) if is_long else None
    return {
        "text": text,
        "untrusted": untrusted,
        "beginning": beginning and f"{beginning[0]}…",
        "length": f"{len(text):,}",
        "hides_something": is_long and hides_something(text),
    }


def conversation(messages: Sequence[str | dict[str, Any]]) -> dict[str, Any]:
    """The latest are shown, since they may take back what came before."""
    told: list[dict[str, Any]] = [
        {"text": each, "trusted": False} if isinstance(each, str) else each for each in messages
    ]
    earlier = told[: -MAX_UNFOLDED_MESSAGES + 1] if len(told) > MAX_UNFOLDED_MESSAGES else []
    return {
        "earlier": earlier,
        "latest": told[len(earlier) :],
        "hides_something": any(hides_something(each["text"]) for each in earlier),
    }
