"""Holding, capturing and passing on money, on the rail that the store uses."""

from cases.escrow.rails.base import HoldingRail
from cases.escrow.rails.sandbox import SandboxHolds
from cases.escrow.rails.stripe import StripeHolds
from cases.store import store_of
from sealing.policy import Policy

BY_NAME: dict[str, type[HoldingRail]] = {"sandbox": SandboxHolds, "stripe": StripeHolds}


def holding_rail_of(policy: Policy) -> HoldingRail:
    return BY_NAME[store_of(policy).rail](policy)
