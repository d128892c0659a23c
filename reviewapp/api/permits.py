from typing import Any, Literal

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from reviewapp.api.actions import OnAction
from reviewapp.api.endpoint import Body, Name, Public, Text
from reviewapp.shapes import core
from sealing.effects import permits
from sealing.states import State


class Redemption(Body):
    permit: Text
    tool: Name
    input: dict[str, Any]


class Report(Body):
    permit: Text
    outcome: Literal["done", "failed", "in_doubt"]
    evidence: dict[str, Any] | list[Any] | Text


class Redeem(OnAction):
    replays = False  # replaying a success would let the caller act twice

    @extend_schema(request=Redemption, responses=core.ActionShape)
    def post(self, request: Request) -> Response:
        """Spend a permit, once. Act only on a 200."""
        return self.show(permits.redeem(actor=self.actor, **dict(self.body(Redemption))))


class Reports(OnAction):
    rate_limited = False  # the effect has happened, and its outcome must not be lost

    @extend_schema(request=Report, responses=core.ActionShape)
    def post(self, request: Request, id: str) -> Response:
        action, body = self.actor.action(id), self.body(Report)
        outcome = State.QUARANTINED if body.outcome == "in_doubt" else State(body.outcome)
        return self.show(
            permits.report(action=action, permit=body.permit, outcome=outcome, evidence=body.evidence, actor=self.actor)
        )


class Keys(Public):
    @extend_schema(responses=dict)
    def get(self, request: Request) -> Response:
        """The keys that sign permits, as a JWK set."""
        return Response(permits.jwks())


urlpatterns = [path("permits/redeem", Redeem.as_view()), path("actions/<slug:id>/report", Reports.as_view())]
