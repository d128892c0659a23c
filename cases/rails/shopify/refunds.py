"""Refunds and store credit, both through `refundCreate`: the one way to give either that takes an idempotency key."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from cases.models.orders import RemedyInput, TenderShare
from cases.rails.base import ListedRefund
from cases.rails.shopify import queries
from cases.rails.shopify.admin import Admin, Object, phrase, readable
from cases.rails.shopify.amounts import to_shopify
from cases.rails.shopify.orders import EMPTIED
from cases.rails.shopify.sending import refusal, send_once
from cases.rails.shopify.transactions import STORE_CREDIT, SUCCEEDED, Payout, action_of, effects_in, payouts_of
from sealing.money import Money
from sealing.states import State
from sealing.tools import Attempt, Outcome


@dataclass(frozen=True)
class ListedOrderRefund(ListedRefund):
    """Its `payment_ref` is the order's id."""

    tenders: list[TenderShare]  # empty for store credit


def request(action_id: str, input: RemedyInput, *, as_credit: bool, notify: bool) -> Object:
    order, currency = input["order_id"], input["currency"]
    tenders = [] if as_credit else [tender for tender in input["tenders"] if tender["amount_minor"]]
    sent: Object = {
        "orderId": order,
        "currency": currency,
        "note": action_id,
        "notify": notify,
        "refundLineItems": line_inputs(input) if is_itemised(input) else [],
        "transactions": [
            {
                "orderId": order,
                "parentId": tender["payment_ref"],
                "gateway": tender.get("rail_details", {}).get("gateway"),
                "kind": "REFUND",
                "amount": to_shopify(tender["amount_minor"], currency),
            }
            for tender in tenders
        ],
    }
    if input["shipping_minor"] and is_itemised(input):
        sent["shipping"] = {"fullRefund": True}  # this only marks it as refunded: the transactions say what is paid
    if as_credit:
        credit = {"amount": to_shopify(input["amount_minor"], currency), "currencyCode": currency}
        sent["refundMethods"] = [{"storeCreditRefund": {"amount": credit}}]
    return sent


def _owed(input: Object) -> dict[str, int]:
    """By `Payout.to`, what must succeed for the action to be done."""
    tenders = {tender["payment_ref"]: tender["amount_minor"] for tender in input["tenders"]}
    return tenders or {STORE_CREDIT: input["amount_minor"]}


def is_itemised(input: RemedyInput) -> bool:
    return not any(tender.get("rail_details", {}).get(EMPTIED) for tender in input["tenders"])


def line_inputs(input: RemedyInput) -> list[Object]:
    return [
        {"lineItemId": line["id"], "quantity": line["quantity"], "restockType": "NO_RESTOCK"} for line in input["lines"]
    ]


def send(admin: Admin, attempt: Attempt) -> Outcome:
    pays = attempt.request["transactions"] or "refundMethods" in attempt.request
    if not (pays and 0 < sum(_owed(attempt.input).values()) == attempt.input["amount_minor"]):
        # With no transactions, Shopify would mark the lines as refunded and pay nothing.
        return Outcome(State.FAILED, {"error": "the refund has no amount, or its tenders do not add up to it"})

    def read(data: Object) -> Outcome:
        refund, errors = data["refundCreate"]["refund"], data["refundCreate"]["userErrors"]
        if refund is None and errors:
            # A userError has no code, and "the first call is still running" is one too.
            return refusal(errors, certain=attempt.number == 1 and not _speaks_of_the_key(errors))
        if attempt.number > 1:
            # A repeat gets the first answer, with its old statuses. Keep the id, and let a look-up fetch today's.
            return Outcome(State.QUARANTINED, {"error": "Shopify may have replayed its first answer"}, refund["id"])
        return _outcome_of_attempt(admin, attempt, [refund])

    sent = {"input": attempt.request, "key": attempt.idempotency_key}
    return send_once(attempt, lambda: admin.send(queries.REFUND_CREATE, **sent), read)


def _speaks_of_the_key(errors: list[Object]) -> bool:
    """A proxy on the way may repeat even a first send."""
    said = " ".join(error["message"] for error in errors).lower()
    return any(words in said for words in ("idempoten", "in progress", "concurrent"))


@readable()
def find(admin: Admin, attempt: Attempt) -> Outcome | None:
    listed = admin.order(queries.REFUNDS, attempt.input["order_id"])["refunds"]
    ours = [each for each in listed if each["id"] == attempt.provider_ref or action_of(each) == attempt.action_id]
    if not ours and attempt.provider_ref:
        missing = "Shopify made this refund, and does not list it on the order. Look at the order in Shopify."
        return Outcome(State.QUARANTINED, provider_ref=attempt.provider_ref, attention=missing)
    return _outcome_of_attempt(admin, attempt, ours) if ours else None


def _outcome_of_attempt(admin: Admin, attempt: Attempt, refunds: list[Object]) -> Outcome:
    first, *_ = effects_in(admin, refunds)  # any other is a second effect, which `reconcile` reports
    return _outcome(first.refund, first.payouts, _owed(attempt.input), attempt.input["currency"])


def _outcome(refund: Object, payouts: list[Payout], owed: dict[str, int], currency: str) -> Outcome:
    paid = _by_tender([payout for payout in payouts if payout.status == SUCCEEDED])
    standing = _by_tender([payout for payout in payouts if not payout.failed])
    result = {
        "id": refund["id"],
        "amount_minor": sum(owed.values()),
        "paid_minor": paid.total(),
        "currency": currency,
        "transactions": [payout._asdict() for payout in payouts],
    }
    if payouts and all(payout.failed for payout in payouts):
        return Outcome(State.FAILED, result | {"error": "the payment provider did not pay the refund"}, refund["id"])
    if not payouts or standing - Counter(owed) or any(payout.currency != currency for payout in payouts):
        other = "Shopify has a refund in this action's name, but not with its amounts. Look at the order in Shopify."
        return Outcome(State.QUARANTINED, result, refund["id"], attention=other)
    if unpaid := Counter(owed) - standing:
        short, whole = (
            Money(amount_minor=amount, currency=currency) for amount in (unpaid.total(), sum(owed.values()))
        )
        partly = (
            f"Only part of this refund went through: {short} of {whole} was not paid, and the gate will not send it"
            f" again. Refund it in Shopify to the payment that failed, with {action_of(refund)} as the reason."
        )
        return Outcome(State.QUARANTINED, result, refund["id"], attention=partly, failed_parts=tuple(unpaid))
    return Outcome(State.DONE if paid == standing else State.PENDING, result, refund["id"])


def _by_tender(payouts: list[Payout]) -> Counter[str]:
    totals = Counter[str]()
    for payout in payouts:
        totals[payout.to] += payout.amount_minor
    return totals


@readable()
def listed(admin: Admin, since: datetime, until: datetime) -> list[ListedOrderRefund]:
    """Shopify lists refunds only by order, and a refund updates its order."""

    def in_period(refund: Object) -> bool:
        return since <= datetime.fromisoformat(refund["createdAt"]) <= until

    updated = admin.search(queries.SEARCH_REFUNDED, f"updated_at:>={phrase(f'{since.astimezone(UTC):%FT%TZ}')}")
    ids = [order["id"] for order in updated if any(map(in_period, order["refunds"]))]
    return [refund for id in ids for refund in _listed_on(admin, id) if since <= refund.at <= until]


def _listed_on(admin: Admin, order_id: str) -> Iterator[ListedOrderRefund]:
    for effect in effects_in(admin, admin.order(queries.REFUNDS, order_id)["refunds"]):
        refund, payouts = effect.refund, effect.payouts
        if asked := payouts_of(admin, refund):  # with none, it only put items back in stock
            owed, currency = _by_tender(asked), asked[0].currency
            yield ListedOrderRefund(
                action_id=action_of(refund),
                payment_ref=order_id,
                money=Money(amount_minor=owed.total(), currency=currency),
                outcome=_outcome(refund, payouts, owed, currency),
                at=datetime.fromisoformat(refund["createdAt"]),
                tenders=[{"payment_ref": to, "amount_minor": owed[to]} for to in owed if to != STORE_CREDIT],
            )
