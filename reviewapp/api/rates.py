"""How many requests a token may make: a token bucket, in this process's memory."""

import math
import threading
import time
from hashlib import sha256

from django.conf import settings

from counterfoil.limits import TOKENS_WORTH_PER_CALLER
from sealing.refusals import TooMany
from sealing.workspaces.actors import Actor

MINUTE = 60


class Buckets:
    """Each holds a minute's requests and refills evenly, so all that is kept of it is when it will be full again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._full_at: dict[object, float] = {}
        self._tidied_at = 0.0

    def take(self, per_minute: dict[object, int], now: float) -> float:
        """Take one from each bucket and return 0, or take none and return the seconds until each has one."""
        with self._lock:
            if now - self._tidied_at > MINUTE:
                self._full_at, self._tidied_at = {key: at for key, at in self._full_at.items() if at > now}, now
            owed = {key: max(self._full_at.get(key, now) - now, 0) + MINUTE / rate for key, rate in per_minute.items()}
            if (wait := max(owed.values()) - MINUTE) > 0:
                return wait
            self._full_at |= {key: now + seconds for key, seconds in owed.items()}
            return 0


_buckets = Buckets()


def admit(actor: Actor, secret: str) -> None:
    """A run's token has its host's user, so the second bucket is one that opening more runs does not escape."""
    if not (rate := settings.COUNTERFOIL_REQUESTS_PER_MINUTE):
        return
    token, caller, together = (
        sha256(secret.encode()).digest(),
        (actor.workspace.id, actor.user_id),
        rate * TOKENS_WORTH_PER_CALLER,
    )
    if wait := _buckets.take({token: rate, caller: together}, time.monotonic()):
        detail = f"A token may make {rate:,} requests a minute, and all of a caller's tokens {together:,}."
        raise TooMany("rate_limited", detail, math.ceil(wait))
