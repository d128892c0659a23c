"""Splitting a text into sentences and list entries, in time that is linear in its length."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from agents.reader import markup
from counterfoil.limits import MAX_SENTENCE_CHARS

# A line break before a small letter only wraps the line, as in an e-mail.
_BREAK = re.compile(rf"(?:\r?\n|\r(?!\n))(?![ \t]{{0,8}}[a-zß-ÿа-я])|\u2029|(?i:</?(?:{markup.BLOCKS}) ?/?>)")
_BULLET = re.compile(r"\s*+(?:[-•+|]|\*(?!\*)|\d{1,2}[.)](?=\s)|#++(?=\s))\s*+")
_ABBREVIATED = (
    r"e\.g", r"i\.e", "vs", "[A-Z][a-z]", "[A-Z]", "Mrs", "Sra", "approx", "ca", "bzw", "inkl", "z", r"z\.B", "ул",
    *(rf"{word} {day}" for word in ("[Aa]m", "[vz][ou]m", "de[nmr]", "bis") for day in (r"\d", r"\d\d")),
)  # fmt: skip
# Only the last mark of "!!!" is matched. `[.!?]+` would read the rest of a long row again from each of its marks.
_STOP = r"\." + "".join(rf"(?<!\b{each}\.)" for each in _ABBREVIATED)
_END = re.compile(rf"(?:{_STOP}|[!?\u061f\u0964])[\"')*_\u201d]{{0,4}}(?=\s)|[\u3002\uff01\uff1f]")
_PIECE = re.compile(rf"\S.{{0,{MAX_SENTENCE_CHARS}}}(?<!\s)(?=\s|$)|\S{{1,{MAX_SENTENCE_CHARS}}}", re.S)


@dataclass(frozen=True)
class Sentence:
    text: str
    start: int
    plain: str
    paragraph: int
    listed: bool  # an entry of a list or a table, which takes its subject from the lines around it


def sentences(text: str) -> Iterator[Sentence]:
    paragraph = 0
    for start, end in _between(_BREAK, text, 0, len(text)):
        line = text[start:end]
        paragraph += not line.strip()
        bullet = _BULLET.match(line)
        for span in _between(_END, line, bullet.end() if bullet else 0, len(line), keep=True):
            for piece in _PIECE.finditer(line, *span):
                plain = markup.plain(piece[0])
                if any(char.isalnum() or char in "✅✔☑💸" for char in plain) or markup.is_ambiguous(piece[0]):
                    yield Sentence(piece[0], start + piece.start(), plain, paragraph, bool(bullet))


def _between(
    marks: re.Pattern[str], text: str, start: int, end: int, *, keep: bool = False
) -> Iterator[tuple[int, int]]:
    for mark in marks.finditer(text, start, end):
        yield start, mark.end() if keep else mark.start()
        start = mark.end()
    yield start, end


def words(text: str) -> list[str]:
    """The words of prose, or of a name in snake or camel case, in lower case."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())


def singular(word: str) -> str:
    return re.sub(r"(?<=ss|ch|sh)es$|(?<=x)es$|(?<![su])s$", "", re.sub(r"ies$", "y", word))


def nouns(text: str) -> set[str]:
    return {singular(word) for word in words(text)}
