from django.urls import path
from drf_spectacular.utils import extend_schema
from pydantic import BaseModel
from rest_framework.request import Request
from rest_framework.response import Response

from reviewapp.api.endpoint import Body, Endpoint, Text, answer
from sealing.effects import freeze
from sealing.workspaces.actors import Actor, Role


class Switch(Body):
    frozen: bool = True
    note: Text = ""


class WorkspaceShape(BaseModel):
    workspace: str
    frozen: bool
    policy_version: int
    run: str | None


class Own(Endpoint):
    @extend_schema(responses=WorkspaceShape)
    def get(self, request: Request) -> Response:
        """The token's workspace, and the run that it is scoped to, if any."""
        return _show(self.actor)


class Freeze(Endpoint):
    rate_limited = False  # it is needed most when something has run away

    @extend_schema(request=Switch, responses=WorkspaceShape)
    def post(self, request: Request) -> Response:
        """Stop every dispatch not yet begun, or with `"frozen": false`, let them go on."""
        self.actor.require(Role.OPERATOR)
        freeze.set_frozen(actor=self.actor, **dict(self.body(Switch)))
        return _show(self.actor)


def _show(actor: Actor) -> Response:
    own, run = actor.workspace, actor.run_id
    return answer(WorkspaceShape(workspace=own.slug, frozen=own.frozen, policy_version=own.policy_version, run=run))


urlpatterns = [path("workspace", Own.as_view()), path("workspace/freeze", Freeze.as_view())]
