"""For machines that watch the gate: `/healthz`, and Prometheus metrics."""

import logging
import time
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from django.db import DatabaseError
from django.db.models import Count
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import path
from django.views.decorators.cache import never_cache
from rest_framework.request import Request

from counterfoil.errors import BrokenIntegrity
from ledger import attestations, audit, origins, storage, tree
from reviewapp.api.endpoint import Endpoint
from sealing.jobs import nudges
from sealing.models import Job
from sealing.states import State
from sealing.worker import lag
from sealing.workspaces.actors import Actor, Role

logger = logging.getLogger(__name__)


@never_cache
def healthz(request: HttpRequest) -> JsonResponse:
    try:
        problems, head = _problems(), tree.latest_checkpoint()
    except DatabaseError:
        problems, head = ["database_unavailable"], None
    body = {"ok": not problems, "problems": problems, "checkpoint": head and head.size}
    return JsonResponse(body, status=503 if problems else 200)


def _problems() -> list[str]:
    try:
        origins.require_keys()
    except BrokenIntegrity as error:
        logger.error("%s", error)
        return ["key_missing"]  # the other checks need the log's key
    return lag.problems() + ([] if _takes_writes(int(time.monotonic())) else ["database_unwritable"])


@lru_cache(maxsize=1)
def _takes_writes(second: int) -> bool:
    """Cached for each second, because `/healthz` needs no token and this check writes."""
    return storage.takes_writes()


class Metrics(Endpoint):
    schema = None

    def get(self, request: Request) -> HttpResponse:
        from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

        self.actor.require(Role.AUDITOR, Role.OPERATOR)
        return HttpResponse(generate_latest(_Gauges(self.actor)), content_type=CONTENT_TYPE_LATEST)


class _Gauges:
    """Read from the database at each scrape, so they cover all processes and survive restarts."""

    def __init__(self, actor: Actor) -> None:
        self.actor = actor

    def collect(self) -> Iterator[Any]:
        head, last = tree.latest_checkpoint(), audit.last_result()
        actions, own = self.actor.actions(), {"workspace": self.actor.workspace.slug}
        counts = dict(actions.values_list("state").annotate(Count("id")))
        by_state = ((own | {"state": state}, counts.get(state, 0)) for state in State)
        yield _gauge("actions", "Actions by state.", *by_state)
        yield _gauge("reversals", "Reversals that nobody has seen.", (own, actions.filter(reversed=True).count()))
        yield _gauge("frozen", "1 while the workspace is frozen.", (own, self.actor.workspace.frozen))
        waits = (({"queue": queue}, lag.overdue_seconds(queue)) for queue in nudges.QUEUES)
        yield _gauge("overdue_seconds", "How long the oldest work has been due.", *waits)
        id = self.actor.workspace.id
        held = ((own | {"queue": queue}, lag.held_back_seconds(queue, id)) for queue in nudges.QUEUES)
        yield _gauge("held_back_seconds", "How long work has waited behind the workspace's own slow calls.", *held)
        failing = Job.objects.filter(tries__gt=0, running=False).count()
        for name, help, value in (
            ("failing_jobs", "Jobs that wait to be tried again.", failing),
            ("unsigned_seconds", "How long the oldest event has waited for a checkpoint.", lag.unsigned_seconds()),
            ("checkpoint_size", "Events under the latest checkpoint.", head.size if head else 0),
            ("witnessed_size", "Events under a cosigned checkpoint.", attestations.witnessed_size()),
            ("log_halted", "1 while the log is behind a witness.", bool(origins.halted())),
            ("audit_findings", "Findings of the last full audit.", last.findings if last else 0),
            ("audit_timestamp_seconds", "When that audit ended.", last.finished_at.timestamp() if last else 0),
        ):
            yield _gauge(name, help, ({}, value))


def _gauge(name: str, help: str, *samples: tuple[dict[str, str], float]) -> Any:
    from prometheus_client import Metric

    metric = Metric(f"counterfoil_{name}", help, "gauge")
    for labels, value in samples:
        metric.add_sample(metric.name, labels, float(value))
    return metric


urlpatterns = [path("healthz", healthz), path("metrics", Metrics.as_view())]
