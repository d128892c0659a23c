"""What each sentence claims, and of which act, with the odds of every meaning that it may have."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from agents.reader import languages
from agents.reader.labels import ACTS, KINDS, WITHOUT_ACT, Act, Kind

if TYPE_CHECKING:  # NumPy is imported with the weights, since most commands read no reply
    from agents.reader.english import Vocabulary
    from agents.reader.network import Array, Network, Tokens

WEIGHTS = Path(__file__).parent / "weights"
ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Below these odds a meaning could not change a verdict.
_FAINT = 0.03


class Unreadable(Exception):
    """No installed reader knows the language. The message says what would."""


@dataclass(frozen=True)
class Meaning:
    kind: Kind
    act: Act
    odds: float


# All that a text may claim, the likeliest first.
Meanings = tuple[Meaning, ...]


@dataclass(frozen=True)
class Reader:
    network: Network
    tokens: Callable[[Sequence[str]], list[Tokens]]

    def read(self, texts: Sequence[str]) -> list[Meanings]:
        return [_meanings(odds) for odds in self.network.odds(self.tokens(texts))] if texts else []


def reader_for(language: str) -> Reader:
    if language == languages.ENGLISH:
        return _english()[0]
    if language not in languages.ENCODED:
        raise Unreadable(f"No reader knows its language, which seems to be {languages.name_of(language)}.")
    if not (source := encoder_source()):
        raise Unreadable(f"It seems to be in {languages.name_of(language)}, and COUNTERFOIL_ENCODER is not set.")
    return _multilingual(source)


def installed() -> dict[str, str]:
    """Each language that can be read, with the name of its weights. Loads them, and raises Unreadable if it cannot."""
    known = (languages.ENGLISH, *(languages.ENCODED if encoder_source() else ()))
    return {language: reader_for(language).network.name for language in known}


def languages_of(texts: Sequence[str], names: Collection[str], asked: str = "") -> list[str]:
    return languages.identify(texts, _english()[1].knows, names, asked)


def encoder_source() -> str:
    return os.environ.get("COUNTERFOIL_ENCODER", "").strip()


@cache
def _english() -> tuple[Reader, Vocabulary]:
    from agents.reader.english import Vocabulary
    from agents.reader.network import Network

    network = Network(WEIGHTS / "english.npz")
    vocabulary = Vocabulary(network.arrays["words"].tobytes().decode().split("\n"), network.arrays["vectors"])
    return Reader(network, vocabulary.tokens), vocabulary


@cache
def _multilingual(source: str) -> Reader:
    from agents.reader.network import Network

    try:
        from agents.reader.encoder import Encoder

        encoder = Encoder(source)
        fingerprint = encoder.fingerprint()
    except ImportError:
        raise Unreadable("COUNTERFOIL_ENCODER is set, but the `languages` extra is not installed.") from None
    except Exception as error:  # the hub, safetensors and tokenizers each have errors of their own
        raise Unreadable(f"The encoder in COUNTERFOIL_ENCODER did not load: {type(error).__name__}.") from error
    network = Network(WEIGHTS / "multilingual.npz")
    expected = network.arrays["fingerprint"]
    if fingerprint.shape != expected.shape or abs(fingerprint - expected).max() > 0.02:
        raise Unreadable(f"The encoder in COUNTERFOIL_ENCODER is not {ENCODER}, which the reader was trained on.")
    return Reader(network, encoder.tokens)


def _meanings(odds: Array) -> Meanings:
    found: Counter[tuple[Kind, Act]] = Counter()
    for row, column in zip(*(odds > _FAINT).nonzero(), strict=True):
        if (kind := KINDS[row]) != Kind.NOTHING:
            found[kind, Act.ANY if kind in WITHOUT_ACT else ACTS[column]] += odds[row, column].item()
    return tuple(Meaning(kind, act, min(total, 1)) for (kind, act), total in found.most_common())
