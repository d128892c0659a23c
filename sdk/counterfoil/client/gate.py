"""The gate as one token sees it: cases, runs, and a reviewer's or operator's verdicts."""

import os
from collections.abc import Sequence
from typing import Any, Generic, Literal, Self, TypeVar
from urllib.parse import parse_qs, urlsplit

import httpx2

from counterfoil.canonical import Json
from counterfoil.client.actions import ActionOperations, path_of
from counterfoil.client.answers import Action, Case, Catalogue, State
from counterfoil.client.escrow import EscrowOperations
from counterfoil.client.exchange import Api, Awaiting, Blocking, Steps, operation, present, segment
from counterfoil.client.failures import Refused
from counterfoil.client.resolutions import ResolutionOperations
from counterfoil.client.runs import AsyncRun, Run, RunOperations

R = TypeVar("R", bound=RunOperations[Any])


class GateOperations(ActionOperations, ResolutionOperations, EscrowOperations, Generic[R]):
    http: Any
    _run: type[R]

    @operation
    def tools(self, *, all: bool = False) -> Steps[Catalogue]:
        """The tools that this token may call, and the run that it is fixed to, if any."""
        return self.api.get(Catalogue, "/tools", all="true" if all else None)

    @operation
    def open_run(
        self,
        task: str,
        *,
        case_id: str | None = None,
        subject: dict[str, Json] | None = None,
        ref: str | None = None,
        ref_url: str | None = None,
        agent: str | None = None,
        tools: Sequence[str] | None = None,
        plan: Sequence[tuple[str, dict[str, Json]]] | None = None,
    ) -> Steps[R]:
        """As the host. A plan is a list of (tool, input)."""
        steps = None if plan is None else [{"tool": tool, "input": input} for tool, input in plan]
        body = {"task": task, "case_id": case_id, "subject": subject, "ref": ref, "ref_url": ref_url, "agent": agent}
        scope = {"tools": None if tools is None else list(tools), "plan": steps}
        opened = yield from self.api.post(dict[str, Json], "/runs", present(body) | present(scope))
        return self._run(self.api, self.http, opened["id"], opened["token"], closes=True)

    @operation
    def own_run(self) -> Steps[R]:
        """The run that a run's token or an agent's token is fixed to."""
        if (id := (yield from self.api.get(dict[str, Json], "/tools"))["run"]) is None:
            raise Refused(403, "wrong_role", "A host's token has no run of its own: open one.")
        return self.run(id)

    def run(self, id: str) -> R:
        """A run that is already open, for example after your own restart."""
        return self._run(self.api, self.http, id)

    @operation
    def post_case(self, case: dict[str, Json]) -> Steps[Case]:
        return self.api.post(Case, "/cases", case)

    @operation
    def case(self, case_id: str) -> Steps[Case]:
        return self.api.get(Case, f"/cases/{segment(case_id)}")

    @operation
    def actions(self, *, state: State | None = None, ref: str | None = None, limit: int = 1000) -> Steps[list[Action]]:
        """The newest that match, from as many pages as it takes."""
        found: list[Action] = []
        cursor = None
        while len(found) < limit:
            page = yield from self.api.get(dict[str, Json], "/actions", state=state, ref=ref, cursor=cursor)
            found += [Action(**row) for row in page["results"]]
            if page["next"] is None:
                break
            # Take only the cursor, so that the token is never sent to a link that a proxy has rewritten.
            (cursor,) = parse_qs(urlsplit(page["next"]).query)["cursor"]
        return found[:limit]

    @operation
    def approve(self, action: Action, note: str = "") -> Steps[Action]:
        """As a reviewer, approve the seal in this copy of the action, which you have looked at."""
        return self._decide(action, "approve", note=note)

    @operation
    def reject(self, action: Action, note: str) -> Steps[Action]:
        return self._decide(action, "reject", note=note)

    @operation
    def ask_for_evidence(self, action: Action, note: str) -> Steps[Action]:
        return self._decide(action, "ask", note=note)

    @operation
    def amend(self, action: Action, input: dict[str, Json], tool: str | None = None, note: str = "") -> Steps[Action]:
        """The new action, which someone else must approve."""
        return self._decide(action, "amend", input=input, tool=tool, note=note)

    @operation
    def resolve(
        self, action: Action | str, outcome: Literal["done", "failed"], evidence: dict[str, Json]
    ) -> Steps[Action]:
        """As an operator, settle a quarantined action."""
        body = {"outcome": outcome, "evidence": evidence}
        return self.api.post(Action, f"{path_of(action)}/resolve", body)

    def _decide(self, action: Action, verdict: str, **fields: Json) -> Steps[Action]:
        return self.api.post(Action, f"{path_of(action)}/{verdict}", {"seal": action.seal or "", **fields})


class Client(GateOperations[Run], Blocking):
    """`url` and `token` default to COUNTERFOIL_URL and COUNTERFOIL_TOKEN. Safe to share between threads."""

    _run = Run

    def __init__(
        self, url: str | None = None, token: str | None = None, *, retries: int = 3, http: httpx2.Client | None = None
    ) -> None:
        self.api, self.http = _api(url, token, retries), http or httpx2.Client()

    def close(self) -> None:
        self.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(GateOperations[AsyncRun], Awaiting):
    """As `Client`, with every operation a coroutine."""

    _run = AsyncRun

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        retries: int = 3,
        http: httpx2.AsyncClient | None = None,
    ) -> None:
        self.api, self.http = _api(url, token, retries), http or httpx2.AsyncClient()

    async def close(self) -> None:
        await self.http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _api(url: str | None, token: str | None, retries: int) -> Api:
    url = (url or os.environ.get("COUNTERFOIL_URL") or "http://127.0.0.1:8000").strip().rstrip("/")
    token = (os.environ.get("COUNTERFOIL_TOKEN", "") if token is None else token).strip()
    if not token:
        raise ValueError("There is no token: set COUNTERFOIL_TOKEN to one from `counterfoil create_token`.")
    try:
        address = httpx2.URL(url)
    except httpx2.InvalidURL:
        address = httpx2.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise ValueError("The gate's address must be a URL, such as http://127.0.0.1:8000.")
    return Api(url.removesuffix("/api/v1"), token, retries)
