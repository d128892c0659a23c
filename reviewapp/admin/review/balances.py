"""How much a record has left, for a refusal that says only that an amount is too high.

The refusal's own words are sealed, and `explain` must get the same ones again, so the figures are added here.
"""

from collections.abc import Mapping
from decimal import Decimal

from reviewapp import wording
from sealing.actions import reservations
from sealing.actions.records import Record
from sealing.checks import numbers
from sealing.checks.bounds import ABOVE_RECORD
from sealing.checks.values import Draw, Reason
from sealing.models import Tally, Workspace
from sealing.money import Money, digits


def spent(record: Record, workspace: Workspace) -> dict[str, int]:
    """What the gate's own actions have now drawn from each of the record's balances."""
    keys = {reservations.key_of(workspace, draw.key): draw.key for draw in _draws(record)}
    return {keys[tally.key]: tally.total_minor for tally in Tally.objects.filter(key__in=keys)}


def for_people(reason: Reason, record: Record, spent: Mapping[str, int] | None = None) -> Reason:
    """Without `spent`, it goes by the record alone."""
    shown = wording.for_people(reason)
    left = [(it.limit_minor - max(it.floor_minor, (spent or {}).get(it.key, 0)), it) for it in _draws(record)]
    short = [(count, draw) for count, draw in left if count < draw.amount_minor]
    if reason.code != ABOVE_RECORD or not short:
        return shown
    count, draw = min(short, key=lambda pair: pair[0])
    rest, whole = (_figure(each, draw, record.checks.money) for each in (max(count, 0), draw.limit_minor))
    return shown.model_copy(update={"detail": f"{shown.detail} Of {whole}, at most {rest} is left."})


def _draws(record: Record) -> list[Draw]:
    return [draw for draw in record.checks.draws if draw.otherwise.code == ABOVE_RECORD]


def _figure(count: int, draw: Draw, money: Money | None) -> str:
    """A draw is in the record's units, which show in how it counts the action's own amount."""
    number = Decimal(count).scaleb(-numbers.PLACES)
    if money and draw.amount_minor == numbers.as_count(money.major):
        return str(Money(amount_minor=int(number.scaleb(digits(money.currency) or 0)), currency=money.currency))
    if money and draw.amount_minor == numbers.as_count(Decimal(money.amount_minor)):
        return str(Money(amount_minor=int(number), currency=money.currency))
    return numbers.spell(number)
