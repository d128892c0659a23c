"""Whole tokens of a text, and the marks by which a value is known again after a server has respelt it."""

import re
import unicodedata
from itertools import pairwise

# A word, with all that joins it into a longer number, name or address: 1.5, INV-7, ann+x@mail.example.
_TOKEN = re.compile(r"\w+(?:[.@+-]\w+)*")
_STARTS = r"(?<!\w)(?<!\w[.@+'-])(?!(?<=\d,)\d{3}\b)"
_ENDS = r"(?![.@+-]?\w)(?!(?<=\d),\d{3}\b)"


def stands_in(value: str, text: str) -> bool:
    """Whether a value is a text, or stands in it as a whole token and not as part of a longer one."""
    if value == text:
        return True
    return value in text and bool(_TOKEN.search(value) and re.search(_STARTS + re.escape(value) + _ENDS, text))


def pieces(text: str) -> frozenset[str]:
    """Each token and each pair of neighbours. Any value that stands in the text is made of these."""
    tokens = _TOKEN.findall(text)
    return frozenset([*tokens, *map(" ".join, pairwise(tokens))] or [text])


def mark(text: str) -> str:
    """What is left when case, spacing and punctuation are gone."""
    return "".join(filter(str.isalnum, _folded(text))) or text


def marks_of_value(value: str) -> set[str]:
    """The marks of which one is among those of any text that this value was taken from."""
    return {mark(value), *(mark(first + second) for first, second in pairwise(_TOKEN.findall(value)))}


def one_spelling(name: str) -> str:
    """The same for `INV-7`, ` inv-7.` and `#INV-7`, but not for `IN-V7`, which may well be another thing."""
    visible = "".join(char for char in _folded(name) if char.isspace() or unicodedata.category(char)[0] not in "CM")
    return " ".join(_TOKEN.findall(visible)) or name


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
