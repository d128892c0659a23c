"""What reviewers have asked for. Questions add up: none replaces another.

Asking for evidence sends an action back to its agent. Asking the host leaves the action waiting.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from ledger import payloads
from ledger.models import Event
from ledger.streams import Stream
from sealing.models import Action
from sealing.refusals import Malformed
from sealing.states import Why
from sealing.workspaces.actors import Actor

ASKED = "question.asked"

# Listeners, given the action and the digest of the question. They run in its transaction, so they must not call out.
on_ask: list[Callable[[Action, str], None]] = []


class Question(NamedTuple):
    action: Action
    by: str  # as the ledger names a person
    at: datetime
    note: str
    facts: tuple[str, ...]  # the gaps that the host is asked to fill
    sent_back: bool


def put(stream: Stream, action: Action, *, note: str, facts: Sequence[str] = (), actor: Actor) -> None:
    """Ask the host. The caller has locked the action. The same question again, as by a double click, adds nothing."""
    if not (note.strip() or facts):
        raise Malformed("Say what you need: the host receives it.", "note_required")
    if any((each.by, each.note, each.facts) == (str(actor), note, tuple(facts)) for each in of([action])):
        return
    question = payloads.salted({"note": note, "facts": list(facts)})
    stream.append(ASKED, actor=str(actor), subject=action.id, payloads={"question": question})
    for listener in on_ask:
        listener(action, question.digest)


def of(actions: Iterable[Action]) -> list[Question]:
    """The questions on these actions, oldest first. Erased ones are left out, and a resolution's counts once."""
    by_id = {action.id: action for action in actions}
    events = list(Event.objects.filter(subject__in=by_id, kind__in=(ASKED, "action.void")).order_by("id"))
    words = payloads.read_many(event.entry["payloads"].get(name) for event in events for name in ("question", "note"))
    found: dict[object, Question] = {}
    for event in events:
        action, named = by_id[event.subject], event.entry["payloads"]
        asker = (action, event.entry["actor"], datetime.fromisoformat(event.entry["at"]))
        if question := words.get(named.get("question", "")):
            found[event.id] = Question(*asker, question["note"], tuple(question["facts"]), sent_back=False)
        elif action.why == Why.EVIDENCE_REQUESTED and (note := words.get(named.get("note", ""))):
            found.setdefault(action.resolution_id or action.id, Question(*asker, note, (), sent_back=True))
    return list(found.values())
