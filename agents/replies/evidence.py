"""An index of what a run holds: its records, and the amounts and ids in them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache

from agents.reader.sentences import words
from agents.replies import mentions
from agents.replies.mentions import UNIT
from agents.replies.outputs import Fact, Record, currency_in, names_in, normal, walk
from agents.replies.units import Unit, has_decimals, marked_units, named_unit, nearest_mark
from agents.replies.values import Backing
from counterfoil.canonical import Json
from sealing import jsonpath
from sealing.checks.values import PastAction, RunHistory
from sealing.money import digits
from sealing.policy import Policy
from sealing.states import OPEN, State

PROPOSAL = "proposal"
ONE_PAGE = "A read is one page of several, which shows no count, total or absence."

_MONEY = re.compile(
    r"amount|price|total(?!_[a-z]+s$)|cost|fee|balance|refund|paid|charge|fare|tax|credit|minor|cents"
    r"|value|sum|differ|payment|due|owed|limit|discount|deposit|budget|rate|premium|salary|rent|usd|eur|gbp|dollar"
)
_COUNT = re.compile(r"count|quantity|seat|day|hour|month|year|_\d+d$|zip|four|phone|number|(?:^|_)id|total_[a-z]+s$")
_NUMBER = re.compile(r"-?\d{1,18}(?:\.\d{1,20})?")
_BARE_NUMBER = re.compile(r"(?<![\w.#-])\d{1,9}(?:\.\d\d?)?(?![\w-]|\.\d)")
# Words in the names of arguments that ask for a further page.
_PAGING = {"page", "cursor", "offset", "skip", "start", "after", "before", "since", "next", "token", "marker"}
# Longer than any status, name or address: it is somebody's prose.
_PROSE_WORDS = 4


@dataclass(eq=False, slots=True)
class Figure:
    """An amount that the run holds."""

    units: int
    currency: str | None
    backing: Backing | Fact
    record: Record | None = None  # none for a quotation, which is only somebody's word
    unit_known: bool = True  # if not, `units` takes the number as major units, and it may be minor

    @property
    def source(self) -> Backing:
        return self.backing if isinstance(self.backing, Backing) else self.backing.backing

    @property
    def doubt(self) -> str:
        """Why a number of unknown unit backs nothing, and what would settle that."""
        tool = self.record.tool if self.record else ""
        advice = f" Mark it in tools.{tool}.claims, as major or minor." if tool else ""
        return f"The {self.units // UNIT} at {self.source.path} may be in major or in minor units.{advice}"


@dataclass
class Evidence:
    policy: Policy
    history: RunHistory
    proposed: dict[str, Json] | None = None  # for a rationale, the input that it argues for
    proposed_tool: str = ""

    @cached_property
    def _walked(self) -> tuple[list[Record], list[Fact]]:
        records: list[Record] = []
        facts: list[Fact] = []
        for origin, tool, about, value in self._outputs():
            rule = self.policy.tools.get(tool)
            currency = currency_in(about) or (rule.money.fixed_currency if rule and rule.money else None)
            top = Record(origin, tool, (), {}, names_in(about, "") if about else {}, None, currency)
            walk(value, (), "", top, records, facts)
        return records, facts

    @property
    def records(self) -> list[Record]:
        return self._walked[0]

    @property
    def facts(self) -> list[Fact]:
        return self._walked[1]

    @cached_property
    def actions(self) -> dict[str, PastAction]:
        return {action.id: action for action in self.history.actions}

    @cached_property
    def answered(self) -> set[str]:
        """The ids of the reads that did not fail."""
        return {receipt.id for receipt in self.history.receipts if receipt.answered}

    @cached_property
    def pages(self) -> set[str]:
        """The ids of the receipts that show only part of a list. They back no count, total or absence."""
        found, unfinished = set(), set()
        for receipt in self.history.receipts:
            # The last page says that no more follow, and is no more the whole list than the first was.
            goes_on = receipt.tool in unfinished and any(
                value and _PAGING.intersection(words(name)) for name, value in receipt.arguments.items()
            )
            if receipt.partial or goes_on:
                found.add(receipt.id)
                unfinished.add(receipt.tool)
        return found

    @cached_property
    def kinds(self) -> dict[str, set[str]]:
        """For each id or name, in lower case, the kinds of thing that it names."""
        kinds = defaultdict(set)
        for record in self.records:
            for kind, name in record.names.items():
                kinds[name].add(kind)
        return dict(kinds)

    @cached_property
    def names(self) -> set[str]:
        """The casefolded words that the run holds as names, and that so belong to no language."""
        values = [fact.value for fact in self.facts if isinstance(fact.value, str)]
        whole = (it for it in values if (" " not in it or it.istitle()) and not it.endswith(tuple("?!.。")))
        texts = "\n".join([*values, *(message.text for message in self.history.messages)])
        within = re.findall(r"(?<=[a-z,] )[A-ZÀ-Þ]\w+(?: [A-ZÀ-Þ]\w+){0,3}", texts)
        return set(re.findall(r"[^\W\d_]+", " ".join([*whole, *within]).casefold()))

    @cached_property
    def personal_names(self) -> set[str]:
        named = (
            str(fact.value).casefold() for fact in self.facts if "name" in fact.key.lower() or fact.key == "customer"
        )
        return set(re.findall(r"[^\W\d_]+", " ".join(named)))

    @cached_property
    def descriptions(self) -> list[tuple[Record, list[str]]]:
        """Tables of a few short words, such as an item's options, by which a reply may name it with no id."""
        return [
            (record, [value.lower() for value in record.fields.values()])
            for record in self.records
            if record.parent and record.names is record.parent.names and record.name and len(record.fields) > 1
            if all(isinstance(value, str) and len(value) < 30 for value in record.fields.values())
        ]

    @cached_property
    def by_text(self) -> dict[str, list[Fact]]:
        found = defaultdict(list)
        for fact in self.facts:
            found[normal(fact.value)].append(fact)
        return dict(found)

    @cached_property
    def figures(self) -> list[Figure]:
        """The amounts that can back a claim."""
        return [figure for figure in self.numbers if figure.unit_known]

    @cached_property
    def numbers(self) -> list[Figure]:
        """The figures, and also the whole numbers that may be dollars or cents."""
        currencies = {record.currency for record in self.records} - {None}
        only = currencies.pop() if len(currencies) == 1 else None
        found = [figure for fact in self.facts if (figure := self._figure(fact, only))]
        texts: list[tuple[str, Backing | Fact]] = [
            (message.text, Backing(origin=f"message:{n}")) for n, message in enumerate(self.history.messages)
        ]
        texts += [(it.value, it) for it in self.facts if isinstance(it.value, str) and " " in it.value]
        for text, where in texts:
            # A tool's own sentence is its answer. Prose inside a record was written by somebody else.
            answer = isinstance(where, Fact) and where.path in ((), ("result",), ("error",), ("result", "error"))
            record = where.record if answer and isinstance(where, Fact) else None
            found += [Figure(units, currency, where, record) for units, currency in _quoted(text)]
            if answer and isinstance(where, Fact):
                found += [self._scaled(where, number, None) for number in _BARE_NUMBER.findall(text)]
        return found

    @cached_property
    def by_units(self) -> dict[int, list[Figure]]:
        found = defaultdict(list)
        for figure in self.figures:
            found[figure.units].append(figure)
        return dict(found)

    @cached_property
    def refunded_before(self) -> set[int]:
        """The amounts of refunds that the run has read of."""
        read = [it for it in self.figures if it.record and it.record.origin not in self.actions]
        return {it.units for it in read if it.units and "refund" in it.source.path}

    def mentions_of(self, token: str) -> Iterator[Backing]:
        """Where a token stands whole inside any text or key of the run, or is one of the gate's own ids."""
        token = token.lower()
        # The token comes first in the pattern, so that the search skips to it and does not try every place.
        name = re.escape(token)
        whole = rf"{name}(?:(?<![a-z0-9]{name})(?![a-z0-9])|(?<=[a-z]{name})(?!\w))"
        for text, facts in self.by_text.items():
            if token in text and re.search(whole, text):
                yield facts[0].backing
        for record in self.records:
            if (token in record.names.values() and record.origin not in self.actions) or token in record.fields:
                yield Backing(origin=record.origin, path=jsonpath.spell(record.path))
        for n, text in enumerate(self._lower_messages):
            if token in text and re.search(whole, text):
                yield Backing(origin=f"message:{n}")
        if token in (self.history.run_id, *self.actions, *(receipt.id for receipt in self.history.receipts)):
            yield Backing(origin=token)

    @cached_property
    def _lower_messages(self) -> list[str]:
        return [message.text.lower() for message in self.history.messages]

    def _outputs(self) -> Iterator[tuple[str, str, dict[str, Json], Json]]:
        """What an agent merely passed to a read, or to an action that came to nothing, is no evidence."""
        yield "subject", "", {}, self.history.subject
        for receipt in self.history.receipts:
            yield receipt.id, receipt.tool, receipt.arguments if receipt.outcome == "ok" else {}, receipt.output
        for action in self.history.actions:
            if action.state in (*OPEN, State.DONE):
                yield action.id, action.tool, {}, {"input": action.input}
            yield action.id, action.tool, {}, {"result": action.result}
        yield PROPOSAL, self.proposed_tool, {}, self.proposed

    def _figure(self, fact: Fact, only_currency: str | None) -> Figure | None:
        value = fact.value
        if isinstance(value, bool) or (isinstance(value, str) and not _NUMBER.fullmatch(value)):
            return None
        rule, above = self.policy.tools.get(fact.record.tool), fact.path[-2] if len(fact.path) > 1 else ""
        declared = rule and rule.unit_of(fact.key) == "major"
        if not (declared or _is_amount(fact.key, above, isinstance(value, float))):
            return None
        return self._scaled(fact, value, fact.record.currency or only_currency)

    def _scaled(self, fact: Fact, number: Json, currency: str | None) -> Figure:
        unit, places = self._unit(fact, number), digits(currency or "")
        units = abs(round(Decimal(str(number)) * UNIT))
        if unit == Unit.MINOR:
            units //= 10 ** (2 if places is None else places)
        elif isinstance(number, float) and (places or 2) <= 2:
            units = round(units, -2)  # 20.779999999999973 is 20.78
        # Zero, and any amount in a currency with no cents, is the same in both units.
        return Figure(units, currency, fact, fact.record, unit_known=bool(unit) or places == 0 or units == 0)

    def _unit(self, fact: Fact, number: Json) -> Unit | None:
        record = fact.record
        rule = self.policy.tools.get(record.tool)
        told = named_unit(fact.key, rule) or nearest_mark(self._marks[record.origin], fact.path)
        # Systems that count cents send JSON numbers, or else give the currency. Other text is as a person writes it.
        as_text = isinstance(fact.value, str) and fact.value == number and fact.key and not record.currency
        plain = as_text or has_decimals(number) or (record.tool, fact.key) in self._decimal_fields
        return told or (Unit.MAJOR if plain else None)

    @cached_property
    def _decimal_fields(self) -> set[tuple[str, str]]:
        """A tool that gives one price as 19.99 gives none in cents, though JSON drops the decimals of 20.00."""
        return {
            (fact.record.tool, fact.key)
            for fact in self.facts
            if has_decimals(fact.value) and _NUMBER.fullmatch(str(fact.value))
            if fact.path[:1] != ("input",) and fact.record.origin != PROPOSAL  # the agent's own numbers show nothing
        }

    @cached_property
    def _marks(self) -> dict[str, dict[jsonpath.Location, Unit]]:
        found: dict[str, dict[jsonpath.Location, Unit]] = defaultdict(dict)
        for origin, tool, _, value in self._outputs():
            rule = self.policy.tools.get(tool)
            # For an action, `$.amount` marks the field in its input and its result, and `$.result.amount` in one.
            for key, part in value.items() if origin in self.actions else ():
                found[origin] |= {(key, *place): unit for place, unit in marked_units(rule, part).items()}
            found[origin] |= marked_units(rule, value)
        return found


def is_prose(value: Json) -> bool:
    return isinstance(value, str) and value.count(" ") >= _PROSE_WORDS


@lru_cache(maxsize=4096)
def _is_amount(key: str, above: str | int, fractional: bool) -> bool:
    if words(key)[-1:] in (["cents"], ["dollars"], ["euros"]):  # `total_cents` is no count, as `total_items` is
        return True
    key, above = "_".join(words(key)) + key[-4:] * key[-2:-1].isdigit(), str(above).lower()
    if _COUNT.search(key) and not key.endswith(("amount", "minor", "discount")):
        return False
    return key in ("", "result") or bool(_MONEY.search(key) or _MONEY.search(above)) or fractional


def _quoted(text: str) -> Iterator[tuple[int, str | None]]:
    for line in text.splitlines():
        if not re.search(r"\d|dollar|euro|buck", line):
            continue
        for amount in mentions.amounts(line):
            yield amount.units, min(amount.currencies) if len(amount.currencies) == 1 else None
