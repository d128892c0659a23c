from collections.abc import Callable
from typing import Any

from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from counterfoil.limits import MAX_PAGE_SIZE
from reviewapp.api.actions import Approval, Challenge, Confirmation, Reading, Verdict, reading
from reviewapp.api.endpoint import PAGING, Body, Endpoint, Name, Text, answer, newest_first
from reviewapp.api.runs import NewAction
from reviewapp.shapes.resolutions import ResolutionShape, of_resolution
from sealing.actions import confirmations, resolutions, signatures
from sealing.checks.values import Proposal
from sealing.models import Resolution
from sealing.states import ResolutionState


class NewResolution(Body):
    steps: list[NewAction]
    rationale: Text = ""


class StepsAmendment(Verdict):
    steps: list[dict[str, Any] | None]


class FollowUp(Body):
    note: Text = ""


class Filters(BaseModel):
    state: ResolutionState | None = None
    needs_person: bool = False
    ref: Name | None = None
    cursor: Name | None = None
    limit: int = Field(default=100, ge=1, le=MAX_PAGE_SIZE)


class ResolutionPage(BaseModel):
    results: list[ResolutionShape]
    next: str | None


class ResolutionReading(Reading):
    state: ResolutionState | None = None


class OnResolution(Endpoint):
    def show(self, resolution: Resolution, status: int = 200) -> Response:
        return answer(of_resolution(resolution, self.actor), status)

    def under_review(self, id: str) -> Resolution:
        """Checks the role before the body is read, as for an action."""
        resolution = self.actor.resolution(id)
        resolutions.require_reviewer(resolution, self.actor)
        return resolution


class Proposals(OnResolution):
    @extend_schema(request=NewResolution, responses={201: ResolutionShape})
    def post(self, request: Request, id: str) -> Response:
        """Propose several actions, to be done in order under one approval. Its state may be `refused`."""
        run, body = self.actor.run(id), self.body(NewResolution)
        steps = [Proposal(**dict(step)) for step in body.steps]
        return self.show(resolutions.propose(run=run, steps=steps, rationale=body.rationale, actor=self.actor), 201)


class Resolutions(Endpoint):
    @extend_schema(
        operation_id="resolutions_list",
        responses=ResolutionPage,
        parameters=[
            OpenApiParameter("state", str, enum=list(ResolutionState)),
            OpenApiParameter("needs_person", bool, description="If true, only those that a person must finish."),
            OpenApiParameter("ref", str),
            *PAGING,
        ],
    )
    def get(self, request: Request) -> Response:
        """Newest first."""
        query, rows = self.query(Filters), self.actor.resolutions().select_related("run", "workspace")
        filters = {"state": query.state, "needs_person": query.needs_person, "run__ref": query.ref}
        page, more = newest_first(request, rows, query.limit, id__lt=query.cursor, **filters)
        return answer(ResolutionPage(results=[of_resolution(each, self.actor) for each in page], next=more))


class OneResolution(Endpoint):
    @extend_schema(responses=ResolutionShape, parameters=reading(ResolutionState))
    def get(self, request: Request, id: str) -> Response:
        language = self.query(ResolutionReading).language
        return answer(of_resolution(self.actor.resolution(id), self.actor, language))


class NewChallenge(OnResolution):
    @extend_schema(request=None, responses=Challenge)
    def post(self, request: Request, id: str) -> Response:
        """What your passkey must sign in order to approve this."""
        return answer(Challenge(**signatures.request(self.under_review(id), self.actor)))


class Approve(OnResolution):
    @extend_schema(request=Approval, responses=ResolutionShape)
    def post(self, request: Request, id: str) -> Response:
        resolution, body = self.under_review(id), self.body(Approval)
        return self.show(resolutions.approve(resolution=resolution, actor=self.actor, **dict(body)))


class Decide(OnResolution):
    call: Callable[..., Resolution] = NotImplemented  # each route gives its own

    @extend_schema(request=Verdict, responses=ResolutionShape)
    def post(self, request: Request, id: str) -> Response:
        return self.show(self.call(resolution=self.under_review(id), actor=self.actor, **dict(self.body(Verdict))))


class Amend(OnResolution):
    @extend_schema(request=StepsAmendment, responses={201: ResolutionShape})
    def post(self, request: Request, id: str) -> Response:
        """For each step, give its new input, or null to drop it."""
        resolution, body = self.under_review(id), self.body(StepsAmendment)
        return self.show(resolutions.amend(resolution=resolution, actor=self.actor, **dict(body)), 201)


class Confirm(OnResolution):
    @extend_schema(request=Confirmation, responses=ResolutionShape)
    def post(self, request: Request, id: str) -> Response:
        """As the host, carry the customer's yes to this seal."""
        resolution = self.actor.resolution(id)
        confirmations.require_host(resolution.run, self.actor)
        seal = self.body(Confirmation).seal
        return self.show(confirmations.confirm(resolution=resolution, seal=seal, actor=self.actor))


class Withdraw(OnResolution):
    @extend_schema(request=None, responses=ResolutionShape)
    def post(self, request: Request, id: str) -> Response:
        return self.show(resolutions.withdraw(resolution=self.actor.resolution(id), actor=self.actor))


class Resume(OnResolution):
    @extend_schema(request=FollowUp, responses={201: ResolutionShape})
    def post(self, request: Request, id: str) -> Response:
        """Have what is left of a stopped resolution checked afresh, as a new one that waits for approval."""
        resolution, note = self.actor.resolution(id), self.body(FollowUp).note
        return self.show(resolutions.resume(resolution=resolution, actor=self.actor, note=note), 201)


class Close(OnResolution):
    @extend_schema(request=FollowUp, responses=ResolutionShape)
    def post(self, request: Request, id: str) -> Response:
        """Say why what is left of a stopped resolution is not to be done."""
        resolution, note = self.actor.resolution(id), self.body(FollowUp).note
        return self.show(resolutions.close(resolution=resolution, actor=self.actor, note=note))


urlpatterns = [
    path("runs/<slug:id>/resolutions", Proposals.as_view()),
    path("resolutions", Resolutions.as_view()),
    path("resolutions/<slug:id>", OneResolution.as_view()),
    path("resolutions/<slug:id>/challenge", NewChallenge.as_view()),
    path("resolutions/<slug:id>/approve", Approve.as_view()),
    path("resolutions/<slug:id>/reject", Decide.as_view(call=resolutions.reject)),
    path("resolutions/<slug:id>/ask", Decide.as_view(call=resolutions.ask_for_evidence)),
    path("resolutions/<slug:id>/amend", Amend.as_view()),
    path("resolutions/<slug:id>/confirm", Confirm.as_view()),
    path("resolutions/<slug:id>/withdraw", Withdraw.as_view()),
    path("resolutions/<slug:id>/resume", Resume.as_view()),
    path("resolutions/<slug:id>/close", Close.as_view()),
]
