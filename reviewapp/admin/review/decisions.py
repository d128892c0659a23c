"""What a person can do on the review page. Each view reads one form and makes one call into the domain."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from cases.workflow.runs import case_of
from ledger import payloads
from reviewapp import wording
from reviewapp.admin import presses, queue
from reviewapp.admin.auth.session import DeskRequest
from reviewapp.admin.display import url_of
from reviewapp.admin.review import forms, tampering
from reviewapp.admin.review.page import Review, Reviewed
from reviewapp.admin.scoped import ScopedAdmin, row_view
from sealing.actions import amendments, approvals
from sealing.actions.records import record_of
from sealing.checks.values import Verdict
from sealing.effects import quarantine
from sealing.models import Action, Resolution
from sealing.refusals import Conflict, Malformed, Refused
from sealing.states import State, Why
from sealing.workspaces import roles
from sealing.workspaces.actors import Actor, Role

Row = Action | Resolution
POST = ["POST"]
# The session's key for what was typed on a superseded action's page. The successor's page shows it once.
CARRIED = "carried"


def decision(kind: type[forms.Decision], call: Callable[..., Any]) -> Callable[..., HttpResponse]:
    """Serve this form, and put it on the page whenever `kind.is_offered`. The page follows the order of the class."""
    view = row_view(kind.slug, methods=POST)(lambda self, request, row: self._decide(request, row, kind, call))
    view.kind = kind  # type: ignore[attr-defined]
    return view


def _amend(**given: Any) -> Action:
    amendment = amendments.amend(**given)
    if amendment.state == State.REFUSED:
        refusals = [reason for reason in record_of(amendment).checks.reasons if reason.verdict == Verdict.REFUSE]
        details = (wording.for_people(reason).detail for reason in refusals)
        raise Conflict(refusals[0].code, f"The checks refused that. {' '.join(details)}")
    return amendment


class Deciding(ScopedAdmin):
    """The guards around a decision, whether it is on one action or on a resolution."""

    review: Callable[[Any, Actor], Reviewed]

    def report(self, request: DeskRequest, row: Any, result: Any) -> bool:
        """Say what came of a decision, and return whether the person may move on without seeing the result."""
        raise NotImplementedError

    @property
    def kinds(self) -> list[type[forms.Decision]]:
        members = (member for base in type(self).__mro__ for member in vars(base).values())
        return [member.kind for member in members if hasattr(member, "kind")]

    def decision_context(self, request: DeskRequest, review: Reviewed) -> dict[str, Any]:
        row, decisions = review.row, [kind(review) for kind in self.kinds if kind.is_offered(review)]
        carried = request.session.pop(CARRIED, {})
        for form in decisions:
            if (carried.get("action"), carried.get("form")) == (row.id, form.slug):
                form.initial, form.unfolded = {**form.initial, **carried["typed"]}, True
        return {
            "row": row,
            "review": review,
            "decisions": decisions,
            "reviewers": roles.reviewers(request.actor.workspace),
            "assignee": row.run.grants.values_list("user__username", flat=True).first(),
            "following": queue.next_item(request, row),
            "query_string": queue.query_string(request),
        }

    def arrive(self, request: DeskRequest, row: Row) -> HttpResponse:
        """A note or a message keeps the link that it was sent with, so that leads to whatever stands now."""
        if row.state != State.SUPERSEDED:
            return self.show(request, row)
        noun = self.opts.verbose_name
        cause, row = self._follow(request, row)
        messages.info(request, f"{cause}, so it was sealed again. This is the {noun} as it stands now.")
        return self._go_to(request, row)

    @row_view("earlier")
    def earlier(self, request: DeskRequest, row: Row) -> HttpResponse:
        return self.show(request, row)

    @row_view("assign", methods=POST)
    def assign(self, request: DeskRequest, row: Row) -> HttpResponse:
        request.actor.require(Role.REVIEWER, Role.OPERATOR)
        presses.require_seen(request)
        name = request.POST.get("to", "")
        user = next((it for it in roles.reviewers(request.actor.workspace) if it.username == name), None)
        if name and user is None:
            raise Malformed("That is not one of this workspace's reviewers.")
        roles.assign(run=row.run, user=user, actor=request.actor)
        return self._back(request, row, f"Assigned to {name or 'nobody'}.")

    @row_view("tamper", methods=POST)
    def tamper(self, request: DeskRequest, row: Row) -> HttpResponse:
        if payloads.read(row.seal) is None:
            raise Conflict("wrong_state", "It is not sealed yet, or its record was erased.")
        copy = request.POST.get("copy", "")
        seal = tampering.seal_of(copy, self.review(row, request.actor).sealed)
        return self.show(request, row, edited=copy, copy_seal=seal)

    def _decide(
        self, request: DeskRequest, row: Row, kind: type[forms.Decision], call: Callable[..., Row]
    ) -> HttpResponse:
        review = self.review(row, request.actor)
        kind.require(review)
        if not kind.suits(review):
            raise Conflict("wrong_state", f"This {review.noun} cannot be amended in that way.")
        form = kind(review, request.POST)
        if not form.is_valid():
            return self.show(request, row, status=400, sent=form)
        try:
            presses.require_seen(request)
            result = call(**{review.noun: row}, actor=request.actor, **form.arguments())
        except Refused as refusal:
            if (row := self.find(request, row.id)).superseded_by:
                return self._to_successor(request, row, form)
            return self.show(request, row, status=refusal.status, sent=form, refusal=refusal)
        if self.report(request, row, result) and "next" in request.POST:
            return self._go_to(request, queue.next_item(request, row))
        return self._go_to(request, result)

    def _to_successor(self, request: DeskRequest, row: Row, form: forms.Decision) -> HttpResponse:
        """It was superseded. Show its successor with what was typed, and decide nothing."""
        noun = form.review.noun
        cause, row = self._follow(request, row)
        messages.warning(request, f"{cause}, so your press did not count. This is the {noun} as it stands now.")
        request.session[CARRIED] = {"action": row.id, "form": form.slug, "typed": form.typed()}
        return self._go_to(request, row)

    def _follow(self, request: DeskRequest, row: Row) -> tuple[str, Row]:
        """Why it was superseded, and what now stands in its place."""
        cause = wording.RESEALED.get(row.why, f"Someone amended that {self.opts.verbose_name}")
        while row.superseded_by:
            row = self.find(request, row.superseded_by)
        return cause, row

    def _back(self, request: DeskRequest, row: Row, words: str) -> HttpResponse:
        messages.success(request, words)
        return self._go_to(request, row)

    def _go_to(self, request: DeskRequest, row: Row | None) -> HttpResponse:
        url = url_of(row) if row else reverse("admin:sealing_action_changelist")
        return redirect(url + queue.query_string(request))


class Decisions(Deciding):
    review = Review
    act = decision(forms.TurnIntoAction, _amend)
    approve = decision(forms.Approve, approvals.approve)
    reject = decision(forms.Reject, approvals.reject)
    ask = decision(forms.Ask, approvals.ask_for_evidence)
    lower = decision(forms.Lower, _amend)
    edit = decision(forms.Edit, _amend)

    @row_view("resolve", methods=POST)
    def resolve(self, request: DeskRequest, action: Action) -> HttpResponse:
        request.actor.require(Role.OPERATOR)
        form = forms.Attest(request.POST)
        if not form.is_valid():
            return self.show(request, action, status=400, attest=form)
        try:
            presses.require_seen(request)
        except presses.NotCounted as refusal:
            return self.show(request, action, status=refusal.status, attest=form, refusal=refusal)
        outcome = State(form.cleaned_data["outcome"])
        quarantine.resolve(action=action, outcome=outcome, evidence=form.as_evidence(), actor=request.actor)
        return self._back(request, action, f"Recorded as {outcome}, on your word.")

    @row_view("acknowledge", methods=POST)
    def acknowledge(self, request: DeskRequest, action: Action) -> HttpResponse:
        presses.require_seen(request)
        quarantine.acknowledge(action=action, actor=request.actor)
        return self._back(request, action, "Marked as seen.")

    def report(self, request: DeskRequest, row: Action, result: Action) -> bool:
        what = with_case(wording.with_amount(result), result)
        if result.id != row.id:
            messages.success(request, f"Amended. The new action waits for approval: {what}.")
        elif result.state == State.WAITING:
            awaited = "the customer's yes" if result.customer_only else "a second person"
            messages.success(request, f"Approved, and waiting for {awaited}: {what}.")
        elif result.state == State.PERMITTED:
            messages.success(request, f"{'Closed' if result.escalation else 'Approved'}: {what}.")
        elif result.state == State.VOID and result.why != Why.EVIDENCE_REQUESTED:
            messages.error(request, f"Not approved, since it can no longer be paid: {what}.")
            return False
        else:
            messages.success(request, f"{wording.status_of(result).label}: {what}.")
        return True


def with_case(what: str, row: Row) -> str:
    """The next page may show something else of the same amount."""
    return f"{what}, in case {case}" if (case := case_of(row.run)) else what
