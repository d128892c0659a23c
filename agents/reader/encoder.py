"""Tokens of any language as vectors, from a pretrained BERT encoder. Needs the `languages` extra.

The forward pass is written out in NumPy, because PyTorch would add gigabytes to a server for these few lines.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from agents.reader.network import Array, Tokens, softmax

# Early layers keep tense and mood. Late ones bring the languages together.
_LAYERS = (4, 8, 12)
_BATCH = 64


class Encoder:
    def __init__(self, source: str) -> None:
        """`source` is a folder, or a model's name on the Hugging Face hub."""
        config, tokenizer, weights = (
            Path(source, name) if Path(source).is_dir() else Path(hf_hub_download(source, name))
            for name in ("config.json", "tokenizer.json", "model.safetensors")
        )
        self.config = json.loads(config.read_bytes())
        self.weights = load_file(weights)
        self.tokenizer = Tokenizer.from_file(str(tokenizer)).compile()

    def tokens(self, texts: Sequence[str], layers: Sequence[int] = _LAYERS) -> list[Tokens]:
        encoded = self.tokenizer.encode_batch(
            [it.lower() if it.isupper() else it for it in texts], padding=None, truncation=None
        )
        by_length = defaultdict(list)
        for n, each in enumerate(encoded):
            by_length[len(each.ids)].append(n)
        found: dict[int, Array] = {}
        for alike in by_length.values():
            for batch in (alike[at : at + _BATCH] for at in range(0, len(alike), _BATCH)):
                states = self._states(np.array([encoded[n].ids for n in batch]))
                found.update(zip(batch, np.concatenate([states[layer] for layer in layers], axis=-1), strict=True))
        return [Tokens(self.tokenizer.decode_tokens(each), found[n]) for n, each in enumerate(encoded)]

    def fingerprint(self) -> Array:
        """Tells this encoder from any other, whose vectors would mean nothing to the trained weights."""
        return self.tokens(["Ihre Erstattung ist unterwegs."])[0].vectors.mean(axis=0)

    def _states(self, ids: np.ndarray) -> list[Array]:
        """The embeddings, and then each layer's output."""
        word, place, segment = (
            self.weights[f"embeddings.{it}_embeddings.weight"] for it in ("word", "position", "token_type")
        )
        # Positions start again past the encoder's last, so that no part of a long sentence is cut off.
        states = [self._norm("embeddings", word[ids] + place[np.arange(ids.shape[1]) % len(place)] + segment[0])]
        for layer in (f"encoder.layer.{n}" for n in range(self.config["num_hidden_layers"])):
            attended = self._linear(f"{layer}.attention.output.dense", self._attend(layer, states[-1]))
            state = self._norm(f"{layer}.attention.output", states[-1] + attended)
            wide = self._linear(f"{layer}.intermediate.dense", state)
            wide *= 0.5 + 0.5 * np.tanh(wide * (0.7978846 + 0.0356774 * wide * wide))  # GELU
            states.append(self._norm(f"{layer}.output", state + self._linear(f"{layer}.output.dense", wide)))
        return states

    def _attend(self, layer: str, state: Array) -> Array:
        shape = (*state.shape[:2], self.config["num_attention_heads"], -1)
        query, key, value = (
            self._linear(f"{layer}.attention.self.{name}", state).reshape(shape).swapaxes(1, 2)
            for name in ("query", "key", "value")
        )
        attention = softmax(query @ key.swapaxes(2, 3) / query.shape[-1] ** 0.5)
        return (attention @ value).swapaxes(1, 2).reshape(state.shape)

    def _linear(self, name: str, state: Array) -> Array:
        rows = state.reshape(-1, state.shape[-1]) @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]
        return rows.reshape(*state.shape[:2], -1)

    def _norm(self, name: str, state: Array) -> Array:
        centred = state - state.mean(axis=-1, keepdims=True)
        scaled = centred / np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + self.config["layer_norm_eps"])
        return scaled * self.weights[f"{name}.LayerNorm.weight"] + self.weights[f"{name}.LayerNorm.bias"]
