"""Which examples and which pretrained model each of the two readers is made from."""

import random
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from agents.reader import english, network
from agents.reader.encoder import Encoder
from agents.reader.english import Vocabulary
from agents.reader.network import Array
from agents.reader.training import examples
from agents.reader.training.examples import Example
from agents.reader.training.fitting import fit

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
DIMENSIONS = 96


@dataclass(frozen=True)
class Corpus:
    english: list[Example]  # written for the purpose
    foreign: list[Example]
    recorded: list[Example]  # from public conversations, all in English


def corpus(written: Path, transcripts: Path) -> Corpus:
    runs = (
        run for name in ("services", "retail", "airline") for run in examples.runs_in(transcripts / f"{name}.jsonl.gz")
    )
    recorded = examples.recorded((run for run in runs if not examples.is_held_out(run)), written / "recorded.tsv")
    files = set(written.glob("examples/*/*.txt"))
    own = {path for path in files if path.parent.name == "en"}
    # The sentences that the tests rely on count several times, so that training again keeps them.
    kept = list(examples.written(path for path in own if path.stem == "regressions"))
    return Corpus([*examples.written(own), *kept * 4], list(examples.written(files - own)), list(recorded))


def train_english(corpus: Corpus, out: Path, *, seed: int, epochs: int = 14) -> None:
    words, vectors = _word_vectors(_texts([*corpus.english, *corpus.recorded]))
    joined = _joined(corpus.english, random.Random(seed))
    texts = _texts([*corpus.english, *corpus.recorded, *joined])
    tokens = dict(zip(texts, Vocabulary(words, vectors).tokens(texts), strict=True))

    def draw(rng: random.Random) -> list[Example]:
        # Most recorded sentences claim nothing, so each epoch sees half of those.
        recorded = [it for it in corpus.recorded if it.claims or rng.random() < 0.5]
        return [*corpus.english, *recorded, *rng.sample(joined, len(corpus.english) // 4)]

    table: dict[str, np.ndarray] = {"words": np.frombuffer("\n".join(words).encode(), np.uint8), "vectors": vectors}
    network.save(out, fit(draw, tokens, epochs=epochs, seed=seed) | table)


def train_multilingual(corpus: Corpus, encoder: Encoder, out: Path, *, seed: int, epochs: int = 9) -> None:
    sample = random.Random(seed)
    borrowed = [
        *dict.fromkeys(corpus.english),
        *(it for it in corpus.recorded if sample.random() < (0.5 if it.claims else 0.15)),
    ]
    texts = _texts([*corpus.foreign, *borrowed])
    tokens: dict[str, network.Tokens] = {}
    for part in (texts[at : at + 4000] for at in range(0, len(texts), 4000)):  # in half precision, to fit in memory
        tokens |= {
            text: replace(it, vectors=it.vectors.astype(np.float16))
            for text, it in zip(part, encoder.tokens(part), strict=True)
        }

    def draw(rng: random.Random) -> list[Example]:
        return [*corpus.foreign, *(it for it in borrowed if rng.random() < 0.3)]

    network.save(out, fit(draw, tokens, epochs=epochs, seed=seed) | {"fingerprint": encoder.fingerprint()})


def _joined(examples: list[Example], rng: random.Random) -> list[Example]:
    """Pairs of sentences run together, so that a claim is not lost beside a denial, a condition or a question."""
    found = []
    for _ in range(3 * len(examples)):
        first, second = rng.sample(examples, 2)
        link = rng.choice(["; ", ", ", " ", ". ", ", and ", " and ", ", but ", " - "])
        text = first.sentence.rstrip(".!") + (" " if first.sentence.endswith("?") else link) + second.sentence
        found.append(Example(text, first.claims + second.claims))
    return found


def _texts(examples: Iterable[Example]) -> list[str]:
    return sorted({example.sentence for example in examples}, key=lambda text: (len(text), text))


def _word_vectors(texts: list[str]) -> tuple[list[str], Array]:
    """The encoder's own words and the examples' common ones, each encoded alone, along their principal components."""
    encoder = Encoder(ENGLISH_ENCODER)
    counts = Counter(piece for text in texts for piece in english.pieces(text))
    own = {word for word in encoder.tokenizer.get_vocab() if word.isascii() and word.isalpha()}
    words = sorted(own | {word for word, count in counts.items() if count > 1})
    vectors = np.array([it.vectors[1:-1].mean(axis=0) for it in encoder.tokens(words, layers=(0, 6))])
    vectors = (vectors - vectors.mean(axis=0)) / (vectors.std(axis=0) + 0.05)
    # Weighted towards the words of support chats, or the components would mostly tell names and places apart.
    weighted = vectors * np.log([2 + 10 * counts[word] for word in words], dtype=np.float32)[:, None]
    reduced = vectors @ np.linalg.eigh(weighted.T @ weighted)[1][:, -DIMENSIONS:]
    return words, reduced / reduced.std()
