"""Escrow's forms. What they collect is validated by the same models that REST uses."""

import base64
from collections.abc import Sequence
from typing import Any, get_args

from django import forms
from django.template.defaultfilters import filesizeformat
from pydantic import BaseModel, ValidationError

from cases.escrow.proofs.ladder import TITLES
from cases.escrow.proofs.submissions import Proof
from cases.escrow.terms import MediaType, ProofRules, Terms
from cases.escrow.tools.movements import TOKEN
from counterfoil.canonical import Json
from counterfoil.limits import MAX_AGREEMENT_ITEMS, MAX_BRIEF_CHARS, MAX_NAME_CHARS, MAX_TEXT_CHARS, MAX_URL_CHARS
from reviewapp import wording
from reviewapp.admin.review.fields import Amount, JsonField
from sealing.money import Money, digits
from sealing.refusals import Refused

FILE_KINDS = {
    "application/pdf": "PDF",
    "image/png": "PNG image",
    "image/jpeg": "JPEG photo",
    "image/gif": "GIF image",
    "application/zip": "ZIP archive",
    "text/plain": "Plain text",
}
_SPAN = "Give a length of time, such as 90m, 12h or 3d."
# By a key of the validated document, the field that it came from and what to say there.
_SLIPS = {
    "hosts": ("hosts", f"Give up to {MAX_AGREEMENT_ITEMS} host names, such as photos.example.com, with no https://."),
    "conditions": ("condition", 'Give one JSONLogic rule, such as {"==": [{"var": "status"}, "installed"]}.'),
    "attesters": ("attesters", "Choose who may attest to the condition."),
    "amount_minor": ("amount", "Give a smaller amount."),
    "attestation": ("attestation", "Paste all that the attester sent, from its first brace to its last."),
    **{name: (name, _SPAN) for name in ("proof_within", "review_within", "dispute_window")},
}
# The same, by the code of a refusal. With no sentence, the refusal's own is fit to show.
_REFUSALS = {
    "deadlines_too_long": (
        "proof_within",
        "A card's hold would lapse first. It must outlast the proof, the dispute and two reviews, so shorten those.",
    ),
    "unknown_payee": ("payee", "That payee has been retired. Choose another."),
    "unknown_attester": ("attestation", "That attester is not one of the agreement's, or their key is revoked."),
    "invalid_attestation": ("attestation", "That is not the attester's signed word on this escrow. Ask for it again."),
    "invalid_ruling": ("amount", ""),
    "wrong_state": ("", "The escrow has moved on since you opened the page. Nothing was recorded."),
}


def _text(max_length: int = MAX_TEXT_CHARS, **options: Any) -> forms.CharField:
    return forms.CharField(widget=forms.Textarea({"rows": 3}), max_length=max_length, **options)


def _confirmation(label: str) -> forms.BooleanField:
    """For a step that cannot be undone. A second page would lose the chosen file, so it is a box on the form."""
    return forms.BooleanField(label=label, error_messages={"required": "Tick this to go ahead. Nothing was done."})


def _provider_id(**options: Any) -> forms.RegexField:
    wrong = {"invalid": "Copy the id from the provider. It has only letters, digits, - and _."}
    return forms.RegexField(TOKEN, strip=True, error_messages=wrong, **options)


class EscrowForm(forms.Form):
    slug = button = ""
    consequence = ""  # what sending it does, if that cannot be undone

    def arguments(self) -> dict[str, Any]:
        """For the call into `executions`."""
        return {name: value for name, value in self.cleaned_data.items() if name != "confirmed"}

    def add_refusal(self, refusal: Refused) -> None:
        field, sentence = _REFUSALS.get(refusal.code, ("", ""))
        self.add_error(field if field in self.fields else None, sentence or wording.refusal(refusal))

    def _validated(self, model: type[BaseModel], document: Json) -> BaseModel | None:
        """Each fault goes beside the field that it came from."""
        try:
            return model.model_validate(document)
        except ValidationError as error:
            for fault in error.errors():
                known = (_SLIPS[key] for key in reversed(fault["loc"]) if isinstance(key, str) and key in _SLIPS)
                field, sentence = next(known, ("", fault["msg"].removeprefix("Value error, ")))
                if field not in self.errors:
                    self.add_error(field if field in self.fields else None, sentence)
            return None


class AgreementForm(EscrowForm):
    brief = _text(MAX_BRIEF_CHARS, help_text="What must be done. Models and reviewers judge the proof against it.")
    amount = Amount("Amount", "")
    currency = forms.CharField(max_length=3, initial="USD")
    payee = forms.ChoiceField(error_messages={"invalid_choice": "There is no such payee now. Choose another."})
    file_types = forms.MultipleChoiceField(
        label="A file, of one of these types",
        choices=[(it, FILE_KINDS[it]) for it in get_args(MediaType)],
        required=False,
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

    def clean(self) -> dict[str, Any] | None:
        if self.errors:
            return None
        given, proof = self.cleaned_data, {}
        if given["file_types"]:
            proof["file"] = {"types": given["file_types"]}
        if given["hosts"]:
            proof["url"] = {"hosts": given["hosts"].replace(",", " ").split()}
        if given.get("attesters") or given.get("condition"):
            proof["attestation"] = {"attesters": given["attesters"], "conditions": [given["condition"]]}
        if not proof and not given["rungs"]:
            self.add_error("rungs", "Nothing would check the proof. Choose a judge here, or a kind of proof above.")
            return None
        same = ("brief", "currency", "payee", "rungs", "proof_within", "review_within", "dispute_window")
        terms = {name: given[name] for name in same} | {"amount_minor": given["amount"], "proof": proof}
        return {"terms": self._validated(Terms, terms)}


class FundForm(EscrowForm):
    slug, button = "fund", "Ask for funding"
    payment_method = _provider_id(help_text="The provider's id of the payer's saved card.")
    customer = _provider_id(required=False, help_text="Its owner's id, if it is attached to a customer.")


class ProofForm(EscrowForm):
    slug, button = "proof", "Hand in the proof"
    consequence = (
        "Only one proof can be handed in. The escrow can then no longer be cancelled, and a proof that passes is paid."
    )
    url = forms.CharField(label="URL", max_length=MAX_URL_CHARS)
    attestation = JsonField(help_text="As `counterfoil attest` prints it.")
    text = _text(label="In the payee's words", required=False)
    # After all that is typed, which then arrives even if the file is too large to be received.
    file = forms.FileField(max_length=MAX_NAME_CHARS)
    confirmed = _confirmation("This is the final proof")

    def __init__(self, data: Any = None, files: Any = None, *, rules: ProofRules, cut_short: bool = False) -> None:
        super().__init__(data, files)
        self.rules, self.cut_short, wanted = rules, cut_short, (*rules.parts(), "text", "confirmed")
        self.fields = {name: field for name, field in self.fields.items() if name in wanted}
        self.fields["text"].required = not rules.parts()
        if rules.file:
            kinds = " or ".join(FILE_KINDS[kind] for kind in rules.file.types)
            self.fields["file"].help_text = f"{kinds}, up to {filesizeformat(rules.file.max_bytes)}."
            # An iPhone converts its HEIC photos to a type that is listed here.
            self.fields["file"].widget.attrs["accept"] = ",".join(rules.file.types)

    def clean(self) -> dict[str, Any] | None:
        given, rule = super().arguments(), self.rules.file
        upload = given.get("file")
        # The validators would fail it for its size, and that would use up the one proof.
        if rule and (self.cut_short or (upload and upload.size > rule.max_bytes)):
            for name in ("file", "confirmed"):
                self.errors.pop(name, None)
            most = filesizeformat(rule.max_bytes)
            self.add_error("file", f"That file is over the {most} that the agreement allows. Send a smaller one.")
        elif self.cut_short:
            self.add_error(None, "That is too much to send at once.")
        if self.errors:
            if upload and "file" not in self.errors:
                self.add_error("file", "Choose the file again: a browser does not keep it.")
            return None
        if upload:
            given["file"] = {"name": upload.name, "content": base64.b64encode(upload.read()).decode()}
        return {"proof": self._validated(Proof, given)}


class CancelForm(EscrowForm):
    slug, button = "cancel", "Cancel the escrow"
    confirmed = _confirmation("Yes, cancel it for good")

    def __init__(self, data: Any = None, *, held: Money | None) -> None:
        super().__init__(data, auto_id="cancel_%s")  # the proof's form, beside it, has a field of the same name
        money = (
            f"The hold of {held} on the payer's card is released."
            if held
            else "The payer is not charged. Any request for funding is withdrawn, and any hold on their card released."
        )
        self.consequence = f"{money} The payees get nothing. To go on later, you would need a new agreement."


class DisputeForm(EscrowForm):
    slug, button = "dispute", "Dispute it"
    consequence = (
        "The money stays held until a reviewer rules, and may then go to the payees. A dispute cannot be withdrawn."
    )
    reason = _text(label="Why the proof should not have failed")
    confirmed = _confirmation("Yes, open the dispute")


class RulingForm(EscrowForm):
    slug, button = "ruling", "Propose another ruling"
    reason = _text(required=False)

    def __init__(self, data: Any = None, *, agreed: Money) -> None:
        super().__init__(data)
        self.agreed, hint = agreed, "All of it is a release, and 0 a return."
        self.fields["amount"] = Amount("The payees' total", agreed.currency, zero_allowed=True, help_text=hint)
        self.order_fields(["amount"])

    def clean_amount(self) -> int:
        if (amount := self.cleaned_data["amount"]) > self.agreed.amount_minor:
            raise forms.ValidationError(f"Give at most the {self.agreed} that was agreed.")
        return amount

    def arguments(self) -> dict[str, Any]:
        return {"release_minor": self.cleaned_data["amount"], "reason": self.cleaned_data["reason"]}
