"""Workers for many machines. A message is only a nudge: the sweep finds whatever the broker loses."""

import os
from typing import Any

from celery import Celery, signals
from django.conf import settings
from kombu import Queue

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")

from sealing import nudges

SWEEP_SECONDS = 1
# Each sweep nudges again all that is still due, so an old message is worth nothing.
NUDGE_LIFE_SECONDS = 10

app = Celery("counterfoil", broker=settings.REDIS_URL)
app.conf.update(
    task_queues=[Queue(name, routing_key=name) for name in nudges.QUEUES],
    task_default_queue=nudges.JOBS,
    task_ignore_result=True,
    # An approval must not wait for a broker that is down.
    task_publish_retry=False,
    broker_transport_options={"socket_connect_timeout": 1, "max_retries": 0},
    broker_connection_max_retries=None,
    worker_prefetch_multiplier=1,
    worker_hijack_root_logger=False,
    beat_schedule={"sweep": {"task": "sweep", "schedule": SWEEP_SECONDS, "options": {"expires": NUDGE_LIFE_SECONDS}}},
    beat_scheduler="celery.beat:Scheduler",
)


@app.task(name="perform")
def perform(queue: str, id: str) -> None:
    from sealing import sweeper

    sweeper.perform(queue, id)


@app.task(name="sweep")
def sweep() -> None:
    from ledger import tree
    from sealing import jobs, sweeper

    jobs.schedule_periodic()
    for queue in nudges.QUEUES:
        for id in sweeper.due(queue):
            nudges.send(queue, id)
    tree.sequence()


@signals.worker_ready.connect
def _sweep_at_start(**_: Any) -> None:
    sweep.delay()


nudges.transports.append(lambda queue, id: perform.apply_async((queue, id), queue=queue, expires=NUDGE_LIFE_SECONDS))
