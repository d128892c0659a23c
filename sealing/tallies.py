"""Balances and budgets: reserved on entering `permitted`, and given back only when no money moved."""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import F, Value
from django.db.models.functions import Greatest
from django.db.models.lookups import LessThanOrEqual

from sealing.checks.values import Draw, Reason, Verdict
from sealing.models import Action, Reservation, Tally, Workspace


def key_of(workspace: Workspace, name: str) -> str:
    return workspace.fingerprint(["tally", name])


def balances(draws: Iterable[Draw]) -> list[Draw]:
    """The draws that bind even what a person approves."""
    return [draw for draw in draws if draw.otherwise.verdict == Verdict.REFUSE]


def exceeded(workspace: Workspace, draws: Iterable[Draw]) -> list[Reason]:
    """What would fail now. Advice only, so that nobody is asked to approve it: `reserve` decides."""
    keyed = {key_of(workspace, draw.key): draw for draw in draws}
    totals = dict(Tally.objects.filter(key__in=keyed).values_list("key", "total_minor"))
    return [
        draw.otherwise
        for key, draw in keyed.items()
        if max(totals.get(key, 0), draw.floor_minor) + draw.amount_minor > draw.limit_minor
    ]


def reserve(workspace: Workspace, action_id: str, draws: Iterable[Draw]) -> Reason | None:
    """Make every draw, or none and say why."""
    keyed = dict(sorted((key_of(workspace, draw.key), draw) for draw in draws))
    if not keyed:
        return None
    with transaction.atomic():
        Tally.objects.bulk_create((Tally(key=key) for key in keyed), ignore_conflicts=True)
        for key, draw in keyed.items():
            total = Greatest(F("total_minor"), Value(draw.floor_minor)) + draw.amount_minor
            if not Tally.objects.filter(LessThanOrEqual(total, draw.limit_minor), key=key).update(total_minor=total):
                transaction.set_rollback(True)
                return draw.otherwise
        Reservation.objects.bulk_create(
            Reservation(action_id=action_id, tally_id=key, amount_minor=draw.amount_minor)
            for key, draw in keyed.items()
        )
    return None


def give_back(action: Action) -> None:
    _add(action, -1)


def take_again(action: Action) -> None:
    """The money moved after all. That is a fact, so no limit applies."""
    _add(action, +1)


def _add(action: Action, sign: int) -> None:
    for key, amount in Reservation.objects.filter(action=action).order_by("tally").values_list("tally", "amount_minor"):
        Tally.objects.filter(key=key).update(total_minor=F("total_minor") + sign * amount)
