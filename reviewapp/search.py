"""The index behind the desk's search: fingerprints of names, with letter case and a leading # left out.

It is made by following the ledger. So it costs a proposal nothing, and covers whatever an earlier release stored.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import takewhile

from django.db import DatabaseError, transaction
from django.db.models import Max
from django.utils import timezone

from cases.intake.documents import terms_of
from cases.models import Case
from counterfoil.canonical import Json
from counterfoil.errors import BrokenIntegrity
from ledger import payloads
from ledger.locks import lock
from ledger.models import Event
from ledger.queries import BATCH
from reviewapp.models import SearchProgress, SearchTerm
from sealing.audit.erasure import Scope
from sealing.checks.words import one_spelling
from sealing.jobs.queue import job
from sealing.models import Action, Run, Workspace

# Ids commit out of order, so an event is read again until it is older than any transaction that may still be open.
SETTLED_AFTER = timedelta(minutes=5)
# After an upgrade, a search does a little of the indexing, and leaves the rest to the worker.
BATCHES_PER_SEARCH, BATCHES_PER_JOB = 4, 200
_LOCK = "search index"
_OF_CASES = ("case.opened", "case.revised")
_OF_ACTIONS = ("action.waiting", "action.permitted", "action.refused", "action.pending", "action.done")


def find(workspace: Workspace, term: str) -> list[str]:
    """The ids of the newest cases, runs and actions that have this name."""
    with suppress(DatabaseError):  # a full disk must not stop a search
        catch_up(BATCHES_PER_SEARCH)
    found = SearchTerm.objects.filter(key=_key(workspace, term)).order_by("-id")
    return list(found.values_list("subject", flat=True)[:BATCH])


def catch_up(most_batches: int) -> None:
    """Index the events that have come since the last time."""
    place = SearchProgress.objects.aggregate(at=Max("event_id"))["at"] or 0
    wanted = Event.objects.filter(kind__in=(*_OF_CASES, "run.opened", *_OF_ACTIONS)).order_by("id")
    all_settled = True
    for _ in range(most_batches):
        if not (events := list(wanted.filter(id__gt=place)[:BATCH])):
            return
        with transaction.atomic():
            lock(_LOCK)  # an erasure runs wholly before or after this
            terms = {(_key(workspace, name), id) for workspace, id, name in _names(events) if name}
            SearchTerm.objects.bulk_create(
                [SearchTerm(key=key, subject=id) for key, id in terms], ignore_conflicts=True, batch_size=BATCH
            )
            settled = list(takewhile(_is_settled, events)) if all_settled else []
            if settled:
                SearchProgress.objects.update_or_create(id=1, defaults={"event_id": settled[-1].id})
        place, all_settled = events[-1].id, len(settled) == len(events)


@job("search.index", every=timedelta(minutes=5), lease=timedelta(minutes=10))
def index(_: str) -> None:
    catch_up(BATCHES_PER_JOB)


def erase_terms(scope: Scope) -> None:
    lock(_LOCK)
    ids = list(scope.names)
    for start in range(0, len(ids), BATCH):
        SearchTerm.objects.filter(subject__in=ids[start : start + BATCH]).delete()


def _names(events: list[Event]) -> Iterator[tuple[Workspace, str, str]]:
    """Each name with the id that it finds. What has been erased has no names."""
    subjects = {event.subject for event in events}
    cases = Case.objects.select_related("workspace").in_bulk(subjects)
    for event in events:
        if event.kind in _OF_CASES and (facts := _read(event.entry["payloads"]["facts"])):
            names = [facts["case_id"], *(name for _, name in terms_of(facts))]
            yield from ((cases[event.subject].workspace, event.subject, name) for name in names)
    for run in Run.objects.filter(id__in=subjects).exclude(ref="").select_related("workspace"):
        yield run.workspace, run.id, run.ref
    for action in Action.objects.filter(id__in=subjects).select_related("workspace"):
        if record := _read(action.seal):
            yield from ((action.workspace, action.id, name) for name in (action.provider_ref, *_objects_of(record)))


def _objects_of(record: Json) -> Iterator[str]:
    """What an action is about: its order's name, and the values in its fences."""
    if isinstance(name := record["input"].get("order_name"), str):
        yield name
    for fence in record["checks"].get("fences", ()):
        # A built-in tool's fence is `order:ID`. One from a policy is a JSON object of the arguments that it names.
        yield from map(str, json.loads(fence).values()) if fence.startswith("{") else [fence.partition(":")[2]]


def _read(digest: str) -> Json:
    try:
        return payloads.read(digest)
    except BrokenIntegrity:  # the audit reports it, and it must not keep the rest from being found
        return None


def _is_settled(event: Event) -> bool:
    # A time in the future counts too: the clock was wrong then.
    return abs(timezone.now() - datetime.fromisoformat(event.entry["at"])) > SETTLED_AFTER


def _key(workspace: Workspace, name: str) -> str:
    return workspace.fingerprint(["search", one_spelling(name)])
