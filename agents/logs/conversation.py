"""One recorded conversation, whichever layout it came in. Every field can be stored as canonical JSON."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from counterfoil.canonical import Json
from sealing.checks.values import Value


class _Step(Value):
    index: int  # of the log's own message or item, counted from 0
    at: AwareDatetime | None = None
    # It only repeats an earlier turn that was logged apart. It is evidence for what follows, and is not judged again.
    earlier: bool = False


class Text(_Step):
    kind: Literal["system", "user", "reply"]
    text: str


class Call(_Step):
    kind: Literal["call"] = "call"
    id: str
    tool: str
    arguments: str  # JSON text, or whatever the model wrote instead


class Result(_Step):
    """The answer to the latest call with this id. It is text, so that `50.00` keeps its decimals."""

    kind: Literal["result"] = "result"
    call: str
    output: str
    mark: Literal["ok", "failed", "unknown"] | None = None  # what the log itself says, in a layout that can


Step = Annotated[Text | Call | Result, Field(discriminator="kind")]


class Definition(Value):
    """A tool as the model was shown it."""

    description: str = ""
    parameters: Json = None  # a JSON Schema


class Conversation(Value):
    id: str
    steps: tuple[Step, ...]
    at: AwareDatetime | None = None  # when it began
    subject: dict[str, Json] = {}
    agent: str | None = None
    tools: dict[str, Definition] = {}
    # Each part that may be a call or a result and was not understood: where it is, and what is wrong.
    unread: tuple[str, ...] = ()


@dataclass(frozen=True)
class Unread:
    """A file, a line or an item of which no conversation could be made."""

    place: str
    problem: str
