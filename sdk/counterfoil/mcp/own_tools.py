"""The gate's own MCP tools. Each class is a tool: its docstring is what the model reads, its fields the arguments.

None approves, rejects, amends or resolves, and no token that MCP accepts has those rights.
"""

from abc import abstractmethod
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Self

import mcp_types as types
from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, WithJsonSchema

from counterfoil.client import Action, AsyncRun, Refused, Resolution
from counterfoil.client.actions import Outcome
from counterfoil.limits import MAX_WAIT_SECONDS
from counterfoil.mcp import results

# How long a call waits for an action that needs no approval. Some clients give up after five seconds.
GRACE_SECONDS = 4
_RESOLUTION = "rsl_"  # how its id begins


class OwnTool(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    tool_name: ClassVar[str]
    reads_only: ClassVar[bool] = False
    # MCP's `destructiveHint`. False promises that a call only adds, so a client may make it without asking its user.
    destructive: ClassVar[bool] = False

    @classmethod
    def parse(cls, arguments: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(arguments)
        except ValidationError as error:
            first = error.errors()[0]
            raise Refused(400, "malformed", f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None

    @abstractmethod
    async def call(self, run: AsyncRun) -> types.CallToolResult: ...


@cache
def listing_of(tool: type[OwnTool]) -> types.Tool:
    schema = tool.model_json_schema()
    hints = types.ToolAnnotations(read_only_hint=tool.reads_only, destructive_hint=tool.destructive)
    return types.Tool(
        name=tool.tool_name, description=schema.pop("description"), input_schema=schema, annotations=hints
    )


class Status(OwnTool):
    """How an action or a resolution stands. With `wait`, it answers at the outcome, or after that many seconds."""

    tool_name = "counterfoil_status"
    reads_only = True
    id: str = Field(description="The action's or the resolution's id.")
    wait: float = Field(default=0, ge=0, description=f"Seconds, up to {MAX_WAIT_SECONDS}.")

    async def call(self, run: AsyncRun) -> types.CallToolResult:
        seconds = min(self.wait, MAX_WAIT_SECONDS)
        if self.id.startswith(_RESOLUTION):
            return results.of_resolution(await run.wait_for_resolution(await run.resolution(self.id), seconds))
        return results.of_action(await run.wait(await run.action(self.id), seconds))


class Propose(OwnTool):
    """Call a tool that acts, and tell the reviewer why, on what evidence, and what you could not find out."""

    tool_name = "counterfoil_propose"
    destructive = True
    tool: str
    input: dict[str, Any] = Field(default={}, description="That tool's arguments.")
    rationale: str = ""
    evidence: list[str] = Field(default=[], description="Ids of the receipts that it rests on.")
    missing: list[str] = Field(default=[], description="Names of evidence that you lack.")
    repeat_of: str | None = Field(default=None, description="The id of an action that you mean to do a second time.")

    async def call(self, run: AsyncRun) -> types.CallToolResult:
        action = await run.propose(**dict(self))
        if action.state in ("permitted", "dispatching"):
            action = await run.wait(action, GRACE_SECONDS)
        return results.of_action(action)


class Step(BaseModel, extra="forbid"):
    tool: str
    input: dict[str, Any] = {}


class ProposeResolution(OwnTool):
    """Propose several actions that belong together, such as cancelling an order and refunding it. Read first.

    They get one approval, and are done in order. If one is refused none runs, and if one fails the rest do not start.
    """

    tool_name = "counterfoil_propose_resolution"
    destructive = True
    # Written out, because some clients cannot follow a `$ref`.
    steps: Annotated[list[Step], WithJsonSchema({"type": "array", "items": Step.model_json_schema()})] = Field(
        description="In order, each a tool that acts and its arguments."
    )
    rationale: str = ""
    missing: list[str] = Field(default=[], description="Names of evidence that you lack.")

    async def call(self, run: AsyncRun) -> types.CallToolResult:
        steps = [(step.tool, step.input) for step in self.steps]
        resolution = await run.propose_resolution(steps, rationale=self.rationale, missing=self.missing)
        if resolution.state == "running":
            resolution = await run.wait_for_resolution(resolution, GRACE_SECONDS)
        return results.of_resolution(resolution)


class Withdraw(OwnTool):
    """Take back an action of yours that has not been sent, or the unsent steps of a resolution."""

    tool_name = "counterfoil_withdraw"
    destructive = True
    id: str

    async def call(self, run: AsyncRun) -> types.CallToolResult:
        withdraw = run.withdraw_resolution if self.id.startswith(_RESOLUTION) else run.withdraw
        return _succeeded(await withdraw(self.id))


class Redeem(OwnTool):
    """Spend an action's permit, just before you carry it out yourself. Act only if this succeeds; it does so once."""

    tool_name = "counterfoil_redeem"
    destructive = True
    permit: str
    tool: str
    input: dict[str, Any]

    async def call(self, run: AsyncRun) -> types.CallToolResult:
        action = await run.redeem(self.permit, self.tool, self.input)
        return _succeeded(action, "Carry out exactly this input now, once. Then call counterfoil_report.")


class Report(OwnTool):
    """Say what came of a permit that you redeemed. `failed` means that surely nothing happened."""

    tool_name = "counterfoil_report"
    id: str
    permit: str
    outcome: Outcome
    evidence: dict[str, Any] = Field(description="What shows it, such as an id, a URL or an exit status.")

    async def call(self, run: AsyncRun) -> types.CallToolResult:
        return _succeeded(await run.report(self.id, self.permit, self.outcome, self.evidence))


class CheckReply(OwnTool):
    """Check what you are about to tell the user against what really happened. Send it only if `next` is `proceed`."""

    tool_name = "counterfoil_check_reply"
    text: str
    claims: list[dict[str, Any]] = Field(default=[], description="Optional: each {text, type, receipt, path, value}.")
    language: str | None = Field(default=None, description="For the `statement` that you can send if this is stopped.")

    async def call(self, run: AsyncRun) -> types.CallToolResult:
        return results.of_answer(await run.check_reply(self.text, self.claims, language=self.language))


class GetStatement(OwnTool):
    """How your actions stand, in words that are true and meant for the user. Pass the text on unchanged."""

    tool_name = "counterfoil_statement"
    reads_only = True
    language: str = Field(default="en", description="The user's language, as a BCP 47 tag such as de or pt-BR.")

    async def call(self, run: AsyncRun) -> types.CallToolResult:
        return results.of_answer(await run.statement(self.language))


class OpenChild(OwnTool):
    """Open a run for a helper agent, and get the token that it must use."""

    tool_name = "counterfoil_open_child"
    task: str
    tools: list[str] | None = Field(default=None, description="Those of your tools that it may use; by default, all.")
    terms: dict[str, Any] = Field(default={}, description="What its result must meet: verifiers, evidence, schema.")

    async def call(self, run: AsyncRun) -> types.CallToolResult:
        child = await run.open_child(**dict(self))
        return results.of({"id": child.id, "token": child.token})


class PutArtifact(OwnTool):
    """Store a piece of your work, so that your result can refer to it by name and version."""

    tool_name = "counterfoil_put_artifact"
    name: str
    content: JsonValue

    async def call(self, run: AsyncRun) -> types.CallToolResult:
        return results.of_answer(await run.put_artifact(self.name, self.content))


class HandIn(OwnTool):
    """As a helper agent, give your result, with the evidence for each claim."""

    tool_name = "counterfoil_hand_in"
    value: JsonValue
    status: Literal["completed", "failed", "cancelled"] = "completed"
    claims: list[dict[str, Any]] = Field(default=[], description="Each {id, text, evidence: [ids of references]}.")
    references: list[dict[str, Any]] = Field(
        default=[], description='Each {id, kind: "receipt", receipt} or {id, kind: "artifact", name, version}.'
    )

    async def call(self, run: AsyncRun) -> types.CallToolResult:
        return results.of_answer(await run.hand_in(**dict(self)))


class VerifyResult(OwnTool):
    """Have the gate verify a helper's result. Rely on it only if the verdict is `accepted`."""

    tool_name = "counterfoil_verify_result"
    child: str = Field(description="The id of the helper's run.")

    async def call(self, run: AsyncRun) -> types.CallToolResult:
        return results.of_answer(await run.accept(self.child))


OWN = {tool.tool_name: tool for tool in OwnTool.__subclasses__()}


def _succeeded(action: Action | Resolution, message: str = "") -> types.CallToolResult:
    """Never an MCP error, even if the call left the action void or failed."""
    return results.of({"message": message or action.describe(), **results.fields_of(action)})
