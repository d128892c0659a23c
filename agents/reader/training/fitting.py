"""Fitting the network of `network.py` to examples. One seed gives the same weights on the same machine."""

import random
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from agents.reader.labels import ACTS, KINDS, Kind
from agents.reader.network import BUCKETS, Tokens
from agents.reader.training.examples import Example, Labels

WIDTH, SPELLING = 128, 32
BATCH, RATE, PUSH = 64, 4e-3, 0.6
# Some labels are wrong. This bounds what one can cost.
NOISE = 0.001
_NOTHING = frozenset((Kind.NOTHING, act) for act in ACTS)


class Model(nn.Module):
    def __init__(self, dimensions: int) -> None:
        super().__init__()
        self.spelling = nn.Embedding(BUCKETS, SPELLING)
        nn.init.zeros_(self.spelling.weight)
        self.embed = nn.Linear(dimensions + SPELLING, WIDTH)
        self.ahead, self.behind = (nn.LSTM(WIDTH, WIDTH, batch_first=True) for _ in range(2))
        self.mix = nn.Linear(3 * WIDTH, WIDTH)
        self.kind, self.act = nn.Linear(WIDTH, len(KINDS)), nn.Linear(WIDTH, len(ACTS))
        self.whole = nn.Linear(2 * WIDTH, len(KINDS))
        self.kind.bias.data[KINDS.index(Kind.NOTHING)] = 4
        self.dropout = nn.Dropout(0.15)

    def tokens(self, sentences: Sequence[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
        """By sentence and place, each token's vector, and whether there is a token or only padding."""
        vectors, spelling = (torch.cat(part) for part in zip(*sentences, strict=True))
        lengths = torch.tensor([len(each) for each, _ in sentences])
        # Hiding one half of a token or the other teaches it to read unknown words, and misspelt ones.
        vectors = vectors.float() * (torch.rand(len(vectors), 1) > 0.05)
        spelled = (self.spelling(spelling) * (torch.rand(*spelling.shape, 1) > 0.2)).sum(1) / 0.8
        spelled = spelled * (torch.rand(len(vectors), 1) > 0.15)
        own = self.dropout(torch.tanh(self.embed(torch.cat([vectors, spelled], 1))))
        real = torch.arange(int(lengths.max())) < lengths[:, None]
        return own.new_zeros(*real.shape, WIDTH).masked_scatter(real[..., None], own), real

    def forward(self, own: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        """The odds of each pair of a kind and an act at each token; and, to guide training, each kind's score."""
        # Each sentence is reversed within its own length, so that the padding stays behind it.
        reverse = torch.arange(len(own))[:, None], real.sum(1, keepdim=True) - 1 - torch.arange(own.shape[1])
        around = torch.cat([self.ahead(own)[0], self.behind(own[reverse])[0][reverse]], 2)
        whole = self.whole(self.dropout(around.masked_fill(~real[..., None], -1).amax(1)))
        mixed = self.mix(torch.cat([own, self.dropout(around)], 2)).relu()
        kinds, acts = self.kind(mixed).softmax(2) * real[..., None], self.act(mixed).softmax(2)
        return (kinds[..., None] * acts[..., None, :]).flatten(2), whole


def fit(
    draw: Callable[[random.Random], list[Example]], tokens: dict[str, Tokens], *, epochs: int, seed: int
) -> dict[str, np.ndarray]:
    """`draw` gives the examples of one epoch, and `tokens` has each of their sentences."""
    torch.manual_seed(seed)
    rng = random.Random(seed)
    inputs = {text: (torch.from_numpy(it.vectors), torch.from_numpy(it.spelling)) for text, it in tokens.items()}
    model = Model(next(iter(tokens.values())).vectors.shape[1])
    batches = [batch for _ in range(epochs) for batch in _batches(draw(rng), rng)]
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, total_steps=len(batches), pct_start=0.1)
    for step, batch in enumerate(batches):
        optimizer.zero_grad()
        # At first every claim looks unlikely, and none may be taken for noise.
        floor = 1e-5 + NOISE * min(1, 3 * step / len(batches)) ** 4
        own, real = model.tokens([inputs[example.sentence] for example in batch])
        own.retain_grad()
        _loss(batch, *model(own, real), floor=floor).backward(retain_graph=True)
        # Adversarial training: it must also be right once its input is pushed in the worst direction.
        push = PUSH * nn.functional.normalize(own.grad.flatten(1)).view_as(own)
        _loss(batch, *model(own + push, real), floor=floor).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()
    return {name: array.numpy() for name, array in model.state_dict().items() if not name.startswith("whole")}


def _batches(examples: list[Example], rng: random.Random) -> Iterator[list[Example]]:
    """Of about one length each, which wastes little on padding."""
    ordered = sorted(examples, key=lambda it: len(it.sentence) * rng.uniform(0.7, 1.3))
    starts = list(range(0, len(ordered), BATCH))
    rng.shuffle(starts)
    return (ordered[start : start + BATCH] for start in starts)


def _loss(batch: list[Example], pairs: Tensor, whole: Tensor, *, floor: float) -> Tensor:
    """Each claim must be likely at some token, and no other at any."""
    labels = [_mask(frozenset().union(*example.claims)) for example in batch]
    others = 1 - torch.stack(labels) - _mask(_NOTHING)
    loss = -((1 - pairs.amax(1) + floor).log() * others).sum()
    if claims := [(row, _mask(claim)) for row, example in enumerate(batch) for claim in example.claims]:
        rows, masks = zip(*claims, strict=True)
        loss -= ((pairs[list(rows)] @ torch.stack(masks)[..., None]).amax((1, 2)) + floor).log().sum()
    kinds = torch.stack(labels).view(len(batch), len(KINDS), -1).amax(2)
    return (loss + nn.functional.binary_cross_entropy_with_logits(whole, kinds, reduction="sum")) / BATCH


@cache
def _mask(labels: Labels) -> Tensor:
    return torch.tensor([float((kind, act) in labels) for kind in KINDS for act in ACTS])
