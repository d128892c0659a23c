"""What a rail must implement to give back on an order, and to be the source of orders."""

from abc import abstractmethod

from cases.models.orders import CancellationInput, Customer, OrderInBrief, RemedyInput, ShopOrder
from cases.rails.base import Rail
from counterfoil.canonical import Json
from sealing.tools import Attempt, Outcome


class RefundsOrders(Rail):
    """The rules for FAILED and for look-ups are those of `Rail`. A refund is DONE only once every tender is paid."""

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
        """By its id or its name. Raises Unavailable, also if the shop shows no such order, which may only be hidden."""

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
