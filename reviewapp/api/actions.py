from collections.abc import Callable
from enum import StrEnum
from typing import Any, Literal

from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from agents.statement.languages import Tag
from counterfoil.limits import MAX_PAGE_SIZE, MAX_WAIT_SECONDS
from reviewapp.api.endpoint import PAGING, Body, Endpoint, Name, Text, answer, newest_first
from reviewapp.shapes import core
from sealing.actions import amendments, approvals, confirmations, proposals, signatures
from sealing.effects import quarantine
from sealing.models import Action
from sealing.states import State
from sealing.workspaces.actors import Role


class Filters(BaseModel):
    state: State | None = None
    ref: Name | None = None
    cursor: Name | None = None
    limit: int = Field(default=100, ge=1, le=MAX_PAGE_SIZE)


class Reading(BaseModel):
    wait: float = Field(default=0, ge=0, allow_inf_nan=False)  # only validated here: `long_poll` does the waiting
    language: Tag | None = None


class ActionReading(Reading):
    state: State | None = None


def reading(states: type[StrEnum]) -> list[OpenApiParameter]:
    return [
        OpenApiParameter("wait", float, description=f"Seconds to wait for a change, up to {MAX_WAIT_SECONDS}."),
        OpenApiParameter("state", str, enum=list(states), description="The state last seen: wait while it is that."),
        OpenApiParameter("language", str, description="A BCP 47 tag: `summary` is then for the customer to read."),
    ]


class Page(BaseModel):
    results: list[core.ActionShape]
    next: str | None


class Confirmation(Body):
    seal: str


class Verdict(Body):
    seal: str
    note: Text = ""


class Approval(Verdict):
    passkey: dict[str, Any] | None = Field(default=None, description="The challenge's `statement`, and `credential`.")


class Challenge(BaseModel):
    statement: dict[str, Any]
    options: dict[str, Any] = Field(description="For `PublicKeyCredential.parseRequestOptionsFromJSON`.")


class Amendment(Verdict):
    input: dict[str, Any]
    tool: Name | None = None


class Attestation(Body):
    outcome: Literal["done", "failed"]
    evidence: dict[str, Any]


class Actions(Endpoint):
    @extend_schema(
        operation_id="actions_list",
        responses=Page,
        parameters=[OpenApiParameter("state", str, enum=list(State)), OpenApiParameter("ref", str), *PAGING],
    )
    def get(self, request: Request) -> Response:
        """Newest first."""
        query = self.query(Filters)
        filters = {"state": query.state, "run__ref": query.ref, "id__lt": query.cursor}
        page, more = newest_first(request, self.actor.actions(), query.limit, **filters)
        return answer(Page(results=core.of_actions(page, self.actor), next=more))


class OnAction(Endpoint):
    def show(self, action: Action, status: int = 200) -> Response:
        return answer(core.of_action(action, self.actor), status)

    def under_review(self, id: str) -> Action:
        """Checks the role before the body is read, so a program that tries to approve learns nothing else."""
        action = self.actor.action(id)
        approvals.require_reviewer(action, self.actor)
        return action


class OneAction(OnAction):
    @extend_schema(responses=core.ActionShape, parameters=reading(State))
    def get(self, request: Request, id: str) -> Response:
        language = self.query(ActionReading).language
        return answer(core.of_action(self.actor.action(id), self.actor, language))


class Confirm(OnAction):
    @extend_schema(request=Confirmation, responses=core.ActionShape)
    def post(self, request: Request, id: str) -> Response:
        """As the host, carry the customer's yes to this seal."""
        action = self.actor.action(id)
        confirmations.require_host(action.run, self.actor)
        return self.show(confirmations.confirm(action=action, seal=self.body(Confirmation).seal, actor=self.actor))


class NewChallenge(OnAction):
    @extend_schema(request=None, responses=Challenge)
    def post(self, request: Request, id: str) -> Response:
        """What your passkey must sign in order to approve this."""
        return answer(Challenge(**signatures.request(self.under_review(id), self.actor)))


class Approve(OnAction):
    @extend_schema(request=Approval, responses=core.ActionShape)
    def post(self, request: Request, id: str) -> Response:
        return self.show(approvals.approve(action=self.under_review(id), actor=self.actor, **dict(self.body(Approval))))


class Decide(OnAction):
    call: Callable[..., Action] = NotImplemented  # each route gives its own

    @extend_schema(request=Verdict, responses=core.ActionShape)
    def post(self, request: Request, id: str) -> Response:
        return self.show(self.call(action=self.under_review(id), actor=self.actor, **dict(self.body(Verdict))))


class Amend(OnAction):
    @extend_schema(request=Amendment, responses={201: core.ActionShape})
    def post(self, request: Request, id: str) -> Response:
        action = self.under_review(id)
        return self.show(amendments.amend(action=action, actor=self.actor, **dict(self.body(Amendment))), 201)


class Withdraw(OnAction):
    @extend_schema(request=None, responses=core.ActionShape)
    def post(self, request: Request, id: str) -> Response:
        return self.show(proposals.withdraw(action=self.actor.action(id), actor=self.actor))


class Resolve(OnAction):
    @extend_schema(request=Attestation, responses=core.ActionShape)
    def post(self, request: Request, id: str) -> Response:
        action = self.actor.action(id)
        self.actor.require(Role.OPERATOR)
        body = self.body(Attestation)
        outcome = State(body.outcome)
        return self.show(quarantine.resolve(action=action, outcome=outcome, evidence=body.evidence, actor=self.actor))


urlpatterns = [
    path("actions", Actions.as_view()),
    path("actions/<slug:id>", OneAction.as_view()),
    path("actions/<slug:id>/challenge", NewChallenge.as_view()),
    path("actions/<slug:id>/approve", Approve.as_view()),
    path("actions/<slug:id>/reject", Decide.as_view(call=approvals.reject)),
    path("actions/<slug:id>/ask", Decide.as_view(call=approvals.ask_for_evidence)),
    path("actions/<slug:id>/amend", Amend.as_view()),
    path("actions/<slug:id>/confirm", Confirm.as_view()),
    path("actions/<slug:id>/withdraw", Withdraw.as_view()),
    path("actions/<slug:id>/resolve", Resolve.as_view()),
]
