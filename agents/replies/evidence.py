"""An index of what a run holds: its records, and the amounts and ids in them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache

from agents.replies import mentions
from agents.replies.mentions import UNIT
from agents.replies.splitting import words
from agents.replies.values import Backing
from agents.replies.wording import claims_of
from counterfoil.canonical import Json
from sealing.checks import paths
from sealing.checks.values import Deed, Trace
from sealing.money import digits
from sealing.policy import Policy
from sealing.states import OPEN, State

PROPOSAL = "proposal"

_MONEY = re.compile(
    r"amount|price|total(?!_[a-z]+s$)|cost|fee|balance|refund|paid|charge|fare|tax|credit|minor|cents"
    r"|value|sum|differ|payment|due|owed|limit|discount|deposit|budget|rate|premium|salary|rent|usd|eur|gbp|dollar"
)
_COUNT = re.compile(r"count|quantity|seat|day|hour|month|year|_\d+d$|zip|four|phone|number|(?:^|_)id|total_[a-z]+s$")
_NUMBER = re.compile(r"-?\d{1,18}(?:\.\d{1,20})?")
# Longer than any status, name or address: it is somebody's prose.
_PROSE_WORDS = 4


@dataclass(eq=False, slots=True)
class Record:
    """One JSON object of an output. Its `names` are the ids of itself and of all that it is part of, by kind."""

    origin: str
    tool: str
    path: paths.Location
    fields: dict[str, Json]
    names: dict[str, str]
    parent: "Record | None"
    currency: str | None

    @property
    def name(self) -> str | None:
        """The id of the nearest thing that it is part of."""
        return next((name for kind, name in reversed(self.names.items()) if kind != "name"), None)


@dataclass(eq=False, slots=True)
class Fact:
    record: Record
    path: paths.Location
    key: str
    value: Json

    @property
    def backing(self) -> Backing:
        return Backing(origin=self.record.origin, path=paths.spell(self.path))


@dataclass(eq=False, slots=True)
class Figure:
    """An amount that the run holds."""

    units: int
    currency: str | None
    backing: Backing | Fact
    record: Record | None = None  # none for a quotation, which is only somebody's word

    @property
    def source(self) -> Backing:
        return self.backing if isinstance(self.backing, Backing) else self.backing.backing


@dataclass
class Evidence:
    policy: Policy
    trace: Trace
    proposed: dict[str, Json] | None = None  # for a rationale, the input that it argues for
    proposed_tool: str = ""

    @cached_property
    def _walked(self) -> tuple[list[Record], list[Fact]]:
        records: list[Record] = []
        facts: list[Fact] = []
        for origin, tool, about, value in self._outputs():
            top = Record(origin, tool, (), {}, _names(about, "") if about else {}, None, _currency(about))
            _walk(value, (), "", top, records, facts)
        return records, facts

    @property
    def records(self) -> list[Record]:
        return self._walked[0]

    @property
    def facts(self) -> list[Fact]:
        return self._walked[1]

    @cached_property
    def deeds(self) -> dict[str, Deed]:
        return {deed.id: deed for deed in self.trace.deeds}

    @cached_property
    def kinds(self) -> dict[str, set[str]]:
        """For each id or name, in lower case, the kinds of thing that it names."""
        kinds = defaultdict(set)
        for record in self.records:
            for kind, name in record.names.items():
                kinds[name].add(kind)
        return dict(kinds)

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
        currencies = {record.currency for record in self.records} - {None}
        only = currencies.pop() if len(currencies) == 1 else None
        found = [figure for fact in self.facts if (figure := self._figure(fact, only))]
        texts: list[tuple[str, Backing | Fact]] = [
            (message.text, Backing(origin=f"message:{n}")) for n, message in enumerate(self.trace.messages)
        ]
        texts += [(it.value, it) for it in self.facts if isinstance(it.value, str) and " " in it.value]
        for text, where in texts:
            # A tool's own sentence is its answer. Prose inside a record was written by somebody else.
            answer = isinstance(where, Fact) and where.path in ((), ("result",), ("error",), ("result", "error"))
            record = where.record if answer and isinstance(where, Fact) else None
            found += [Figure(units, currency, where, record) for units, currency in _quoted(text, bare=answer)]
        return found

    @cached_property
    def by_units(self) -> dict[int, list[Figure]]:
        found = defaultdict(list)
        for figure in self.figures:
            found[figure.units].append(figure)
        return dict(found)

    def mentions_of(self, token: str) -> Iterator[Backing]:
        """Where a token stands whole inside any text or key of the run, or is one of the gate's own ids."""
        token = token.lower()
        whole = re.compile(rf"(?<![a-z0-9]){re.escape(token)}(?![a-z0-9])|(?<=[a-z]){re.escape(token)}(?!\w)")
        for text, facts in self.by_text.items():
            if token in text and whole.search(text):
                yield facts[0].backing
        for record in self.records:
            if (token in record.names.values() and record.origin not in self.deeds) or token in record.fields:
                yield Backing(origin=record.origin, path=paths.spell(record.path))
        for n, message in enumerate(self.trace.messages):
            if whole.search(message.text.lower()):
                yield Backing(origin=f"message:{n}")
        if token in (self.trace.run_id, *self.deeds, *(receipt.id for receipt in self.trace.receipts)):
            yield Backing(origin=token)

    def _outputs(self) -> Iterator[tuple[str, str, dict[str, Json], Json]]:
        """What an agent merely passed to a read, or to an action that came to nothing, is no evidence."""
        yield "subject", "", {}, self.trace.subject
        for receipt in self.trace.receipts:
            yield receipt.id, receipt.tool, receipt.arguments if receipt.outcome == "ok" else {}, receipt.output
        for deed in self.trace.deeds:
            if deed.state in (*OPEN, State.DONE):
                yield deed.id, deed.tool, {}, {"input": deed.input}
            yield deed.id, deed.tool, {}, {"result": deed.result}
        yield PROPOSAL, self.proposed_tool, {}, self.proposed

    def _figure(self, fact: Fact, only_currency: str | None) -> Figure | None:
        value = fact.value
        if isinstance(value, bool) or (isinstance(value, str) and not _NUMBER.fullmatch(value)):
            return None
        if not _is_amount(fact.key, fact.path[-2] if len(fact.path) > 1 else "", isinstance(value, float)):
            return None
        currency = fact.record.currency or only_currency
        units = abs(round(Decimal(str(value)) * UNIT))
        if self._in_minor_units(fact):
            places = digits(currency or "")
            units //= 10 ** (2 if places is None else places)
        elif isinstance(value, float) and (digits(currency or "") or 2) <= 2:
            units = round(units, -2)  # 20.779999999999973 is 20.78
        return Figure(units, currency, fact, fact.record)

    def _in_minor_units(self, fact: Fact) -> bool:
        rule = self.policy.tools.get(fact.record.tool)
        if fact.key.lower().endswith(("minor", "cents")) or (rule and rule.money and rule.money.amount == fact.key):
            return True
        return (fact.record.origin, fact.path) in self._declared_minor

    @cached_property
    def _declared_minor(self) -> set[tuple[str, paths.Location]]:
        return {
            (origin, place)
            for origin, tool, _, value in self._outputs()
            for path in claims_of(self.policy.tools.get(tool)).minor
            for place in paths.locate(path, value)
        }


def normal(value: Json) -> str:
    return str(value).lower().lstrip("#")


def is_prose(value: Json) -> bool:
    return isinstance(value, str) and value.count(" ") >= _PROSE_WORDS


def _walk(value: Json, path: paths.Location, key: str, owner: Record, records: list[Record], facts: list[Fact]) -> None:
    if isinstance(value, dict):
        names = owner.names | own if (own := _names(value, key)) else owner.names
        owner = Record(owner.origin, owner.tool, path, value, names, owner, _currency(value) or owner.currency)
        records.append(owner)
        for name, item in value.items():
            # In a table keyed by id, the members are named by the table.
            _walk(
                item,
                (*path, name),
                key if name[-2:].isdigit() and isinstance(item, dict) else name,
                owner,
                records,
                facts,
            )
    elif isinstance(value, list):
        for index, item in enumerate(value):
            _walk(item, (*path, index), key, owner, records, facts)
    elif value is not None:
        facts.append(Fact(owner, path, key, value))


def _names(fields: dict[str, Json], key: str) -> dict[str, str]:
    return {
        f"{key.removesuffix('s')}_id" if name == "id" else name: normal(value)
        for name, value in fields.items()
        if _is_name(name) and isinstance(value, str | int)
    }


@lru_cache(maxsize=4096)
def _is_name(key: str) -> bool:
    return key in ("name", "title") or words(key)[-1:] in (["id"], ["ref"], ["number"], ["sku"])


@lru_cache(maxsize=4096)
def _is_amount(key: str, above: str | int, fractional: bool) -> bool:
    key, above = "_".join(words(key)) + key[-4:] * key[-2:-1].isdigit(), str(above).lower()
    if _COUNT.search(key) and not key.endswith(("amount", "minor", "discount")):
        return False
    return key in ("", "result") or bool(_MONEY.search(key) or _MONEY.search(above)) or fractional


def _currency(fields: dict[str, Json]) -> str | None:
    code = fields.get("currency")
    return code.upper() if isinstance(code, str) and digits(code.upper()) is not None else None


def _quoted(text: str, *, bare: bool) -> Iterator[tuple[int, str | None]]:
    for line in text.splitlines():
        if not re.search(r"\d|dollar|euro", line):
            continue
        for amount in mentions.amounts(line):
            yield amount.units, min(amount.currencies) if len(amount.currencies) == 1 else None
        for number in re.findall(r"(?<![\w.#-])\d{1,9}(?:\.\d\d?)?(?![\w-]|\.\d)", line) if bare else ():
            yield int(Decimal(number) * UNIT), None
