"""The rail. Each method opens the shop and hands over to the module for its job."""

from datetime import datetime, timedelta

from cases.models.orders import CancellationInput, Customer, OrderInBrief, RemedyInput, ShopOrder
from cases.rails.orders import KnowsOrders
from cases.rails.shopify import cancelling, orders, queries, refunds, suggestions
from cases.rails.shopify.admin import Admin, readable
from cases.rails.shopify.settings import settings_of
from counterfoil.canonical import Json
from sealing.policy import Policy
from sealing.refusals import Unavailable
from sealing.states import State
from sealing.tools import Attempt, Outcome

_NEEDED_SCOPES = ("read_orders", "write_orders", "read_customers")


class Shopify(KnowsOrders):
    # Half of the 24 hours for which Shopify keeps an idempotency key. After that, the same request would pay again.
    resend_within = timedelta(hours=12)

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy)
        self.settings = settings_of(policy)
        self.timeout = 2 * self.settings.timeout  # once for a token, and once for the mutation

    def definition(self) -> Json:
        # It has the names of secrets, and never their values.
        return {"rail": "shopify", **self.settings.model_dump(exclude={"timeout", "webhook_secret"})}

    def read_order(self, workspace: str, order_id: str) -> ShopOrder:
        return orders.read_order(self._admin(workspace), order_id)

    def orders_of(self, workspace: str, customer: Customer) -> list[OrderInBrief]:
        return orders.orders_of(self._admin(workspace), customer)

    def order_refund_request(self, action_id: str, input: RemedyInput) -> Json:
        return refunds.request(action_id, input, as_credit=False, notify=self.settings.notify)

    def credit_request(self, action_id: str, input: RemedyInput) -> Json:
        return refunds.request(action_id, input, as_credit=True, notify=self.settings.notify)

    def disagreement(self, workspace: str, input: RemedyInput, *, as_credit: bool) -> str | None:
        return suggestions.disagreement(self._admin(workspace), input, as_credit=as_credit)

    def refund_order(self, attempt: Attempt) -> Outcome:
        return refunds.send(self._admin(attempt.workspace), attempt)

    def find_order_refund(self, attempt: Attempt) -> Outcome | None:
        return refunds.find(self._admin(attempt.workspace), attempt)

    def cancellation_request(self, action_id: str, input: CancellationInput) -> Json:
        settings = self.settings
        return {"id": input["order_id"], "note": action_id, "restock": settings.restock, "notify": settings.notify}

    def cancel_order(self, attempt: Attempt) -> Outcome:
        return cancelling.send(self._admin(attempt.workspace), attempt)

    def find_cancellation(self, attempt: Attempt) -> Outcome | None:
        return cancelling.find(self._admin(attempt.workspace), attempt)

    def refund(self, attempt: Attempt) -> Outcome:
        return Outcome(State.FAILED, {"error": "Shopify refunds an order's lines, and not a payment: use refund_items"})

    def find_refund(self, attempt: Attempt) -> None:
        return None

    def list_refunds(self, workspace: str, since: datetime, until: datetime) -> list[refunds.ListedOrderRefund]:
        return refunds.listed(self._admin(workspace), since, until)

    def probe(self, workspace: str) -> list[str]:
        admin = self._admin(workspace)
        with readable():
            scopes = {scope["handle"] for scope in admin.read(queries.SCOPES)["currentAppInstallation"]["accessScopes"]}
            scopes |= {scope.replace("write_", "read_", 1) for scope in scopes}  # who may write may read
            if lacking := [scope for scope in _NEEDED_SCOPES if scope not in scopes]:
                raise Unavailable(f"the Shopify app needs the scopes {', '.join(lacking)}")
            # An order's e-mail address is protected data, which the scopes alone do not open.
            admin.read(queries.SEARCH_BRIEFS, query="")
        if "read_all_orders" in scopes:
            return []
        return ["the Shopify app lacks the scope read_all_orders, so an order over 60 days old cannot be read"]

    def _admin(self, workspace: str) -> Admin:
        return Admin(self.settings, workspace)
