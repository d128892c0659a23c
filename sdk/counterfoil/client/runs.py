"""The operations on one run."""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, Generic, Literal, Self, TypeVar, cast

import httpx2

from counterfoil.canonical import Json
from counterfoil.client.actions import ActionOperations
from counterfoil.client.answers import (
    Acceptance,
    Action,
    Artifact,
    Catalogue,
    HandedIn,
    Reading,
    ReplyCheck,
    Resolution,
    RunSnapshot,
    Statement,
)
from counterfoil.client.exchange import Api, Awaiting, Blocking, Steps, operation, present, segment
from counterfoil.client.resolutions import ResolutionOperations

R = TypeVar("R")

# The runs whose `with` blocks we are in, innermost last.
entered: ContextVar[tuple["RunOperations[Any]", ...]] = ContextVar("counterfoil runs", default=())


class RunOperations(ActionOperations, ResolutionOperations, Generic[R]):
    def __init__(self, api: Api, http: Any, id: str, token: str | None = None, *, closes: bool = False) -> None:
        self.api, self.http, self.id = api, http, id
        self.token = token  # for the model's own client; known only to whoever opened the run
        self._closes = closes
        self._path = f"/runs/{segment(id)}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"

    @operation
    def snapshot(self) -> Steps[RunSnapshot]:
        return self.api.get(RunSnapshot, self._path)

    @operation
    def tools(self, *, all: bool = False) -> Steps[Catalogue]:
        """Those to offer an agent. `all` adds the ones that the run has nothing to use on."""
        return self.api.get(Catalogue, f"{self._path}/tools", all="true" if all else None)

    @operation
    def read(self, tool: str, arguments: dict[str, Json] | None = None) -> Steps[Reading]:
        """Have the gate make a read. A tool that fails gives a receipt that says so."""
        return self.api.post(Reading, f"{self._path}/calls", {"tool": tool, "arguments": arguments})

    @operation
    def admit_read(self, tool: str, arguments: dict[str, Json]) -> Steps[dict[str, Json]]:
        """As the host, ask before a read of your own, and get the arguments to make it with."""
        body = {"tool": tool, "arguments": arguments}
        return (yield from self.api.post(dict[str, Json], f"{self._path}/calls/admit", body))["arguments"]

    @operation
    def report_read(self, tool: str, arguments: dict[str, Json], output: Json) -> Steps[Reading]:
        """As the host, have a read of your own receipted."""
        body = {"tool": tool, "arguments": arguments, "output": output}
        return self.api.post(Reading, f"{self._path}/calls", body)

    @operation
    def propose(
        self,
        tool: str,
        input: dict[str, Json] | None = None,
        *,
        rationale: str = "",
        evidence: Sequence[str] = (),
        missing: Sequence[str] = (),
        repeat_of: str | None = None,
    ) -> Steps[Action]:
        """The sealed action, whose state may be `refused`. The same proposal again finds the same action."""
        body = {"tool": tool, "input": input, "rationale": rationale, "repeat_of": repeat_of}
        cited = {"evidence": list(evidence), "missing": list(missing)}
        return self.api.post(Action, f"{self._path}/actions", body | cited)

    @operation
    def propose_resolution(
        self, steps: Sequence[tuple[str, dict[str, Json]]], *, rationale: str = "", missing: Sequence[str] = ()
    ) -> Steps[Resolution]:
        """Several actions, each (tool, input), to be done in order under one approval. Its state may be `refused`."""
        listed = [{"tool": tool, "input": input, "missing": list(missing)} for tool, input in steps]
        return self.api.post(Resolution, f"{self._path}/resolutions", {"steps": listed, "rationale": rationale})

    @operation
    def check_reply(
        self, text: str, claims: Sequence[dict[str, Json]] = (), *, language: str | None = None
    ) -> Steps[ReplyCheck]:
        """Check a draft against what really happened. Send it only if `next` is `proceed`.

        A stopped draft comes back with the statement, in `language` or else in the draft's own.
        """
        body = {"text": text, "claims": list(claims), "language": language}
        return self.api.post(ReplyCheck, f"{self._path}/replies", present(body))

    @operation
    def statement(self, language: str | None = None) -> Steps[Statement]:
        """How the run's actions stand, for the customer to read. `language` is a BCP 47 tag; English by default."""
        return self.api.get(Statement, f"{self._path}/statement", language=language)

    @operation
    def add_message(self, text: str) -> Steps[RunSnapshot]:
        """As the host, add the user's next turn."""
        return self.api.post(RunSnapshot, f"{self._path}/messages", {"text": text})

    @operation
    def attach_case(self, case_id: str) -> Steps[RunSnapshot]:
        return self.api.post(RunSnapshot, f"{self._path}/case", {"case_id": case_id})

    @operation
    def close(self) -> Steps[RunSnapshot]:
        """As the host, end reads and proposals. Waiting actions go on waiting, except the steps of a plan."""
        return self.api.post(RunSnapshot, f"{self._path}/close")

    @operation
    def open_child(
        self, task: str, *, tools: Sequence[str] | None = None, terms: dict[str, Json] | None = None
    ) -> Steps[R]:
        """A run for a helper, which acts with the child's own token."""
        body = {"task": task, "parent": self.id, "tools": None if tools is None else list(tools), "terms": terms}
        child = yield from self.api.post(dict[str, Json], "/runs", present(body))
        return cast(R, type(self)(replace(self.api, token=child["token"]), self.http, child["id"], child["token"]))

    @operation
    def put_artifact(self, name: str, content: Json) -> Steps[Artifact]:
        return self.api.post(Artifact, f"{self._path}/artifacts", {"name": name, "content": content})

    @operation
    def hand_in(
        self,
        value: Json,
        *,
        status: Literal["completed", "failed", "cancelled"] = "completed",
        claims: Sequence[dict[str, Json]] = (),
        references: Sequence[dict[str, Json]] = (),
    ) -> Steps[HandedIn]:
        """As a child, give your result. It counts for nothing until the parent accepts it."""
        body = {"status": status, "value": value, "claims": list(claims), "references": list(references)}
        return self.api.post(HandedIn, f"{self._path}/result", body)

    @operation
    def accept(self, child_id: str) -> Steps[Acceptance]:
        """Have the gate verify a child's result. Use its `value` only if the verdict is `accepted`."""
        return self.api.post(Acceptance, f"{self._path}/accept", {"child": child_id})

    @operation
    def bundle(self) -> Steps[bytes]:
        """The run's evidence, as the file that `counterfoil verify` checks."""
        return self.api.download(f"{self._path}/bundle")

    def _enter(self) -> Self:
        entered.set((*entered.get(), self))
        return self

    def _leave(self) -> Steps[None]:
        entered.set(entered.get()[:-1])
        if self._closes:
            yield from RunOperations.close.steps(self)


class Run(RunOperations["Run"], Blocking):
    """Inside `with`, gated functions use this run. Leaving closes it, if `open_run` made it."""

    http: httpx2.Client

    def __enter__(self) -> Self:
        return self._enter()

    def __exit__(self, *_: object) -> None:
        self.drive(self._leave())


class AsyncRun(RunOperations["AsyncRun"], Awaiting):
    http: httpx2.AsyncClient

    async def __aenter__(self) -> Self:
        return self._enter()

    async def __aexit__(self, *_: object) -> None:
        await self.drive(self._leave())
