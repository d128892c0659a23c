"""Turning a manual review into an action on its case's payment, with whatever facts the records lack."""

from typing import Any

from django import forms
from django.utils.html import escape

from cases.refunds.tools import Refund, RefundDuplicate
from cases.store import supplied
from cases.store.facts import Facts, as_price, as_text, field_of, payments_in
from cases.store.offers import PAYMENT
from cases.store.rules import Finding
from cases.workflow import manual
from counterfoil.canonical import Json
from reviewapp import wording
from reviewapp.admin.manual import facts, offers
from reviewapp.admin.review.fields import Amount, Note
from reviewapp.admin.review.forms import Decision
from reviewapp.admin.review.page import Review
from sealing.money import Money
from sealing.tools import Tool
from sealing.workspaces import policies


class TurnIntoAction(Decision):
    slug, title, button, key = "act", "Turn it into an action", "Send for approval", "m"

    @classmethod
    def suits(cls, review: Review) -> bool:
        return bool(_payment_tools(review))

    def adapt(self) -> None:
        self.policy, history = policies.current(self.review.actor.workspace), manual.known_to(self.review.action)
        known, self.tools = Facts(history), _payment_tools(self.review)
        self.payments, self.listed = supplied.refundable(known), payments_in(known.case.raw)
        self.unread = not ((read := history.latest("get_payments")) and read.answered)
        self.later_is_known = supplied.as_a_duplicate(history, self.policy, choosing=False).refund is not None
        why_not = self._leave_out_what_cannot_work(supplied.as_a_duplicate(history, self.policy, choosing=True))
        choices = [("", "Choose"), *((name, wording.plain(name)) for name in self.tools)]
        self.fields["tool"] = forms.ChoiceField(label="Action", choices=choices, help_text=why_not)
        self.slots: dict[str, supplied.Slot] = {}
        if any(isinstance(tool, Refund) for tool in self.tools.values()):
            currency = facts.currency_in(known.case.raw.get("currency"))
            self._add_refund_fields(supplied.missing(history, self.policy), currency)
        self.fields["note"] = Note("Why? (optional)", required=False, help_text="Another reviewer then approves it.")

    def clean(self) -> None:
        given = self.cleaned_data
        if self.errors:
            return
        tool, typed = self.tools[given["tool"]], [name for name in self.slots if given[name] not in (None, "")]
        if not isinstance(tool, Refund):
            for name in (name for name in ("amount", *typed) if given.get(name)):
                self.add_error(name, "Only a refund uses this. Leave it empty, or choose a refund.")
            return
        chosen = given.get("payment") or None
        if "payment" in self.fields and not chosen and not self.later_is_known:
            self.add_error("payment", "Choose the payment that goes back.")
        if not ((self["amount"].data or "").strip() or isinstance(tool, RefundDuplicate)):
            self.add_error("amount", "Give the amount.")
        for name, slot in self.slots.items():
            if name not in typed and _is_needed(slot, tool, chosen):
                self.add_error(name, "The refund needs this. If you cannot find it out, ask the host.")
        if typed and not given["evidence"]:
            self.add_error("evidence", "Say how you know.")

    def arguments(self) -> dict[str, Any]:
        given = self.cleaned_data
        values = {slot.name: given[name] for name, slot in self.slots.items() if given[name] not in (None, "")}
        if (chosen := given.get("payment")) and isinstance(self.tools[given["tool"]], Refund):
            ref = values.get(f"payments[{self._index(chosen)}].payment_ref")
            values[supplied.WHICH_PAYMENT] = ref or field_of(chosen, "payment_ref", as_text)
        input = {"amount_minor": given["amount"]} if given.get("amount") else {}
        proposed = {"tool": given["tool"], "input": input, "facts": values, "evidence": given.get("evidence", "")}
        return super().arguments() | proposed

    def _leave_out_what_cannot_work(self, duplicate: Finding) -> str:
        """Returns why, if that is not obvious."""
        if self.payments and duplicate.refund:
            return ""
        hopeless = RefundDuplicate if self.payments else Refund
        self.tools = {name: tool for name, tool in self.tools.items() if not isinstance(tool, hopeless)}
        if self.unread:
            return "The payments could not be read just now, so nothing can be refunded. Load this page again later."
        if not self.payments:
            return "The records show no captured payment, so nothing can be refunded. You can ask the host for it."
        return f"It cannot be refunded as a duplicate. {duplicate.why}" if len(self.payments) > 1 else ""

    def _add_refund_fields(self, missing: list[supplied.Slot], currency: str) -> None:
        self.slots = {slot.name: slot for slot in missing if slot.name != supplied.WHICH_PAYMENT}
        currency = currency or facts.currency_in(self.data.get(f"{self.slug}-{supplied.CURRENCY}"))
        whole = "For a duplicate, leave it empty to refund the whole payment."
        has_duplicate = any(isinstance(tool, RefundDuplicate) for tool in self.tools.values())
        self.fields["amount"] = Amount("Amount of a refund", currency, required=False, help_text=whole * has_duplicate)
        if len(self.slots) < len(missing):
            self.fields["payment"] = self._which_payment(currency)
        for name, slot in self.slots.items():
            self.fields[name] = facts.field_for(slot, currency)
            self.fields[name].help_text = escape(facts.on_record(slot.raw))
        if self.slots:
            self.fields[next(iter(self.slots))].heading = "What a refund needs, and the records lack"  # type: ignore[attr-defined]
            checked = "A second person sees this with your name. If you cannot find out, use “Ask the host” below."
            self.fields["evidence"] = Note("How do you know?", required=False, help_text=checked)

    def _which_payment(self, currency: str) -> forms.Field:
        choices = [("", "The later one" if self.later_is_known else "Choose")]
        for index, payment in enumerate(self.payments):
            ref, payer = (field_of(payment, name, as_text) for name in ("payment_ref", "payer"))
            paid = field_of(payment, "amount_minor", as_price)
            parts = [ref or f"Payment {self._index(payment) + 1}", payer and f"by {payer}"]
            parts.insert(1, str(Money(amount_minor=paid, currency=currency)) if paid and currency else None)
            choices.append((str(index), facts.spelt(", ".join(filter(None, parts)))))
        return forms.TypedChoiceField(
            label=facts.label_of(supplied.WHICH_PAYMENT),
            choices=choices,
            coerce=lambda index: self.payments[int(index)],
            required=False,
            help_text=""
            if self.later_is_known
            else "The records do not single one out, so a refund needs your choice.",
        )

    def _index(self, payment: Json) -> int:
        return next(index for index, listed in enumerate(self.listed) if listed is payment)


def _payment_tools(review: Review) -> dict[str, Tool]:
    tools = offers.tools_for(review).items()
    return {name: tool for name, tool in tools if getattr(tool, "works_on", None) == PAYMENT}


def _is_needed(slot: supplied.Slot, tool: Refund, chosen: Json) -> bool:
    """The duplicate rule needs every fact. A plain refund can wait for approval with some of them still missing."""
    if isinstance(tool, RefundDuplicate) or "." not in slot.name or slot.key == "status":
        return True
    is_its_payment = slot.name.startswith("payments") and (chosen is None or slot.holder is chosen)
    return is_its_payment and slot.key in ("payment_ref", "amount_minor")
