"""The fields that lower one action, for its own form and for a resolution's."""

from typing import Any

from django import forms

from counterfoil.canonical import Json
from reviewapp.admin.review.fields import Amount
from reviewapp.admin.review.orders import OrderAction
from reviewapp.admin.review.page import Review
from sealing.money import Money
from sealing.policy import MoneyArguments

Input = dict[str, Json]


class LowerAmount:
    def __init__(self, input: Input, money: Money, arguments: MoneyArguments) -> None:
        self.input, self.money, self.arguments = input, money, arguments

    def fields(self) -> dict[str, forms.Field]:
        amount = Amount("New amount", self.money.currency, required=False)
        amount.below = self.money
        return {"amount": amount}

    def lowered(self, typed: dict[str, Any]) -> Input | None:
        """The new input, or None if nothing was lowered."""
        if not typed["amount"]:
            return None
        name, lower = self.arguments.amount, Money(amount_minor=typed["amount"], currency=self.money.currency)
        return self.input | {name: self.arguments.as_argument(lower, text=type(self.input[name]) is str)}


class LowerQuantities:
    def __init__(self, action: OrderAction) -> None:
        self.action = action

    def fields(self) -> dict[str, forms.Field]:
        fields: dict[str, forms.Field] = {}
        for index, line in enumerate(self.action.lines):
            most = line["quantity"]
            errors = dict.fromkeys(
                ("required", "invalid", "min_value", "max_value"), f"Give a number from 0 to {most}."
            )
            fields[f"quantity{index}"] = forms.IntegerField(
                label=self.action.name_of(line), initial=most, min_value=0, max_value=most, error_messages=errors
            )
        if self.action.input.get("shipping"):
            fields["shipping"] = forms.BooleanField(label="Give back shipping", initial=True, required=False)
        return fields

    def lowered(self, typed: dict[str, Any]) -> Input | None:
        """In the agent's form, so that the gate works out the money again."""
        sealed, shipping = self.action.input, bool(typed.get("shipping"))
        before = [{"id": line["id"], "quantity": line["quantity"]} for line in self.action.lines]
        after = [line | {"quantity": typed[f"quantity{index}"]} for index, line in enumerate(before)]
        if (after, shipping) == (before, bool(sealed.get("shipping"))):
            return None
        if not (lines := [line for line in after if line["quantity"]]) and not shipping:
            raise forms.ValidationError("That leaves nothing to give. Drop or reject it instead.")
        return {"order_id": sealed["order_id"], "lines": lines} | ({"shipping": shipping} if self.action.total else {})


def lowering_of(review: Review) -> LowerAmount | LowerQuantities | None:
    record = review.record
    if record is None or (rule := review.policy.tools.get(record.tool)) is None:
        return None
    if (order := review.order) and order.is_priced:
        return LowerQuantities(order) if order.lines else None
    arguments, money = rule.money or MoneyArguments(), record.checks.money
    if money and arguments.amount in record.input and (rule.money or not rule.gate_only):
        return LowerAmount(record.input, money, arguments)
    return None
