"""Collecting the steps of one list of messages, and pairing each result with its call."""

from datetime import datetime
from typing import Literal

from agents.logs.conversation import Call, Result, Step, Text
from agents.logs.fields import name_of, output_of, text_of
from counterfoil.canonical import Json

Mark = Literal["ok", "failed", "unknown"] | None
Speaker = Literal["system", "user", "reply"]
# Starts the id given to a call that was logged without one.
UNNAMED = "unnamed-"


class Steps:
    def __init__(self, *, partial: bool = False) -> None:
        self.partial = partial  # the messages are one request's, so a result may answer a call of another request
        self.steps: list[Step] = []
        self.unread: list[str] = []
        self.index = 0
        self.at: datetime | None = None
        self.instructions: str | None = None
        self._called: set[str] = set()
        self._ignored: set[str | None] = set()
        self._waiting: list[tuple[str | None, Call]] = []  # each with the id that the log gave it

    def text(self, kind: Speaker, text: Json) -> None:
        if text and (said := text_of(text)).strip():
            self.steps.append(Text(index=self.index, at=self.at, kind=kind, text=said))

    def call(self, id: Json, tool: Json, arguments: Json) -> None:
        if (name := name_of(tool)) is None:
            raise ValueError("a call names no tool")
        logged = name_of(id)
        own = logged or f"{UNNAMED}{len(self.steps)}"
        if any(call.id == own and call.index == self.index for _, call in self._waiting):
            own = f"{own}#{len(self.steps)}"  # parallel calls with one id are answered in order
        else:
            self._waiting = [(other, call) for other, call in self._waiting if other is None or other != logged]
        given = "{}" if arguments in (None, "") else text_of(arguments)
        call = Call(index=self.index, at=self.at, id=own, tool=name, arguments=given)
        self.steps.append(call)
        self._waiting.append((logged, call))
        self._called.add(own)
        self._ignored.discard(logged)

    def ignore(self, id: Json) -> None:
        """Leave out the result of something that only looks like a call."""
        self._ignored.add(name_of(id))

    def result(self, id: Json, output: Json, *, mark: Mark = None, tool: Json = None) -> None:
        if (logged := name_of(id)) in self._ignored:
            return
        fitting = [
            entry for entry in self._waiting if (entry[0] == logged if logged else tool in (None, "", entry[1].tool))
        ]
        if fitting:
            answered = max(fitting, key=lambda entry: entry[1].index)  # the first of the latest message's calls
            self._waiting.remove(answered)
            logged = answered[1].id
        elif logged is None or not (self.partial or logged in self._called):
            raise ValueError("a result, but no earlier call has its id")
        self.steps.append(Result(index=self.index, at=self.at, call=logged, output=output_of(output), mark=mark))

    def not_read(self, problem: object) -> None:
        self.unread.append(text_of(f"message {self.index}: {problem}"))
