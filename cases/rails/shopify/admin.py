"""One workspace's shop, through the Admin GraphQL API. A read waits out throttling; a mutation is sent once."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from http import HTTPStatus

from agents.adapters import transport
from agents.adapters.calling import NotSent, pause_of
from agents.adapters.credentials import Credentials
from agents.adapters.oauth import OAuth
from cases.rails.orders import NoSuchOrder
from cases.rails.shopify.queries import Paged
from cases.rails.shopify.settings import ShopifySettings
from counterfoil import canonical
from counterfoil.canonical import Json
from sealing import outside
from sealing.refusals import Unavailable, Unreadable

API_VERSION = "2026-10"
_TOKEN_HEADER = "X-Shopify-Access-Token"
_MAX_ANSWER_BYTES = 4_000_000
# Shopify has done nothing: a bad token, a frozen shop, no access, no such shop, or a locked one.
_TURNED_AWAY = (401, 402, 403, 404, 423)
# On the slowest plan, this restores enough points for the costliest query.
_LONGEST_WAIT = timedelta(seconds=10)
_READ_TRIES = 3
_MAX_PAGES = 1000

Object = dict[str, Json]


@contextmanager
def readable() -> Iterator[None]:
    """Around whatever takes an answer apart, so that one of another shape is a gap."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise Unreadable(f"Shopify's answer has an unexpected shape ({type(error).__name__})") from None


class Admin:
    def __init__(self, settings: ShopifySettings, workspace: str) -> None:
        self.settings, self.workspace = settings, workspace

    def send(self, query: str, /, **variables: Json) -> Object:
        """The answer's `data`. Raises NotSent if Shopify surely did nothing, and otherwise Unavailable."""
        credentials = self._credentials()
        answer = transport.send(
            "POST",
            f"{self.settings.shop}/admin/api/{API_VERSION}/graphql.json",
            {"Content-Type": "application/json"} | credentials.headers(),
            canonical.encode({"query": query, "variables": variables}),
            timeout=self.settings.timeout,
            max_bytes=_MAX_ANSWER_BYTES,
        )
        if answer.status == HTTPStatus.UNAUTHORIZED and credentials.reused:
            credentials.strike_out()
            raise NotSent("Shopify no longer accepts the access token", retry_after=timedelta())
        if answer.status == HTTPStatus.TOO_MANY_REQUESTS:
            raise NotSent("Shopify is throttling this app", pause_of(answer.headers.get("retry-after", "")))
        if not answer.ok:
            raise (NotSent if answer.status in _TURNED_AWAY else Unavailable)(f"Shopify answered {answer.status}")
        if not isinstance(answer.body, dict):
            raise Unreadable(f"Shopify's answer cannot be read: {answer.flaw or 'it is not an object'}")
        return _data_of(credentials.redact(answer.body))

    def read(self, query: str, /, **variables: Json) -> Object:
        for _ in range(_READ_TRIES - 1):
            try:
                return self.send(query, **variables)
            except NotSent as error:
                if error.retry_after is None or error.retry_after > _LONGEST_WAIT:
                    raise
                with outside.waiting():
                    time.sleep(max(error.retry_after.total_seconds(), 0))
        return self.send(query, **variables)

    def order(self, query: str, id: str, **variables: Json) -> Object:
        if (order := self.read(query, id=id, **variables)["order"]) is None:
            raise NoSuchOrder
        return order

    def all_of(self, owner: Object, paged: Paged) -> list[Object]:
        """The nodes of the page that came with `owner`, and of every later one."""

        def page_after(cursor: str) -> Object:
            return self.read(paged.next_page, id=owner["id"], after=cursor)["node"][paged.field]

        return list(_nodes(owner[paged.field], page_after))

    def search(self, query: str, text: str) -> Iterator[Object]:
        """Shopify matches loosely, and ignores a term that it cannot parse, so check what this returns."""

        def page_after(cursor: str | None) -> Object:
            return self.read(query, query=text, after=cursor)["orders"]

        return _nodes(page_after(None), page_after)

    def _credentials(self) -> Credentials:
        if self.settings.access_token:
            return Credentials(self.workspace, {_TOKEN_HEADER: self.settings.access_token})
        grant = OAuth(
            token_url=f"{self.settings.shop}/admin/oauth/access_token",
            client_id=self.settings.client_id,
            client_secret=self.settings.client_secret,
            header=_TOKEN_HEADER,
            scheme="",
        )
        return Credentials(self.workspace, {}, grant.model_copy(update={"timeout": self.settings.timeout}))


def phrase(text: str) -> str:
    """Text as one value in Shopify's search syntax."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _nodes(page: Object, page_after: Callable[[str], Object]) -> Iterator[Object]:
    """Raises Unavailable rather than end early."""
    cursors: set[str] = set()
    while True:
        yield from page["nodes"]
        if not page["pageInfo"]["hasNextPage"]:
            return
        if not (cursor := page["pageInfo"]["endCursor"]) or cursor in cursors or len(cursors) == _MAX_PAGES:
            raise Unreadable("Shopify's list does not end")
        cursors.add(cursor)
        page = page_after(cursor)


@readable()
def _data_of(body: Object) -> Object:
    """Any error fails the call, even beside data, of which some may be missing."""
    if not (errors := body.get("errors")):
        return dict(body["data"])
    codes = {(error.get("extensions") or {}).get("code") for error in errors}
    if codes == {"THROTTLED"} and not body.get("data"):
        raise NotSent("Shopify is throttling this app", _time_to_restore(body))
    said = f"Shopify reported an error: {str(errors[0]['message'])[:200]}"
    # A denied field deeper in the answer is met only after the mutation has run.
    denied_outright = codes == {"ACCESS_DENIED"} and all(len(error.get("path") or ()) == 1 for error in errors)
    raise NotSent(said) if denied_outright or codes == {"MAX_COST_EXCEEDED"} else Unavailable(said)


def _time_to_restore(body: Object) -> timedelta:
    with suppress(LookupError, TypeError, ArithmeticError):
        cost = body["extensions"]["cost"]
        lacking = cost["requestedQueryCost"] - cost["throttleStatus"]["currentlyAvailable"]
        return timedelta(seconds=lacking / cost["throttleStatus"]["restoreRate"])
    return _LONGEST_WAIT
