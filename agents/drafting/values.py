"""A draft as it is built: rules with their evidence, and questions for a person."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from agents.drafting.examples import Example
from counterfoil.canonical import Json

# Agents skip steps and invent values, so a rule stands if this share of the calls keeps it.
STRONG = 0.8
# Below this many calls the evidence is called thin, and one exception does not sink a rule.
THIN = 10


@dataclass(frozen=True)
class Support:
    kept: int
    calls: int

    @classmethod
    def of(cls, calls: list[Example], keeps: Callable[[Example], object]) -> "Support":
        """A call that broke the rule and then failed is no evidence against the rule."""
        kept = [bool(keeps(call)) for call in calls]
        return cls(sum(kept), sum(ok or call.ending != "failed" for ok, call in zip(kept, calls, strict=True)))

    @property
    def share(self) -> float:
        return self.kept / self.calls if self.calls else 0

    @property
    def is_strong(self) -> bool:
        return self.share >= STRONG or (self.calls - self.kept == 1 and self.kept >= 2)

    def __str__(self) -> str:
        return f"true of {self.kept:,} of {counted(self.calls, 'call')}" + ("; thin evidence" * (self.calls < THIN))


@dataclass(frozen=True)
class Rule:
    value: Json
    why: str = ""


Rules = dict[tuple[str, ...], Rule]  # by the keys that lead to each from its table


@dataclass
class Tool:
    name: str
    calls: list[Example]
    rules: Rules = field(default_factory=dict)
    conditions: list[str] = field(default_factory=list)  # Cedar
    undecided: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)  # those that its schema lists, which rules may name
    records: list[str] = field(default_factory=list)  # the arguments that are ids of existing records, the main first

    def add(self, *keys: str, value: Json, why: str = "") -> None:
        self.rules[keys] = Rule(value, why)

    def value(self, *keys: str) -> Json:
        return self.rules[keys].value if keys in self.rules else None

    @property
    def acts(self) -> bool:
        return bool(self.value("risk") != "read")


@dataclass
class Draft:
    conversations: int
    tools: dict[str, Tool] = field(default_factory=dict)
    budgets: dict[str, Rules] = field(default_factory=dict)  # by currency
    general: list[str] = field(default_factory=list)  # what is undecided and is about no one tool
    trial: str = ""

    @property
    def undecided(self) -> list[str]:
        names = defaultdict(list)
        for tool in self.tools.values():
            for note in tool.undecided:
                names[note].append(tool.name)
        return [*(f"{', '.join(tools)}: {note}" for note, tools in names.items()), *self.general]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
