from typing import Any, Literal

from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import BaseModel
from rest_framework.request import Request
from rest_framework.response import Response

from cases.store.offers import at_hand
from cases.workflow.runs import case_of, facts_of
from reviewapp.api.endpoint import Body, Endpoint, Name, answer
from sealing.checks.access import callable_tools
from sealing.models import Run
from sealing.runs import receipts
from sealing.tools import Tool, tool_for
from sealing.workspaces import policies
from sealing.workspaces.actors import Actor, Role


class ToolShape(BaseModel):
    name: str
    description: str
    risk: Literal["read", "safe", "irreversible"]
    has_executor: bool
    input_schema: dict[str, Any]
    offered: bool  # false if the run has nothing for it to work on


class ToolsQuery(BaseModel):
    all: bool = False


_ALL = OpenApiParameter("all", bool, description="Also list the tools that the run has nothing to use on.")


class Catalogue(BaseModel):
    run: str | None
    tools: list[ToolShape]


class IntendedRead(Body):
    tool: Name
    arguments: dict[str, Any] = {}


class AdmittedRead(BaseModel):
    arguments: dict[str, Any]


class Tools(Endpoint):
    @extend_schema(parameters=[_ALL], responses=Catalogue)
    def get(self, request: Request) -> Response:
        """The tools that this token may call, and the run that it is fixed to, if any."""
        self.actor.require(Role.HOST, Role.RUN, Role.AGENT)
        run = self.actor.run(self.actor.run_id) if self.actor.run_id else None
        return answer(_catalogue(self.actor, run, self.query(ToolsQuery)))


class RunTools(Endpoint):
    @extend_schema(parameters=[_ALL], responses=Catalogue)
    def get(self, request: Request, id: str) -> Response:
        """The tools that this run may call, and can use."""
        return answer(_catalogue(self.actor, self.actor.run(id), self.query(ToolsQuery)))


class Admit(Endpoint):
    @extend_schema(request=IntendedRead, responses=AdmittedRead)
    def post(self, request: Request, id: str) -> Response:
        """As the host, ask before making a read of your own. Make it with the arguments that come back."""
        run = self.actor.run(id)
        self.actor.require(Role.HOST)
        body = self.body(IntendedRead)
        _, arguments = receipts.admit_read(run, body.tool, body.arguments, self.actor)
        return answer(AdmittedRead(arguments=arguments))


def _catalogue(actor: Actor, run: Run | None, query: ToolsQuery) -> Catalogue:
    policy = policies.current(actor.workspace)
    if run is None:
        shapes = [_shape(tool_for(policy, name), offered=True) for name in sorted(policy.tools_of(actor.name))]
        return Catalogue(run=None, tools=shapes)
    scope = receipts.scope_of(run)
    has = at_hand(policy, scope.subject, facts_of(case_of(run)))
    tools = [tool_for(policy, name) for name in sorted(callable_tools(policy, scope))]
    shapes = [_shape(tool, offered=tool.is_offered(has)) for tool in tools]
    return Catalogue(run=run.id, tools=[shape for shape in shapes if shape.offered or query.all])


def _shape(tool: Tool, *, offered: bool) -> ToolShape:
    return ToolShape(
        name=tool.name,
        description=tool.rule.description,
        risk=tool.rule.risk,
        has_executor=tool.has_executor,
        input_schema=tool.input_schema(),
        offered=offered,
    )


urlpatterns = [
    path("tools", Tools.as_view()),
    path("runs/<slug:id>/tools", RunTools.as_view()),
    path("runs/<slug:id>/calls/admit", Admit.as_view()),
]
