"""One recorded conversation, whichever layout it came in. Every field can be stored as canonical JSON."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate
from typing import Annotated, Literal

from pydantic import AfterValidator, AwareDatetime, Field

from counterfoil.canonical import Json
from sealing.checks.values import Value


def _checked(time: datetime) -> datetime:
    """The first and last hours of the calendar, in some zones, have no time in UTC."""
    try:
        time.astimezone(UTC)
    except OverflowError:
        raise ValueError("not a date and time") from None
    return time


_Time = Annotated[AwareDatetime, AfterValidator(_checked)]


class _Step(Value):
    index: int  # of the log's own message or item, counted from 0
    at: _Time | None = None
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
    at: _Time | None = None  # when it began
    subject: dict[str, Json] = {}
    agent: str | None = None
    tools: dict[str, Definition] = {}
    # Each part that may be a call or a result and was not understood: where it is, and what is wrong.
    unread: tuple[str, ...] = ()

    def beginnings(self, fingerprint: Callable[[Json], str]) -> list[str]:
        """A fingerprint of each beginning, from no step to all, by which a log's longer copy of it is recognised.

        System messages are left out, since many agents write theirs anew for each turn.
        """
        steps = (step.model_dump(exclude={"at", "index"}) for step in self.steps if step.kind != "system")
        start = fingerprint(self.subject)
        return list(accumulate(steps, lambda before, step: fingerprint([before, step]), initial=start))


@dataclass(frozen=True)
class Unread:
    """A file, a line or an item of which no conversation could be made."""

    place: str
    problem: str
