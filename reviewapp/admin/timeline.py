"""A stream's events, as sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from agents.replies import drafts
from agents.replies.values import NextStep
from cases.workflow.agent.consulting import REPLIED
from counterfoil.canonical import Json
from ledger import payloads
from ledger.models import Event
from reviewapp import wording
from sealing.actions.seals import CONFIRMATION
from sealing.models import Action

_SENTENCES = {
    "run.opened": "Run opened",
    "run.case": "Linked to its case",
    "run.message": "A message came in",
    "ticket.heard": "Taken from the ticket",
    "ticket.post": "Queued for the ticket",
    "read.refused": "A read was refused",
    "approval": "Approved",
    "action.waiting": "Sealed, and held for a person",
    "action.acknowledged": "Reversal seen",
    "case.scripted": "Given a script, in place of a model",
    "agent.attempted": "The agent worked on it",
    "agent.undrafted": "The agent drafted no reply",
    "action.needs_attention": "It will not finish until a person acts",
    "action.extended": "Given back the time that it spent frozen",
    "action.restored": "The database was restored from a backup",
    "action.turn": "Its turn came",
    "action.carried": "Kept, as already sent, in the resolution that followed",
    CONFIRMATION: "The customer said yes",
    "resolution.waiting": "The resolution was sealed, and waits",
    "resolution.approved": "The resolution was approved",
    "resolution.confirmed": "The customer said yes to the resolution",
    "resolution.running": "The resolution began",
    "resolution.done": "Every step of the resolution is done",
    "resolution.stopped": "The resolution stopped",
    "resolution.refused": "The resolution was refused",
    "resolution.rejected": "The resolution was rejected",
    "resolution.superseded": "A new resolution took this one's place",
    "resolution.resumed": "The rest of the resolution was taken up",
    "resolution.closed": "The resolution was closed without the rest",
    "erased": "Its data was erased",
}
# The checks give these verdicts. The event's actor only started the checks, so is not named.
_VERDICTS = ("action.waiting", "action.permitted", "action.refused", "resolution.waiting", "resolution.refused")
_WORDS = ("note", "text", "detail")


@dataclass
class Moment:
    at: datetime
    what: str
    who: str
    tone: str
    words: str  # a reviewer's note, a message, or the gate's explanation
    action: Action | None


def timeline(events: Sequence[Event]) -> list[Moment]:
    people = (str(who) for event in events for who in (event.entry["actor"], event.subject, event.data.get("to")))
    names = wording.names(people)
    values = payloads.read_many(event.entry["payloads"].get(name) for event in events for name in _WORDS)
    actions = Action.objects.in_bulk({event.subject for event in events if event.subject.startswith("act_")})
    moments: list[Moment] = []
    reading = None
    for event in events:
        if event.kind == "run.labelled":  # the run's page shows its labels
            continue
        if event.kind == "receipt" and reading:
            reading.what += f", {_read(event)}"
            continue
        moment = Moment(
            at=datetime.fromisoformat(event.entry["at"]),
            what=_sentence(event, names),
            who="" if event.kind in _VERDICTS else names.get(event.entry["actor"], ""),
            tone=wording.STATES.get(event.kind.removeprefix("action."), wording.Status("")).tone,
            words=_words(event, values),
            action=actions.get(event.subject),
        )
        moments.append(moment)
        reading = moment if event.kind == "receipt" else None
    return moments


def _sentence(event: Event, names: dict[str, str]) -> str:
    noun, _, verb = event.kind.partition(".")
    if event.kind == "receipt":
        return f"Read {_read(event)}"
    if event.kind == "run.assigned":
        return f"Assigned to {names.get(event.data['to'], 'nobody')}"
    if event.kind == drafts.KIND:
        return f"A draft reply was {'cleared to send' if event.data['next'] == NextStep.PROCEED else 'stopped'}"
    if event.kind == REPLIED:  # the gate only checks replies, and never knows that one was sent
        passed = event.data["passed"]
        return "The agent's reply is ready to send" if passed else "Every draft was stopped, so nothing was sent"
    if noun == "role":
        change = "given to" if verb == "granted" else "taken from"
        return f"Role {event.data['role']} {change} {names.get(event.subject)}"
    if event.kind in _SENTENCES:
        return _SENTENCES[event.kind]
    if noun == "action" and verb in wording.STATES:
        return wording.status(verb, event.data["columns"].get("why", "")).label
    return wording.plain(event.kind.replace(".", " "))


def _read(event: Event) -> str:
    outcome = event.data["outcome"]
    return wording.read(event.data["tool"]).lower() + ("" if outcome == "ok" else f" ({outcome})")


def _words(event: Event, values: dict[str, Json]) -> str:
    note, text, detail = (values.get(event.entry["payloads"].get(name)) for name in _WORDS)
    return str(note or text or (detail.get("detail", "") if isinstance(detail, dict) else ""))
