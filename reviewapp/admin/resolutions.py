"""A resolution's page, and what a person can do on it. The queue lists resolutions among actions."""

from typing import Any

from django import forms as django_forms
from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect

from reviewapp import wording
from reviewapp.admin import panels
from reviewapp.admin.actions import ActionAdmin
from reviewapp.admin.auth.session import DeskRequest
from reviewapp.admin.items import Item
from reviewapp.admin.review import forms
from reviewapp.admin.review.deciding import Deciding, decision
from reviewapp.admin.review.decisions import with_case
from reviewapp.admin.review.fields import Note
from reviewapp.admin.review.lowering import Input, lowering_of
from reviewapp.admin.review.page import Review
from reviewapp.admin.review.resolution import ResolutionReview
from reviewapp.admin.site import site
from sealing.actions import resolutions
from sealing.actions.records import record_of
from sealing.models import Resolution
from sealing.states import ResolutionState, Why
from sealing.workspaces.actors import Actor, Role


class Change(forms.Decision):
    slug, title, button, key = "lower", "Drop or lower a step", "Show the new total", "m"
    moves_on = False
    note = Note("Why? (optional)", required=False, help_text="Nothing is approved yet. You see the new total first.")

    @classmethod
    def suits(cls, review: ResolutionReview) -> bool:
        return all(step.record for step in review.waiting or review.steps)

    def adapt(self) -> None:
        for number, step in enumerate(self.review.steps, 1):
            if step in (self.review.waiting or self.review.steps):  # with none waiting, only to read what was typed
                lowering, drop = lowering_of(step), django_forms.BooleanField(label="Drop this step", required=False)
                drop.heading = f"{number}. {step.title}"  # type: ignore[attr-defined]
                fields = {"drop": drop} | (lowering.fields() if lowering else {})
                self.fields |= {f"step{number}-{name}": field for name, field in fields.items()}
        self.fields["note"] = self.fields.pop("note")

    def clean(self) -> None:
        if self.errors:
            return
        self.inputs, changed = [], False
        for number, step in enumerate(self.review.steps, 1):
            prefix = f"step{number}-"
            typed = {name.removeprefix(prefix): it for name, it in self.cleaned_data.items() if name.startswith(prefix)}
            lowered = self._lowered(step, typed)
            changed = changed or bool(lowered or typed.get("drop"))
            kept = typed and not typed["drop"]
            self.inputs.append((lowered or record_of(step.action).proposal.input) if kept else None)
        if not changed:
            raise django_forms.ValidationError("Nothing was dropped or lowered.")
        if all(input is None for input in self.inputs):
            raise django_forms.ValidationError("That drops every step. Reject the resolution instead.")

    def _lowered(self, step: Review, typed: dict[str, Any]) -> Input | None:
        lowering = lowering_of(step) if typed and not typed["drop"] else None
        return lowering.lowered(typed) if lowering else None

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"steps": self.inputs}


class FollowUp(forms.Decision):
    """Of a stopped resolution. It approves nothing, so an operator may do it too."""

    @classmethod
    def is_offered(cls, review: ResolutionReview) -> bool:
        return review.may_follow_up

    @classmethod
    def require(cls, review: ResolutionReview) -> None:
        if Role.OPERATOR not in review.actor.roles:
            review.require_reviewer()

    def arguments(self) -> dict[str, Any]:
        return {"note": self.cleaned_data["note"]}


class Finish(FollowUp):
    slug, title, button, key = "resume", "Finish the rest", "Finish the rest", "m"
    moves_on = False
    note = Note(
        "Note (optional)",
        required=False,
        help_text="What was not done is read and checked afresh, and shown for approval. Nothing is done twice.",
    )

    @classmethod
    def is_offered(cls, review: ResolutionReview) -> bool:
        return review.may_follow_up and bool(resolutions.left_of(review.resolution))


class Close(FollowUp):
    slug, title, button, key = "close", "Close it without the rest", "Close it", "r"
    note = Note("Why is the rest not to be done?", help_text="What was done stays done.")


class ResolutionAdmin(Deciding):
    roles = ()
    page_template = "desk/resolution.html"
    review = ResolutionReview
    approve = decision(forms.Approve, resolutions.approve)
    lower = decision(Change, resolutions.amend)
    reject = decision(forms.Reject, resolutions.reject)
    ask = decision(forms.Ask, resolutions.ask_for_evidence)
    resume = decision(Finish, resolutions.resume)
    close = decision(Close, resolutions.close)

    def rows(self, actor: Actor) -> QuerySet[Resolution]:
        return actor.resolutions().select_related("run", "workspace")

    def show_list(self, request: DeskRequest, **extra: Any) -> HttpResponse:
        return redirect("admin:sealing_action_changelist")

    def page(self, request: DeskRequest, row: Resolution) -> dict[str, Any]:
        review = ResolutionReview(row, request.actor)
        warnings = (panels.render(panels.on_review, request, step.action) for step in review.steps)
        return {
            **review.context(),
            **self.decision_context(request, review),
            "title": f"Resolution in {len(review.steps)} steps" if len(review.steps) > 1 else "Resolution",
            "nav": [(url, label, label == ActionAdmin.nav) for url, label, _ in site.each_context(request)["nav"]],
            "warnings": list(dict.fromkeys(panel for rendered in warnings for panel in rendered)),
        }

    def report(self, request: DeskRequest, row: Resolution, result: Resolution) -> bool:
        item = Item(result, resolutions.steps_of(result))
        what = with_case(item.with_amount, result)
        if result.id != row.id:
            messages.success(request, "Nothing is approved yet. Check the steps and the new total below.")
            return False
        if result.state == ResolutionState.WAITING:
            awaited = "the customer's yes" if item.status == wording.AWAITING_CUSTOMER else "a second person"
            messages.success(request, f"Approved, and waiting for {awaited}. {what}.")
        elif result.needs_person and result.why != Why.EVIDENCE_REQUESTED:
            messages.error(request, f"Not approved, since it can no longer be carried out. {what}.")
            return False
        elif result.state == ResolutionState.STOPPED:
            messages.success(request, f"{'Sent back' if result.why == Why.EVIDENCE_REQUESTED else 'Closed'}. {what}.")
        else:
            messages.success(
                request, f"{'Rejected' if result.state == ResolutionState.REJECTED else 'Approved'}. {what}."
            )
        return True
