"""What a person can do on the review page. Each view reads one form and makes one call into the domain."""

from functools import partial
from typing import Any

from django.contrib import messages
from django.http import HttpResponse

from cases.workflow import manual
from cases.workflow.runs import case_of
from reviewapp import wording
from reviewapp.admin import presses
from reviewapp.admin.auth.session import DeskRequest
from reviewapp.admin.manual.asking import AskTheHost
from reviewapp.admin.manual.payments import TurnIntoAction
from reviewapp.admin.review import balances, drafts, forms
from reviewapp.admin.review.deciding import ATTEST, POST, Deciding, Row, attest_form, decision, is_in_doubt
from reviewapp.admin.review.page import Review
from reviewapp.admin.scoped import row_view
from sealing.actions import amendments, approvals
from sealing.actions.records import record_of
from sealing.checks.values import Verdict
from sealing.effects import quarantine
from sealing.models import Action
from sealing.refusals import Conflict, Refused
from sealing.states import State, Why
from sealing.workspaces.actors import Role


def _amend(**given: Any) -> Action:
    amendment = amendments.amend(**given)
    if amendment.state == State.REFUSED:
        record = record_of(amendment)
        refusals = [reason for reason in record.checks.reasons if reason.verdict == Verdict.REFUSE]
        details = (balances.told(reason, amendment) for reason in refusals)
        raise Conflict(refusals[0].code, f"The checks refused that. {' '.join(details)}")
    return amendment


class Decisions(Deciding):
    review = Review
    act = decision(TurnIntoAction, partial(manual.turn_into, tell=balances.told))
    approve = decision(forms.Approve, approvals.approve)
    reject = decision(forms.Reject, approvals.reject)
    ask = decision(forms.Ask, approvals.ask_for_evidence)
    question = decision(AskTheHost, manual.ask_the_host)
    lower = decision(forms.Lower, _amend)
    edit = decision(forms.Edit, _amend)

    @row_view(ATTEST, methods=POST)
    def resolve(self, request: DeskRequest, action: Action) -> HttpResponse:
        data = drafts.posted(request.POST, ATTEST)
        form, typed = attest_form(data), self._typed(Review(action, request.actor), data)
        try:
            request.actor.require(Role.OPERATOR)
            if not form.is_valid():
                return self.show(request, action, status=400, sent=form, typed=typed)
            presses.require_seen(request)
            outcome = State(form.cleaned_data["outcome"])
            quarantine.resolve(action=action, outcome=outcome, evidence=form.as_evidence(), actor=request.actor)
        except Refused as refusal:
            if isinstance(refusal, Conflict) and not is_in_doubt(action := self.find(request, action.id)):
                return self._too_late(request, action, ATTEST, typed, refusal)
            return self._refuse(request, action, typed, refusal)
        messages.success(request, f"Recorded as {outcome}, on your word.")
        return self._go_to(request, action)

    @row_view("acknowledge", methods=POST)
    def acknowledge(self, request: DeskRequest, action: Action) -> HttpResponse:
        typed = self._typed(Review(action, request.actor), drafts.posted(request.POST, ""))
        try:
            presses.require_seen(request)
            quarantine.acknowledge(action=action, actor=request.actor)
        except Refused as refusal:
            return self._refuse(request, action, typed, refusal)
        messages.success(request, "Marked as seen.")
        return self._carry(request, action, typed)

    def report(self, request: DeskRequest, row: Action, result: Action) -> bool:
        what = with_case(wording.with_amount(result), result)
        if result.id != row.id:
            did = "Sent for approval" if row.escalation else "Amended. The new action waits for approval"
            messages.success(request, f"{did}: {what}.")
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
