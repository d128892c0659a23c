"""A rule in words, and the phrases that such sentences are made of."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum, StrEnum, auto
from typing import Any

from reviewapp.wording import plain
from sealing.money import Money

UNITS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}
REST = "*"  # in a leeway, whatever it does not name


class Heading(StrEnum):
    ALONE = "What the agent may do alone"
    BUDGETS = "How much may go alone"
    WAITS = "What always waits for a person"
    HOLDS = "What else makes an action wait"
    WHO = "Who may approve"
    NEVER = "What is never allowed"
    EVIDENCE = "What it must have read"
    READS = "What it may read, and what is trusted"
    AGENTS = "Which agent has which tools"
    STORE = "The store's own rules"
    TIMES = "How long things last"
    REPLIES = "What customers are told"
    GATE = "What only the gate does"
    TECHNICAL = "Technical settings"


class Kind(Enum):
    GUARD = auto()  # having the rule stops things
    GRANT = auto()  # having it allows things
    MIXED = auto()  # it may do either
    NEUTRAL = auto()


@dataclass(frozen=True)
class Sentence:
    key: tuple[str, ...]  # the policy's key that it tells of, by which it is found in another version
    heading: Heading
    text: str
    kind: Kind = Kind.GUARD
    about: tuple[str, ...] = ()  # the tools that are its subject
    value: Any = None  # what the text leaves out, so that a change there is seen too
    leeway: Mapping[str, float] | None = None  # how much it allows, by currency or the like; more is looser
    source: str = ""  # a condition, in Cedar
    shown: bool = True  # False for what goes without saying, until it changes


def name_of(tool: str) -> str:
    return plain(re.sub(r"[.-]", "_", tool))


def noun(name: str) -> str:
    """An argument's or a field's name, as it reads inside a sentence."""
    words = name_of(re.sub(r"_(minor|cents)$", "", name))
    return words if words[1:2].isupper() else words[:1].lower() + words[1:]


def field_at(path: str) -> str:
    """The field that a JSONPath selects. One with a filter or an index is not put in words, which might mislead."""
    if not re.fullmatch(r"\$(\.\w+|\[\*\])+", path) or not (names := re.findall(r"\w+", path)):
        return "whole content" if path == "$" else "chosen field"
    return noun(names[-1]) if len(names) == 1 else f"{noun(names[-1])} (under {', '.join(map(noun, names[:-1]))})"


def listed(items: Iterable[object], last: str = "and") -> str:
    *first, final = [*map(str, items)] or [""]
    return f"{', '.join(first)} {last} {final}" if first else final


def tools_named(tools: Iterable[str], last: str = "and") -> str:
    return listed((f"“{name_of(tool)}”" for tool in tools), last)


def several(count: float, what: str) -> str:
    return f"{count:,} {what}{'' if count == 1 else 's'}"


def length(duration: timedelta) -> str:
    """Exactly, in the largest unit that divides it. One day reads better as 24 hours."""
    seconds = duration.total_seconds()
    fitting = (unit for unit, size in UNITS.items() if seconds % size == 0 and (unit, seconds) != ("day", size))
    return several(int(seconds) // UNITS[unit], unit) if (unit := next(fitting, "")) else several(seconds, "second")


def amount(minor: int, currency: str) -> str:
    return str(Money(amount_minor=minor, currency=currency))


def amounts(by_currency: Mapping[str, int]) -> str:
    return listed((amount(minor, currency) for currency, minor in sorted(by_currency.items())), "or")


def in_any_currency(minor: int) -> str:
    """A count of minor units that applies to every currency."""
    return f"{Money(amount_minor=minor, currency='USD').major:,} in a currency with two decimals (¥{minor:,} in yen)"
