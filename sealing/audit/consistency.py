"""Comparing sealing's tables with the ledger."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Any

from django.db.models import Exists, F, Model, OuterRef, Q, Sum
from pydantic_core import from_json

from counterfoil.canonical import Json
from counterfoil.errors import BrokenIntegrity
from counterfoil.records import FIRST_FORMAT
from ledger import payloads
from ledger.audit.report import Scan
from ledger.models import Event
from sealing.actions import fences, reservations, transitions
from sealing.checks.values import Verdict
from sealing.models import Action, Fence, Passkey, Reservation, Resolution, Run, Tally, Token, Workspace
from sealing.rows import as_json, defaults
from sealing.runs import lifecycle, tokens
from sealing.states import FENCING, RESERVING
from sealing.workspaces import passkeys, setup

Compare = Callable[[list[Any]], Iterable[str]]


def compare_with_events(
    scan: Scan, model: type[Model], prefix: str, unrecorded: frozenset[str] = frozenset(), also: Compare | None = None
) -> Iterator[str]:
    """Check each row of a table written through `sealing.rows`, and that none has gone. `prefix` begins its ids.

    `also` is given each batch of rows, as named tuples.
    """
    name, rows = model._meta.model_name, model._default_manager
    recorded = {column: default for column, default in defaults(model).items() if column not in unrecorded}
    for batch in scan(f"{name}s", rows.order_by("pk").values_list(*defaults(model), named=True)):
        replayed: dict[str, dict[str, Json]] = {}
        events = Event.objects.filter(subject__in=[row.id for row in batch]).order_by("id")
        for subject, body in events.values_list("subject", "body"):
            if (changed := from_json(body)["data"].get("columns")) is not None:
                replayed[subject] = replayed.get(subject, recorded) | changed
        for row in batch:
            if (expected := replayed.get(row.id)) is None:
                yield f"{name} {row.id}: no event made it"
                continue
            unequal = [key for key in recorded if getattr(row, key) != expected[key]]
            if wrong := [key for key in unequal if as_json(getattr(row, key)) != expected[key]]:
                yield f"{name} {row.id}: {', '.join(wrong)} differs from its events"
        try:
            yield from also(batch) if also else ()
        except BrokenIntegrity as error:
            yield f"{name} {batch[0].id} to {batch[-1].id}: {error}"
    subjects = Event.objects.filter(~Exists(rows.filter(pk=OuterRef("subject"))), subject__startswith=prefix)
    for subject in subjects.values_list("subject", flat=True).distinct():
        yield f"{name} {subject}: its row is gone"


def audit_rows(scan: Scan) -> Iterator[str]:
    yield from compare_with_events(scan, Workspace, "ws_", setup.UNRECORDED)
    yield from compare_with_events(scan, Token, "tok_", tokens.UNRECORDED)
    yield from compare_with_events(scan, Passkey, "psk_", passkeys.UNRECORDED)
    yield from compare_with_events(scan, Run, "run_", lifecycle.UNRECORDED, _refs)
    yield from compare_with_events(scan, Action, "act_", transitions.SCHEDULE, _records)
    yield from compare_with_events(scan, Resolution, "rsl_", also=_steps)


def _steps(batch: list[Resolution]) -> Iterator[str]:
    stored = payloads.read_many(resolution.seal for resolution in batch)
    steps = Action.objects.filter(id__in=[id for resolution in batch for id in resolution.step_ids])
    seals = dict(steps.values_list("id", "seal"))
    for resolution in batch:
        found = [{"action": id, "seal": seals.get(id)} for id in resolution.step_ids]
        if resolution.seal in stored and stored[resolution.seal]["steps"] != found:
            yield f"resolution {resolution.id}: its steps are not the sealed ones"


def _refs(batch: list[Run]) -> Iterator[str]:
    openings = payloads.read_many(run.opening for run in batch)
    for run in batch:
        if run.ref != openings.get(run.opening, {}).get("ref", ""):
            yield f"run {run.id}: ref differs from its opening"


def _records(batch: list[Action]) -> Iterator[str]:
    stored = payloads.read_many(action.seal for action in batch)
    owners = Workspace.objects.in_bulk({action.workspace_id for action in batch})
    held = defaultdict(set)
    for action_id, key in Fence.objects.filter(action__in=batch).values_list("action", "key"):
        held[action_id].add(key)
    reservations_of_batch = Reservation.objects.filter(action__in=batch)
    reserved = set(reservations_of_batch.values_list("action", "tally", "amount_minor", "drawn_at"))
    last_seen = Event.objects.filter(
        stream__in={action.run_id for action in batch}, seq__in={record["events"] - 1 for record in stored.values()}
    )
    heads = {(stream, seq + 1): hash for stream, seq, hash in last_seen.values_list("stream", "seq", "hash")}
    for action in batch:
        if (record := stored.get(action.seal)) is None:
            continue
        money = record["checks"]["money"] or {"amount_minor": None, "currency": ""}
        sealed = (record["action"], record["run"], money["amount_minor"], money["currency"])
        if sealed != (action.id, action.run_id, action.amount_minor, action.currency):
            yield f"action {action.id}: its columns differ from its sealed record"
        if record["format"] != FIRST_FORMAT and record["head"] != heads.get((action.run_id, record["events"])):
            yield f"action {action.id}: its run's history is not the one that it sealed"
        owner = owners.get(action.workspace_id)
        if owner and action.fenced and not _are_sealed(held[action.id], owner, record["checks"]["fences"]):
            yield f"action {action.id}: its fences are not the sealed ones"
        if owner and action.state in RESERVING and not reserved.issuperset(_owed(owner, record)):
            yield f"action {action.id}: its reservations are not the sealed ones"


def _are_sealed(held: set[str], owner: Workspace, names: list[str]) -> bool:
    """Each fence must be held in its sealed spelling. Other spellings are optional: release 0.1.0 took none."""
    return {fences.key_of(owner, name) for name in names} <= held <= set(fences.keys(owner, names))


def _owed(owner: Workspace, record: Json) -> Iterator[tuple[str, str, int, datetime | None]]:
    """The reservations that a permit took: on its balances and, if it ran alone, on its budgets."""
    for draw in record["checks"]["draws"]:
        if record["verdict"] == Verdict.CLEAR or draw["otherwise"]["verdict"] == Verdict.REFUSE:
            drawn_at = datetime.fromisoformat(record["sealed_at"]) if "within_seconds" in draw else None
            yield record["action"], reservations.key_of(owner, draw["key"]), draw["amount_minor"], drawn_at


def audit_guards(scan: Scan) -> Iterator[str]:
    should_be_shut = Q(action__state__in=FENCING)
    shared = Exists(
        Fence.objects.filter(key=OuterRef("key"), shut=True, action__resolution=OuterRef("action__resolution"))
    )
    for fence in Fence.objects.filter(Q(should_be_shut, ~shared, shut=False) | Q(~should_be_shut, shut=True)):
        yield f"action {fence.action_id}: its fence does not match its state"
    reserved = Sum("reservation__amount_minor", filter=Q(reservation__action__state__in=RESERVING))
    for tally in Tally.objects.annotate(reserved=reserved).filter(total_minor__lt=F("reserved")):
        yield f"tally {tally.key}: its total is less than what actions have reserved"
