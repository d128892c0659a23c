"""Bar charts by day, as the coordinates that a template draws."""

from collections import Counter
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from math import ceil
from typing import NamedTuple

from reviewapp.report.figures import Day, Report
from sealing.money import Money

# More bars than this cannot be told apart on a phone, so a longer period has several days to a bar.
_MOST_BARS = 45
_MOST_CURRENCIES = 3


class Bar(NamedTuple):
    series: int
    x: str
    y: str
    height: str
    title: str


class Chart(NamedTuple):
    title: str
    labels: tuple[str, str]
    peak: str
    width: int
    bars: list[Bar]
    axis: list[str]


def charts(report: Report) -> list[Chart]:
    if not report.days:
        return []
    draw = partial(_chart, report.days)
    amounts = Counter(report.moved.minor) + Counter(report.stopped.minor)
    return [
        draw("Conversations", ("All", "With something wrong"), lambda day: (day.conversations, day.with_findings)),
        *(
            draw("Money", ("Moved", "Held or refused"), partial(_money_of, currency), currency)
            for currency, _ in amounts.most_common(_MOST_CURRENCIES)
        ),
        draw("Reviews", ("This policy", "If tools ran alone"), lambda day: (day.reviews, day.reviews_if_alone)),
    ]


def _money_of(currency: str, day: Day) -> tuple[int, int]:
    return day.moved.minor.get(currency, 0), day.stopped.minor.get(currency, 0)


def _chart(
    days: dict[date, Day], title: str, labels: tuple[str, str], of: Callable[[Day], tuple[int, int]], currency: str = ""
) -> Chart:
    def shown(value: int) -> str:
        return str(Money(amount_minor=value, currency=currency)) if currency else f"{value:,}"

    first, span = min(days), (max(days) - min(days)).days + 1
    each = ceil(span / _MOST_BARS)
    names = [f"{day.day} {day:%b}" for day in (first + timedelta(days=offset) for offset in range(0, span, each))]
    sums: Counter[tuple[int, int]] = Counter()
    for when, day in days.items():
        for series, value in enumerate(of(day)):
            sums[(when - first).days // each, series] += value
    peak, bars = max(sums.values()), []
    for (slot, series), value in sorted((+sums).items()):
        height, words = max(100 * value / peak, 1), f"{names[slot]}, {labels[series].lower()}: {shown(value)}"
        bars.append(Bar(series, f"{slot + 0.12 + 0.39 * series:.2f}", f"{100 - height:.1f}", f"{height:.1f}", words))
    title += " by day" if each == 1 else f", {each:,} days to a bar"
    return Chart(title, labels, shown(peak), len(names), bars, names if len(names) <= 7 else [names[0], names[-1]])
