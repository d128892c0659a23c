"""Folding a run's events into what it saw and did, so that its history at any length is cheap to give."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from operator import itemgetter
from typing import TypeVar

from pydantic_core import to_json

from counterfoil.canonical import Json
from counterfoil.errors import BrokenIntegrity
from counterfoil.events import hash_event
from counterfoil.limits import KB
from ledger.models import Event
from ledger.streams import ERASED, Head
from sealing.checks.values import Message, PastAction, Receipt, RunHistory
from sealing.models import Run
from sealing.runs.lifecycle import Opening

Item = TypeVar("Item")
_READ = ("opening", "text", "receipt", "record", "result")
# Estimates of memory: for an event, and for a byte of JSON once it is parsed and the checks have indexed its words.
_EVENT_BYTES, _SWELLING = 2 * KB, 20


def digests_in(events: Iterable[Event]) -> set[str]:
    """Of the payloads that a history is made of."""
    return {digest for event in events for name, digest in event.entry["payloads"].items() if name in _READ}


class Timeline:
    """A run up to one event. It is never changed once made, so threads can share it. Erased payloads are left out."""

    def __init__(self, run: Run) -> None:
        self.head = Head(run.id)
        self.columns: dict[str, dict[str, Json]] = {}  # of each subject, as the events leave them
        self.bytes = 0  # an estimate
        self._agent, self._is_top = run.agent or None, run.parent_id is None
        self._opening = Opening()
        self._hashes: list[str] = []
        self._latest: dict[str, PastAction | None] = {}  # None until it is sealed
        self._older: frozenset[str] = frozenset()  # the subjects from before the last message
        # Each entry begins with the `seq` of its event.
        self._labels: list[tuple[int, frozenset[str]]] = [(-1, frozenset())]
        self._messages: list[tuple[int, Message]] = []
        self._receipts: list[tuple[int, Receipt]] = []
        self._digests: list[tuple[int, str]] = []
        self._versions: list[tuple[int, tuple[str, PastAction | None]]] = []

    def extended(self, events: Sequence[Event], values: Mapping[str, Json]) -> "Timeline":
        """With the events that follow. `values` has the payloads of `digests_in(events)`."""
        if not events:
            return self
        longer = copy(self)
        vars(longer).update({name: copy(part) for name, part in vars(self).items() if isinstance(part, list | dict)})
        for event in events:
            longer._add(event, values)
        return longer

    def history(self, length: int | None = None) -> RunHistory:
        """The run as it stood after its first `length` events."""
        hashes = self._hashes[:length]
        length = len(hashes)
        actions = self._latest if length == len(self._hashes) else dict(_before(length, self._versions))
        return RunHistory(
            run_id=self.head.stream,
            agent=self._agent,
            subject=self._opening.subject,
            tools=self._opening.tools,
            labels=list(_before(length, self._labels))[-1],
            messages=(Message(text=self._opening.task, from_host=self._is_top), *_before(length, self._messages)),
            receipts=tuple(_before(length, self._receipts)),
            actions=tuple(filter(None, actions.values())),
            length=length,
            head=hashes[-1] if hashes else "",
        )

    def receipt_digests(self, length: int) -> list[str]:
        """Of the receipts among the first `length` events, erased or not."""
        return list(_before(length, self._digests))

    def _add(self, event: Event, values: Mapping[str, Json]) -> None:
        entry, head, seq = event.entry, self.head, self.head.seq + 1
        if (entry["seq"], entry["prev"] or "", hash_event(event.body)) != (seq, head.hash, event.hash):
            raise BrokenIntegrity(f"{head.stream} #{seq} is not the event that its stream commits to")
        self.head = Head(head.stream, seq, event.hash, head.ever_erased or entry["kind"] == ERASED)
        self._hashes.append(event.hash)
        self.bytes += _EVENT_BYTES
        given = {name: values[digest] for name, digest in entry["payloads"].items() if digest in values}
        if entry["kind"] == "run.opened":
            self._opening = Opening.model_validate(self._kept(given.get("opening", {})))
        elif entry["kind"] == "run.message":
            self._add_message(seq, given.get("text"))
        elif entry["kind"] == "receipt":
            self._digests.append((seq, digest := entry["payloads"]["receipt"]))
            if "receipt" in given:
                self._receipts.append((seq, Receipt(**self._kept(given["receipt"]), digest=digest)))
        if (changed := entry["data"].get("columns")) is not None:
            subject = entry["subject"]
            row = self.columns[subject] = self.columns.get(subject, {}) | changed
            if subject == head.stream:
                self._labels.append((seq, frozenset(it for it in ("untrusted", "confidential") if row.get(it))))
            else:
                self._set(seq, subject, self._action(entry, row, values))

    def _add_message(self, seq: int, text: str | None) -> None:
        if text:
            self._messages.append((seq, Message(text=self._kept(text))))
        for id in self._latest.keys() - self._older:
            if action := self._latest[id]:
                self._set(seq, id, action.model_copy(update={"recent": False}))
        self._older = frozenset(self._latest)

    def _set(self, seq: int, id: str, action: PastAction | None) -> None:
        self._latest[id] = action
        self._versions.append((seq, (id, action)))

    def _action(self, entry: Json, row: dict[str, Json], values: Mapping[str, Json]) -> PastAction | None:
        id, changed = entry["subject"], entry["data"]["columns"]
        if (was := self._latest.get(id)) is None:
            if (record := values.get(changed.get("seal", ""))) is None:
                return None
            input, supplied = self._kept(record["input"]), "supplied" in record["proposal"]
            was = PastAction(id=id, tool=record["tool"], input=input, state=row["state"], supplied=supplied)
        return PastAction(
            id=id,
            tool=was.tool,
            input=was.input,
            state=row["state"],
            seal=row["seal"],
            result=self._kept(values.get(changed["result"])) if "result" in changed else was.result,
            reviewed=bool(row.get("reviewed_at")),
            sent_at=row.get("sent_at"),
            superseded_by=row.get("superseded_by"),
            was_done=was.was_done or entry["kind"] == "action.done",
            recent=id not in self._older,
            why=row.get("why", ""),
            resolution=row.get("resolution_id"),
            supplied=was.supplied,
            awaits_customer=bool(row.get("unconfirmed") or row.get("customer_only")),
        )

    def _kept(self, value: Json) -> Json:
        self.bytes += _SWELLING * len(to_json(value))
        return value


def _before(length: int, entries: list[tuple[int, Item]]) -> Iterator[Item]:
    return map(itemgetter(1), entries[: bisect_left(entries, length, key=itemgetter(0))])
