"""A proposer's operations on an action."""

import math
import time
from typing import Literal

from counterfoil.canonical import Json
from counterfoil.client.answers import Action
from counterfoil.client.exchange import Api, Pause, Steps, operation, segment
from counterfoil.client.failures import Unavailable
from counterfoil.limits import MAX_WAIT_SECONDS

Outcome = Literal["done", "failed", "in_doubt"]


class ActionOperations:
    api: Api

    @operation
    def action(self, id: str, language: str | None = None) -> Steps[Action]:
        """With `language`, a BCP 47 tag, its `summary` is for the customer to read."""
        return self.api.get(Action, path_of(id), language=language)

    @operation
    def confirm(self, action: Action) -> Steps[Action]:
        """As the host, say that the customer has read the `summary` in this copy, and has said yes."""
        return self.api.post(Action, f"{path_of(action)}/confirm", {"seal": action.seal or ""})

    @operation
    def wait(self, action: Action, timeout: float | None = None) -> Steps[Action]:
        """Follow an action, and any amendment of it, until it has an outcome or a permit for you.

        After `timeout` seconds it is returned in its current state. The wait survives a restart of the gate.
        """
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            seconds = min(deadline - time.monotonic(), MAX_WAIT_SECONDS)
            if not action.superseded_by and not (action.is_underway and seconds > 0):
                return action
            query = {} if action.superseded_by else {"wait": f"{seconds:.3f}", "state": action.state}
            try:
                action = yield from self.api.get(Action, f"/actions/{action.superseded_by or action.id}", **query)
            except Unavailable:
                if time.monotonic() >= deadline:
                    raise
                yield Pause(1)

    @operation
    def withdraw(self, action: Action | str) -> Steps[Action]:
        return self.api.post(Action, f"{path_of(action)}/withdraw")

    @operation
    def redeem(self, permit: str, tool: str, input: dict[str, Json]) -> Steps[Action]:
        """Spend a permit. Act only if this returns: it is never sent twice, and never succeeds twice."""
        body = {"permit": permit, "tool": tool, "input": input}
        return self.api.post(Action, "/permits/redeem", body, once=True)

    @operation
    def report(self, action: Action | str, permit: str, outcome: Outcome, evidence: Json) -> Steps[Action]:
        """Say what came of a redeemed permit. `failed` means that surely nothing happened."""
        body = {"permit": permit, "outcome": outcome, "evidence": evidence}
        return self.api.post(Action, f"{path_of(action)}/report", body)


def path_of(action: Action | str) -> str:
    return f"/actions/{segment(action if isinstance(action, str) else action.id)}"
