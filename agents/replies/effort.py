"""Bounds on the work of checking one reply. They count steps and not seconds, so a verdict never depends on load."""

from dataclasses import dataclass

from counterfoil.limits import MAX_ENCODED_CHARS, MAX_SEARCHES, MAX_SENTENCE_CHARS, MAX_SENTENCES, MAX_TEXT_CHARS

# Amounts, ids and other statements. Each is compared with the whole run, and a long itemised reply has about a hundred.
MAX_MENTIONS = 1000
# Sums tried for all the amounts together: a few of the longest searches, or hundreds of ordinary ones.
MAX_TRIES_IN_ALL = 150_000


class TooLong(Exception):
    """The text cannot be checked within the bounds. The message says which one it passed."""


@dataclass
class Effort:
    """What is left to spend on a reply's text, or on all the typed claims that came with it."""

    characters: int = MAX_TEXT_CHARS
    encoded: int = MAX_ENCODED_CHARS
    sentences: int = MAX_SENTENCES
    mentions: int = MAX_MENTIONS
    searches: int = MAX_SEARCHES
    tries: int = MAX_TRIES_IN_ALL

    def read(self, characters: int) -> None:
        self.characters -= characters
        if self.characters < 0:
            raise TooLong(f"It has more than {MAX_TEXT_CHARS:,} characters.")

    def encode(self, characters: int) -> None:
        self.encoded -= characters
        if self.encoded < 0:
            raise TooLong(f"It has more than {MAX_ENCODED_CHARS:,} characters in languages other than English.")

    def count_sentence(self, characters: int) -> None:
        if characters > 2 * MAX_SENTENCE_CHARS:  # one ligature can stand for eighteen letters
            raise TooLong("A sentence is too long once its symbols are written out.")
        self.sentences -= 1
        if self.sentences < 0:
            raise TooLong(f"It has more than {MAX_SENTENCES} sentences.")

    def count_mentions(self, number: int = 1) -> None:
        self.mentions -= number
        if self.mentions < 0:
            raise TooLong(f"It has more than {MAX_MENTIONS:,} amounts, ids and statements to check.")
