"""What escrow needs of a rail, beyond refunds."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from cases.escrow.states import Step
from counterfoil.canonical import Json
from sealing.money import Money
from sealing.policy import Policy
from sealing.tools import Attempt, Outcome


@dataclass(frozen=True)
class Listed:
    """A capture or transfer in the provider's own books."""

    step: Step
    action_id: str  # empty if it names none
    guard: str
    outcome: Outcome
    money: Money
    at: datetime
    input: dict[str, Json]  # what a look-up needs: the `hold`, or the `account`


class HoldingRail(ABC):
    """An authorization's result has the hold's `id`, the `charge` to refund, and `capture_before` where it is known."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy

    def request(self, step: Step, action_id: str, input: dict[str, Json]) -> Json:
        sent = ("payment_method", "hold", "account", "amount_minor", "currency", "guard")
        return {name: input[name] for name in sent if name in input}

    @abstractmethod
    def send(self, step: Step, attempt: Attempt) -> Outcome: ...

    @abstractmethod
    def find(self, step: Step, attempt: Attempt) -> Outcome | None: ...

    @abstractmethod
    def listed(self, workspace: str, since: datetime, until: datetime) -> Iterator[Listed]: ...
