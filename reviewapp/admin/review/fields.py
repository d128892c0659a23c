"""The desk's own kinds of field."""

from typing import Any

from django import forms

from cases.files.amounts import read_typed
from counterfoil.canonical import Json, parse
from counterfoil.errors import InvalidJson
from counterfoil.limits import MAX_TEXT_CHARS
from sealing.money import Money


class Note(forms.CharField):
    def __init__(self, label: str, **options: Any) -> None:
        super().__init__(label=label, max_length=MAX_TEXT_CHARS, widget=forms.Textarea({"rows": 2}), **options)

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


class Amount(forms.CharField):
    """Every amount on the desk: typed as people write money, and cleaned to minor units."""

    # Not a number input: a browser would drop the comma of 189,90 as it is typed.
    widget = forms.TextInput({"inputmode": "decimal", "autocomplete": "off"})
    below: Money | None = None

    def __init__(self, label: str, currency: str, *, zero_allowed: bool = False, **options: Any) -> None:
        super().__init__(label=f"{label}, in {currency}" if currency else label, max_length=32, **options)
        self.currency, self.zero_allowed = currency, zero_allowed

    def clean(self, value: Any) -> int | None:
        if not (text := super().clean(value)) or not self.currency:
            return None
        try:
            minor = read_typed(text, self.currency)
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None
        if not (minor or self.zero_allowed):
            raise forms.ValidationError("Give an amount above zero.")
        if self.below and minor >= self.below.amount_minor:
            raise forms.ValidationError(f"Give less than {self.below}.")
        return minor


class JsonField(forms.CharField):
    widget = forms.Textarea({"rows": 3})
    when_empty = "null"

    def clean(self, value: Any) -> Json:
        try:
            return parse(super().clean(value) or self.when_empty)
        except InvalidJson as error:
            raise forms.ValidationError(str(error)) from None


class Input(JsonField):
    widget = forms.Textarea({"rows": 6, "spellcheck": "false"})
    when_empty = "{}"

    def clean(self, value: Any) -> dict[str, Json]:
        if not isinstance(document := super().clean(value), dict):
            raise forms.ValidationError("Give a JSON object.")
        return document
