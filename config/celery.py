"""Workers for many machines. A message is only a nudge: the sweep finds whatever the broker loses."""

import os
import sys
import threading
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from celery import Celery, bootsteps, signals
from django.conf import settings
from django.db import DatabaseError, connection
from kombu import Queue
from kombu.exceptions import OperationalError

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")

from config.broker import with_tls_checks
from counterfoil.errors import BrokenIntegrity
from ledger import triggers
from sealing.jobs import nudges

if TYPE_CHECKING:
    from sealing.worker.threads import Worker

SWEEP_SECONDS = 1
# Each worker asks for a sweep this often, so that work goes on, more slowly, without beat.
STANDBY_SECONDS = 3
# Each sweep nudges again all that is still due, so an old message is worth nothing.
NUDGE_LIFE_SECONDS = 10
# Enough that a backlog costs few messages, and few enough that it is spread over the processes.
IDS_PER_NUDGE = 10
# For each queue, in each process. `--concurrency` multiplies it.
PLACES = 2

_starting = threading.Lock()
_workers: list["Worker"] = []

app = Celery("counterfoil", broker=with_tls_checks(settings.REDIS_URL))
app.conf.update(
    task_queues=[Queue(name, routing_key=name) for name in nudges.QUEUES],
    task_default_queue=nudges.JOBS,
    task_ignore_result=True,
    # An approval must not wait for a broker that is down.
    task_publish_retry=False,
    # A nudge needs no redelivery, and kombu's attempt at it can kill the worker when Redis dies.
    broker_transport_options={"socket_connect_timeout": 1, "max_retries": 0, "ack_emulation": False},
    broker_connection_max_retries=None,
    worker_prefetch_multiplier=1,
    # Otherwise Celery closes the whole pool after every task, and each nudge pays for a new connection.
    CELERY_DB_REUSE_MAX=10_000,
    beat_schedule={"sweep": {"task": "sweep", "schedule": SWEEP_SECONDS, "options": {"expires": NUDGE_LIFE_SECONDS}}},
    beat_scheduler="config.beat:Scheduler",
    beat_max_loop_interval=SWEEP_SECONDS,
    result_expires=None,  # there are no results, so beat needs no entry that clears them
)


@app.task(name="perform")
def perform(queue: str, *ids: str) -> None:
    """Only hands the work to this process's threads, so that no slow call occupies the process."""
    for id in ids:
        _worker().nudge(queue, id)


def _worker() -> "Worker":
    """Started by the first task, since threads do not survive the fork that makes the process."""
    from sealing.worker.threads import Worker

    with _starting:
        if not _workers:
            _workers.append(Worker(PLACES))
            _workers[0].start()
    return _workers[0]


@app.task(name="sweep")
def sweep() -> None:
    from ledger import tree
    from sealing.jobs.queue import schedule_periodic
    from sealing.worker import backlog

    schedule_periodic()
    with suppress(OperationalError):  # the consumer reports a broker that is down
        for queue in nudges.QUEUES:
            ids = [work.id for work in backlog.oldest_of_each_lane(queue)]
            for start in range(0, len(ids), IDS_PER_NUDGE):
                send_nudge(queue, *ids[start : start + IDS_PER_NUDGE])
    tree.sequence()


class Standby(bootsteps.StartStopStep):
    """A step of the consumer, so that it starts again with each new connection to the broker."""

    timer = None

    def start(self, consumer: Any) -> None:
        self.timer = consumer.timer.call_repeatedly(STANDBY_SECONDS, _ask_for_sweep)

    def stop(self, consumer: Any) -> None:
        if self.timer:
            self.timer.cancel()


app.steps["consumer"].add(Standby)


@signals.worker_ready.connect
def _ask_for_sweep(**_: Any) -> None:
    with suppress(OperationalError):  # the consumer reports a broker that is down
        sweep.apply_async(expires=NUDGE_LIFE_SECONDS)


@signals.worker_init.connect
def _check_before_forking(sender: Any, **_: Any) -> None:
    from ledger import origins

    try:
        triggers.require()
        origins.require_keys()
    except (BrokenIntegrity, DatabaseError) as error:
        sys.exit(f"The worker cannot start: {error}")  # Celery would log any other exception, and carry on
    finally:
        # Children must inherit neither a socket, nor a pool whose threads do not survive a fork.
        connection.close()
        if connection.vendor == "postgresql":
            connection.close_pool()  # type: ignore[attr-defined]
            # One for each place, the task and the nudges. Many calls that end at once then take turns.
            queues = sender.app.amqp.queues.consume_from
            connection.settings_dict["OPTIONS"]["pool"]["max_size"] = PLACES * len(queues) + 2


@signals.worker_process_shutdown.connect
@signals.worker_shutdown.connect  # for the pools that do not fork
def _finish_what_has_begun(**_: Any) -> None:
    for worker in _workers:
        worker.stop()


@signals.task_postrun.connect
def _return_the_connection(**_: Any) -> None:
    """The pool then checks the connection before the next task uses it."""
    connection.close()


@signals.setup_logging.connect
def _keep_our_logging(**_: Any) -> None:
    """With any receiver here, Celery leaves the loggers as the settings made them."""


def send_nudge(queue: str, *ids: str) -> None:
    perform.apply_async((queue, *ids), queue=queue, expires=NUDGE_LIFE_SECONDS)
