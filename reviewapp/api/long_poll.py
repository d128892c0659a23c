"""`GET /actions/{id}?wait=SECONDS`, and the same for a resolution, with no thread or connection held for a waiter.

The view answers first, which checks the token and tells us the state that the caller would see. The waiter then
sleeps until the database shows any other state, and the view answers again. Polling for states, unlike a signal,
cannot miss a change that came just before the wait, or one that another process made.
"""

import asyncio
import json
import logging
import re
from concurrent.futures import ThreadPoolExecutor

from django.db import connection
from django.http import QueryDict
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from counterfoil.limits import MAX_WAIT_SECONDS
from ledger.snapshots import batches
from sealing.models import Action, Resolution
from sealing.states import OPEN, ResolutionState

logger = logging.getLogger(__name__)

# One query this often, for all waiters together, and none while there are none.
POLL_SECONDS = 0.05
# Waiters that arrive or wake together take turns at the view, so they never fill the connection pool.
VIEWS_AT_ONCE = 4
_ROUTE = re.compile(r"/api/v1/(?:actions|resolutions)/[\w-]+")


class Poller:
    def __init__(self) -> None:
        self.waiters: dict[asyncio.Future[None], tuple[str, str]] = {}
        self._thread = ThreadPoolExecutor(1, "waiting")
        self._task: asyncio.Task[None] | None = None

    async def wait_until_not(self, action_id: str, state: str) -> None:
        woken: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.waiters[woken] = (action_id, state)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._poll())
        try:
            await woken
        finally:
            del self.waiters[woken]

    async def _poll(self) -> None:
        # Copied, because a waiter that joins during the query may have seen a newer state than the query finds.
        while asked := dict(self.waiters):
            ids = list({id for id, _ in asked.values()})
            try:
                states = await asyncio.get_running_loop().run_in_executor(self._thread, _states, ids)
            except Exception as error:
                logger.warning("could not look for changed actions (%s)", type(error).__name__)
                await asyncio.sleep(1)
                continue
            for woken, (id, seen) in asked.items():
                if states.get(id) != seen and not woken.done():
                    woken.set_result(None)
            await asyncio.sleep(POLL_SECONDS)


class LongPoll:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.poller = Poller()
        self._turn = asyncio.Semaphore(VIEWS_AT_ONCE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        wanted = scope["type"] == "http" and scope["method"] == "GET" and _ROUTE.fullmatch(scope["path"])
        if not wanted or b"wait=" not in scope["query_string"]:
            return await self.app(scope, receive, send)
        answer = await self._view(scope)
        try:
            if answer[0]["status"] == 200 and await self._sleep(scope, receive, answer):
                answer = await self._view(scope)
        finally:  # a server that is stopping cancels its waiters, and they still get their answer
            for message in answer:
                await send(message)

    async def _sleep(self, scope: Scope, receive: Receive, answer: list[Message]) -> bool:
        """Returns whether to ask the view again: True if we waited and the caller is still connected."""
        action = json.loads(b"".join(message.get("body", b"") for message in answer))
        query = QueryDict(scope["query_string"])  # the view has validated it
        seconds = min(float(query.get("wait") or 0), MAX_WAIT_SECONDS)
        seen = query.get("state")
        if not seconds or action["state"] not in ([seen] if seen else (*OPEN, ResolutionState.RUNNING)):
            return False
        changed = asyncio.create_task(self.poller.wait_until_not(action["id"], action["state"]))
        gone = asyncio.create_task(_disconnect(receive))
        try:
            await asyncio.wait([changed, gone], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            return not gone.done()
        finally:
            changed.cancel()
            gone.cancel()

    async def _view(self, scope: Scope) -> list[Message]:
        request: asyncio.Queue[Message] = asyncio.Queue()
        request.put_nowait({"type": "http.request"})
        answer: list[Message] = []

        async def keep(message: Message) -> None:
            answer.append(message)

        async with self._turn:
            await self.app(scope, request.get, keep)
        return answer


async def _disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


def _states(ids: list[str]) -> dict[str, str]:
    tables = {"act_": Action.objects.values_list("id", "state"), "rsl_": Resolution.objects.values_list("id", "state")}
    try:
        return dict(
            row
            for prefix, states in tables.items()
            for batch in batches([id for id in ids if id.startswith(prefix)])
            for row in states.filter(id__in=batch)
        )
    finally:
        connection.close()
