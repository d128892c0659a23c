"""Recomputing the whole ledger, and naming whatever does not hold."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

from django.db.models import Exists, OuterRef
from django.utils import timezone

from counterfoil import merkle
from counterfoil.canonical import Json
from counterfoil.errors import BrokenIntegrity
from counterfoil.events import check_payload, check_receipt, hash_event
from counterfoil.keyrings import Keyring
from ledger import attestations, keys, origins, tree
from ledger.models import AuditResult, Backlog, Checkpoint, Erasure, Event, Leaf, Payload
from ledger.payloads import BATCH
from ledger.snapshots import batches, snapshot

# One altered leaf breaks every checkpoint after it; past this many findings, more say nothing new.
MAX_FINDINGS = 100

Progress = Callable[[int], None]
Auditor = Callable[[], Iterable[str]]
_auditors: list[Auditor] = []


@dataclass
class Report:
    events: int = 0
    payloads: int = 0
    erased: int = 0
    checkpoints: int = 0
    size: int = 0  # of the last checkpoint
    unsigned: int = 0
    findings: list[str] = field(default_factory=list)


def auditor(function: Auditor) -> Auditor:
    """Register a higher app's comparison of its tables with the events. It yields a line for each fault."""
    _auditors.append(function)
    return function


def audit(*, kept: str | None = None, progress: Progress = lambda steps: None) -> Report:
    """Check everything. `kept` is a checkpoint from elsewhere; `progress` is told of two steps for each event."""
    report = Report()
    with snapshot():
        trusted = keys.log_keyring()
        findings = chain(
            _chains(report, trusted, progress),
            _tree(report, trusted, progress),
            _extends(kept, trusted) if kept is not None else (),
            *map(_guarded, [_handovers, attestations.findings, *_auditors]),
        )
        report.findings = list(islice(findings, MAX_FINDINGS))
    return report


def remember(report: Report) -> None:
    counts = {"size": report.size, "events": report.events, "findings": len(report.findings)}
    AuditResult.objects.create(finished_at=timezone.now(), **counts)


def last_result() -> AuditResult | None:
    return AuditResult.objects.order_by("id").last()


def _handovers() -> Iterator[str]:
    if origins.recorded_handovers() != [each.note for each in keys.log_keyring().handovers]:
        yield "keys: the handovers in the home are not those in the ledger"


def _guarded(function: Auditor) -> Iterator[str]:
    try:
        yield from function()
    except (BrokenIntegrity, ValueError, LookupError, TypeError) as error:
        yield f"{function.__module__}: stopped at a row that cannot be read ({error})"


def _chains(report: Report, trusted: Keyring, progress: Progress) -> Iterator[str]:
    columns = Event.objects.order_by("stream", "seq").values_list(
        "id", "stream", "seq", "kind", "subject", "hash", "body"
    )
    last: tuple[str, int, str | None] = ("", -1, None)
    for batch in batches(columns):
        named: dict[str, str] = {}
        for number, stream, seq, kind, subject, stored_hash, body in batch:
            place = f"event {number} ({stream} #{seq})"
            last_seq, prev = last[1:] if last[0] == stream else (-1, None)
            last = (stream, seq, stored_hash)
            if hash_event(body) != stored_hash:
                yield f"{place}: its bytes do not match its hash"
                continue
            try:
                entry = json.loads(body)
                if (entry["stream"], entry["seq"], entry["kind"], entry["subject"]) != (stream, seq, kind, subject):
                    yield f"{place}: its columns differ from its bytes"
                if (seq, entry["prev"]) != (last_seq + 1, prev):
                    yield f"{place}: does not follow the event before it"
                named.update(dict.fromkeys(entry["payloads"].values(), place))
                _check_signature(entry, trusted)
            except (BrokenIntegrity, ValueError, LookupError, TypeError, AttributeError) as error:
                yield f"{place}: {error}"
        yield from _payloads(report, named)
        report.events += len(batch)
        progress(len(batch))
    if strays := Payload.objects.count() - report.payloads:
        yield f"payloads: {abs(strays)} belong to no intact event"
    if Erasure.objects.count() != report.erased:
        yield "erasures: one names a payload that no event has, or that is still stored"


def _check_signature(entry: Json, trusted: Keyring) -> None:
    if "receipt" in entry["payloads"]:
        check_receipt(entry["payloads"]["receipt"], entry["data"]["signature"], trusted.keys)


def _payloads(report: Report, named: dict[str, str]) -> Iterator[str]:
    digests = iter(list(named))
    while batch := set(islice(digests, BATCH)):
        for digest, salt, body in Payload.objects.filter(digest__in=batch).values_list("digest", "salt", "body"):
            batch.discard(digest)
            report.payloads += 1
            try:
                check_payload(digest=digest, salt=salt, body=body)
            except BrokenIntegrity as error:
                yield f"{named[digest]}: {error}"
        erasures = dict(Erasure.objects.filter(digest__in=batch).values_list("digest", "event__body"))
        for digest in batch:
            if digest in erasures and digest in json.loads(erasures[digest])["data"].get("erased", ()):
                report.erased += 1
            else:
                yield f"{named[digest]}: payload {digest} is gone, and no event erased it"


def _tree(report: Report, trusted: Keyring, progress: Progress) -> Iterator[str]:
    frontier = merkle.Frontier()
    notes = chain.from_iterable(batches(Checkpoint.objects.order_by("size").values_list("size", "note")))
    upcoming, signed_size = next(notes, None), 0
    for batch in batches(Leaf.objects.order_by("position").values_list("position", "hashes", "event_id")):
        hashes = dict(Event.objects.filter(id__in=[event for _, _, event in batch]).values_list("id", "hash"))
        for position, stored, event in batch:
            if position != frontier.size:
                yield f"leaf {frontier.size}: missing"
                return
            if not stored.startswith(hashes.get(event, "gone")) or len(hashes[event]) != 2 * merkle.HASH_BYTES:
                yield f"leaf {position}: event {event} is gone, or is not the event that was put there"
            if b"".join(frontier.add(_leaf_hash(stored))).hex() != stored:
                yield f"leaf {position}: its stored hashes are wrong"
            while upcoming and upcoming[0] <= frontier.size:
                yield from _checkpoint(*upcoming, frontier, trusted)
                report.checkpoints += 1
                signed_size, upcoming = upcoming[0], next(notes, None)
        progress(len(batch))
    report.size = signed_size
    if upcoming:
        yield f"checkpoint {upcoming[0]}: the tree has only {frontier.size} leaves"
    if signed_size < frontier.size:
        yield f"leaves {signed_size} to {frontier.size - 1}: no checkpoint covers them"
    yield from _backlog(report, frontier.size)


def _leaf_hash(stored: str) -> bytes:
    try:
        return bytes.fromhex(stored[: 2 * merkle.HASH_BYTES])
    except ValueError:
        return b""


def _checkpoint(size: int, note: str, frontier: merkle.Frontier, trusted: Keyring) -> Iterator[str]:
    try:
        signed = trusted.check_checkpoint(note)
    except BrokenIntegrity as error:
        yield f"checkpoint {size}: {error}"
        return
    if (signed.size, signed.size, signed.root) != (size, frontier.size, frontier.root()):
        yield f"checkpoint {size}: it signs another tree"


def _backlog(report: Report, leaves: int) -> Iterator[str]:
    report.unsigned = Backlog.objects.count()
    for gone in Backlog.objects.filter(~Exists(Event.objects.filter(id=OuterRef("event_id")))):
        yield f"event {gone.event_id}: gone before it was signed"
    if leaves + report.unsigned != report.events:
        yield f"events: {report.events} are stored, but {leaves} are in the tree and {report.unsigned} wait for it"


def _extends(kept: str, trusted: Keyring) -> Iterator[str]:
    try:
        old = trusted.check_checkpoint(kept)
        head = tree.latest_checkpoint()
        if (size := head.size if head else 0) < old.size:
            yield f"the kept checkpoint: it covers {old.size} events, and only {size} remain"
        elif not tree.extends(size=old.size, root=old.root):
            yield f"the kept checkpoint: the first {old.size} events have been rewritten"
    except BrokenIntegrity as error:
        yield f"the kept checkpoint: {error}"
