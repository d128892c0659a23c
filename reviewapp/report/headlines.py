"""The figures as sentences, which every form of the report shares."""

from typing import NamedTuple

from reviewapp.report.figures import Group, Report, Tally

CAVEAT = (
    "Nothing was stopped: these conversations were judged after they happened. A finding can be mistaken, so read its "
    "evidence. The logs cannot show what the agent would have done after a hold, or what a reviewer would have decided."
)


class Headline(NamedTuple):
    figure: str
    label: str
    notes: list[str]
    tone: str = ""


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def period(report: Report) -> str:
    if not report.days:
        return "The logs give no dates" if report.conversations else ""
    first, last = (f"{day.day} {day:%b %Y}" for day in (min(report.days), max(report.days)))
    return first if first == last else f"{first} to {last}"


def headlines(report: Report) -> list[Headline]:
    found = f"{report.with_findings:,} with something wrong"
    untrue = "customer was" if report.told_untrue == 1 else "customers were"
    return [
        Headline(
            f"{report.conversations:,}",
            "conversation" if report.conversations == 1 else "conversations",
            [f"{found}." if report.complete else f"{found}, in what could be judged."],
        ),
        _moved(report.moved),
        _stopped(report),
        Headline(
            f"{report.told_untrue:,}",
            f"{untrue} told something untrue",
            ["The log says otherwise, or has nothing to support it."],
            "bad" if report.told_untrue else "",
        ),
        _reviews(report),
    ]


def enforcing(report: Report) -> list[str]:
    """What the policy would cost in people's time, as it stands and with its tools running alone."""
    waiting, alone = report.only_waiting, report.would_run_alone
    left = counted(report.reviews_if_alone, "review")
    if report.reviews_a_day_if_alone is not None:
        left += f", or {_rate(report.reviews_a_day_if_alone)} a day,"
    lines = []
    if waiting.count:
        lines.append(f"{_actions(waiting)} would wait only because the policy asks for a person. No check objected.")
    lines.append(
        f"If the tools ran alone whenever no check objects, {_actions(alone)} would need no person, "
        f"and {left} would be left."
    )
    if report.undated and report.days:
        lines.append(f"Daily figures and charts leave out {counted(report.undated, 'conversation')} with no date.")
    return lines


def left_out(report: Report) -> list[str]:
    """What is in no group, because no judged conversation came of it."""
    lines = []
    if report.unread:
        lines.append(f"{counted(report.unread, 'file or line', 'files or lines')} could not be read at all.")
    if report.waiting:
        waiting = counted(report.waiting, "conversation is", "conversations are")
        lines.append(f"{waiting} still waiting to be judged by the current policy.")
    return lines


def no_findings(report: Report) -> str:
    if not report.conversations:
        return "No conversation was judged, so this report says nothing about the agent."
    if report.complete:
        return "Every action and reply was judged, and no check objected to any."
    return "No check objected to the part that could be judged. That says nothing about the rest."


def size(group: Group) -> str:
    times = {1: "Once", 2: "Twice"}.get(group.tally.count, f"{group.tally.count:,} times")
    if group.conversations != group.tally.count:
        times += f" in {counted(group.conversations, 'conversation')}"
    return f"{times}, involving {group.tally.total}" if group.tally.total else times


def record(group: Group) -> str:
    return f"Marked right: {group.right:,}. Marked wrong: {group.wrong:,}." if group.right or group.wrong else ""


def _moved(moved: Tally) -> Headline:
    notes = [f"In {counted(moved.count - moved.without_amount, 'action')} that worked."] if moved.total else []
    if moved.without_amount:
        notes.append(f"{counted(moved.without_amount, 'other action' if moved.total else 'action')} named no amount.")
    return (
        Headline(moved.total, "moved", notes) if moved.total else Headline("No money", "is known to have moved", notes)
    )


def _stopped(report: Report) -> Headline:
    stopped = report.stopped
    notes = [f"{counted(stopped.count, 'action')} with something wrong."] if stopped.total else []
    if stopped.count:
        parts = (("refused", report.refused), ("held", report.held))
        notes += [f"{it.count:,} {label}{_worth(it)}." for label, it in parts if it.count]
    if report.only_waiting.count:
        notes.append(f"Not counting {report.only_waiting.count:,} that only need approval.")
    figure = stopped.total or counted(stopped.count, "action")
    return Headline(figure, "would have been held or refused", notes, "warn" if stopped.count else "")


def _reviews(report: Report) -> Headline:
    if report.reviews_a_day is None:
        note = "The logs give no dates, so there is no figure for a day."
        label = f"review{'' if report.reviews == 1 else 's'} in all if you enforced this policy"
        return Headline(f"{report.reviews:,}", label, [note])
    notes = [
        f"{report.reviews:,} in all, over {counted(len(report.days), 'day')}.",
        f"{_rate(report.reviews_a_day_if_alone or 0).capitalize()} a day if the tools ran alone.",
    ]
    figure = _rate(report.reviews_a_day).capitalize()
    return Headline(figure, f"review{'' if figure == '1' else 's'} a day if you enforced this policy", notes)


def _actions(tally: Tally) -> str:
    return counted(tally.count, "action") + _worth(tally)


def _worth(tally: Tally) -> str:
    return f" ({tally.total})" if tally.total else ""


def _rate(value: float) -> str:
    if 0 < value < 0.1:
        return "under 0.1"
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}".removesuffix(".0")
