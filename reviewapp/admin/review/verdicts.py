"""Who decided what and when, from the ledger, for telling a person whose page is out of date."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Max, Q

from ledger import payloads
from ledger.models import Event
from reviewapp.admin.display import utc
from sealing.models import Action, Resolution
from sealing.states import Why
from sealing.workspaces.actors import Actor, logins, user_id_of

Row = Action | Resolution


@dataclass(frozen=True)
class Kind:
    did: str
    noun: str
    slugs: tuple[str, ...]  # of the forms that make it


APPROVAL = Kind("approved this", "approval", ("approve",))
AMENDMENT = Kind("amended this", "amendment", ("lower", "edit", "act"))
_REJECTION = Kind("rejected this", "rejection", ("reject",))
_BY_EVENT = {
    "approval": APPROVAL,
    "resolution.approved": APPROVAL,
    "action.rejected": _REJECTION,
    "resolution.rejected": _REJECTION,
    "resolution.resumed": Kind("chose to finish the rest", "choice to finish the rest", ("resume",)),
    "resolution.closed": Kind("closed this", "choice to close it", ("close",)),
}
_BY_CAUSE: dict[str, Kind] = {
    Why.EVIDENCE_REQUESTED: Kind("asked for evidence", "question", ("ask",)),
    Why.AMENDED: AMENDMENT,
    Why.ATTESTED: Kind("said what happened", "word on what happened", ("resolve",)),
}


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    event: Event
    row: Row

    def is_by(self, actor: Actor) -> bool:
        return bool(self.event.entry["actor"] == str(actor))

    @property
    def note(self) -> str:
        return payloads.read(self.event.entry["payloads"].get("note")) or ""

    def told_to(self, actor: Actor) -> str:
        """Such as "ben rejected this on 3 May 2026, 09:30:00 UTC", with no full stop."""
        by, at = self.event.entry["actor"], datetime.fromisoformat(self.event.entry["at"])
        closed = self.kind == APPROVAL and isinstance(self.row, Action) and self.row.escalation
        who = "You" if self.is_by(actor) else logins([by]).get(by, "Someone")
        return f"{who} {'closed this' if closed else self.kind.did} on {utc(at)}"


def of(row: Row, *, since: int = 0) -> list[Verdict]:
    """Oldest first."""
    found = []
    for event in Event.objects.filter(subject=row.id, id__gt=since).order_by("seq"):
        kind = _BY_EVENT.get(event.kind) or _BY_CAUSE.get(event.data.get("columns", {}).get("why", ""))
        if kind and user_id_of(event.entry["actor"]):
            found.append(Verdict(kind, event, row))
    return found


def own(row: Row, slug: str, actor: Actor) -> Verdict | None:
    """What this person has already decided here with this form."""
    return next((it for it in of(row) if it.is_by(actor) and slug in it.kind.slugs), None)


def settling(row: Row) -> Verdict | None:
    """The decision that took it out of the queue, unless something else did, such as its expiry or a new seal."""
    last = next(reversed(of(row)), None)
    if last and last.kind == APPROVAL:
        approved = Action.objects.filter(id__in=_ids(row), reviewed_at__isnull=False).exists()
        return last if approved and not row.superseded_by else None
    return last


def noun_for(slug: str) -> str:
    return next((kind.noun for kind in (*_BY_EVENT.values(), *_BY_CAUSE.values()) if slug in kind.slugs), "decision")


def version(row: Row) -> int:
    """Grows whenever something happens that its page would show."""
    events = Event.objects.filter(Q(subject__in=_ids(row)) | Q(subject=row.run_id, kind="run.assigned"))
    return events.aggregate(last=Max("id"))["last"] or 0


def _ids(row: Row) -> list[str]:
    return [row.id, *(row.step_ids if isinstance(row, Resolution) else ())]
