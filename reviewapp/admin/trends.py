"""Home's charts of the last 30 days: money paid, held and refused, review times, gaps and reasons."""

from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field
from datetime import date, timedelta
from statistics import median_low
from typing import Any

from django.core.cache import cache
from django.db.models import Count, FloatField, Q, QuerySet, Sum, TextField
from django.db.models.functions import Cast, Left
from django.utils import timezone

from cases.helpdesk.settings import POST
from cases.rails.holds import Step
from reviewapp import wording
from reviewapp.admin.scoped import intact
from reviewapp.finance import INCOMING, MOVES_MONEY, Period, credit_tools
from sealing.checks.values import Gap
from sealing.models import Action
from sealing.money import Money
from sealing.states import IN_DOUBT, RESERVING, State
from sealing.workspaces.actors import Actor

DAYS = 30
# Gaps and reasons are in sealed records, which are slow to read, so those charts use only the latest actions.
SAMPLE = 300
COMMONEST = 6
# The sums read every action of the period, so each process caches them for a busy workspace.
CACHE_ABOVE, CACHE_FOR = 10_000, timedelta(minutes=5)
KINDS = ("paid", "held", "refused")
_HELD, _REFUSED = (State.WAITING, State.PERMITTED, *IN_DOUBT), (State.REFUSED, State.REJECTED)
_WAITS = {"Under 5 minutes": 300, "Under an hour": 3600, "Under 4 hours": 4 * 3600, "Under a day": 86400}


@dataclass
class MoneyChart:
    currency: str
    actions: int = 0
    amounts: Counter[tuple[str, str]] = field(default_factory=Counter)  # by day and kind

    def totals(self) -> list[Money]:
        return [self._money(sum(n for (_, of), n in self.amounts.items() if of == kind)) for kind in KINDS]

    def days(self) -> list[date]:
        today = timezone.now().date()
        return [today - timedelta(days=back) for back in reversed(range(DAYS))]

    def peak(self) -> Money:
        return self._money(max(sum(self.amounts[str(day), kind] for kind in KINDS) for day in self.days()))

    def bars(self) -> list[dict[str, Any]]:
        """Stacked bars, in a box that is DAYS wide and 100 high."""
        bars, peak = [], self.peak().amount_minor or 1
        for x, day in enumerate(self.days()):
            y = 100.0
            for kind in KINDS:
                if amount := self.amounts[str(day), kind]:
                    y -= (height := 100 * amount / peak)
                    money = self._money(amount)
                    bars.append({"x": x, "y": y, "height": height, "kind": kind, "day": day, "money": money})
        return bars

    def _money(self, amount_minor: int) -> Money:
        return Money(amount_minor=amount_minor, currency=self.currency)


def trends(actor: Actor) -> dict[str, Any]:
    midnight = timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)
    start = midnight - timedelta(days=DAYS - 1)
    recent = actor.actions().filter(created_at__gte=start)
    latest = recent.order_by("-created_at")
    period = Period(actor, start.date(), midnight.date())
    # Someone with no role sees only their assigned runs, so must not share the workspace's cache.
    sums = _cached_sums(recent, period) if actor.roles else _sums(recent, period)
    return {"sample": SAMPLE, "period": period, **sums, **_waits(latest), **_causes(latest)}


def _cached_sums(recent: QuerySet[Action], period: Period) -> dict[str, Any]:
    key = f"sums:{period.actor.workspace.id}:{period.last}"
    if (sums := cache.get(key)) is None:
        sums = _sums(recent, period)
        if recent[: CACHE_ABOVE + 1].count() > CACHE_ABOVE:
            cache.set(key, sums | {"summed_at": timezone.now()}, CACHE_FOR.total_seconds())
    return sums


def _sums(recent: QuerySet[Action], period: Period) -> dict[str, Any]:
    # Escrow's later steps carry out an approval: they neither ran alone nor were reviewed.
    chosen = recent.exclude(tool__in=list(Step), reviewed_at=None).exclude(tool=POST)
    ran = chosen.filter(state__in=(*RESERVING, State.FAILED), escalation=False).aggregate(
        all=Count("id"), alone=Count("id", filter=Q(reviewed_at=None))
    )
    return {"money": _money(recent, period), "ran": ran}


def _money(recent: QuerySet[Action], period: Period) -> list[MoneyChart]:
    payments = recent.filter(MOVES_MONEY).exclude(INCOMING).exclude(tool__in=credit_tools(period.actor.workspace))
    charts: dict[str, MoneyChart] = {}
    for kind, actions, when in (
        ("paid", period.paid(), "sent_at"),
        ("held", payments.filter(state__in=_HELD), "created_at"),
        ("refused", payments.filter(state__in=_REFUSED), "created_at"),
    ):
        # The day is cut from the text, which both databases give in UTC. SQLite's TruncDate calls Python for each row.
        days = actions.annotate(day=Left(Cast(when, TextField()), 10)).values_list("currency", "day")
        # As floats, because refused amounts are whatever an agent asked for, and could overflow an integer sum.
        for currency, day, count, total in days.annotate(Count("id"), total=Sum(Cast("amount_minor", FloatField()))):
            chart = charts.setdefault(currency, MoneyChart(currency))
            chart.actions += count
            chart.amounts[day, kind] += int(total)
    return sorted(charts.values(), key=lambda chart: (-chart.actions, chart.currency))


def _waits(latest: QuerySet[Action]) -> dict[str, Any]:
    decided = latest.filter(reviewed_at__isnull=False).values_list("created_at", "reviewed_at")[:SAMPLE]
    waits = [reviewed - created for created, reviewed in decided if reviewed]
    counts = Counter(bisect_right(list(_WAITS.values()), wait.total_seconds()) for wait in waits)
    rows = [(label, counts[index]) for index, label in enumerate([*_WAITS, "Longer"])]
    return {"median_wait": median_low(waits) if waits else None, "waits": _bars(rows) if waits else []}


def _causes(latest: QuerySet[Action]) -> dict[str, Any]:
    records = intact(latest.values_list("seal", flat=True)[:SAMPLE])
    checks = [record["checks"] for record in records.values()]
    gaps = Counter(wording.gap(Gap(**gap))[:80] for check in checks for gap in check["gaps"])
    codes = [{reason["code"] for reason in check["reasons"]} - {"escalation", "other_step"} for check in checks]
    reasons = Counter(wording.reason(code) for distinct in codes for code in sorted(distinct))
    return {"gaps": _bars(gaps.most_common(COMMONEST)), "reasons": _bars(reasons.most_common(COMMONEST))}


def _bars(rows: list[tuple[str, int]]) -> list[tuple[str, int, int]]:
    longest = max((count for _, count in rows), default=0)
    return [(label, count, longest) for label, count in rows]
