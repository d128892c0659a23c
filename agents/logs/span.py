"""What is kept of one span, whichever instrumentation wrote it."""

from typing import Literal

from pydantic import AwareDatetime

from agents.logs.conversation import Definition, Step
from agents.logs.steps import Mark
from sealing.checks.values import Value


class ToolRun(Value):
    """A field is None if the span did not record it."""

    tool: str | None = None
    call: str | None = None
    arguments: str | None = None
    output: str | None = None
    mark: Mark = None


class Span(Value):
    """`model_dump(mode="json")` is canonical JSON, and `model_validate` reads it back."""

    trace_id: str
    span_id: str
    parent_id: str | None = None
    start: AwareDatetime | None = None
    end: AwareDatetime | None = None
    conversation: str | None = None
    customer: str | None = None
    # An agent's or a chain's span is "other". It shows which spans are a sub-agent's, and may name the conversation.
    kind: Literal["model", "tool", "other"] = "other"
    input: tuple[Step, ...] = ()
    output: tuple[Step, ...] = ()
    tools: dict[str, Definition] = {}
    run: ToolRun | None = None
    unread: tuple[str, ...] = ()
