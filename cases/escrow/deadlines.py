"""Fitting an agreement's deadlines into the life of a card's hold."""

from datetime import datetime, timedelta
from itertools import accumulate
from typing import Any

from cases.escrow.terms import Agreement


def spans(agreement: Agreement) -> list[timedelta]:
    """For the proof, its review, a dispute, and the review of that."""
    seconds = (agreement.proof_within, agreement.review_within, agreement.dispute_window, agreement.review_within)
    return [timedelta(seconds=each) for each in seconds]


def longest(agreement: Agreement) -> timedelta:
    return sum(spans(agreement), timedelta())


def schedule(agreement: Agreement, *, start: datetime, end: datetime) -> dict[str, Any]:
    """The deadlines of a hold that must be settled by `end`. If they do not fit, all shrink in proportion."""
    scale = min(1, max(end - start, timedelta()) / longest(agreement))
    proof_by, review_by, dispute_by, _ = (start + span * scale for span in accumulate(spans(agreement)))
    # The arbiter may use whatever time the card has left.
    return {
        "proof_by": proof_by,
        "review_by": review_by,
        "dispute_by": dispute_by,
        "settle_by": end,
        "shortened": scale < 1,
    }


def in_words(span: timedelta) -> str:
    minutes, seconds = divmod(int(span.total_seconds()), 60)
    parts = {"d": minutes // 1440, "h": minutes // 60 % 24, "min": minutes % 60, "s": seconds}
    return " ".join(f"{count} {unit}" for unit, count in parts.items() if count) or "0 s"
