"""A refund of an order at Stripe: one refund for each tender, each under an idempotency key of its own."""

import time
from collections.abc import Callable
from typing import cast

from cases.models.orders import RemedyInput
from cases.models.payments import RefundInput, SellerOptions
from cases.rails.base import Rail
from cases.rails.parts import Part, Parts
from counterfoil.canonical import Json
from sealing.money import Money
from sealing.refusals import Unavailable
from sealing.tools import Attempt, Outcome


def refunds_in(input: RemedyInput) -> list[RefundInput]:
    """Each tender's share, as the refund of one payment."""
    return [
        cast(
            RefundInput,
            {key: share.get(key) for key in ("payment_ref", "amount_minor", "destination")}
            | {
                key: value
                for key, value in share.get("rail_details", {}).items()
                if key in SellerOptions.__annotations__
            }
            | {"currency": input["currency"]},
        )
        for share in input["tenders"]
    ]


def parts_of(rail: Rail, attempt: Attempt) -> Parts:
    last_start = time.monotonic() + 2 * rail.timeout.total_seconds()

    def in_time(call: Callable[[Attempt], Json]) -> Callable[[Attempt], Json]:
        """A sender must be over within `order_timeout`, however many tenders there are. A resend does the rest."""

        def timed(part: Attempt) -> Outcome | None:
            if time.monotonic() > last_start:
                raise Unavailable("Stripe was too slow over the earlier tenders for this one to be begun")
            return cast(Outcome | None, call(part))

        return timed

    refunds = zip(refunds_in(cast(RemedyInput, attempt.input)), attempt.request["refunds"], strict=True)
    calls = in_time(rail.refund), in_time(rail.find_refund)
    return Parts(
        [Part(f"{Money.model_validate(one)} to {one['payment_ref']}", dict(one), post, *calls) for one, post in refunds]
    )
