"""What a refund needs of a rail."""

from abc import ABC, abstractmethod
from datetime import timedelta

from counterfoil.canonical import Json
from sealing.policy import Policy
from sealing.tools import Attempt, Outcome


class Rail(ABC):
    timeout = timedelta(seconds=10)
    resend_within: timedelta | None = None

    def __init__(self, policy: Policy) -> None:
        self.policy = policy

    @abstractmethod
    def definition(self) -> Json:
        """Which provider and account. It is sealed with each action."""

    def refund_request(self, action_id: str, input: dict[str, Json]) -> Json:
        return input

    @abstractmethod
    def refund(self, attempt: Attempt) -> Outcome: ...

    @abstractmethod
    def find_refund(self, attempt: Attempt) -> Outcome | None: ...
