"""A live model as a proposer: a pydantic-ai agent whose only tools are reads that the gate serves."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from asgiref.sync import sync_to_async

from agents.llm import client
from agents.llm.attempts import AgentAttempt, Brief, Read, Reader, Stepwise, Suggestion
from agents.llm.settings import ModelLimits
from counterfoil.canonical import Json, admit
from counterfoil.errors import InvalidJson
from sealing import outside
from sealing.checks.values import Decider, Receipt
from sealing.refusals import Refused, Unavailable
from sealing.tools import Tool

if TYPE_CHECKING:
    from pydantic_ai.models import Model
    from pydantic_ai.tools import ToolDefinition
    from pydantic_ai.usage import RunUsage


@dataclass(frozen=True)
class Live:
    model: str

    def attempt(self, brief: Brief, read: Reader) -> AgentAttempt:
        from pydantic_ai.usage import RunUsage

        talk, suggestion, failure = _Conversation(brief, read, RunUsage()), None, ""
        try:
            suggestion = client.converse(
                self.model, talk.run, timeout=brief.bounds.timeout, max_tokens=brief.bounds.tokens_per_answer
            )
        except Unavailable as error:
            failure = f"The model {error}."
        decider = Decider(by="agent", version=self.model)
        return AgentAttempt(decider, tuple(talk.receipts), client.Usage.of(talk.usage), suggestion, failure)

    def draft(self, *, instructions: str, prompt: str, bounds: ModelLimits, state: str, number: int) -> str:
        limits: dict[str, Any] = {"timeout": bounds.timeout, "max_tokens": bounds.tokens_per_answer}
        return client.ask(self.model, instructions=instructions, prompt=prompt, output=str, **limits).value


@dataclass
class _Conversation:
    """Made anew for each attempt, so that no two runs can share a reader."""

    brief: Brief
    read: Reader
    usage: "RunUsage"
    receipts: list[Receipt] = field(default_factory=list)
    asked: set[str] = field(default_factory=set)  # by alias

    async def run(self, model: "Model") -> Suggestion | Stepwise:
        from pydantic_ai import Agent, UsageLimits
        from pydantic_ai.capabilities import PrepareOutputTools, PrepareTools

        bounds = self.brief.bounds
        narrowing = [PrepareTools(self._next_read), PrepareOutputTools(self._once_all_is_read)]
        agent: Any = Agent(
            model,
            instructions=self.brief.instructions,
            output_type=Stepwise if self.brief.stepwise else Suggestion,
            tools=[self._offer(tool) for tool in self.brief.reads],
            retries=bounds.turns,
            # How many orders must be read is not known beforehand.
            capabilities=narrowing if bounds.one_tool_a_step and not self.brief.stepwise else [],
        )
        result = await agent.run(
            self.brief.task,
            usage=self.usage,
            usage_limits=UsageLimits(request_limit=bounds.turns, total_tokens_limit=bounds.tokens),
            model_settings={"max_tokens": bounds.tokens_per_answer, "timeout": bounds.timeout.total_seconds()},
        )
        return self._in_policy_names(result.output)

    def _in_policy_names(self, suggestion: Suggestion | Stepwise) -> Suggestion | Stepwise:
        names = {alias: name for name, alias in self.brief.aliases.items()}
        for step in suggestion.steps:
            step.tool = names.get(step.tool, step.tool)
        return suggestion.model_copy(update={"missing": [names.get(alias, alias) for alias in suggestion.missing]})

    def _offer(self, tool: Tool) -> Any:
        import pydantic_ai

        async def call(**arguments: Json) -> Json:
            return await sync_to_async(self._serve)(tool.name, arguments)

        return pydantic_ai.Tool.from_schema(
            call, self.brief.aliases[tool.name], tool.rule.description, tool.input_schema()
        )

    def _serve(self, tool: str, arguments: dict[str, Json]) -> Json:
        try:
            receipt = self.read(Read(tool=tool, arguments=admit(arguments)))
        except (Refused, InvalidJson) as refusal:
            if not arguments:  # otherwise the model may correct its arguments
                self.asked.add(self.brief.aliases[tool])
            return {"refused": str(refusal)}
        finally:
            outside.return_connection()  # the wait for the model goes on
        self.asked.add(self.brief.aliases[tool])
        self.receipts.append(receipt)
        partial = {"partial": True} if receipt.partial else {}
        return {"receipt": {"id": receipt.id, "outcome": receipt.outcome, **partial}, "output": receipt.output}

    async def _next_read(self, _: Any, tools: "list[ToolDefinition]") -> "list[ToolDefinition]":
        return [tool for tool in tools if tool.name not in self.asked][:1]

    async def _once_all_is_read(self, _: Any, tools: "list[ToolDefinition]") -> "list[ToolDefinition]":
        return tools if len(self.asked) == len(self.brief.reads) else []
