"""Finding a value in a text, and recognising it after a server has respelt it."""

import re
import unicodedata
from itertools import pairwise

# A word, with all that joins it into a longer number, name or address: 1.5, INV-7, ann+x@mail.example.
_TOKEN = re.compile(r"\w+(?:[.@+-]\w+)*")
_STARTS = r"(?<!\w)(?<!\w[.@+'-])(?!(?<=\d,)\d{3}\b)"
_ENDS = r"(?![.@+-]?\w)(?!(?<=\d),\d{3}\b)"


def occurs_in(value: str, text: str) -> bool:
    """Whether the value occurs in the text as whole tokens, not as part of a longer one."""
    if value == text:
        return True
    return value in text and bool(_TOKEN.search(value) and re.search(_STARTS + re.escape(value) + _ENDS, text))


def pieces(text: str) -> frozenset[str]:
    """Each token and each pair of neighbours. Any value that occurs in the text is made of these."""
    tokens = _TOKEN.findall(text)
    return frozenset([*tokens, *map(" ".join, pairwise(tokens))] or [text])


def mark(text: str) -> str:
    """What is left when case, spacing and punctuation are gone."""
    return "".join(filter(str.isalnum, _folded(text))) or text


def marks_of_value(value: str) -> set[str]:
    """Any text that the value was taken from has a piece with one of these marks."""
    return {mark(value), *(mark(first + second) for first, second in pairwise(_TOKEN.findall(value)))}


def one_spelling(name: str) -> str:
    """The same for `INV-7`, ` inv-7.` and `#INV-7`, but not for `IN-V7`, which may well be another thing."""
    visible = _folded(name)
    if not (visible.isascii() and visible.isprintable()):
        visible = "".join(char for char in visible if char.isspace() or unicodedata.category(char)[0] not in "CM")
    return " ".join(_TOKEN.findall(visible)) or name


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
