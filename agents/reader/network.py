"""The small network that reads a sentence: a bidirectional LSTM that gives the odds of each claim.

`training/fitting.py` has the same layers in PyTorch, under the same names.
"""

import hashlib
import io
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]

BUCKETS = 16_384


@dataclass(frozen=True)
class Tokens:
    """A sentence as the network takes it: each token's spelling, and its vector from a pretrained model."""

    pieces: Sequence[str]
    vectors: Array

    @property
    def spelling(self) -> NDArray[np.int64]:
        return np.array([_buckets(piece) for piece in self.pieces])


@lru_cache(maxsize=50_000)
def _buckets(piece: str) -> tuple[int, ...]:
    """The token, its beginnings and its endings, so that a tense shows and a typing error changes little."""
    parts = (piece, piece[:3], piece[:4], piece[:6], piece[-2:], piece[-4:])
    return tuple(zlib.crc32(f"{n}{part}".encode(errors="replace")) % BUCKETS for n, part in enumerate(parts))


def save(path: Path, arrays: dict[str, np.ndarray]) -> None:
    """Stores each row of a matrix as bytes and a scale, which takes a quarter of the room."""
    stored = dict(arrays)
    for name, array in arrays.items():
        if array.ndim == 2:
            stored[f"{name}:scale"] = scale = (np.abs(array).max(axis=1, keepdims=True) / 127).astype(np.float16)
            stored[name] = np.round(array / np.maximum(scale, 1e-7)).clip(-127, 127).astype(np.int8)
    np.savez_compressed(path, allow_pickle=False, **stored)


class Network:
    def __init__(self, path: Path) -> None:
        content = path.read_bytes()
        self.name = f"{path.stem}-{hashlib.sha256(content).hexdigest()[:12]}"
        stored = dict(np.load(io.BytesIO(content), allow_pickle=False))
        self.arrays = {
            name: array * stored[f"{name}:scale"].astype(np.float32) if array.ndim == 2 else array
            for name, array in stored.items()
            if ":" not in name
        }

    def odds(self, sentences: Sequence[Tokens]) -> Array:
        """By sentence, kind and act, the odds of that claim at the token that is surest of it."""
        lengths = np.array([len(each.pieces) for each in sentences])
        starts = np.cumsum(lengths) - lengths
        spelled = self.arrays["spelling.weight"][np.vstack([each.spelling for each in sentences])].sum(axis=1)
        own = np.tanh(self._linear("embed", np.hstack([np.vstack([each.vectors for each in sentences]), spelled])))
        ahead, behind = (
            self._lstm("ahead", own, starts, lengths, 1),
            self._lstm("behind", own, starts + lengths - 1, lengths, -1),
        )
        mixed = np.maximum(self._linear("mix", np.hstack([own, ahead, behind])), 0)
        kinds, acts = softmax(self._linear("kind", mixed)), softmax(self._linear("act", mixed))
        return np.maximum.reduceat(kinds[:, :, None] * acts[:, None, :], starts)

    def _linear(self, name: str, inputs: Array) -> Array:
        return inputs @ self.arrays[f"{name}.weight"].T + self.arrays[f"{name}.bias"]

    def _lstm(self, name: str, tokens: Array, firsts: np.ndarray, lengths: np.ndarray, direction: int) -> Array:
        """Steps through all the sentences together, leaving out those that have ended."""
        w_in, b_in, w_state, b_state = (
            self.arrays[f"{name}.{part}_l0"] for part in ("weight_ih", "bias_ih", "weight_hh", "bias_hh")
        )
        size, order = w_state.shape[1], np.argsort(lengths)
        given, firsts = tokens @ w_in.T + (b_in + b_state), firsts[order]
        w_state = w_state.T.copy()
        state, cell = np.zeros((2, len(lengths), size), np.float32)
        states = np.empty((len(tokens), size), np.float32)
        for step, ended in enumerate(np.searchsorted(lengths[order], range(lengths.max()), side="right")):
            rows = firsts[ended:] + direction * step
            sums = (given[rows] + state[ended:] @ w_state).reshape(-1, 4, size).swapaxes(0, 1)
            let_in, keep, _, let_out = _logistic(sums)
            cell[ended:] = keep * cell[ended:] + let_in * np.tanh(sums[2])
            state[ended:] = states[rows] = let_out * np.tanh(cell[ended:])
        return states


def _logistic(scores: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * scores)


def softmax(scores: Array) -> Array:
    raised = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return raised / raised.sum(axis=-1, keepdims=True)
