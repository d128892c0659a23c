"""Asking the host for a fact, and reopening a case."""

from typing import Any

from django import forms

from reviewapp import wording
from reviewapp.admin.review.fields import Note
from reviewapp.admin.review.forms import Decision, can_be_sent_back
from reviewapp.admin.review.page import Review


class AskTheHost(Decision):
    slug, title, button, key = "question", "Ask the host", "Ask", "h"
    moves_on = False
    confirmation = "The host has been asked. This goes on waiting."

    @classmethod
    def suits(cls, review: Review) -> bool:
        lacks_something = review.record is not None and (review.action.escalation or review.record.checks.gaps)
        return not can_be_sent_back(review) or bool(review.case and lacks_something)

    def adapt(self) -> None:
        gaps = self.review.record.checks.gaps if self.review.case else ()
        self.gaps = {f"gap{index}": name for index, name in enumerate(dict.fromkeys(gap.name for gap in gaps))}
        for field, name in self.gaps.items():
            self.fields[field] = forms.BooleanField(label=wording.field(name), initial=True, required=False)
        self.fields["note"] = Note(
            "Anything else? (optional)" if gaps else "What do you need?",
            required=not gaps,
            help_text="The host is the system that sent this in. It gets your question, and this goes on waiting.",
        )

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"facts": [name for field, name in self.gaps.items() if self.cleaned_data[field]]}


class Reopen(forms.Form):
    note = Note("Why should it be looked at again?")

    def __init__(self, data: Any = None) -> None:
        super().__init__(data, auto_id="reopen-%s")
