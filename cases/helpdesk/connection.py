"""Reading from the helpdesk. Each read raises Unavailable, or Unreadable if its answer is not as the policy says."""

from dataclasses import dataclass

from agents.adapters import http
from agents.adapters.endpoints import Http
from cases.helpdesk.settings import Helpdesk, History, holds
from counterfoil.canonical import Json
from counterfoil.limits import MB
from sealing import jsonpath
from sealing.refusals import Unreadable

# Room for thousands of comments, each of which comes in several formats.
_MAX_ANSWER_BYTES = 32 * MB


@dataclass(frozen=True)
class Ticket:
    id: str
    requester: str
    closed: bool
    stamp: Json


@dataclass(frozen=True)
class Comment:
    id: str
    text: str
    vouched: bool  # the helpdesk has no doubt of who sent it


class Connection:
    def __init__(self, helpdesk: Helpdesk, workspace: str) -> None:
        self.helpdesk, self.workspace = helpdesk, workspace

    def own_id(self) -> str:
        """The user that the gate posts as."""
        me = self.helpdesk.me
        return _required("me.id", me.id, self._read(me.http))

    def ticket(self, id: str) -> Ticket | None:
        layout = self.helpdesk.ticket
        if (answer := self._read(layout.http, ticket=id)) is None:
            return None
        if layout.stamp:
            _required("ticket.stamp", layout.stamp, answer)
        return Ticket(
            id=_required("ticket.id", layout.id, answer),
            requester=_required("ticket.requester", layout.requester, answer),
            closed=holds(layout.closed, answer),
            stamp=jsonpath.select(layout.stamp, answer)[0] if layout.stamp else None,
        )

    def email(self, ticket: Ticket) -> str:
        """Empty if the requester has none."""
        layout = self.helpdesk.requester
        return text_at(layout.email, self._read(layout.http, ticket=ticket.id, requester=ticket.requester)).strip()

    def customers_comments(self, ticket: Ticket) -> list[Comment]:
        """The requester's public comments, oldest first."""
        if ticket.requester == self.own_id():  # or each of the gate's replies would be heard as a new message
            return []
        layout = self.helpdesk.comments
        items = _items("comments.items", layout.items, self._read(layout.http, ticket=ticket.id))
        return [
            Comment(_required("comments.id", layout.id, item), text_at(layout.text, item), holds(layout.vouched, item))
            for item in (reversed(items) if layout.newest_first else items)
            if holds(layout.public, item) and text_at(layout.author, item) == ticket.requester
        ]

    def marks(self, history: History, ticket_id: str) -> set[str]:
        items = _items("history.items", history.items, self._read(history.http, ticket=ticket_id))
        return {text_at(history.mark, item) for item in items}

    def _read(self, call: Http, **known: str) -> Json:
        arguments = {name: value for name, value in known.items() if name in call.slots}
        return http.read(call, arguments, workspace=self.workspace, max_bytes=_MAX_ANSWER_BYTES)


def text_at(path: str, value: Json) -> str:
    """Empty unless the path finds exactly one string or integer."""
    found = jsonpath.select(path, value)
    return str(found[0]) if len(found) == 1 and type(found[0]) in (str, int) else ""


def _required(key: str, path: str, value: Json) -> str:
    if not (text := text_at(path, value)):
        raise Unreadable(f"the helpdesk's answer has nothing at {path}, where helpdesk.{key} says to look")
    return text


def _items(key: str, path: str, answer: Json) -> list[Json]:
    match jsonpath.select(path, answer):
        case [list(items)]:
            return items
    raise Unreadable(f"the helpdesk's answer has no list at {path}, where helpdesk.{key} says to look")
