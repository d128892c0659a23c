"""The gate's states, codes and names in a support lead's words."""

from reviewapp.wording.codes import USUAL_REASONS, reason
from reviewapp.wording.explanations import explained, explanation, faults, for_people, of_reason, refusal
from reviewapp.wording.labels import amounts, decider, field, gap, headline, names, plain, read, tender, with_amount
from reviewapp.wording.states import (
    AWAITING_CUSTOMER,
    CLOSED,
    CLOSING,
    RESEALED,
    RESOLUTION_STATES,
    STATES,
    Status,
    status,
    status_of,
    status_of_steps,
)

__all__ = [
    "AWAITING_CUSTOMER", "CLOSED", "CLOSING", "RESEALED", "RESOLUTION_STATES", "STATES", "USUAL_REASONS", "Status",
    "amounts", "decider", "explained", "explanation", "faults", "field", "for_people", "gap", "headline", "names",
    "of_reason", "plain", "read", "reason", "refusal", "status", "status_of", "status_of_steps", "tender",
    "with_amount",
]  # fmt: skip
