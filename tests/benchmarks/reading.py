"""Checking a reply of 500 words with the default reader, in a run that has read two orders and made a refund."""

import random
from itertools import accumulate, cycle

from agents.reader.training.examples import written
from tests.agents.replies.world import in_shop, refund, shop
from tests.benchmarks.harness import medians_ms, report
from tests.benchmarks.languages import HELD_OUT

WORDS = 500
FACTS = ["The Lamp in order A1001 is $48.25, and the Desk is $210.40.", "I have refunded $20.00 to your card."]


def reply(seed):
    """Half of the held-out replies make a claim, which is far more than in a real reply."""
    held_out = [example.sentence for example in written([HELD_OUT / "en.txt"])]
    parts = FACTS + random.Random(seed).sample(held_out, 100)
    lengths = accumulate(len(part.split()) for part in parts)
    return " ".join(part for part, length in zip(parts, lengths, strict=True) if length - len(part.split()) < WORDS)


def main():
    policy, done = shop('tools.refund.risk = "irreversible"'), refund()
    replies = cycle([reply(seed) for seed in range(100)])
    (median,) = medians_ms(lambda: in_shop(next(replies), done, policy=policy), times=100)
    report(f"a reply of {WORDS} words: {median:.1f} ms at the median")
