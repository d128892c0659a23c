"""Rebuilding what a run saw and did from its ledger stream, which is the only place where that is kept."""

from collections.abc import Sequence

from counterfoil.canonical import Json
from ledger import payloads, streams
from ledger.models import Event
from sealing.checks.values import Message, PastAction, Receipt, RunHistory
from sealing.models import Run
from sealing.runs.lifecycle import Opening

_READ = ("opening", "text", "receipt", "record", "result")


class RunEvents:
    """A run's events and their payloads, read once. Erased payloads are left out of every history."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.events = streams.events_of(run.id)
        digests = (event.entry["payloads"].get(name) for event in self.events for name in _READ)
        self.values = payloads.read_many(digests)

    def history(self, length: int | None = None) -> RunHistory:
        """The run as it stood after its first `length` events."""
        events = self.events[:length]
        opening = Opening.model_validate(self.values.get(self.run.opening, {}))
        later = [text for event in events if event.kind == "run.message" and (text := self._payload(event, "text"))]
        columns = fold(events)
        done = {event.subject for event in events if event.kind == "action.done"}
        last_message = max((at for at, event in enumerate(events) if event.kind == "run.message"), default=0)
        older = {event.subject for event in events[:last_message]}
        return RunHistory(
            run_id=self.run.id,
            agent=self.run.agent or None,
            subject=opening.subject,
            tools=opening.tools,
            labels=frozenset(label for label in ("untrusted", "confidential") if columns[self.run.id].get(label)),
            messages=(
                Message(text=opening.task, from_host=self.run.parent_id is None),
                *(Message(text=t) for t in later),
            ),
            receipts=tuple(
                Receipt(**fields, digest=event.entry["payloads"]["receipt"])
                for event in events
                if event.kind == "receipt" and (fields := self._payload(event, "receipt"))
            ),
            actions=tuple(
                self._past_action(id, row, was_done=id in done, recent=id not in older)
                for id, row in columns.items()
                if row.get("seal") in self.values
            ),
            length=len(events),
        )

    def _payload(self, event: Event, name: str) -> Json:
        return self.values.get(event.entry["payloads"][name])

    def _past_action(self, id: str, row: dict[str, Json], *, was_done: bool, recent: bool) -> PastAction:
        record = self.values[row["seal"]]
        return PastAction(
            id=id,
            tool=record["tool"],
            input=record["input"],
            state=row["state"],
            seal=row["seal"],
            result=self.values.get(row.get("result", "")),
            reviewed=bool(row.get("reviewed_at")),
            sent_at=row.get("sent_at"),
            superseded_by=row.get("superseded_by"),
            was_done=was_done,
            recent=recent,
            why=row.get("why", ""),
            resolution=row.get("resolution_id"),
            supplied="supplied" in record["proposal"],
            awaits_customer=bool(row.get("unconfirmed") or row.get("customer_only")),
        )


def fold(events: Sequence[Event]) -> dict[str, dict[str, Json]]:
    """Each subject's columns, as the events leave them."""
    rows: dict[str, dict[str, Json]] = {}
    for event in events:
        if "columns" in event.data:
            rows.setdefault(event.subject, {}).update(event.data["columns"])
    return rows


def history_of(run: Run) -> RunHistory:
    return RunEvents(run).history()
