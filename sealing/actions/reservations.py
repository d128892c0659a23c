"""Balances and budgets. An action reserves its amount as it becomes `permitted`, and releases it if no money moved.

A `Tally` is the running total of one balance or budget. A `Draw` is what an action asks of it.
A budget with a rolling window is judged by its reservations in that window, under its tally's lock.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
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
    workspace: Workspace,
    action_id: str,
    draws: Iterable[Draw],
    *,
    at: datetime | None = None,
    unpermitted: Mapping[str, int] | None = None,
) -> Reason | None:
    """Reserve every draw, or reserve none and return why. `at` places it in rolling windows, and defaults to now.

    `unpermitted` is what earlier steps have just reserved, by draw, which a window's sum does not count yet.
    """
    asked = [(key_of(workspace, draw.key), draw) for draw in draws]
    # Everyone locks tallies in the order of their keys, so that no two transactions deadlock.
    keyed, at = dict(sorted(dict(asked).items())), at or timezone.now()
    if not keyed:
        return None
    with transaction.atomic():
        totals = _lock_tallies(keyed)
        for key, draw in asked:
            # The lock above guards a window: nobody else can reserve on it between this sum and our commit.
            if draw.within_seconds and _overdraws_window(
                key, draw, totals[key], at, (unpermitted or {}).get(draw.key, 0)
            ):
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


def reserve_together(
    workspace: Workspace, wanted: Mapping[str, Sequence[Draw]], *, at: datetime | None = None
) -> tuple[str, Reason] | None:
    """Reserve for all of these actions, in order, or for none. Returns the id of the one that fell short, and why."""
    if not any(wanted.values()):
        return None
    unpermitted = Counter[str]()
    with transaction.atomic():
        if len(wanted) > 1:
            _lock_tallies({key_of(workspace, draw.key) for draws in wanted.values() for draw in draws})
        for action_id, draws in wanted.items():
            if shortfall := reserve(workspace, action_id, draws, at=at, unpermitted=unpermitted):
                transaction.set_rollback(True)
                return action_id, shortfall
            unpermitted.update({draw.key: draw.amount_minor for draw in draws})
    return None


def release(action: Action, *, unsent: bool) -> None:
    """An unsent action also releases the spending that it learnt from its facts, which no recheck has confirmed."""
    if action.resolution_id:  # the later steps are about to release theirs
        lock_reserved(list(Action.objects.filter(resolution=action.resolution_id)))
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


def exceeded(workspace: Workspace, draws: Iterable[Draw], *, after: Iterable[Draw] = ()) -> list[Reason]:
    """The draws on balances that would fail now, so that nobody is asked to approve them. Only `reserve` decides.

    `after` are the draws of earlier steps, which are not reserved yet.
    """
    keyed = {key_of(workspace, draw.key): draw for draw in draws}
    totals = {tally.key: tally.total_minor for tally in _TALLIES.among(keyed)}
    for draw in after:
        key = key_of(workspace, draw.key)
        totals[key] = max(totals.get(key, 0), draw.floor_minor) + draw.amount_minor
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


def total_of(workspace: Workspace, name: str) -> int:
    tally = Tally.objects.filter(key=key_of(workspace, name)).first()
    return tally.total_minor if tally else 0


def key_of(workspace: Workspace, name: str) -> str:
    return workspace.fingerprint(["tally", name])


def _lock_tallies(keys: Collection[str]) -> dict[str, int]:
    """Returns their totals."""
    Tally.objects.bulk_create((Tally(key=key) for key in sorted(keys)), ignore_conflicts=True)
    tallies = Tally.objects.filter(key__in=keys).order_by("key").select_for_update()
    return dict(tallies.values_list("key", "total_minor"))


def _unfenced_balances(workspace: Workspace, checks: Judgement) -> list[str]:
    """A balance with a fence of the same name needs no record of requests: the fence has its own."""
    return [key_of(workspace, draw.key) for draw in balances(checks.draws) if draw.key not in checks.fences]


def _overdraws_window(key: str, draw: Draw, total_ever: int, at: datetime, unpermitted: int) -> bool:
    room = draw.limit_minor - draw.amount_minor
    if total_ever <= room:
        return False
    # The window has no end, since a rival that read the clock later may have reserved first.
    start = at - timedelta(seconds=draw.within_seconds or 0)
    held = Reservation.objects.filter(tally=key, drawn_at__gt=start, action__state__in=RESERVING)
    return held.aggregate(total=Sum("amount_minor", default=0))["total"] + unpermitted > room


def _add(reservation: Reservation, amount_minor: int) -> None:
    Tally.objects.filter(key=reservation.tally_id).update(total_minor=F("total_minor") + amount_minor)
