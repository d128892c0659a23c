"""What a rail must implement to give back on an order, and to be the source of orders."""

from abc import abstractmethod
from datetime import timedelta

from cases.models.orders import CancellationInput, Customer, OrderInBrief, RemedyInput, ShopOrder
from cases.rails.base import Rail
from counterfoil.canonical import Json
from sealing.refusals import Unavailable
from sealing.tools import Attempt, Outcome


class NoSuchOrder(Unavailable):
    """Also for another customer's order: the two must look alike."""

    def __init__(self) -> None:
        super().__init__("the shop shows no such order of this customer's; it may be too old for the app to see")


class RefundsOrders(Rail):
    """The rules for FAILED and for look-ups are those of `Rail`. A refund is DONE only once every tender is paid."""

    @property
    def order_timeout(self) -> timedelta:
        """The longest that one sending can take, with all its calls."""
        return self.timeout

    def order_refund_request(self, action_id: str, input: RemedyInput) -> Json:
        """Pure. The result is committed before the first send, and becomes `attempt.request`."""
        return input

    @abstractmethod
    def refund_order(self, attempt: Attempt) -> Outcome: ...

    @abstractmethod
    def find_order_refund(self, attempt: Attempt) -> Outcome | None: ...


class KnowsOrders(RefundsOrders):
    """A shop whose own records, and not the posted case, say what was ordered, paid and given back.

    Store credit is sent and looked up like a refund, with a request of its own. A cancellation is never resent.
    """

    @abstractmethod
    def read_order(self, workspace: str, order_id: str) -> ShopOrder:
        """By its id or its name. Raises Unavailable, or NoSuchOrder if the shop has none or hides it."""

    @abstractmethod
    def orders_of(self, workspace: str, customer: Customer) -> list[OrderInBrief]:
        """The newest first. Raises Unavailable."""

    @abstractmethod
    def credit_request(self, action_id: str, input: RemedyInput) -> Json: ...

    @abstractmethod
    def cancellation_request(self, action_id: str, input: CancellationInput) -> Json: ...

    @abstractmethod
    def cancel_order(self, attempt: Attempt) -> Outcome: ...

    @abstractmethod
    def find_cancellation(self, attempt: Attempt) -> Outcome | None: ...
