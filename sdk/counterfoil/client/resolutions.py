"""Following a resolution, and deciding it. A run's `propose_resolution` makes one."""

import math
import time
from collections.abc import Sequence

from counterfoil.canonical import Json
from counterfoil.client.answers import Resolution
from counterfoil.client.exchange import Api, Pause, Steps, operation, segment
from counterfoil.client.failures import Unavailable
from counterfoil.limits import MAX_WAIT_SECONDS


class ResolutionOperations:
    api: Api

    @operation
    def resolution(self, id: str, language: str | None = None) -> Steps[Resolution]:
        """Its `summary` is in `language`, a BCP 47 tag."""
        return self.api.get(Resolution, f"/resolutions/{segment(id)}", language=language)

    @operation
    def wait_for_resolution(self, resolution: Resolution, timeout: float | None = None) -> Steps[Resolution]:
        """Follow a resolution, and any successor, for as long as its next step is a reviewer's or a sender's.

        So it returns at an outcome, at a permit for you, or when a step is pending or quarantined.
        """
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            seconds, step = min(deadline - time.monotonic(), MAX_WAIT_SECONDS), resolution.next_step
            if not resolution.superseded_by and not (resolution.is_underway and seconds > 0):
                return resolution
            try:
                if step and not resolution.superseded_by:
                    query = {"wait": f"{seconds:.3f}", "state": step.state}
                    yield from self.api.get(dict[str, Json], f"/actions/{step.id}", **query)
                path = f"/resolutions/{resolution.superseded_by or resolution.id}"
                resolution = yield from self.api.get(Resolution, path, language=resolution.language)
            except Unavailable:
                if time.monotonic() >= deadline:
                    raise
                yield Pause(1)

    @operation
    def confirm_resolution(self, resolution: Resolution) -> Steps[Resolution]:
        """As the host, say that the customer has read the `summary` in this copy, and has said yes."""
        return self._post_to(resolution, "confirm", seal=resolution.seal)

    @operation
    def withdraw_resolution(self, resolution: Resolution | str) -> Steps[Resolution]:
        return self._post_to(resolution, "withdraw")

    @operation
    def approve_resolution(self, resolution: Resolution, note: str = "") -> Steps[Resolution]:
        """As a reviewer, approve the seal in this copy, which you have looked at."""
        return self._post_to(resolution, "approve", seal=resolution.seal, note=note)

    @operation
    def reject_resolution(self, resolution: Resolution, note: str) -> Steps[Resolution]:
        return self._post_to(resolution, "reject", seal=resolution.seal, note=note)

    @operation
    def amend_resolution(
        self, resolution: Resolution, steps: Sequence[dict[str, Json] | None], note: str = ""
    ) -> Steps[Resolution]:
        """Give each step's new input, or None to drop it. Someone else must approve the new resolution."""
        return self._post_to(resolution, "amend", seal=resolution.seal, steps=list(steps), note=note)

    @operation
    def resume_resolution(self, resolution: Resolution | str, note: str = "") -> Steps[Resolution]:
        """As a reviewer or an operator, have what is left of a stopped one checked afresh, and put up for approval."""
        return self._post_to(resolution, "resume", note=note)

    @operation
    def close_resolution(self, resolution: Resolution | str, note: str) -> Steps[Resolution]:
        return self._post_to(resolution, "close", note=note)

    def _post_to(self, resolution: Resolution | str, verb: str, **body: Json) -> Steps[Resolution]:
        id = resolution if isinstance(resolution, str) else resolution.id
        return self.api.post(Resolution, f"/resolutions/{segment(id)}/{verb}", body)
