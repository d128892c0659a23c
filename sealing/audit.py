"""Comparing workspaces, runs, actions, tokens, fences and tallies with what the ledger says of them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from django.db.models import Exists, F, Model, OuterRef, Q, Sum

from counterfoil.canonical import Json
from counterfoil.errors import BrokenIntegrity
from ledger import payloads
from ledger.audit import auditor
from ledger.models import Event
from ledger.snapshots import batches
from sealing import fences, runs, tokens, transitions, workspaces
from sealing.columns import as_json, defaults
from sealing.models import Action, Fence, Run, Tally, Token, Workspace
from sealing.states import FENCING, RESERVING
from sealing.traces import fold

Compare = Callable[[list[Any]], Iterable[str]]


def compare_with_events(model: type[Model], prefix: str, unrecorded: frozenset[str], also: Compare) -> Iterator[str]:
    """Check each row of a table written through `sealing.columns`, and that none has gone. `prefix` begins its ids."""
    name, rows = model._meta.model_name, model._default_manager
    recorded = {name: default for name, default in defaults(model).items() if name not in unrecorded}
    for batch in batches(rows.order_by("pk")):
        said = fold(list(Event.objects.filter(subject__in=[row.pk for row in batch]).order_by("id")))
        for row in batch:
            if row.pk not in said:
                yield f"{name} {row.pk}: no event made it"
            elif wrong := [
                key for key, value in recorded.items() if as_json(getattr(row, key)) != said[row.pk].get(key, value)
            ]:
                yield f"{name} {row.pk}: {', '.join(wrong)} differs from its events"
        try:
            yield from also(batch)
        except BrokenIntegrity as error:
            yield f"{name} {batch[0].pk} to {batch[-1].pk}: {error}"
    subjects = Event.objects.filter(~Exists(rows.filter(pk=OuterRef("subject"))), subject__startswith=prefix)
    for subject in subjects.values_list("subject", flat=True).distinct():
        yield f"{name} {subject}: its row is gone"


@auditor
def _rows() -> Iterator[str]:
    yield from compare_with_events(Workspace, "ws_", workspaces.UNRECORDED, lambda batch: ())
    yield from compare_with_events(Token, "tok_", tokens.UNRECORDED, lambda batch: ())
    yield from compare_with_events(Run, "run_", runs.UNRECORDED, _refs)
    yield from compare_with_events(Action, "act_", transitions.SCHEDULE, _records)


def _refs(batch: list[Run]) -> Iterator[str]:
    openings = payloads.read_many(run.opening for run in batch)
    for run in batch:
        if run.ref != openings.get(run.opening, {}).get("ref", ""):
            yield f"run {run.id}: ref differs from its opening"


def _records(batch: list[Action]) -> Iterator[str]:
    stored = payloads.read_many(action.seal for action in batch)
    owners = Workspace.objects.in_bulk({action.workspace_id for action in batch})
    held: dict[str, list[str]] = {}
    for action_id, key in Fence.objects.filter(action__in=batch).order_by("key").values_list("action", "key"):
        held.setdefault(action_id, []).append(key)
    for action in batch:
        record: Json = stored.get(action.seal)
        if record is None:
            continue
        money = record["checks"]["money"] or {"amount_minor": None, "currency": ""}
        sealed = (record["action"], record["run"], money["amount_minor"], money["currency"])
        if sealed != (action.id, action.run_id, action.amount_minor, action.currency):
            yield f"action {action.id}: its columns differ from its sealed record"
        owner = owners.get(action.workspace_id)
        if (
            owner
            and action.fenced
            and sorted(held.get(action.id, [])) != fences.keys(owner, record["checks"]["fences"])
        ):
            yield f"action {action.id}: its fences are not the sealed ones"


@auditor
def _guards() -> Iterator[str]:
    should_be_shut = Q(action__state__in=FENCING)
    for fence in Fence.objects.filter(Q(should_be_shut, shut=False) | Q(~should_be_shut, shut=True)):
        yield f"action {fence.action_id}: its fence does not match its state"
    reserved = Sum("reservation__amount_minor", filter=Q(reservation__action__state__in=RESERVING))
    for tally in Tally.objects.annotate(reserved=reserved).filter(total_minor__lt=F("reserved")):
        yield f"tally {tally.key}: its total is less than what actions have reserved"
