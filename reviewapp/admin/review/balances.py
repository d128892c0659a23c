"""How much a record or a payment has left, for a refusal that says only that an amount is too high.

The refusal's own words are sealed, and `explain` must get the same ones again, so the figures are added here.
"""

from collections.abc import Mapping
from decimal import Decimal

from cases.store.binding import ABOVE_BALANCE, payment_fence
from cases.store.facts import Facts, as_minor, as_text, field_of, payments_in
from reviewapp import wording
from sealing.actions import reservations
from sealing.actions.records import Record, record_of
from sealing.checks import numbers
from sealing.checks.bounds import ABOVE_RECORD
from sealing.checks.values import Draw, Reason, RunHistory
from sealing.effects.recheck import sealed_history
from sealing.models import Action, Tally, Workspace
from sealing.money import Money, digits
from sealing.runs.history import RunEvents


def spent(record: Record, workspace: Workspace, history: RunHistory) -> dict[str, int]:
    """What is now known to be gone from each of the record's balances. `history` is the one that it sealed."""
    keys = {reservations.key_of(workspace, draw.key): draw.key for draw in _draws(record)}
    drawn = {keys[tally.key]: tally.total_minor for tally in Tally.objects.filter(key__in=keys)}
    for payment in payments_in(Facts(history).case.raw):  # a draw leaves out what the provider says was refunded
        key = payment_fence(field_of(payment, "payment_ref", as_text) or "")
        drawn[key] = max(drawn.get(key, 0), field_of(payment, "refunded_minor", as_minor) or 0)
    return drawn


def for_people(reason: Reason, record: Record, spent: Mapping[str, int] | None = None) -> Reason:
    """Without `spent`, it goes by the record alone."""
    shown = wording.for_people(reason)
    draws = [draw for draw in _draws(record) if _kind(draw.otherwise) == _kind(reason)]
    left = [(it.limit_minor - max(it.floor_minor, (spent or {}).get(it.key, 0)), it) for it in draws]
    short = [(count, draw) for count, draw in left if count < draw.amount_minor]
    if not short:
        return shown
    count, draw = min(short, key=lambda pair: pair[0])
    rest, whole = (_figure(each, draw, record.checks.money) for each in (max(count, 0), draw.limit_minor))
    return shown.model_copy(update={"detail": f"{shown.detail} Of {whole}, at most {rest} is left."})


def told(reason: Reason, refused: Action) -> str:
    """For the reviewer whose amendment has just been refused."""
    record = record_of(refused)
    gone = spent(record, refused.workspace, sealed_history(RunEvents(refused.run), record))
    return for_people(reason, record, gone).detail


def _draws(record: Record) -> list[Draw]:
    return [draw for draw in record.checks.draws if _kind(draw.otherwise)]


def _kind(reason: Reason) -> str:
    """Empty unless it gets figures. Other balances share a payment's code, and some of those count units."""
    is_of_payment = (reason.code, reason.detail) == (ABOVE_BALANCE.code, ABOVE_BALANCE.detail)
    return reason.code if is_of_payment or reason.code == ABOVE_RECORD else ""


def _figure(count: int, draw: Draw, money: Money | None) -> str:
    """A draw is in the record's units, which show in how it counts the action's own amount."""
    if money and draw.otherwise.code == ABOVE_BALANCE.code:
        return str(Money(amount_minor=count, currency=money.currency))
    number = Decimal(count).scaleb(-numbers.PLACES)
    if money and draw.amount_minor == numbers.as_count(money.major):
        return str(Money(amount_minor=int(number.scaleb(digits(money.currency) or 0)), currency=money.currency))
    if money and draw.amount_minor == numbers.as_count(Decimal(money.amount_minor)):
        return str(Money(amount_minor=int(number), currency=money.currency))
    return numbers.spell(number)
