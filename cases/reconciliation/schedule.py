"""Scheduled reconciliation. New findings are escalated to a person."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from cases.rails.base import KnowsPayments
from cases.rails.orders import KnowsOrders
from cases.reconciliation.reports import Report, compare, reports, store
from cases.store.settings import rail_of, store_of
from cases.workflow import runs
from sealing.checks.values import hold
from sealing.jobs.queue import job
from sealing.models import Workspace
from sealing.runs.lifecycle import Opening, open_run
from sealing.workspaces import policies
from sealing.workspaces.actors import gate

SHOWN = 20  # findings in one escalation


@job("reconcile.schedule", every=timedelta(minutes=5))
def enqueue_those_due(_: str) -> None:
    for workspace in Workspace.objects.all():
        policy = policies.current(workspace)
        if isinstance(rail_of(policy), KnowsPayments | KnowsOrders) and not reconcile_soon.is_pending(workspace.id):
            last, now = _last(workspace), timezone.now()
            # A report from the future was made while the clock was ahead.
            if last is None or not now - store_of(policy).reconcile_every < last.until <= now:
                reconcile_soon.enqueue(workspace.id)


@job("reconcile", lease=timedelta(minutes=30))
def reconcile_soon(workspace_id: str) -> None:
    actor = gate(Workspace.objects.get(id=workspace_id))
    last, report = _last(actor.workspace), compare(actor.workspace)
    reported = set(last.findings if last else ())
    # An update that was a reversal has already been escalated.
    news = [str(finding) for finding in report.findings if finding not in reported and finding.code != "updated"]
    with transaction.atomic():
        store(report.model_copy(update={"scheduled": True}), actor)
        if news and runs.takes_cases(actor):
            more = f" There are {len(news) - SHOWN} more. Run `reconcile` to see them." if len(news) > SHOWN else ""
            reason = hold("reconcile", f"The provider's books differ from the ledger. {' '.join(news[:SHOWN])}{more}")
            runs.escalate(open_run(opening=Opening(ref="reconcile"), actor=actor), reason)


def _last(workspace: Workspace) -> Report | None:
    return next((report for report in reports(workspace) if report.scheduled), None)
