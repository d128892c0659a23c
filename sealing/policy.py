"""What a policy may say. Higher apps add sections of their own, at the top level or inside a tool."""

from datetime import timedelta
from difflib import get_close_matches
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar, cast
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    StringConstraints,
    ValidationError,
    model_validator,
)

from counterfoil.canonical import Json
from counterfoil.limits import KB, MAX_TOOL_NAME_CHARS, MB
from sealing import jsonpath
from sealing.checks import numbers, schemas, words
from sealing.money import Money, digits
from sealing.refusals import places

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_SUBJECT = "subject."


def _duration(value: Json) -> timedelta:
    if isinstance(value, str) and value[:-1].isdecimal() and value[-1] in _SECONDS:
        value = int(value[:-1]) * _SECONDS[value[-1]]
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < 10**10:
        raise ValueError('give seconds, or a whole number and a unit, such as "90s", "15m", "24h" or "30d"')
    return timedelta(seconds=value)


def _currency(code: str) -> str:
    if digits(code) is None:
        raise ValueError("not an ISO 4217 code in capitals")
    return code


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise ValueError("not an IANA time zone, such as Europe/Berlin") from None
    return name


Duration = Annotated[timedelta, BeforeValidator(_duration)]
JsonPath = Annotated[str, AfterValidator(jsonpath.checked)]
CurrencyCode = Annotated[str, AfterValidator(_currency)]
Count = Annotated[int, Field(strict=True, ge=0)]
Flag = Annotated[bool, Field(strict=True)]
ToolName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.-]+$", max_length=MAX_TOOL_NAME_CHARS)]
SecretName = Annotated[str, StringConstraints(pattern=r"^[A-Z][A-Z0-9_]*$")]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Section(Table):
    """A table that a higher app owns, found under `key`."""

    key: ClassVar[str]

    def check_against(self, policy: "Policy") -> None:
        """Raise ValueError if this contradicts the rest of the policy."""


S = TypeVar("S", bound=Section)


class Extensible(Table):
    model_config = ConfigDict(extra="allow")
    kinds: ClassVar[dict[str, type[Section]]]
    _sections: dict[str, Section] = PrivateAttr(default_factory=dict)

    @classmethod
    def register(cls, *kinds: type[Section]) -> None:
        cls.kinds.update({kind.key: kind for kind in kinds})

    def section(self, kind: type[S]) -> S | None:
        return cast(S | None, self._sections.get(kind.key))

    def required_section(self, kind: type[S]) -> S:
        return cast(S, self._sections[kind.key])

    @model_validator(mode="after")
    def _read_sections(self) -> Self:
        for key, table in (self.model_extra or {}).items():
            if key not in self.kinds:
                known = [*self.kinds, *(field.alias or name for name, field in type(self).model_fields.items())]
                hint = "".join(f"; did you mean {near}?" for near in get_close_matches(key, known, 1))
                raise ValueError(f"{key}: unknown key{hint}")
            try:
                self._sections[key] = self.kinds[key].model_validate(table)
            except ValidationError as error:
                raise ValueError(places(error, key)) from None
        return self


class Bound(Table):
    """A field of a record that an argument may not exceed. A bare path is short for `{ path = PATH }`."""

    path: JsonPath | None = None  # in the argument's own units
    major: JsonPath | None = None  # in major units, where the argument is the tool's `money`
    minor: JsonPath | None = None  # in minor units, likewise
    used: JsonPath | None = None  # what the record shows to have been taken already, in the same units
    # Whether actions add up against the field. With a name, only bounds of that name add up together.
    balance: Flag | Annotated[str, StringConstraints(min_length=1)] = True

    @property
    def limit(self) -> str:
        return self.path or self.major or self.minor or ""

    @property
    def balance_name(self) -> str:
        return self.balance if isinstance(self.balance, str) else jsonpath.one_spelling(self.limit)

    @model_validator(mode="before")
    @classmethod
    def _read_path(cls, value: Json) -> Json:
        return {"path": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_limit(self) -> Self:
        if [self.path, self.major, self.minor].count(None) != 2:
            raise ValueError("give one of path and major, or minor")
        return self


class Need(Table):
    """A read that an action depends on. Without it, the action has a gap."""

    tool: str
    match: dict[str, str] = {}  # the read's argument = the action's
    equals: dict[str, JsonPath] = {}  # the action's argument = this field of the output
    at_most: dict[str, Bound] = {}  # the action's argument may not exceed this field of the output
    require: list[JsonPath] = []  # fields that must be there
    recheck: list[JsonPath] = ["$"]  # fields that must not change before the effect
    max_age: Duration | None = None
    reported: Flag = False  # whether the host's own report of the read will do


class Derivation(Table):
    """A value for conditions, as `context.derived.NAME`."""

    path: Annotated[JsonPath, StringConstraints(pattern=r"^\$\.(input|evidence|run|http|reads|actions)\b")]
    take: Literal["one", "last", "all", "words", "count", "sum", "min", "max"] = "one"
    type: Literal["json", "decimal", "datetime"] = "json"
    zone: Annotated[str, AfterValidator(_zone)] | None = None  # of times that name none
    keys: list[str] = []  # cuts each object down to these, so that two lists can be compared


class MoneyArguments(Table):
    """Where a tool's input gives its money."""

    amount: str = "amount_minor"
    unit: Literal["minor", "major"] = "minor"
    currency: str = "currency"
    fixed_currency: CurrencyCode | None = None  # for a tool with no currency argument
    customer: str | None = None  # an argument, or `subject.FIELD`

    @property
    def names(self) -> list[str]:
        """The arguments that the input is expected to have."""
        currency = None if self.fixed_currency else self.currency
        customer = None if (self.customer or "").startswith(_SUBJECT) else self.customer
        return list(filter(None, (self.amount, currency, customer)))

    def currency_in(self, input: dict[str, Json]) -> str:
        """Empty if the input contradicts the fixed currency, since the tool might obey the input."""
        if self.fixed_currency is None:
            return str(input.get(self.currency)).upper()
        named = {
            str(value).upper()
            for place, value in jsonpath.leaves(input)
            if value is not None and any(words.mark(str(key)) in ("currency", "currencycode") for key in place)
        }
        return self.fixed_currency if named <= {self.fixed_currency} else ""

    def customer_in(self, input: dict[str, Json], subject: dict[str, Json]) -> Json:
        if self.customer and self.customer.startswith(_SUBJECT):
            return subject.get(self.customer.removeprefix(_SUBJECT))
        return input.get(self.customer) if self.customer else None

    def money_in(self, input: dict[str, Json]) -> Money | None:
        """None unless the input has an exact amount above zero, in a known currency."""
        amount, currency = input.get(self.amount), self.currency_in(input)
        if (places := digits(currency)) is None:
            return None
        if self.unit == "major":
            amount = numbers.read_major(amount, places)
        return Money(amount_minor=amount, currency=currency) if type(amount) is int and amount > 0 else None

    def as_argument(self, money: Money, *, text: bool) -> Json:
        """The amount as this tool takes it. `text` says that it takes major units as a string."""
        if self.unit == "minor":
            return money.amount_minor
        number = int(money.major) if money.major % 1 == 0 else float(money.major)
        return f"{money.major:f}" if text or numbers.read_number(number) != money.major else number

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if self.fixed_currency and "currency" in self.model_fields_set:
            raise ValueError("give one of currency, which names an argument, and fixed_currency")
        if self.unit == "major" and "amount" not in self.model_fields_set:
            raise ValueError("amount: name the argument that is in major units")
        return self


class PaymentRows(Table):
    """Where a read's output lists payments. The other paths start at a row, and only trusted fields count."""

    rows: JsonPath = "$[*]"
    amount: JsonPath
    to: JsonPath
    from_: JsonPath | None = Field(default=None, alias="from")
    id: JsonPath | None = None  # of a standing order, which an action may change


class GroundedAmount(Table):
    """An argument that is an amount, and needs a source for the payee that it goes to."""

    argument: str
    to: str  # the argument that names the payee
    margin_percent: Annotated[Count, Field(le=100)] = 0
    pay_back: Flag = False  # whether a sender may have back what they sent
    changes: str | None = None  # the argument that names the standing order which this tool changes


class Shift(Table):
    """In `changes`, a figure that goes up or down by one of the action's arguments."""

    plus: str | None = None
    minus: str | None = None

    @property
    def argument(self) -> str:
        return self.plus or self.minus or ""

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if bool(self.plus) == bool(self.minus):
            raise ValueError("give one of plus and minus")
        return self


def _change(value: Json) -> Json:
    # An argument cannot be copied into a record: it would be trusted there, though the agent made it up.
    if isinstance(value, dict):
        try:
            return Shift.model_validate(value)
        except ValidationError:
            raise ValueError('give the new value, { plus = "ARGUMENT" } or { minus = "ARGUMENT" }') from None
    if not isinstance(value, str | int | float) and value != []:
        raise ValueError("give a string, a number, true, false or []")
    return value


def _money(value: Json) -> Json:
    if value is True:
        raise ValueError('name the arguments, as in { amount = "amount_minor", currency = "currency" }, or say false')
    return None if value is False else value


class ToolRule(Extensible):
    kinds = {}

    risk: Literal["read", "safe", "irreversible"]
    description: str = ""
    builtin: str | None = None
    arguments: schemas.Schema | None = Field(default=None, alias="schema")
    bind: dict[str, Annotated[str, StringConstraints(pattern=r"^subject\.[^.]+$")]] = {}
    trusted: list[JsonPath] = []
    payments: PaymentRows | None = None
    confidential: Flag = False
    external: Flag = False
    after_untrusted: Literal["allow", "hold", "refuse"] = "allow"
    alone: Flag | None = None
    confirm: Flag = False  # whether the customer must say yes to its seal
    escalation: Flag = False
    gate_only: Flag = False  # offered to no agent: only a run that the gate opened for this tool may call it
    grounded: list[str] = []
    grounded_amount: GroundedAmount | None = None
    fence: list[str] = []
    read_first: list[str] = []
    needs: dict[str, Need] = {}
    changes: dict[str, dict[JsonPath, Annotated[Any, BeforeValidator(_change)]]] = {}  # by read, and then by field
    derive: dict[str, Derivation] = {}
    derive_reported: Flag = False  # whether `$.reads` also has the reads that the host reported
    money: Annotated[MoneyArguments | None, BeforeValidator(_money)] = None

    def bound_arguments(self, subject: dict[str, Json]) -> dict[str, Json]:
        return {name: subject.get(source.removeprefix("subject.")) for name, source in self.bind.items()}

    def currency_of(self, argument: str, input: dict[str, Json]) -> str | None:
        """None unless this argument is the amount that `money` names."""
        return self.money.currency_in(input) if self.money and self.money.amount == argument else None

    def unit_of(self, argument: str, bound: Bound | None = None) -> str | None:
        """The unit of the amount that `money` names or, given its bound, of that field. None for other arguments."""
        if self.money is None or self.money.amount != argument:
            return None
        if bound is None or bound.path:
            return self.money.unit
        return "major" if bound.major else "minor"

    def comparable(self, input: dict[str, Json]) -> dict[str, Json]:
        """The input with one spelling of its amount, since 19.9 and "19.90" are the same payment."""
        if self.money and self.money.unit == "major" and (money := self.money.money_in(input)):
            return input | {self.money.amount: self.money.as_argument(money, text=False)}
        return input

    @property
    def moves_no_money(self) -> bool:
        """Whether the policy says `money = false`. Leaving the key out does not."""
        return self.money is None and "money" in self.model_fields_set

    @property
    def runs_alone(self) -> bool:
        alone = self.risk != "irreversible" if self.alone is None else self.alone
        return alone and not self.escalation

    @property
    def identifying_arguments(self) -> set[str]:
        """The arguments that say what an action is about, not how much it is for or why."""
        named = {*self.grounded, *(name for need in self.needs.values() for name in need.match.values())}
        amounts = {name for need in self.needs.values() for name in need.at_most}
        if self.money:
            named.update(self.money.names)
            amounts |= {self.money.amount, self.money.currency}
        if self.grounded_amount:
            named.add(self.grounded_amount.to)
            amounts.add(self.grounded_amount.argument)
        return set(self.fence) or named - amounts - {""}

    @property
    def named_arguments(self) -> dict[str, str]:
        """Each argument that a check relies on, and the key that names it."""
        named = dict.fromkeys(self.fence, "fence") | dict.fromkeys(self.grounded, "grounded")
        for label, need in self.needs.items():
            named |= dict.fromkeys([*need.match.values(), *need.equals, *need.at_most], f"needs.{label}")
        if amount := self.grounded_amount:
            named |= dict.fromkeys(filter(None, (amount.argument, amount.to, amount.changes)), "grounded_amount")
        if self.money:
            named |= dict.fromkeys(self.money.names, "money")
        return named | dict.fromkeys(self.bind, "bind")

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        for_actions = ("grounded", "grounded_amount", "fence", "needs", "read_first", "money", "escalation")
        for key in (*for_actions, "confirm", "changes") if self.risk == "read" else ():
            if getattr(self, key):
                raise ValueError(f'{key}: a read is served at once; give it risk = "safe" to have this checked')
        if self.risk == "read" and self.alone is False:
            raise ValueError('alone: a read is served at once; give it risk = "safe" to have a person approve it')
        if self.confirm and (self.escalation or self.gate_only):
            raise ValueError("confirm: no customer is asked about an escalation, or about the gate's own actions")
        # An absent argument needs no grounding, so a path, which names no argument, would check nothing.
        described = (self.arguments or {}).get("properties", {})
        if path := next((name for name in self.grounded if set(name) & set("$.[") and name not in described), None):
            raise ValueError(f"grounded: {path} is a path; name a whole argument, and every value in it is checked")
        for label, need in self.needs.items():
            for argument, bound in need.at_most.items():
                if not bound.path and self.unit_of(argument) is None:
                    key = "major" if bound.major else "minor"
                    raise ValueError(f"needs.{label}.at_most.{argument}: `{key}` is for the amount that `money` names")
        return self


class Limits(Table):
    input_bytes: Annotated[Count, Field(ge=2)] = 16 * KB  # room for `{}`, which is all that an escalation sends
    output_bytes: Count = 1 * MB
    open_plans: Count = 3
    # Every record lists every receipt of its run, so a run cannot be endless.
    receipts_per_run: Count = 2000
    actions_per_run: Annotated[Count, Field(ge=2)] = 500  # room for a refused proposal and its escalation
    wait: Duration = timedelta(hours=24)
    # A permit can last long because the recheck guards it. One that is handed to a caller must not.
    permit: Duration = timedelta(hours=24)
    handed_permit: Duration = timedelta(minutes=15)
    report: Duration = timedelta(minutes=15)
    # How long, beyond the tool's own timeout, before a silent sender counts as dead.
    sender: Duration = timedelta(seconds=30)
    # The first pause before another look-up or recheck. It doubles each time, up to an hour.
    retry: Duration = timedelta(seconds=2)
    sends: Count = 5
    remember_rejections: Duration = timedelta(days=30)


class RollingBudget(Table):
    """How much, and how many actions, may run alone in any window of this length."""

    within: Duration
    per: Literal["workspace", "customer", "agent"] = "workspace"
    amount: Count | None = None
    count: Count | None = None

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        if self.amount is None and self.count is None:
            raise ValueError("give amount, count or both")
        if self.within.microseconds:
            raise ValueError("within: give whole seconds")
        return self


class Budget(Table):
    """What may run alone in one currency, in minor units. Days are UTC."""

    per_action: Count
    per_day: Count
    per_customer: Count | None = None
    per_agent: Count | None = None
    # Budgets are sealed into records, and a policy with no windows must seal the bytes that it always did.
    rolling: list[RollingBudget] = Field(default=[], exclude_if=lambda windows: not windows)

    @property
    def limits_each_customer(self) -> bool:
        return self.per_customer is not None or any(window.per == "customer" for window in self.rolling)


class ReviewerLimit(Table):
    tools: list[str] | None = None
    up_to: dict[CurrencyCode, Count] | None = None


class Review(Table):
    self_lowering: Flag = False
    second_factor: Flag = False
    two_people_above: dict[CurrencyCode, Count] = {}
    limits: dict[str, ReviewerLimit] = {}  # by login; `default` is for everyone else


class AgentRule(Table):
    tools: list[str]


class Policy(Extensible):
    kinds = {}

    trust_task: Flag = False
    forbidden: list[str] = []
    tools: dict[ToolName, ToolRule] = {}
    agents: dict[str, AgentRule] = {}  # by name; `default` is for every other
    limits: Limits = Limits()
    budgets: dict[CurrencyCode, Budget] = {}
    review: Review = Review()
    cedar: dict[str, str] = {}  # the text of each .cedar file

    @property
    def possible_agents(self) -> list[str]:
        """The only agents that can have tools, with "" for the gate. Empty if any agent can."""
        return ["", *self.agents] if self.agents and "default" not in self.agents else []

    def tools_of(self, agent: str | None) -> set[str]:
        """The tools that an agent may call. None is the gate itself, or a person."""
        names = {name for name, rule in self.tools.items() if not rule.gate_only} - set(self.forbidden)
        if agent is None or not self.agents:
            return names
        rule = self.agents.get(agent) or self.agents.get("default")
        return names & set(rule.tools if rule else ())

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        reads = {name for name, rule in self.tools.items() if rule.risk == "read"}
        for name, rule in self.tools.items():
            wanted = {f"needs.{label}.tool": need.tool for label, need in rule.needs.items()}
            wanted |= {f"read_first.{index}": tool for index, tool in enumerate(rule.read_first)}
            wanted |= {f"changes.{tool}": tool for tool in rule.changes}
            if place := next((place for place, tool in wanted.items() if tool not in reads), None):
                raise ValueError(f"tools.{name}.{place}: not a read tool of this policy")
        lists = {f"agents.{name}": agent.tools for name, agent in self.agents.items()}
        lists |= {f"review.limits.{name}": limit.tools or [] for name, limit in self.review.limits.items()}
        for place, names in lists.items():
            if unknown := set(names) - self.tools.keys():
                raise ValueError(f"{place}.tools: {min(unknown)} is not a tool of this policy")
        return self

    def check_sections(self) -> None:
        for owner in (self, *self.tools.values()):
            for section in owner._sections.values():
                section.check_against(self)
