"""One workspace's Stripe account, through the official SDK, as plain JSON. Nothing here retries."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from cases.rails.stripe.settings import settings_of
from counterfoil.canonical import Json
from sealing import outside
from sealing.policy import Policy
from sealing.refusals import Unavailable, Unreadable
from sealing.workspaces.setup import secret

if TYPE_CHECKING:
    from stripe import StripeClient

PAGE_SIZE = 100  # the most that Stripe allows


class NotPermitted(Unavailable):
    """A restricted key lacks a permission."""


@dataclass(frozen=True)
class Reply:
    status: int | None  # None if no answer came
    body: Json = None
    replayed: bool = False  # the stored answer to an earlier request with this key
    should_retry: bool = False

    @property
    def error(self) -> dict[str, Json]:
        found = self.body.get("error") if isinstance(self.body, dict) else None
        return found if isinstance(found, dict) else {}

    def __str__(self) -> str:
        """Without Stripe's own message, which can quote the key."""
        if self.status is None:
            return "Stripe did not answer"
        code = self.error.get("code") or self.error.get("type")
        return f"Stripe answered {self.status}" + (f" ({code})" if code else "")


class Account:
    def __init__(self, policy: Policy, workspace: str) -> None:
        settings = settings_of(policy)
        key = secret(workspace, settings.secret_key).strip()
        self._client = _client(key, settings.api_base, settings.timeout.total_seconds())

    def get(self, path: str, **params: Json) -> dict[str, Json] | None:
        """The object, or None if Stripe says that there is none. Raises Unavailable."""
        reply = self.call("get", path, params)
        if reply.status == 404:
            return None
        if reply.status == 403:
            raise NotPermitted(f"the Stripe key may not read {path.split('/')[2]}")
        if reply.status != 200:
            raise Unavailable(str(reply))
        if not isinstance(reply.body, dict):
            raise Unreadable("Stripe's answer is not an object")
        return reply.body

    def each(self, path: str, **filters: Json) -> Iterator[dict[str, Json]]:
        """Every page's objects. Raises Unavailable rather than end early."""
        cursor: dict[str, str] = {}
        while True:
            page = self.get(path, limit=PAGE_SIZE, **filters, **cursor) or {}
            if not isinstance(page.get("data"), list):
                raise Unreadable("Stripe's answer is not a list")
            yield from page["data"]
            if not page.get("has_more"):
                return
            if not page["data"] or cursor.get("starting_after") == page["data"][-1]["id"]:
                raise Unreadable("Stripe's list does not advance")
            cursor = {"starting_after": page["data"][-1]["id"]}

    def call(self, method: str, path: str, params: dict[str, Json]) -> Reply:
        import stripe

        try:
            with outside.waiting():
                response = self._client.raw_request(method, path, **params)
            status, body, headers = response.code, response.data, response.headers
        except stripe.StripeError as error:
            status, body, headers = error.http_status, error.json_body, error.headers or {}
        flags = {name.lower() for name, value in headers.items() if value == "true"}
        return Reply(status, body, "idempotent-replayed" in flags, "stripe-should-retry" in flags)


@lru_cache(maxsize=64)
def _client(key: str, api_base: str, timeout_seconds: float) -> "StripeClient":
    """Cached, to reuse its connections."""
    import stripe

    # The SDK ships its own roots, and takes others only by this setting.
    stripe.ca_bundle_path = os.environ.get("SSL_CERT_FILE") or stripe.ca_bundle_path
    return stripe.StripeClient(
        key,
        base_addresses={"api": api_base},
        # The gate resends, after a look-up and a recheck, and writes each send in the ledger.
        max_network_retries=0,
        http_client=stripe.RequestsClient(timeout=timeout_seconds),
    )


# Two processes on one connection would read each other's answers.
os.register_at_fork(after_in_child=_client.cache_clear)
