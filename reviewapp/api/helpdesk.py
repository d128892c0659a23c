from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from agents.statement.languages import Tag
from cases.helpdesk import outbox, posts, replies, tickets, webhooks
from cases.workflow.runs import case_of
from counterfoil.limits import MAX_PAGE_SIZE
from reviewapp.api.endpoint import PAGING, Body, Endpoint, Name, Public, Text, answer, newest_first
from reviewapp.api.replies import ReplyShape
from reviewapp.api.stripe import Received
from sealing.models import Run
from sealing.states import RunState


class TicketFilters(BaseModel):
    state: RunState | None = None
    ref: Name | None = None
    cursor: Name | None = None
    limit: int = Field(default=100, ge=1, le=MAX_PAGE_SIZE)


class TicketPost(BaseModel):
    kind: posts.Kind
    status: posts.Status


class TicketRun(BaseModel):
    id: str
    ref: str
    state: str
    case_id: str
    messages: list[str]
    answered: bool  # a reply or the statement has been queued since the customer last wrote
    acted: bool  # it, or a child, has an action that was not refused
    posts: list[TicketPost]


class TicketRunWithToken(TicketRun):
    token: str


class TicketRunPage(BaseModel):
    results: list[TicketRun]
    next: str | None


class TicketReply(Body):
    text: Text
    language: Tag | None = None


def _shape(run: Run) -> TicketRun:
    case, heard = case_of(run), replies.comments_heard(run)
    own = [post for post in (posts.of_case(case.id) if case else ()) if post.about == run.id]
    return TicketRun(
        id=run.id,
        ref=run.ref,
        state=run.state,
        case_id=case.case_id if case else "",
        messages=tickets.messages_of(run),
        answered=any(post.heard == heard and post.status != posts.Status.DROPPED for post in own),
        acted=tickets.has_acted(run),
        posts=[TicketPost(kind=post.kind, status=post.status) for post in own],
    )


class HelpdeskWebhook(Public):
    @extend_schema(request=OpenApiTypes.OBJECT, responses=Received)
    def post(self, request: Request, workspace: str) -> Response:
        """For the helpdesk to call. Its signature stands in for a token."""
        webhooks.receive(slug=workspace, body=request.body, headers=request.headers)
        return answer(Received())


class TicketRuns(Endpoint):
    @extend_schema(
        operation_id="helpdesk_runs_list",
        parameters=[OpenApiParameter("state", str), OpenApiParameter("ref", str), *PAGING],
        responses=TicketRunPage,
    )
    def get(self, request: Request) -> Response:
        """The runs that the gate has opened for this host's tickets, newest first."""
        asked, runs = self.query(TicketFilters), tickets.runs_for(self.actor)
        found, next = newest_first(request, runs, asked.limit, state=asked.state, ref=asked.ref, id__lt=asked.cursor)
        return answer(TicketRunPage(results=[_shape(run) for run in found], next=next))


class OneTicketRun(Endpoint):
    @extend_schema(responses=TicketRun)
    def get(self, request: Request, id: str) -> Response:
        return answer(_shape(tickets.run_for(self.actor, id)))


class TicketToken(Endpoint):
    @extend_schema(request=None, responses={201: TicketRunWithToken})
    def post(self, request: Request, id: str) -> Response:
        """Get the customer's messages, and a token that the run's model may hold."""
        token = tickets.issue_token(run=(run := tickets.run_for(self.actor, id)), actor=self.actor)
        return answer(TicketRunWithToken(**dict(_shape(run)), token=token), 201)


class TicketReplies(Endpoint):
    @extend_schema(request=TicketReply, responses=ReplyShape)
    def post(self, request: Request, id: str) -> Response:
        """Check a reply. If `next` is `proceed`, the gate posts it on the ticket."""
        run = tickets.run_for(self.actor, id)
        return answer(outbox.reply(run=run, actor=self.actor, **dict(self.body(TicketReply))))


urlpatterns = [
    path("helpdesk/webhooks/<slug:workspace>", HelpdeskWebhook.as_view()),
    path("helpdesk/runs", TicketRuns.as_view()),
    path("helpdesk/runs/<slug:id>", OneTicketRun.as_view()),
    path("helpdesk/runs/<slug:id>/token", TicketToken.as_view()),
    path("helpdesk/runs/<slug:id>/reply", TicketReplies.as_view()),
]
