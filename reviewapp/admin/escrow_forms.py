"""Escrow's forms. What they collect is validated by the same models that REST uses."""

import base64
from collections.abc import Sequence
from typing import Any, get_args

from django import forms

from cases.escrow.proofs.ladder import TITLES
from cases.escrow.proofs.submissions import Proof
from cases.escrow.terms import MediaType, ProofRules, Terms
from counterfoil.limits import MAX_PROOF_FILE_BYTES, MAX_TEXT_CHARS
from reviewapp.admin.review.fields import Amount, JsonField
from reviewapp.api.endpoint import validated
from sealing.money import digits
from sealing.refusals import Malformed


def _text(**options: Any) -> forms.CharField:
    return forms.CharField(widget=forms.Textarea({"rows": 3}), max_length=MAX_TEXT_CHARS, **options)


class EscrowForm(forms.Form):
    def arguments(self) -> dict[str, Any]:
        """For the call into `executions`."""
        return self.cleaned_data


class AgreementForm(EscrowForm):
    brief = _text(help_text="What must be done. Models and reviewers judge the proof against it.")
    amount = Amount("Amount", "")
    currency = forms.CharField(max_length=3, initial="USD")
    payee = forms.ChoiceField()
    file_types = forms.MultipleChoiceField(
        label="A file, of one of these types", choices=[(it, it) for it in get_args(MediaType)], required=False
    )
    hosts = forms.CharField(label="A URL, on one of these hosts", required=False, help_text="Separated by spaces.")
    attesters = forms.MultipleChoiceField(label="An attestation, by one of these people", required=False)
    condition = JsonField(label="The attestation's condition", required=False, help_text="One JSONLogic rule.")
    rungs = forms.MultipleChoiceField(label="Then judged by", required=False)
    proof_within = forms.CharField(initial="3d", help_text="Such as 90m, 12h or 3d.")
    review_within = forms.CharField(initial="1d")
    dispute_window = forms.CharField(initial="1d")

    def __init__(self, data: Any, *, payees: Sequence[str], attesters: Sequence[str], rungs: Sequence[str]) -> None:
        super().__init__(data)
        fields: Any = self.fields
        currency = self.data.get("currency", "").strip().upper()
        fields["amount"].currency = currency if digits(currency) is not None else ""
        fields["payee"].choices = [(name, name) for name in payees]
        fields["attesters"].choices = [(name, name) for name in attesters]
        fields["rungs"].choices = [(rung, TITLES[rung]) for rung in rungs]
        for name in ("file_types", "attesters", "rungs"):
            fields[name].widget = forms.CheckboxSelectMultiple(choices=fields[name].choices)
        if not attesters:
            del fields["attesters"], fields["condition"]

    def clean_currency(self) -> str:
        if digits(currency := self.cleaned_data["currency"].upper()) is None:
            raise forms.ValidationError("Give an ISO 4217 code, such as USD.")
        return currency

    def arguments(self) -> dict[str, Terms]:
        given, proof = self.cleaned_data, {}
        if given["file_types"]:
            proof["file"] = {"types": given["file_types"]}
        if given["hosts"]:
            proof["url"] = {"hosts": given["hosts"].replace(",", " ").split()}
        if given.get("attesters") or given.get("condition"):
            proof["attestation"] = {"attesters": given["attesters"], "conditions": [given["condition"]]}
        same = ("brief", "currency", "payee", "rungs", "proof_within", "review_within", "dispute_window")
        terms = {name: given[name] for name in same} | {"amount_minor": given["amount"], "proof": proof}
        return {"terms": validated(Terms, terms)}


class FundForm(EscrowForm):
    payment_method = forms.CharField(help_text="The provider's id of the payer's saved card.")
    customer = forms.CharField(required=False, help_text="Its owner's id, if it is attached to a customer.")


class ProofForm(EscrowForm):
    url = forms.CharField(label="URL")
    file = forms.FileField(max_length=200)
    attestation = JsonField(help_text="As `counterfoil attest` prints it.")
    text = _text(label="In the payee's words", required=False)

    def __init__(self, data: Any = None, files: Any = None, *, rules: ProofRules) -> None:
        super().__init__(data, files)
        self.fields = {name: field for name, field in self.fields.items() if name in (*rules.parts(), "text")}

    def arguments(self) -> dict[str, Proof]:
        given = dict(self.cleaned_data)
        if upload := given.get("file"):
            if upload.size > MAX_PROOF_FILE_BYTES:
                raise Malformed(f"A file may have {MAX_PROOF_FILE_BYTES:,} bytes.", "too_large")
            given["file"] = {"name": upload.name, "content": base64.b64encode(upload.read()).decode()}
        return {"proof": validated(Proof, given)}


class DisputeForm(EscrowForm):
    reason = _text(label="Why the proof should not have failed")


class RulingForm(EscrowForm):
    reason = _text(required=False)

    def __init__(self, data: Any = None, *, currency: str) -> None:
        super().__init__(data)
        hint = "All of it is a release, and 0 a return."
        self.fields["amount"] = Amount("The payees' total", currency, zero_allowed=True, help_text=hint)
        self.order_fields(["amount"])

    def arguments(self) -> dict[str, Any]:
        return {"release_minor": self.cleaned_data["amount"], "reason": self.cleaned_data["reason"]}
