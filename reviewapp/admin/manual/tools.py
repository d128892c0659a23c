"""The forms that turn a manual review into an action on an order, or into a call of a team's own tool."""

from typing import Any

from django import forms
from django.utils.html import escape

from cases.models.orders import ShopOrder
from cases.orders import choices
from cases.orders.pricing import Balance
from cases.orders.tools import OrderTool
from counterfoil.canonical import Json
from counterfoil.limits import MAX_NUMBER, MAX_TEXT_CHARS
from reviewapp import wording
from reviewapp.admin.manual import facts
from reviewapp.admin.review import evidence
from reviewapp.admin.review.fields import Amount, Input, Note
from reviewapp.admin.review.forms import Decision
from reviewapp.admin.review.page import Review
from sealing.checks import schemas
from sealing.checks.binding import as_text
from sealing.checks.values import Proposal
from sealing.money import Money
from sealing.tools import Tool

_SCALARS = {"string", "integer", "number", "boolean", "null"}


class ToolForm(Decision):
    slug, button = "turn", "Send for approval"

    def __init__(self, review: Review, tool: Tool, data: Any = None) -> None:
        self.tool = tool
        self.input: dict[str, Json] = {}
        super().__init__(review, data)
        self.fields["note"] = Note("Why? (optional)", required=False, help_text="Another reviewer then approves it.")

    def arguments(self) -> dict[str, Any]:
        needs = ("order", *self.tool.rule.needs)
        reads = [read for name in needs if (read := self.tool.read_for(name, self.input))]
        return super().arguments() | {"tool": self.tool.name, "input": self.input, "reads": reads}


class OrderForm(ToolForm):
    tool: OrderTool

    def __init__(self, review: Review, tool: OrderTool, order: ShopOrder, data: Any = None) -> None:
        self.order = order
        self.then: list[Proposal] = []
        super().__init__(review, tool, data)

    def adapt(self) -> None:
        balance, currency = Balance(self.order), self.order["currency"]
        if self.tool.does == "cancellation":
            if choices.refund_of_the_rest(self.order, self.tool.policy):
                label = f"Also refund the {Money(amount_minor=balance.left_minor, currency=currency)} that was paid"
                self.fields["refund"] = forms.BooleanField(label=label, initial=True, required=False)
            return
        most = choices.units_open_to(self.tool, self.order)
        for line in (line for line in self.order["lines"] if most[line["id"]]):
            left, price = most[line["id"]], Money(amount_minor=line["unit_minor"], currency=currency)
            errors = dict.fromkeys(("invalid", "min_value", "max_value"), f"Give a number from 0 to {left}.")
            # Named by the line's id, so that a number stays with its line if the order changes meanwhile.
            self.fields[f"line-{line['id']}"] = forms.IntegerField(
                label=line["title"],
                help_text=f"Up to {left}, at {price} each.",
                initial=0,
                min_value=0,
                max_value=left,
                required=False,
                error_messages=errors,
            )
        if "shipping" in self.tool.arguments and (shipping := balance.shipping_left().amount_minor):
            label = f"Shipping, {Money(amount_minor=shipping, currency=currency)}"
            self.fields["shipping"] = forms.BooleanField(label=label, required=False)

    def clean(self) -> None:
        given, self.input = self.cleaned_data, {"order_id": self.order["id"]}
        if self.tool.does == "cancellation":
            rest = choices.refund_of_the_rest(self.order, self.tool.policy)
            self.then = [rest] if rest and given.get("refund") else []
            return
        counts = {line["id"]: given.get(f"line-{line['id']}") for line in self.order["lines"]}
        self.input["lines"] = [{"id": id, "quantity": count} for id, count in counts.items() if count]
        if given.get("shipping"):
            self.input["shipping"] = True
        elif not (self.input["lines"] or self.errors):
            raise forms.ValidationError("Say how many of at least one item.")

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"then": self.then}


class OwnToolForm(ToolForm):
    """A field for each plain argument. JSON is asked for only if the schema nests, or if there is none."""

    def adapt(self) -> None:
        rule, self.schema = self.tool.rule, self.tool.input_schema()
        described = self.schema.get("properties", {})
        named = [*(rule.money.names if rule.money else ()), *(() if described else sorted(rule.named_arguments))]
        every = {name: {"type": "string"} for name in named} | described
        every = {name: it for name, it in every.items() if name not in rule.bind}
        self.plain = {name: it for name, it in every.items() if _is_scalar(it)}
        for name, schema in self.plain.items():
            field = self.fields[f"input-{name}"] = self._field_for(name, schema)
            field.required = name in (*self.schema.get("required", ()), *named)
            field.help_text = "" if isinstance(field, Amount) else escape(schema.get("description", ""))
        if len(self.plain) < len(every) or "properties" not in self.schema:
            self.folded = ["input"] if len(self.plain) == len(every) else []
            self.fields["input"] = Input(label="Any other arguments, as JSON", required=False)

    def clean(self) -> None:
        given, money = self.cleaned_data, self.tool.rule.money
        typed = {name: value for name in self.plain if (value := given.get(f"input-{name}")) not in (None, "")}
        if money and money.amount in typed:
            amount = Money(amount_minor=typed[money.amount], currency=self._currency())
            declared = self.schema.get("properties", {}).get(money.amount, {}).get("type")
            typed[money.amount] = money.as_argument(amount, text=declared == "string")
        self.input = given.get("input", {}) | typed
        error = None if self.errors else schemas.first_error(self.schema, self.input)
        if error and error.path and error.path[0] in self.plain:
            self.add_error(f"input-{error.path[0]}", "That is not a value that this action takes.")

    def _field_for(self, name: str, schema: Json) -> forms.Field:
        label, money, types = wording.plain(name.removesuffix("_minor")), self.tool.rule.money, _types_of(schema)
        if money and name == money.amount:
            amount = Amount(label, self._currency())
            amount.label = amount.label if money.fixed_currency else label  # the currency has a field of its own
            return amount
        if money and name == money.currency and "enum" not in schema:
            return facts.Currency(label=label, initial=self._currency())
        if values := schema.get("enum") or ([True, False] if types - {"null"} == {"boolean"} else None):
            words = [("Yes" if it else "No") if isinstance(it, bool) else wording.plain(as_text(it)) for it in values]
            by_text = {as_text(value): value for value in values}
            options = [("", "Choose"), *zip(map(as_text, values), words, strict=True)]
            return forms.TypedChoiceField(label=label, choices=options, coerce=by_text.get)
        if "string" in types:
            return forms.CharField(label=label, max_length=MAX_TEXT_CHARS)
        # Text inputs, since a browser would drop the comma of 1,5 from a number input.
        kind = forms.FloatField if "number" in types else forms.IntegerField
        return kind(label=label, min_value=-MAX_NUMBER, max_value=MAX_NUMBER, widget=forms.TextInput)

    def _currency(self) -> str:
        money = self.tool.rule.money
        if money and money.fixed_currency:
            return money.fixed_currency
        if money and money.currency in self.tool.rule.bind:
            return facts.currency_in(self.tool.rule.bound_arguments(self.review.opening.subject)[money.currency])
        if money and self.is_bound:
            return facts.currency_in(self.data.get(f"input-{money.currency}"))
        return evidence.currency_of(self.review.history)


def _types_of(schema: Json) -> set[str]:
    named = schema.get("type", [])
    own = {named} if isinstance(named, str) else set(named)
    return own.union(*(_types_of(it) or {"any"} for it in schema.get("anyOf", ()) if isinstance(it, dict)))


def _is_scalar(schema: Json) -> bool:
    return isinstance(schema, dict) and ("enum" in schema or set() < _types_of(schema) <= _SCALARS)
