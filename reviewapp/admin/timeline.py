"""One entry of a history, as `desk/timeline.html` shows it, and the history of a workspace's roles."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from ledger.models import Event
from reviewapp.admin.review.excerpts import Excerpt
from sealing.workspaces.actors import logins

_OF_LOGINS = {
    "login.linked": "The login {} was tied to the provider",
    "login.unlinked": "The login {} was untied from the provider",
    "login.link_made": "A login link for {} was made on the command line",
    "login.link_used": "The login link for {} was used",
}


class Link(NamedTuple):
    words: str
    url: str


class Change(NamedTuple):
    what: str
    was: Excerpt | None
    now: Excerpt | None


@dataclass(frozen=True)
class Moment:
    at: datetime
    what: str
    who: str = ""  # unless `what` names them
    tone: str = ""
    link: Link | None = None  # what it is about
    steps: Sequence[str] = ()
    details: Sequence[str] = ()  # the gate's own sentences
    changes: Sequence[Change] = ()
    words: str = ""  # a message, a note or a reply
    is_untrusted: bool = False


def moment_of(event: Event, what: str, **rest: Any) -> Moment:
    return Moment(datetime.fromisoformat(event.entry["at"]), what, **rest)


def timeline(events: Sequence[Event]) -> list[Moment]:
    names = logins(who for event in events for who in (event.entry["actor"], event.subject))
    return [moment_of(event, _sentence(event, names), who=names.get(event.entry["actor"], "")) for event in events]


def _sentence(event: Event, names: dict[str, str]) -> str:
    if event.kind in _OF_LOGINS:
        return _OF_LOGINS[event.kind].format(names.get(event.subject))
    change = "given to" if event.kind == "role.granted" else "taken from"
    why = ", following their groups" if event.data.get("source") == "groups" else ""
    return f"Role {event.data['role']} {change} {names.get(event.subject)}{why}"
