from typing import Annotated

from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from agents.replies import drafts
from agents.replies.values import TypedClaim
from agents.statement.languages import Tag
from agents.statement.sentences import Statement
from counterfoil.limits import MAX_LISTED
from reviewapp.api.endpoint import Body, Endpoint, Text, answer


class NewReply(Body):
    text: Text
    claims: Annotated[list[TypedClaim], Field(max_length=MAX_LISTED)] = []
    language: Tag | None = None


class StatementQuery(BaseModel):
    language: Tag = "en"


class StatementShape(Statement):
    pass  # OpenAPI cannot give one name to an answer and to a part of another


class ReplyShape(drafts.Draft):
    pass  # gives the draft its name in the OpenAPI document


class ReplyList(BaseModel):
    results: list[drafts.Draft]


class Replies(Endpoint):
    @extend_schema(request=NewReply, responses=ReplyShape)
    def post(self, request: Request, id: str) -> Response:
        """Check a reply against what the run saw and did. Send it only if `next` is `proceed`."""
        run, body = self.actor.run(id), self.body(NewReply)
        return answer(drafts.submit(run=run, actor=self.actor, **dict(body)))

    @extend_schema(responses=ReplyList)
    def get(self, request: Request, id: str) -> Response:
        """Every reply that was checked in the run, oldest first."""
        return answer(ReplyList(results=drafts.of_run(self.actor.run(id))))


class RunStatement(Endpoint):
    @extend_schema(
        parameters=[OpenApiParameter("language", str, description="A BCP 47 tag.")], responses=StatementShape
    )
    def get(self, request: Request, id: str) -> Response:
        """How the run's actions stand, in the gate's own words, for the customer to read."""
        return answer(drafts.statement_for(self.actor.run(id), self.query(StatementQuery).language))


urlpatterns = [
    path("runs/<slug:id>/replies", Replies.as_view()),
    path("runs/<slug:id>/statement", RunStatement.as_view()),
]
