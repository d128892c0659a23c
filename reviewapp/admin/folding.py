"""Folding long messages and long conversations, so that they do not push the decision down the page."""

from collections.abc import Sequence
from typing import Any

import regex
from django.utils.safestring import SafeString

from reviewapp.admin import more
from reviewapp.admin.characters import hides_something, prose, visible

# About eight lines of a phone's screen.
MAX_UNFOLDED_CHARS = 320
MAX_UNFOLDED_LINES = 6
MAX_UNFOLDED_MESSAGES = 3
# Three printed pages. A longer message is read on a page of its own.
MAX_WHOLE_CHARS = 10_000
_BEGINNING = regex.compile(r"\X{,120}")  # whole graphemes, so that no emoji is cut in two


def message(text: str, untrusted: bool = True) -> dict[str, Any]:
    return {"message": _folded(text, untrusted)}


def _folded(text: str, untrusted: bool) -> dict[str, Any]:
    is_long = len(text) > MAX_UNFOLDED_CHARS or text.count("\n") >= MAX_UNFOLDED_LINES
    beginning = _BEGINNING.match(text[:MAX_UNFOLDED_CHARS].strip()) if is_long else None
    return {
        "text": text,
        "rest": is_long and rest_of(text, "A long message", "untrusted" if untrusted else "note"),
        "untrusted": untrusted,
        "beginning": beginning and f"{beginning[0]}…",
        "length": f"{len(text):,}",
        "hides_something": is_long and hides_something(text),
    }


def rest_of(text: str, title: str, look: str) -> SafeString | None:
    """A link to all of a text, if the page has no room for it."""
    page = more.current.get()
    if page is None or len(text) <= MAX_UNFOLDED_CHARS:
        return None
    if len(text) <= MAX_WHOLE_CHARS and page.spend("messages", len(prose(text).encode())):
        return None
    return page.link((look, text), text_part(text, title, look), f"Read all {len(text):,} characters")


def text_part(text: str, title: str, look: str) -> more.Part:
    """`look` is untrusted or note for a message, bytes for a record, and otherwise the classes of an `exact` text."""
    return more.Part(
        title, "desk/more/text.html", lambda: more.pieces(text), {"look": look}, lambda it: len(visible(it).encode())
    )


def exact(text: str, title: str, classes: str = "untrusted text") -> dict[str, Any]:
    """A text that is not folded, and in which every invisible character is spelt out."""
    rest = rest_of(text, title, classes)
    return {"text": f"{text[:MAX_UNFOLDED_CHARS]}…" if rest else text, "rest": rest, "classes": classes}


def conversation(messages: Sequence[str | dict[str, Any]]) -> dict[str, Any]:
    """The latest are shown, since they may take back what came before."""
    told: list[dict[str, Any]] = [
        {"text": each, "trusted": False} if isinstance(each, str) else each for each in messages
    ]
    earlier = told[: -MAX_UNFOLDED_MESSAGES + 1] if len(told) > MAX_UNFOLDED_MESSAGES else []
    # From the last backwards, so that the newest message is the first to get room on the page.
    latest = [_folded(each["text"], not each["trusted"]) for each in reversed(told[len(earlier) :])]
    return {
        "earlier": earlier,
        "name": [each["text"] for each in earlier[:1]] + [len(told)],
        "latest": latest[::-1],
        "hides_something": any(hides_something(each["text"]) for each in earlier),
    }
