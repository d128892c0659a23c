"""Judging stored observations by the workspace's current policy."""

import logging
import time
from datetime import timedelta

from django.db import DataError, transaction
from django.db.models import F
from django.utils import timezone

from agents.logs.conversation import Conversation
from agents.models import WAITING, Observation, Trace
from agents.observing import draws, erasure, marks, store
from agents.replay.digests import digest_of
from agents.replay.judging import judge_conversation
from agents.replay.values import Judged
from counterfoil.canonical import Json, encode
from ledger import payloads, streams
from sealing.jobs import nudges
from sealing.jobs.queue import job
from sealing.models import Workspace
from sealing.rows import change
from sealing.workspaces import policies
from sealing.workspaces.actors import GATE

logger = logging.getLogger(__name__)

# After this long the job gives way, so that one workspace's backlog does not keep another's waiting.
_TURN_SECONDS = 5
_BATCH = 20


@job("observations.judge", queue=nudges.OBSERVATIONS, lease=timedelta(minutes=10))
def judge_soon(workspace_id: str) -> None:
    deadline = time.monotonic() + _TURN_SECONDS
    while _judge_some(workspace_id):
        if time.monotonic() > deadline:
            judge_soon.enqueue(workspace_id)
            return


def follow_policy(workspace: Workspace) -> None:
    if store.stale(workspace).exists():
        judge_soon.enqueue(workspace.id)


def catch_up(workspace: Workspace) -> None:
    """Do the job's work in this process."""
    while _judge_some(workspace.id):
        pass


def assign_traces(workspace: Workspace, limit: int | None = None) -> bool:
    """Returns whether any was waiting."""
    traces = list(Trace.objects.filter(workspace=workspace, waiting=True).order_by("id")[:limit])
    for trace in traces:
        _assign(trace, workspace)
    return bool(traces)


def judge(observation: Observation, conversation: Conversation | None = None) -> Judged | None:
    """The slow checks run under no lock. Returns None, and stores nothing, if the observation changed meanwhile."""
    policy = policies.current(observation.workspace)
    try:
        if (conversation := conversation or store.conversation_of(observation)) is None:
            return _save(observation, None)
        return _save(observation, (conversation, judge_conversation(policy, conversation, now=observation.at)))
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError, DataError) as error:
        # The same content would fail again, and keep every later observation waiting.
        logger.exception("%s could not be judged", observation.id)
        observation.refresh_from_db(fields=["judgement", "digest", "at"])
        blank = Conversation(id=observation.name, steps=())
        why = f"it could not be judged ({type(error).__name__})"
        return _save(observation, (blank, Judged(id=blank.id, at=observation.at, dated=False, unread=(why,))))


def _save(observation: Observation, alone: tuple[Conversation, Judged] | None) -> Judged | None:
    workspace = observation.workspace
    with transaction.atomic():
        store.lock_observations(workspace)
        same = Observation.objects.filter(id=observation.id, changes=observation.changes, erased=False)
        if not same.filter(judgement=observation.judgement).update(policy_version=workspace.policy_version):
            return None
        if alone is None:
            _merge(observation)
            return None
        judged = draws.record(observation, alone[1])
        _store(observation, alone[0], judged)
    return judged


def _judge_some(workspace_id: str) -> bool:
    """Returns whether there was anything to do."""
    workspace = Workspace.objects.get(id=workspace_id)
    had_traces = assign_traces(workspace, 10 * _BATCH)
    observations = list(store.stale(workspace).order_by("policy_version", "at")[:_BATCH])
    for observation in observations:
        observation.workspace = workspace
        judge(observation)
    return had_traces or bool(observations)


def _assign(trace: Trace, workspace: Workspace) -> None:
    """Give a trace to the conversation that its spans name by now."""
    with transaction.atomic():
        store.lock_observations(workspace)
        with streams.writing(trace.id) as stream:
            trace.refresh_from_db()
            Trace.objects.filter(id=trace.id).update(waiting=False)
            if not (spans := store.spans_of([trace.id]).get(trace.id)):
                return
            name, former = store.name_of(spans), trace.observation_id
            key = workspace.fingerprint(["traces", name])
            its = Observation.objects.filter(key=key, erased=False).first() or store.create(workspace, key, name, GATE)
            if its.id != former:
                change(stream, trace, "trace.assigned", actor=GATE, columns={"observation_id": its.id})
        changed = Observation.objects.filter(id__in=[its.id, former])
        changed.update(policy_version=WAITING, changes=F("changes") + 1, received_at=timezone.now())


def _store(observation: Observation, conversation: Conversation, judged: Judged) -> None:
    # Assembled spans are kept beside their judgement, because a late span can change them.
    document: Json = {"judged": judged.model_dump(mode="json"), "source": observation.source}
    document["conversation"] = None if observation.source else conversation.model_dump(mode="json")
    if observation.judgement and encode(payloads.read(observation.judgement)) == encode(document):
        return
    payload, digest = payloads.salted(document), marks.with_marks(observation, conversation, digest_of(judged))
    at = conversation.at or observation.at
    with streams.writing(observation.id) as stream:
        change(
            stream,
            observation,
            "observation.judged",
            actor=GATE,
            columns={"judgement": payload.digest, "digest": digest.model_dump(mode="json"), "at": at},
            data={"policy": observation.workspace.policy_digest},
            payloads={"judgement": payload},
        )


def _merge(observation: Observation) -> None:
    """Its only trace has gone to another observation, which must not find its own calls drawn twice."""
    draws.record(observation, Judged(id="", at=observation.at, dated=False))
    erasure.erase(observation, actor=GATE, why="merged", merged=True)
