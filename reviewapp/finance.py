"""The finance export: a row for each effect that moved money, by the UTC day on which it was sent."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Any

from django.db.models import Count, QuerySet, Sum

from cases.models import CaseRun
from ledger import payloads
from ledger.models import Event
from ledger.snapshots import batches
from ledger.streams import timestamp
from reviewapp.admin import wording
from sealing.actors import PEOPLE, Actor
from sealing.models import Action
from sealing.money import Money
from sealing.refusals import Malformed
from sealing.states import IN_DOUBT, State

COLUMNS = (
    "sent_at", "action", "tool", "state", "amount", "currency", "amount_minor", "payment_ref", "destination",
    "provider_ref", "case_id", "ticket", "decided_by", "approved_by", "note", "seal",
)  # fmt: skip
# These name an amount, and move nothing.
NO_MOVEMENT = ("escrow_authorize", "escrow_cancel", "escrow_ruling")
# Excel takes a file for UTF-8 only if it begins with a byte order mark.
ENCODING = "utf-8-sig"
# What a spreadsheet would run as a formula, or round or shorten as a number.
_NOT_TEXT = re.compile(r"\s*[-=+@\uff0b\uff0d\uff1d\uff20]|[\t\r\n]|(0\d+|\d{16,}|\d+[eE]\d+)$")


@dataclass(frozen=True)
class Period:
    """Both days are included."""

    actor: Actor
    first: date
    last: date

    def __post_init__(self) -> None:
        self.actor.require(*PEOPLE)
        if self.last < self.first:
            raise Malformed("The period ends before it begins.")

    def paid(self) -> QuerySet[Action]:
        """A pending effect counts, as it does in the provider's balance."""
        return self._sent().filter(state__in=(State.DONE, State.PENDING))

    def in_doubt(self) -> QuerySet[Action]:
        """Left out of the export, though the rail may have paid them."""
        return self._sent().filter(state__in=IN_DOUBT)

    def totals(self) -> list[tuple[str, int, Money]]:
        sums = self.paid().values_list("tool", "currency").annotate(Count("id"), Sum("amount_minor"))
        return [(tool, count, Money(amount_minor=total, currency=code)) for tool, code, count, total in sorted(sums)]

    def write_csv(self, output: Any) -> None:
        writer = csv.DictWriter(output, COLUMNS)
        writer.writeheader()
        for batch in batches(self.paid().select_related("run").order_by("sent_at", "id")):
            writer.writerows(_rows(batch))

    def _sent(self) -> QuerySet[Action]:
        span = datetime.combine(self.first, time.min, UTC), datetime.combine(self.last, time.max, UTC)
        return (
            self.actor.actions().filter(sent_at__range=span, amount_minor__isnull=False).exclude(tool__in=NO_MOVEMENT)
        )


def as_cell(value: object) -> str:
    text = "" if value is None else str(value)
    return f"'{text}" if _NOT_TEXT.match(text) else text


def _rows(batch: list[Action]) -> Iterator[dict[str, object]]:
    values = payloads.read_many(digest for action in batch for digest in (action.seal, action.note))
    cases = dict(CaseRun.objects.filter(run__in={it.run.root_id for it in batch}).values_list("run", "case__case_id"))
    approvers: dict[str, list[str]] = {}
    for event in Event.objects.filter(subject__in=[it.id for it in batch], kind="approval").order_by("seq"):
        approvers.setdefault(event.subject, []).append(event.entry["actor"])
    names = wording.names(actor for actors in approvers.values() for actor in actors)
    for action in batch:
        input = values.get(action.seal, {}).get("input", {})  # once erased, the money is still there to add up
        text = {
            "tool": action.tool,
            "payment_ref": input.get("payment_ref"),
            "destination": input.get("account" if action.tool == "escrow_transfer" else "destination"),
            "provider_ref": action.provider_ref,
            "case_id": cases.get(action.run.root_id),
            "ticket": action.run.ref,
            "decided_by": action.decided_by,
            "approved_by": " ".join(names.get(actor, actor) for actor in approvers.get(action.id, ())),
            "note": values.get(action.note),
        }
        yield {name: as_cell(value) for name, value in text.items()} | {
            "sent_at": action.sent_at and timestamp(action.sent_at),
            "action": action.id,
            "state": action.state,
            "amount": action.money and f"{action.money.major:f}",
            "currency": action.currency,
            "amount_minor": action.amount_minor,
            "seal": action.seal,
        }
