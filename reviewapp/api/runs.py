from typing import Annotated, Any

from django.db import transaction
from django.urls import path
from drf_spectacular.utils import extend_schema
from pydantic import Field, StringConstraints
from rest_framework.request import Request
from rest_framework.response import Response

from cases.intake import documents
from cases.workflow.runs import attach
from counterfoil.limits import MAX_LISTED, MAX_NAME_CHARS, MAX_URL_CHARS
from reviewapp.api.endpoint import Body, Endpoint, Name, Text, answer
from reviewapp.shapes import core
from sealing.actions import plans, proposals, resealing
from sealing.actions.unlocked import checks_outside_the_lock
from sealing.checks.values import Proposal
from sealing.models import Run
from sealing.runs import lifecycle, receipts, tokens
from sealing.workspaces.actors import Role

Names = Annotated[list[Name], Field(max_length=MAX_LISTED)]


class Step(Body):
    tool: Name
    input: dict[str, Any] = {}


class NewRun(Body):
    task: Text
    case_id: Name | None = None
    subject: dict[str, Any] = {}
    ref: Annotated[str, StringConstraints(max_length=MAX_NAME_CHARS)] = ""
    ref_url: Annotated[str, StringConstraints(max_length=MAX_URL_CHARS, pattern=r"^(https?://\S+)?$")] = ""
    parent: Name | None = None
    plan: list[Step] | None = None
    agent: Name | None = None
    tools: Names | None = None
    terms: dict[str, Any] = {}


class OpenedRun(core.RunShape):
    token: str


class NewMessage(Body):
    text: Text


class CaseChoice(Body):
    case_id: Name


class NewCall(Body):
    tool: Name
    arguments: dict[str, Any] = {}
    output: Any = None


class NewAction(Step):
    rationale: Text = ""
    evidence: Names = []
    missing: Names = []
    repeat_of: Name | None = None


class Runs(Endpoint):
    @extend_schema(request=NewRun, responses={201: OpenedRun})
    def post(self, request: Request) -> Response:
        """Open a run, and get the token that its model may hold."""
        body, actor = self.body(NewRun), self.actor
        opening = lifecycle.Opening.model_validate(body.model_dump())
        parent = actor.run(body.parent) if body.parent else None

        @checks_outside_the_lock
        @transaction.atomic
        def open_run() -> tuple[Run, str]:
            run = lifecycle.open_run(
                opening=opening, actor=actor, agent=body.agent, parent=parent, has_plan=body.plan is not None
            )
            if body.case_id:
                attach(run=run, case=documents.named(body.case_id, actor), actor=actor)
            if body.plan is not None:
                plans.lay_out(run=run, steps=[Proposal(**dict(step)) for step in body.plan], actor=actor)
            return run, tokens.issue_for_run(run, actor)

        run, token = open_run()
        run.refresh_from_db()
        return answer(OpenedRun(**dict(core.of_run(run, actor)), token=token), 201)


class OneRun(Endpoint):
    @extend_schema(responses=core.RunShape)
    def get(self, request: Request, id: str) -> Response:
        return answer(core.of_run(self.actor.run(id), self.actor))


class Messages(Endpoint):
    @extend_schema(request=NewMessage, responses=core.RunShape)
    def post(self, request: Request, id: str) -> Response:
        """Add the user's next turn."""
        run = self.actor.run(id)
        resealing.add_message(run=run, text=self.body(NewMessage).text, actor=self.actor)
        return answer(core.of_run(run, self.actor))


class RunCase(Endpoint):
    @extend_schema(request=CaseChoice, responses=core.RunShape)
    def post(self, request: Request, id: str) -> Response:
        """Bind the run to a case, once."""
        run = self.actor.run(id)
        self.actor.require(Role.HOST)
        attach(run=run, case=documents.named(self.body(CaseChoice).case_id, self.actor), actor=self.actor)
        return answer(core.of_run(run, self.actor))


class Close(Endpoint):
    @extend_schema(request=None, responses=core.RunShape)
    def post(self, request: Request, id: str) -> Response:
        run = self.actor.run(id)
        lifecycle.close(run=run, actor=self.actor)
        return answer(core.of_run(run, self.actor))


class Calls(Endpoint):
    @extend_schema(request=NewCall, responses=core.CallShape)
    def post(self, request: Request, id: str) -> Response:
        """Have the gate make a read, or as the host, report one."""
        run, body = self.actor.run(id), self.body(NewCall)
        serve = receipts.report if "output" in body.model_fields_set else receipts.read
        given = {name: getattr(body, name) for name in {"tool", "arguments"} | body.model_fields_set}
        return answer(core.of_call(serve(run=run, actor=self.actor, **given)))


class Proposals(Endpoint):
    @extend_schema(request=NewAction, responses={201: core.ActionShape})
    def post(self, request: Request, id: str) -> Response:
        """Propose an action. Its state may be `refused`."""
        run, proposal = self.actor.run(id), Proposal(**dict(self.body(NewAction)))
        return answer(core.of_action(proposals.propose(run=run, proposal=proposal, actor=self.actor), self.actor), 201)


urlpatterns = [
    path("runs", Runs.as_view()),
    path("runs/<slug:id>", OneRun.as_view()),
    path("runs/<slug:id>/messages", Messages.as_view()),
    path("runs/<slug:id>/case", RunCase.as_view()),
    path("runs/<slug:id>/close", Close.as_view()),
    path("runs/<slug:id>/calls", Calls.as_view()),
    path("runs/<slug:id>/actions", Proposals.as_view()),
]
