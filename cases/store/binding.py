"""The keys of fences and balances, which every tool must spell the same way."""

from cases.store.facts import Facts, as_text, field_of
from sealing.checks.values import Draw, refuse

ABOVE_BALANCE = refuse("above_balance", "The amount is above what the payment has left, counting refunds in flight.")
ABOVE_CREDIT = refuse("above_balance", "The amount is above what the payment has left, counting store credit.")


def balance_draw(ref: str, amount_minor: int, *, paid_minor: int, floor_minor: int = 0) -> Draw:
    return Draw(
        key=payment_fence(ref),
        amount_minor=amount_minor,
        limit_minor=paid_minor,
        floor_minor=floor_minor,
        otherwise=ABOVE_BALANCE,
    )


def credit_draw(ref: str, amount_minor: int, *, limit_minor: int) -> Draw:
    return Draw(key=credit_key(ref), amount_minor=amount_minor, limit_minor=limit_minor, otherwise=ABOVE_CREDIT)


def credit_key(ref: str) -> str:
    """The store credit that counts against a payment. Its provider knows nothing of that."""
    return f"credit:{ref}"


def payment_fence(ref: str) -> str:
    return f"payment:{ref}"


def order_id(facts: Facts) -> str | None:
    return field_of(facts.case.raw.get("order"), "id", as_text)


def order_fence(facts: Facts) -> tuple[str, ...]:
    id = order_id(facts)
    return (fence_of_order(id),) if id else ()


def fence_of_order(id: str) -> str:
    return f"order:{id}"


class CannotBind(Exception):
    def __init__(self, code: str, detail: str, about: str = "", *, words: str = "") -> None:
        self.reason = refuse(code, detail, about, words=words)
