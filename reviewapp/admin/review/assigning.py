"""The form that marks a run as one reviewer's."""

from typing import Any

from django import forms
from django.http import QueryDict

from reviewapp.admin.review.page import Reviewed
from sealing.workspaces import roles


class Assign(forms.Form):
    """Posts back the assignee that was on the screen, so that a stale page takes nothing from a colleague."""

    slug, prefix = "assign", "assign"
    was = forms.CharField(widget=forms.HiddenInput, required=False)

    def __init__(self, review: Reviewed, data: QueryDict | None = None) -> None:
        self.assignee = review.row.run.grants.values_list("user__username", flat=True).first() or ""
        super().__init__(data, initial={"to": self.assignee, "was": self.assignee}, auto_id="%s")
        self.people = {user.username: user for user in roles.reviewers(review.actor.workspace)}
        names = [(name, f"{name} (you)" if name == review.actor.name else name) for name in self.people]
        self.fields["to"] = forms.ChoiceField(
            label="Assigned to",
            choices=[("", "Nobody"), *names],
            required=False,
            error_messages={"invalid_choice": "That is not one of this workspace's reviewers."},
        )

    def arguments(self) -> dict[str, Any]:
        return {"user": self.people.get(self.cleaned_data["to"]), "instead_of": self.cleaned_data["was"]}
