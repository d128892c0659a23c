"""Telling a worker that something is due. The row is the job, so a lost nudge costs only time."""

import logging
from collections.abc import Callable

from django.db import transaction

logger = logging.getLogger(__name__)

ACTIONS = "actions"  # the queue of effects, which nothing slow shares
JOBS = "jobs"
MODELS = "models"
# So that a silent webhook or mail server delays no decision. The second word of each key names its recipient.
NOTICES = "notices"
OBSERVATIONS = "observations"  # so that no backlog of traces delays anything else
QUEUES = (ACTIONS, JOBS, MODELS, NOTICES, OBSERVATIONS)

# Called with a queue, and the id of an action or a job.
Transport = Callable[[str, str], None]
transports: list[Transport] = []


def nudge(queue: str, id: str) -> None:
    if transports:
        transaction.on_commit(lambda: send(queue, id))


def send(queue: str, id: str) -> None:
    for transport in transports:
        try:
            transport(queue, id)
        except Exception as error:
            logger.warning("could not nudge a worker (%s); the sweeper will find the work", type(error).__name__)
