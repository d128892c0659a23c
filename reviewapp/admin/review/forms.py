"""The forms beside the review page. They read what a person typed; the domain decides whether it may be done."""

import json
from typing import Any, cast

from django import forms

from cases.store.facts import Facts, as_text
from counterfoil.canonical import Json
from reviewapp import wording
from reviewapp.admin.display import escape_of
from reviewapp.admin.review import evidence
from reviewapp.admin.review.fields import Amount, Input, Note
from reviewapp.admin.review.lowering import LowerAmount, LowerQuantities, lowering_of
from reviewapp.admin.review.page import Review
from sealing.actions.records import record_of
from sealing.money import Money
from sealing.policy import MoneyArguments, ToolRule
from sealing.states import State
from sealing.tools import tool_for
from sealing.workspaces import policies

_AGENT_READS = "The agent can read this note."


class Decision(forms.Form):
    """Every decision posts back the seal that was on the screen."""

    slug = title = button = key = ""
    unfolded = False
    moves_on = True  # whether it offers "and open next"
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

    def typed(self) -> dict[str, Any]:
        """What is carried to a successor's page."""
        return {field.name: field.data for field in self.visible_fields() if field.data}


class Approve(Decision):
    slug, title, button, key = "approve", "Approve", "Approve", "a"
    note = Note("Note (optional)", required=False, help_text=_AGENT_READS)

    def adapt(self) -> None:
        if self.review.is_escalation:
            self.title, self.button = "Close it with no effect", "Close it"
            self.fields["note"] = Note("How was it settled?", help_text=_AGENT_READS)


class Reject(Decision):
    slug, title, button, key = "reject", "Reject", "Reject", "r"
    note = Note("Reason", help_text=_AGENT_READS)


class Ask(Decision):
    slug, title, button, key = "ask", "Ask for evidence", "Send back", "e"
    note = Note("What do you need to see?", help_text=f"{_AGENT_READS} It may then propose the action again.")


class Amendment(Decision):
    button = "Amend"
    note = Note("Why? (optional)", required=False, help_text="This makes a new action, checked afresh, to be approved.")
    field_order = ["tool", "amount", "payment", "input"]

    def __init__(self, review: Review, data: Any = None) -> None:
        self.record = review.record or record_of(review.action)  # raises if the record was erased
        super().__init__(review, data)
        self.order_fields(self.field_order)

    def proposal(self) -> tuple[str, dict[str, Json]]:
        """The tool and the input."""
        raise NotImplementedError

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


class TurnIntoAction(Amendment):
    slug, title, key = "act", "Turn it into an action", "m"

    @classmethod
    def suits(cls, review: Review) -> bool:
        return review.action.escalation and review.record is not None and bool(_actions_for(review))

    def adapt(self) -> None:
        self.policy, rules = policies.current(self.review.actor.workspace), _actions_for(self.review)
        choices = [("", "Choose"), *((name, wording.plain(name)) for name in rules)]
        self.fields["tool"] = forms.ChoiceField(label="Action", choices=choices)
        if currency := evidence.currency_of(self.review.history):
            self.fields["amount"] = Amount("Amount of a refund", currency, required=False)
        payments = Facts(self.review.history).captured() or ()
        refs = [ref for payment in payments if (ref := payment.optional("payment_ref", as_text))]
        if len(refs) > 1:
            spelt = ["".join(escape_of(character) or character for character in ref) for ref in refs]
            choices = [("", "As the records say"), *((str(index), ref) for index, ref in enumerate(spelt))]
            self.fields["payment"] = forms.TypedChoiceField(
                label="Payment to refund", choices=choices, coerce=lambda index: refs[int(index)], required=False
            )
        if not all(rule.builtin for rule in rules.values()):
            self.folded = ["input"] if self.review.case else []
            self.fields["input"] = Input(label="Input, as JSON, if the action takes any", required=False)

    def clean(self) -> None:
        given = self.cleaned_data
        if not (tool := given.get("tool")) or "amount" not in given:
            return
        arguments, currency = _money_arguments(self.review, tool), evidence.currency_of(self.review.history)
        if given["amount"] and arguments.fixed_currency not in (None, currency):
            self.add_error("amount", f"This amount is in {currency}, and that action moves {arguments.fixed_currency}.")
        elif not given.get("input"):
            wanted = arguments.amount in tool_for(self.policy, tool).input_schema().get("properties", {})
            if wanted != bool(given["amount"]):
                self.add_error("amount", "Give the amount." if wanted else "That action takes no amount.")
        elif given["amount"] and str(given["input"].get(arguments.currency, currency)).upper() != currency:
            self.add_error("amount", f"This amount is in {currency}, and the input names another currency.")

    def proposal(self) -> tuple[str, dict[str, Json]]:
        given, tool = self.cleaned_data, self.cleaned_data["tool"]
        arguments, typed = _money_arguments(self.review, tool), {"payment_ref": given.get("payment")}
        if given.get("amount"):
            money = Money(amount_minor=given["amount"], currency=evidence.currency_of(self.review.history))
            schema = tool_for(self.policy, tool).input_schema().get("properties", {}).get(arguments.amount)
            is_text = isinstance(schema, dict) and schema.get("type") == "string"
            typed[arguments.amount] = arguments.as_argument(money, text=is_text)
        return tool, given.get("input", {}) | {name: value for name, value in typed.items() if value}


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


def _actions_for(review: Review) -> dict[str, ToolRule]:
    """What an escalation can become. The store's tools need a case."""
    policy = policies.current(review.actor.workspace)
    return {
        name: rule
        for name in sorted(policy.tools_of(None))
        if (rule := policy.tools[name]).risk != "read"
        and not (rule.escalation or rule.gate_only)
        and (review.case or not (rule.builtin or "").startswith("store."))
    }


def _money_arguments(review: Review, tool: str) -> MoneyArguments:
    rule = review.policy.tools.get(tool)
    return (rule and rule.money) or MoneyArguments()
