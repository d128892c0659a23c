"""A policy's limits: on sizes and times, on what runs alone, and on who may approve."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    model_validator,
)

from counterfoil.limits import KB, MB
from sealing.policy.tables import (
    Count,
    CurrencyCode,
    Duration,
    Flag,
    Table,
)


class Limits(Table):
    input_bytes: Annotated[Count, Field(ge=2)] = 16 * KB  # room for `{}`, which is all that an escalation sends
    output_bytes: Count = 1 * MB
    open_plans: Count = 3
    # Every record lists every receipt of its run, so a run cannot be endless.
    receipts_per_run: Count = 2000
    actions_per_run: Annotated[Count, Field(ge=2)] = 500  # room for a refused proposal and its escalation
    wait: Duration = timedelta(hours=24)
    # A permit can last long because the recheck guards it. One that is handed to a caller must not.
    permit: Duration = timedelta(hours=24)
    handed_permit: Duration = timedelta(minutes=15)
    report: Duration = timedelta(minutes=15)
    # How long, beyond the tool's own timeout, before a silent sender counts as dead.
    sender: Duration = timedelta(seconds=30)
    # The first pause before another look-up or recheck. It doubles each time, up to an hour.
    retry: Duration = timedelta(seconds=2)
    sends: Count = 5
    remember_rejections: Duration = timedelta(days=30)


class RollingBudget(Table):
    """How much, and how many actions, may run alone in any window of this length."""

    within: Duration
    per: Literal["workspace", "customer", "agent"] = "workspace"
    amount: Count | None = None
    count: Count | None = None

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        if self.amount is None and self.count is None:
            raise ValueError("give amount, count or both")
        if self.within.microseconds:
            raise ValueError("within: give whole seconds")
        return self


class Budget(Table):
    """What may run alone in one currency, in minor units. Days are UTC."""

    per_action: Count
    per_day: Count
    per_customer: Count | None = None
    per_agent: Count | None = None
    # Budgets are sealed into records, and a policy with no windows must seal the bytes that it always did.
    rolling: list[RollingBudget] = Field(default=[], exclude_if=lambda windows: not windows)

    @property
    def limits_each_customer(self) -> bool:
        return self.per_customer is not None or any(window.per == "customer" for window in self.rolling)


class ReviewerLimit(Table):
    tools: list[str] | None = None
    up_to: dict[CurrencyCode, Count] | None = None


class Review(Table):
    self_lowering: Flag = False
    second_factor: Flag = False
    two_people_above: dict[CurrencyCode, Count] = {}
    passkey_above: dict[CurrencyCode, Count] = {}
    limits: dict[str, ReviewerLimit] = {}  # by login; `default` is for everyone else
