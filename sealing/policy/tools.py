"""What a policy says of one tool."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from counterfoil.canonical import Json
from sealing import jsonpath
from sealing.checks import numbers, schemas, words
from sealing.money import Money, digits
from sealing.policy.tables import Count, CurrencyCode, Duration, Extensible, Flag, JsonPath, Table, zone_name

_SUBJECT = "subject."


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
    zone: Annotated[str, AfterValidator(zone_name)] | None = None  # of times that name none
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
