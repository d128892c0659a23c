"""Erasing cases, runs and observations once the policy's retention period has passed."""

import logging
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import chain

from django.db.models import Q
from django.utils import timezone

from agents.observing import erasure as observed
from cases.audit.erasure import Selection, erase, erase_leftovers
from cases.models import Case
from ledger import erasures
from ledger.models import Event, Payload
from ledger.snapshots import batches
from sealing.jobs.queue import job
from sealing.models import Action, Run, Token, Workspace
from sealing.policy import Duration, Section
from sealing.refusals import Conflict
from sealing.states import OPEN
from sealing.workspaces import policies
from sealing.workspaces.actors import Role, gate

logger = logging.getLogger(__name__)


class Retention(Section):
    key = "retention"

    erase_after: Duration


@job("erasure.retention", every=timedelta(days=1), lease=timedelta(hours=6))
def apply_retention(_: str) -> None:
    erased = 0
    for workspace in Workspace.objects.all():
        erased += erase_leftovers(workspace)
        if retention := policies.current(workspace).section(Retention):
            for selection in _expired(workspace, timezone.now() - retention.erase_after):
                try:
                    erased += erase(selection, actor=gate(workspace), why="retention").payloads
                except Conflict as refusal:
                    logger.warning("retention passed over a case or run: %s", refusal.code)
    if erased:
        erasures.scrub()


def _expired(workspace: Workspace, cutoff: datetime) -> Iterator[Selection]:
    """Whatever still has its data, has nothing open, and has had no event since the cutoff."""
    yield from (Selection([], set(), set(), batch) for batch in batches(observed.older_than(cutoff, workspace)))
    old = Q(workspace=workspace, created_at__lt=cutoff)
    token_runs = Token.objects.filter(role=Role.AGENT, revoked_at=None, run__isnull=False).values("run")
    caseless = Run.objects.filter(old, parent=None, case_run=None, opening__in=Payload.objects.values("digest"))
    cases = list(Case.objects.filter(old).exclude(case_id="").values_list("id", flat=True))
    roots = list(caseless.exclude(id__in=token_runs).values_list("id", flat=True))
    by_case = (Selection.of(cases=Q(id=id)) for id in cases)
    for selection in chain(by_case, (Selection.of(cases=Q(), roots={id}) for id in roots)):
        family = Run.objects.filter(root__in=selection.roots).values_list("id", flat=True)
        last = Event.objects.filter(stream__in=[*family, *(case.id for case in selection.cases)]).latest("id")
        still_open = Action.objects.filter(run__root__in=selection.roots, state__in=OPEN).exists()
        if datetime.fromisoformat(last.entry["at"]) < cutoff and not still_open:
            yield selection
