"""Balances and budgets. An action reserves its amount as it becomes `permitted`, and releases it if no money moved.

A `Tally` is the running total of one balance or budget. A `Draw` is what an action asks of it.
A budget with a rolling window is judged by its reservations in that window, under its tally's lock.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F, Sum
from django.utils import timezone

from ledger.queries import Query, listed
from sealing.checks.values import Draw, Judgement, Reason, Verdict
from sealing.models import Action, BalanceRequest, Reservation, Tally, Workspace
from sealing.states import RESERVING

_TALLIES = Query(lambda keys: Tally.objects.filter(key__in=listed(keys)))


def reserve(
    workspace: Workspace, action_id: str, draws: Iterable[Draw], *, at: datetime | None = None
) -> Reason | None:
    """Reserve every draw, or reserve none and return why. `at` places it in rolling windows, and defaults to now."""
    asked = [(key_of(workspace, draw.key), draw) for draw in draws]
    # Everyone locks tallies in the order of their keys, so that no two transactions deadlock.
    keyed, at = dict(sorted(dict(asked).items())), at or timezone.now()
    if not keyed:
        return None
    with transaction.atomic():
        Tally.objects.bulk_create((Tally(key=key) for key in keyed), ignore_conflicts=True)
        tallies = Tally.objects.filter(key__in=keyed).order_by("key").select_for_update()
        totals = dict(tallies.values_list("key", "total_minor"))
        for key, draw in asked:
            # The lock above guards a window: nobody else can reserve on it between this sum and our commit.
            if draw.within_seconds and _overdraws_window(key, draw, totals[key], at):
                transaction.set_rollback(True)
                return draw.otherwise
        for key, draw in keyed.items():
            # Spending that the facts show and the tally lacks, such as a refund that a posted case reports.
            learnt = max(0, draw.floor_minor - totals[key])
            added = learnt + draw.amount_minor
            # This UPDATE guards the balance: it matches only while the new total is within the limit.
            within_limit = {} if draw.within_seconds else {"total_minor__lte": draw.limit_minor - added}
            if not Tally.objects.filter(key=key, **within_limit).update(total_minor=F("total_minor") + added):
                transaction.set_rollback(True)
                return draw.otherwise
            Reservation.objects.create(
                action_id=action_id,
                tally_id=key,
                amount_minor=draw.amount_minor,
                learnt_minor=learnt,
                drawn_at=at if draw.within_seconds else None,
            )
    return None


def release(action: Action, *, unsent: bool) -> None:
    """An unsent action also releases the spending that it learnt from its facts, which no recheck has confirmed."""
    for reservation in Reservation.objects.filter(action=action).order_by("tally"):
        _add(reservation, -reservation.amount_minor - (reservation.learnt_minor if unsent else 0))


def reinstate(action: Action) -> None:
    """An action that had failed moved its money after all. That is a fact, so no limit applies."""
    for reservation in Reservation.objects.filter(action=action).order_by("tally"):
        _add(reservation, reservation.amount_minor)


def lock_reserved(actions: list[Action]) -> None:
    """Lock these actions' tallies in the order of their keys, before several of them release in one transaction."""
    reserved = Reservation.objects.filter(action__in=actions).values("tally")
    list(Tally.objects.filter(key__in=reserved).order_by("key").select_for_update())


def balances(draws: Iterable[Draw]) -> list[Draw]:
    """The draws on balances, which bind even what a person approves. A budget binds only what runs alone."""
    return [draw for draw in draws if draw.otherwise.verdict == Verdict.REFUSE]


def exceeded(workspace: Workspace, draws: Iterable[Draw]) -> list[Reason]:
    """The draws on balances that would fail now, so that nobody is asked to approve them. Only `reserve` decides."""
    keyed = {key_of(workspace, draw.key): draw for draw in draws}
    totals = {tally.key: tally.total_minor for tally in _TALLIES.among(keyed)}
    return [
        draw.otherwise
        for key, draw in keyed.items()
        if max(totals.get(key, 0), draw.floor_minor) + draw.amount_minor > draw.limit_minor
    ]


def note_request(workspace: Workspace, action_id: str, checks: Judgement) -> None:
    """Record which balances an action asked for, so that `requesters` finds it whether or not it reserves them."""
    keys = _unfenced_balances(workspace, checks)
    BalanceRequest.objects.bulk_create(BalanceRequest(key=key, action_id=action_id) for key in keys)


def requesters(workspace: Workspace, action_id: str, checks: Judgement) -> list[Action]:
    """The other actions, in any run, that have asked for part of this one's balances."""
    if not (keys := _unfenced_balances(workspace, checks)):
        return []
    requests = BalanceRequest.objects.filter(key__in=keys).values("action")
    return list(Action.objects.filter(id__in=requests).exclude(id=action_id).order_by("id"))


def key_of(workspace: Workspace, name: str) -> str:
    return workspace.fingerprint(["tally", name])


def _unfenced_balances(workspace: Workspace, checks: Judgement) -> list[str]:
    """A balance with a fence of the same name needs no record of requests: the fence has its own."""
    return [key_of(workspace, draw.key) for draw in balances(checks.draws) if draw.key not in checks.fences]


def _overdraws_window(key: str, draw: Draw, total_ever: int, at: datetime) -> bool:
    room = draw.limit_minor - draw.amount_minor
    if total_ever <= room:
        return False
    # The window has no end, since a rival that read the clock later may have reserved first.
    start = at - timedelta(seconds=draw.within_seconds or 0)
    held = Reservation.objects.filter(tally=key, drawn_at__gt=start, action__state__in=RESERVING)
    return held.aggregate(total=Sum("amount_minor", default=0))["total"] > room


def _add(reservation: Reservation, amount_minor: int) -> None:
    Tally.objects.filter(key=reservation.tally_id).update(total_minor=F("total_minor") + amount_minor)
