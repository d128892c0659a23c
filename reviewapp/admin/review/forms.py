"""The forms beside the review page. They read what a person typed; the domain decides whether it may be done."""

import json
from abc import abstractmethod
from typing import Any, cast

from django import forms

from counterfoil.canonical import Json
from reviewapp.admin.auth import ceremonies
from reviewapp.admin.review.fields import Input, Note
from reviewapp.admin.review.lowering import LowerAmount, LowerQuantities, lowering_of
from reviewapp.admin.review.page import Review
from sealing.actions import approvals
from sealing.actions.records import record_of
from sealing.states import State

_AGENT_READS = "The agent can read this note."


class Decision(forms.Form):
    """Every decision posts back the seal that was on the screen."""

    slug = title = button = key = ""
    unfolded = False
    moves_on = True  # whether it offers "and open next"
    confirmation = ""  # what is said afterwards, by a form that decides nothing
    seal = forms.CharField(widget=forms.HiddenInput)

    def __init__(self, review: Any, data: Any = None) -> None:
        super().__init__(data, initial={"seal": review.row.seal}, auto_id=f"{self.slug}-%s")
        self.review = review
        self.adapt()

    @classmethod
    def suits(cls, review: Any) -> bool:
        return True

    @classmethod
    def is_offered(cls, review: Any) -> bool:
        """Whether this person's page has the form now."""
        return bool(review.may_decide) and cls.suits(review)

    @classmethod
    def require(cls, review: Any) -> None:
        review.require_reviewer()

    def adapt(self) -> None:
        """Fit the fields to what is being decided."""

    def arguments(self) -> dict[str, Any]:
        """For the call into the domain."""
        return {name: self.cleaned_data[name] for name in ("seal", "note")}


class Approve(Decision):
    slug, title, button, key = "approve", "Approve", "Approve", "a"
    note = Note("Note (optional)", required=False, help_text=_AGENT_READS)

    def adapt(self) -> None:
        if self.review.is_escalation:
            self.title, self.button = "Close it with no effect", "Close it"
            self.fields["note"] = Note("How was it settled?", help_text=_AGENT_READS)

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"passkey": ceremonies.answer_in(self.data)}


class Reject(Decision):
    slug, title, button, key = "reject", "Reject", "Reject", "r"
    note = Note("Reason", help_text=_AGENT_READS)


class Ask(Decision):
    slug, title, button, key = "ask", "Ask for evidence", "Send back", "e"
    note = Note("What do you need to see?", help_text=f"{_AGENT_READS} It may then propose the action again.")

    @classmethod
    def suits(cls, review: Any) -> bool:
        return can_be_sent_back(review)


class Amendment(Decision):
    button = "Amend"
    note = Note("Why? (optional)", required=False, help_text="This makes a new action, checked afresh, to be approved.")
    field_order = ["amount", "input"]

    def __init__(self, review: Review, data: Any = None) -> None:
        self.record = review.record or record_of(review.action)  # raises if the record was erased
        super().__init__(review, data)
        self.order_fields(self.field_order)

    @abstractmethod
    def proposal(self) -> tuple[str, dict[str, Json]]:
        """The tool and the input."""

    def arguments(self) -> dict[str, Any]:
        tool, input = self.proposal()
        return super().arguments() | {"tool": tool, "input": input}


class Lower(Amendment):
    slug, title, key = "lower", "Lower the amount", "m"

    @classmethod
    def suits(cls, review: Review) -> bool:
        return lowering_of(review) is not None

    def adapt(self) -> None:
        self.lowering = cast(LowerAmount | LowerQuantities, lowering_of(self.review))
        self.fields |= (fields := self.lowering.fields())
        self.field_order = list(fields)
        if "amount" in fields:
            fields["amount"].required = True
        else:
            self.title = "Lower a quantity"

    def clean(self) -> None:
        if not self.errors:
            self.lowered = self.lowering.lowered(self.cleaned_data)
            if self.lowered is None:
                raise forms.ValidationError("Nothing was lowered.")

    def proposal(self) -> tuple[str, dict[str, Json]]:
        return self.record.tool, self.lowered or {}


class Edit(Amendment):
    slug, title, key = "edit", "Change the input", "i"
    input = Input(label="Input, as JSON")

    @classmethod
    def suits(cls, review: Review) -> bool:
        record = review.record
        rule = record and review.policy.tools.get(record.tool)
        return bool(rule and not rule.escalation and not rule.builtin)  # a builtin derives its input from records

    def adapt(self) -> None:
        self.initial["input"] = json.dumps(self.record.input, indent=2)

    def proposal(self) -> tuple[str, dict[str, Json]]:
        return self.record.tool, self.cleaned_data["input"]


class Attest(forms.Form):
    outcome = forms.ChoiceField(
        label="What does the provider show?",
        choices=[("", "Choose"), (State.DONE, "It happened"), (State.FAILED, "It surely did not happen")],
    )
    provider_ref = forms.CharField(
        label="The provider's reference, if it has one",
        max_length=255,
        required=False,
        help_text="Finance uses it to match the provider's statement.",
    )
    evidence = Note("How do you know?", help_text="Where you looked, or whom you asked. It goes in the ledger.")

    def as_evidence(self) -> dict[str, Json]:
        given = {"attestation": self.cleaned_data["evidence"], "provider_ref": self.cleaned_data["provider_ref"]}
        return {name: text for name, text in given.items() if text}


def can_be_sent_back(review: Any) -> bool:
    return not isinstance(review, Review) or approvals.can_be_sent_back(review.action)
