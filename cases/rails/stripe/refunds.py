"""Refunds through Stripe. Each names a charge and an amount, and sends only what was sealed."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from cases.models.orders import RemedyInput
from cases.models.payments import Payment, RefundInput, SellerOptions
from cases.rails.base import ApiRequest, KnowsPayments, ListedRefund, RefundTerms
from cases.rails.orders import RefundsOrders
from cases.rails.stripe import charges, orders, permissions, sending
from cases.rails.stripe.account import Account
from cases.rails.stripe.amounts import Inexpressible, from_stripe, to_stripe
from cases.rails.stripe.refund_terms import refund_terms
from cases.rails.stripe.settings import settings_of
from cases.rails.stripe.times import period, time_of
from counterfoil.canonical import Json
from sealing.money import Money
from sealing.policy import Policy
from sealing.refusals import Unreadable
from sealing.states import State
from sealing.tools import Attempt, Outcome

# Any other status, null included, is a refund that exists and is not finished.
_ENDED = {"succeeded": State.DONE, "failed": State.FAILED, "canceled": State.FAILED}


class Stripe(KnowsPayments, RefundsOrders):
    # Half of the 24 hours for which Stripe keeps an idempotency key. After that, the same request would pay again.
    resend_within = timedelta(hours=12)

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy)
        self.settings = settings_of(policy)
        self.timeout = 2 * self.settings.timeout  # once to connect, and once for the answer

    def refund_request(self, action_id: str, input: RefundInput) -> ApiRequest:
        amount = to_stripe(Money.model_validate(input))
        chosen = {name: True for name in SellerOptions.__annotations__ if input.get(name)}
        return sending.request("/v1/refunds", action_id, charge=input["payment_ref"], amount=amount, **chosen)

    def refund(self, attempt: Attempt) -> Outcome:
        """POST the committed request once, under the action's idempotency key."""
        return sending.send(self.policy, attempt, outcome_of)

    def find_refund(self, attempt: Attempt) -> Outcome | None:
        return sending.look_up(attempt, self._find_refund)

    def _find_refund(self, attempt: Attempt) -> Outcome | None:
        account = Account(self.policy, attempt.workspace)
        if attempt.provider_ref:
            refund = account.get(f"/v1/refunds/{attempt.provider_ref}")
            return outcome_of(refund) if refund else None
        listed = account.each("/v1/refunds", charge=attempt.input["payment_ref"])
        ours = [refund for refund in listed if sending.action_of(refund) == attempt.action_id]
        sealed = Money.model_validate(attempt.input)
        if any(from_stripe(refund["amount"], refund["currency"]) != sealed for refund in ours):
            raise Unreadable("a refund at Stripe names this action, but has another amount")
        # If there are several, prefer one that did not fail.
        return min(map(outcome_of, ours), key=lambda outcome: outcome.state == State.FAILED, default=None)

    @property
    def order_timeout(self) -> timedelta:
        return 3 * self.timeout  # see `orders.parts_of`

    def order_refund_request(self, action_id: str, input: RemedyInput) -> Json:
        return {"refunds": [self.refund_request(action_id, refund) for refund in orders.refunds_in(input)]}

    def refund_order(self, attempt: Attempt) -> Outcome:
        return orders.parts_of(self, attempt).send(attempt)

    def find_order_refund(self, attempt: Attempt) -> Outcome | None:
        return orders.parts_of(self, attempt).find(attempt)

    def definition(self) -> Json:
        # `secret_key` is the name of the secret, and never its value.
        return {"rail": "stripe", "api_base": self.settings.api_base, "secret_key": self.settings.secret_key}

    def probe(self, workspace: str) -> list[str]:
        account = Account(self.policy, workspace)
        permissions.require(account, permissions.FOR_REFUNDS, feature="refunds")
        return [
            f"the key may not {permission}, so {drawback}"
            for permission, drawback in permissions.ADVISED.items()
            if not permissions.is_granted(account, permission)
        ]

    def objection_to(self, money: Money) -> str | None:
        try:
            to_stripe(money)
        except Inexpressible as error:
            return str(error)
        return None

    def is_payment_ref(self, text: str) -> bool:
        return bool(charges.PAYMENT_ID.fullmatch(text))

    def read_payment(self, workspace: str, ref: str) -> Payment:
        return charges.read_payment(Account(self.policy, workspace), ref, order_metadata=self.settings.order_metadata)

    def invoices_of(self, workspace: str, payment: Payment) -> list[str] | None:
        return charges.invoices_of(Account(self.policy, workspace), payment)

    def refund_terms(self, details: dict[str, Json]) -> RefundTerms:
        return refund_terms(details, self.settings) if details else RefundTerms()

    def list_refunds(self, workspace: str, since: datetime, until: datetime) -> Iterator[ListedRefund]:
        for refund in Account(self.policy, workspace).each("/v1/refunds", created=period(since, until)):
            yield ListedRefund(
                action_id=sending.action_of(refund),
                payment_ref=refund["charge"] or "",
                money=from_stripe(refund["amount"], refund["currency"]),
                outcome=outcome_of(refund),
                at=time_of(refund["created"]),
            )


def outcome_of(refund: dict[str, Json]) -> Outcome:
    result = {
        "id": refund["id"],
        "payment_ref": refund["charge"],
        **dict(from_stripe(refund["amount"], refund["currency"])),
        **{name: refund[name] for name in ("status", "pending_reason", "failure_reason") if refund.get(name)},
    }
    state = _ENDED.get(refund.get("status") or "", State.PENDING)
    return Outcome(state, result, provider_ref=refund["id"], attention=_attention_needed(refund))


def _attention_needed(refund: dict[str, Json]) -> str:
    if refund.get("status") == "pending" and refund.get("pending_reason") == "insufficient_funds":
        return "The Stripe balance is too low for this refund. It goes out once the balance is topped up."
    if refund.get("status") != "requires_action":
        return ""
    expires_at = ((refund.get("next_action") or {}).get("display_details") or {}).get("expires_at")
    deadline = f" by {time_of(expires_at):%Y-%m-%d}" if expires_at else ""
    return f"The payer must give Stripe their bank details{deadline}, or this refund fails. Make sure that they know."
