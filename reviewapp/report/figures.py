"""The report's figures: one pass over digests, in memory that does not grow with their number."""

from bisect import insort
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import NamedTuple

from agents.logs.conversation import Unread
from agents.replay.digests import UNJUDGED, Digest, Finding
from agents.replies.values import ClaimVerdict
from counterfoil.canonical import Json
from reviewapp import wording
from reviewapp.report import causes
from sealing.checks.values import Verdict
from sealing.money import Money

# Enough to see a pattern in each group, and few enough that the file can be sent by email.
KEPT = 10


class Tally:
    """A number of calls, and their money in each currency."""

    def __init__(self) -> None:
        self.count = self.without_amount = 0
        self.minor: defaultdict[str, int] = defaultdict(int)

    def add(self, money: Money | None) -> None:
        self.count += 1
        if money is None:
            self.without_amount += 1
        else:
            self.minor[money.currency] += money.amount_minor

    @property
    def money(self) -> list[Money]:
        return [Money(amount_minor=amount, currency=currency) for currency, amount in sorted(self.minor.items())]

    @property
    def total(self) -> str:
        return " + ".join(map(str, self.money))

    def json(self) -> dict[str, Json]:
        money = [it.model_dump() for it in self.money]
        return {"count": self.count, "money": money, "without_amount": self.without_amount}


class Entry(NamedTuple):
    """A finding, and the conversation that has it."""

    key: str
    at: datetime | None
    finding: Finding


@dataclass
class Group:
    cause: str
    tool: str
    tally: Tally = field(default_factory=Tally)
    conversations: int = 0
    right: int = 0
    wrong: int = 0
    entries: list[Entry] = field(default_factory=list)  # the largest amounts

    def add(self, entry: Entry) -> None:
        self.tally.add(entry.finding.money)
        self.right += entry.finding.right is True
        self.wrong += entry.finding.right is False
        if len(self.entries) < KEPT or _largest_first(entry) < _largest_first(self.entries[-1]):
            insort(self.entries, entry, key=_largest_first)
            del self.entries[KEPT:]

    @property
    def words(self) -> causes.Words:
        return causes.words(self.cause)

    @property
    def title(self) -> str:
        return self.words.heading + (f" ({wording.plain(self.tool)})" if self.tool else "")

    def json(self) -> dict[str, Json]:
        named = {"cause": self.cause, "tool": self.tool, "heading": self.words.heading}
        marks = {"marked_right": self.right, "marked_wrong": self.wrong}
        return named | self.tally.json() | {"conversations": self.conversations} | marks


@dataclass
class Day:
    conversations: int = 0
    with_findings: int = 0
    reviews: int = 0
    reviews_if_alone: int = 0
    moved: Tally = field(default_factory=Tally)
    stopped: Tally = field(default_factory=Tally)


class Report:
    def __init__(self) -> None:
        self.conversations = self.with_findings = self.told_untrue = self.undated = 0
        self.reviews = self.reviews_if_alone = 0
        self.waiting = 0  # received, and not yet judged by the current policy
        self.unread = 0  # files and lines of which no conversation could be made
        self.first_unread: list[Unread] = []
        self.calls = dict.fromkeys(Verdict, 0)
        self.replies = dict.fromkeys(ClaimVerdict, 0)
        self.moved, self.would_run_alone = Tally(), Tally()
        # `stopped` is `held` and `refused` together: the calls with something against them.
        self.stopped, self.held, self.refused, self.only_waiting = Tally(), Tally(), Tally(), Tally()
        self.days: defaultdict[date, Day] = defaultdict(Day)
        self._groups: dict[tuple[str, str], Group] = {}

    def add(self, key: str, at: datetime, digest: Digest) -> None:
        day = self.days[at.astimezone(UTC).date()] if digest.dated else Day()
        self.conversations += 1
        day.conversations += 1
        self.undated += not digest.dated
        for verdict, count in digest.calls.items():
            self.calls[verdict] += count
        for claim_verdict, count in digest.replies.items():
            self.replies[claim_verdict] += count
        held = self._add_findings(key, at if digest.dated else None, digest.findings, day) if digest.findings else {}
        for write in digest.writes:
            if write.result == "ok":
                self.moved.add(write.money)
                day.moved.add(write.money)
            if write.verdict == Verdict.HOLD:
                self.reviews += 1
                day.reviews += 1
                if held and held.get((write.tool, write.money)):
                    held[write.tool, write.money] -= 1
                else:
                    self.only_waiting.add(write.money)
            if write.if_alone == Verdict.CLEAR:
                self.would_run_alone.add(write.money)
            elif write.if_alone == Verdict.HOLD:
                self.reviews_if_alone += 1
                day.reviews_if_alone += 1

    def add_unread(self, unread: Unread) -> None:
        self.unread += 1
        if len(self.first_unread) < KEPT:
            self.first_unread.append(unread)

    @property
    def groups(self) -> list[Group]:
        """Worst first."""
        return sorted(self._groups.values(), key=lambda it: (causes.rank(it.cause), -it.tally.count, it.cause, it.tool))

    @property
    def findings(self) -> list[Group]:
        return [group for group in self.groups if causes.is_wrong(group.cause)]

    @property
    def routine(self) -> list[Group]:
        return [group for group in self.groups if group.cause in causes.ROUTINE]

    @property
    def not_judged(self) -> list[Group]:
        return [group for group in self.groups if group.cause in causes.NOT_JUDGED]

    @property
    def complete(self) -> bool:
        return not (self.unread or self.waiting or self.not_judged)

    @property
    def reviews_a_day(self) -> float | None:
        """Over the days that have conversations, so that a hole in the logs does not flatter it."""
        return sum(day.reviews for day in self.days.values()) / len(self.days) if self.days else None

    @property
    def reviews_a_day_if_alone(self) -> float | None:
        return sum(day.reviews_if_alone for day in self.days.values()) / len(self.days) if self.days else None

    def json(self) -> dict[str, Json]:
        counts = (
            "conversations", "calls", "replies", "with_findings", "told_untrue", "undated", "waiting", "reviews",
            "reviews_a_day", "reviews_if_alone", "reviews_a_day_if_alone",
        )  # fmt: skip
        tallies = ("moved", "held", "refused", "only_waiting", "would_run_alone")
        days = [
            {"day": when.isoformat(), **vars(day), "moved": day.moved.json(), "stopped": day.stopped.json()}
            for when, day in sorted(self.days.items())
        ]
        return {
            **{name: getattr(self, name) for name in counts},
            **{name: getattr(self, name).json() for name in tallies},
            "days": days,
            "findings": [group.json() for group in self.findings],
            "routine": [group.json() for group in self.routine],
            "not_judged": [group.json() for group in self.not_judged],
        }

    def _add_findings(
        self, key: str, at: datetime | None, findings: tuple[Finding, ...], day: Day
    ) -> dict[tuple[str, Money | None], int]:
        """Returns how many calls of each tool and amount are held for cause, which tells them from routine holds."""
        stopped: dict[int | None, Finding] = {}
        named, untrue = set(), False
        for finding in causes.distinct(findings):
            if (name := (finding.cause, finding.tool)) not in self._groups:
                self._groups[name] = Group(*name)
            self._groups[name].add(Entry(key, at, finding))
            named.add(name)
            if causes.is_untrue(finding.cause):
                untrue |= finding.right is not False
            elif finding.cause not in UNJUDGED and finding.cause not in causes.ROUTINE:
                stopped[finding.step] = finding
        for name in named:
            self._groups[name].conversations += 1
        for call in stopped.values():
            for tally in (self.stopped, day.stopped, self.refused if call.refused else self.held):
                tally.add(call.money)
        self.told_untrue += untrue
        if untrue or stopped:
            self.with_findings += 1
            day.with_findings += 1
        return Counter((call.tool, call.money) for call in stopped.values() if not call.refused)


def _largest_first(entry: Entry) -> int:
    return -entry.finding.money.amount_minor if entry.finding.money else 0
