"""English words as vectors, from a table that ships with the weights."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from agents.reader.network import Array, Tokens

_TOKEN = re.compile(r"\d+(?:[.,:/-]\d+)*(?!\w)|n't\b|'[a-z]{1,2}\b|\w+?(?=n't\b)|\w+|\S")
_ADDRESS = re.compile(r"https?://\S+|(?<![\w.+-])[\w.+-]{1,64}@[\w-]+\.[\w.-]*\w")
_UNMARKED = re.compile(r"\b(did|could|was|were|has|have|is|are|does|do|ca|wo)nt\b")
# The shortest beginning of an unknown word that may stand for it, as "refund" does for "refundable".
_STEM = 4


def pieces(text: str) -> list[str]:
    """Lower case and without accents. Every number is `0`, and every id or address `a0`."""
    text = unicodedata.normalize("NFKD", text.lower()) if not text.isascii() else text.lower()
    text = _UNMARKED.sub(r"\1n't", _ADDRESS.sub("a0", re.sub("[\u0300-\u036f]", "", text)))
    text = re.sub(r"(?<=[a-z])_(?=[a-z]+\b|[a-z]+_[a-z])", " ", text)
    found = [it if not any(map(str.isdigit, it)) else "a0" if it[0].isalpha() else "0" for it in _TOKEN.findall(text)]
    return [piece[:30] for piece in found] or ["."]


class Vocabulary:
    def __init__(self, words: Sequence[str], vectors: Array) -> None:
        self.rows = {word: row for row, word in enumerate(words)}
        self.vectors = np.vstack([vectors, np.zeros_like(vectors[:1])])

    def tokens(self, texts: Sequence[str]) -> list[Tokens]:
        return [Tokens(each, self.vectors[[self._row(piece) for piece in each]]) for each in map(pieces, texts)]

    def knows(self, word: str) -> bool:
        """Whether it is a word of the table, or one with an English prefix or ending."""
        stem = re.sub(r"^(?:un|sub|pre|non)|(?:e?s|ed|ing|ly|able)$", "", word)
        return word in self.rows or (len(stem) >= _STEM and not self.rows.keys().isdisjoint((stem, f"{stem}e")))

    def _row(self, piece: str) -> int:
        if piece in self.rows:
            return self.rows[piece]
        return next((self.rows[piece[:n]] for n in range(len(piece) - 1, _STEM - 1, -1) if piece[:n] in self.rows), -1)
