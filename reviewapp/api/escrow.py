from typing import Annotated

from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import BaseModel, Field, StringConstraints
from rest_framework.request import Request
from rest_framework.response import Response

from cases.escrow import executions
from cases.escrow.proofs.submissions import Proof
from cases.escrow.states import Stage
from cases.escrow.terms import Terms
from cases.escrow.tools.movements import TOKEN
from cases.models import Execution
from counterfoil.limits import MAX_PAGE_SIZE, MAX_PROOF_REQUEST_BYTES
from reviewapp.api.endpoint import PAGING, Body, Endpoint, Name, Text, answer, newest_first
from reviewapp.shapes.escrow import ExecutionBrief, ExecutionShape, brief_of, of_execution
from sealing.refusals import TooLarge

ProviderId = Annotated[str, StringConstraints(pattern=TOKEN)]


class ExecutionFilters(BaseModel):
    state: Stage | None = None
    cursor: Name | None = None
    limit: int = Field(default=100, ge=1, le=MAX_PAGE_SIZE)


class ExecutionPage(BaseModel):
    results: list[ExecutionBrief]
    next: str | None


class Funding(Body):
    payment_method: ProviderId
    customer: ProviderId | None = None


class Dispute(Body):
    reason: Text
    release_minor: int | None = None


class Ruling(Body):
    release_minor: int
    reason: Text = ""


class OnExecution(Endpoint):
    def execution(self, id: str) -> Execution:
        return executions.named(id, self.actor)

    def show(self, execution: Execution, status: int = 200) -> Response:
        return answer(of_execution(execution, self.actor), status)


class Agreements(OnExecution):
    @extend_schema(request=Terms, responses={201: ExecutionShape})
    def post(self, request: Request) -> Response:
        """Store an agreement, and answer with its execution. Nothing is charged."""
        self.actor.require(*executions.PARTIES)
        return self.show(executions.agree(terms=self.body(Terms), actor=self.actor), 201)


class Executions(Endpoint):
    @extend_schema(
        operation_id="executions_list",
        responses=ExecutionPage,
        parameters=[OpenApiParameter("state", str, enum=list(Stage)), *PAGING],
    )
    def get(self, request: Request) -> Response:
        """Newest first."""
        query, rows = self.query(ExecutionFilters), executions.visible_to(self.actor)
        page, more = newest_first(request, rows, query.limit, state=query.state, id__lt=query.cursor)
        return answer(ExecutionPage(results=[brief_of(execution) for execution in page], next=more))


class OneExecution(OnExecution):
    @extend_schema(responses=ExecutionShape)
    def get(self, request: Request, id: str) -> Response:
        return self.show(self.execution(id))


class Fund(OnExecution):
    @extend_schema(request=Funding, responses=ExecutionShape)
    def post(self, request: Request, id: str) -> Response:
        """Ask for the hold. A person approves it, with the agreement, as the action `escrow_authorize`."""
        return self.show(executions.fund(execution=self.execution(id), actor=self.actor, **dict(self.body(Funding))))


class Prove(OnExecution):
    _content: bytes | None = None

    def content(self) -> bytes:
        """From the stream, since `request.body` has the limit of every other route."""
        if self._content is None:
            self._content = self.request.read(MAX_PROOF_REQUEST_BYTES + 1)
        if len(self._content) > MAX_PROOF_REQUEST_BYTES:
            raise TooLarge(MAX_PROOF_REQUEST_BYTES)
        return self._content

    @extend_schema(request=Proof, responses=ExecutionShape)
    def post(self, request: Request, id: str) -> Response:
        """Hand in the one proof. A worker then climbs the ladder."""
        return self.show(executions.prove(execution=self.execution(id), proof=self.body(Proof), actor=self.actor))


class Cancel(OnExecution):
    @extend_schema(request=None, responses=ExecutionShape)
    def post(self, request: Request, id: str) -> Response:
        """Call it off, before any proof."""
        return self.show(executions.cancel(execution=self.execution(id), actor=self.actor))


class OpenDispute(OnExecution):
    @extend_schema(request=Dispute, responses=ExecutionShape)
    def post(self, request: Request, id: str) -> Response:
        """Contest a failure, inside its window."""
        return self.show(executions.dispute(execution=self.execution(id), actor=self.actor, **dict(self.body(Dispute))))


class ProposeRuling(OnExecution):
    @extend_schema(request=Ruling, responses=ExecutionShape)
    def post(self, request: Request, id: str) -> Response:
        """Put a release, return or split before the arbiter, in place of the ruling that waits."""
        execution = self.execution(id)
        return self.show(executions.propose_ruling(execution=execution, actor=self.actor, **dict(self.body(Ruling))))


urlpatterns = [
    path("agreements", Agreements.as_view()),
    path("executions", Executions.as_view()),
    path("executions/<slug:id>", OneExecution.as_view()),
    path("executions/<slug:id>/fund", Fund.as_view()),
    path("executions/<slug:id>/proof", Prove.as_view()),
    path("executions/<slug:id>/cancel", Cancel.as_view()),
    path("executions/<slug:id>/dispute", OpenDispute.as_view()),
    path("executions/<slug:id>/ruling", ProposeRuling.as_view()),
]
