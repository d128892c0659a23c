"""One attempt by an agent: it gets a brief and a reader, and returns a proposal or a failure."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, Self

from pydantic import BaseModel, Field, model_validator

from agents.llm.client import Usage
from agents.llm.settings import ModelLimits
from counterfoil.canonical import Json, admit, parse
from counterfoil.limits import MAX_LISTED, MAX_NAME_CHARS, MAX_TEXT_CHARS
from sealing.checks.values import Decider, Proposal, Receipt
from sealing.policy import Table
from sealing.tools import Tool


class Read(Table):
    tool: str
    arguments: dict[str, Json] = {}
    # Only in a script: the output of a tool with no endpoint. Its receipt is marked as reported.
    output: Json = None


# Serves a read and receipts it, or raises `Refused`.
Reader = Callable[[Read], Receipt]


# Loose on purpose: a forbidden tool or a bad amount must reach the checks, and be kept as refused.
class Step(BaseModel):
    tool: str = Field(description="The action's name.")
    input: dict[str, Any] = Field(default={}, description="The action's input.")

    @model_validator(mode="before")
    @classmethod
    def _read_input(cls, given: Json) -> Json:
        if isinstance(given, dict) and isinstance(input := given.get("input") or {}, str | dict):
            return given | {"input": parse(input) if isinstance(input, str) else input}
        return given

    @model_validator(mode="after")
    def _check_name(self) -> Self:
        if len(self.tool) > MAX_NAME_CHARS:
            raise ValueError("tool is too long")
        return self


class Steps(BaseModel):
    steps: list[Step] = Field(min_length=1, description="The actions, in the order in which they are to happen.")


class Grounds(BaseModel):
    rationale: str = Field(default="", description="Why, in a sentence or two.")
    evidence: list[str] = Field(default=[], description="Ids of the receipts that support it.")
    missing: list[str] = Field(default=[], description="Needed evidence that was not there.")

    @model_validator(mode="before")
    @classmethod
    def _normalise(cls, given: Json) -> Json:
        if not isinstance(given, dict):
            return given
        fields = {name: value for name, value in admit(given).items() if value not in (None, "")}
        for name in ("evidence", "missing"):  # small models write [""] for none
            if isinstance(fields.get(name), list):
                fields[name] = [item for item in fields[name] if item != ""]
        return fields

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        """Kept out of the schema, because llama.cpp drops a grammar with such high counts."""
        if len(self.rationale) > MAX_TEXT_CHARS:
            raise ValueError("rationale is too long")
        if max(len(self.evidence), len(self.missing)) > MAX_LISTED:
            raise ValueError(f"evidence and missing list at most {MAX_LISTED} each")
        return self


class Suggestion(Grounds, Step):
    """Propose one action."""

    @property
    def steps(self) -> list[Step]:
        return [self]


class Stepwise(Grounds, Steps):
    """Propose all that the customer is owed, as one action or several."""


@dataclass(frozen=True)
class Brief:
    instructions: str
    task: str
    reads: tuple[Tool, ...]
    bounds: ModelLimits
    aliases: dict[str, str]  # what the model calls each read
    stepwise: bool = False  # whether it may propose several actions


@dataclass(frozen=True)
class AgentAttempt:
    decider: Decider
    receipts: tuple[Receipt, ...]
    usage: Usage
    suggestion: Suggestion | Stepwise | None
    failure: str = ""  # why there is no suggestion

    @property
    def proposals(self) -> list[Proposal]:
        """One for each step, each with the grounds of the whole."""
        if self.suggestion is None:
            return []
        grounds = self.suggestion.model_dump(include=set(Grounds.model_fields))
        return [Proposal(tool=it.tool, input=it.input, decider=self.decider, **grounds) for it in self.suggestion.steps]


class Proposer(Protocol):
    """A live model, a recording of one, or a script."""

    def attempt(self, brief: Brief, read: Reader) -> AgentAttempt: ...

    def draft(self, *, instructions: str, prompt: str, bounds: ModelLimits, state: str, number: int) -> str:
        """Draft `number`, from 0, of a reply about an action in this state. Raises Unavailable if there is none."""
