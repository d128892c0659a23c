"""Taking in conversations and spans. Whatever was taken in before changes nothing."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain

from django.db import transaction
from django.utils import timezone

from agents.logs.conversation import Conversation
from agents.logs.spans import Span
from agents.models import WAITING, Observation, Trace
from agents.observing import judging, store
from agents.replay.judging import judge_conversation
from agents.replay.values import Judged
from counterfoil.limits import MAX_TRACE_SPANS
from ledger import payloads, streams
from ledger.locks import lock
from ledger.models import Event
from sealing.ids import new_id
from sealing.models import Workspace
from sealing.rows import change, create
from sealing.workspaces import policies
from sealing.workspaces.actors import Actor, Role

# How many longer conversations with the same id are compared with a new one. Posts with no id all share one.
_NAMESAKES = 10
_RECEIVED = "observation.received"


def observe(*, conversation: Conversation, actor: Actor) -> tuple[Observation, Judged]:
    """Store and judge a conversation. It replaces a stored one of which it is the continuation."""
    actor.require(Role.HOST, Role.OBSERVER)
    workspace = actor.workspace
    key, contents = (
        workspace.fingerprint(["conversation", conversation.id]),
        conversation.beginnings(workspace.fingerprint),
    )
    with transaction.atomic():
        store.lock_observations(workspace)
        observation = _stored_as(key, contents, workspace)
        is_news = observation is None or _adds_to(observation, conversation, len(contents) - 1)
        observation = observation or store.create(workspace, key, conversation.id, str(actor), at=conversation.at)
        observation.workspace = workspace
        if is_news:
            _store(observation, conversation, contents, actor)
            judging.judge_soon.enqueue(workspace.id, nudge=False)  # in case this process dies before it has judged
    while not observation.erased:
        if observation.policy_version >= workspace.policy_version and (judged := store.judgement_of(observation)):
            return observation, judged
        if judged := judging.judge(observation, conversation if is_news else None):
            return observation, judged
        observation, is_news = Observation.objects.get(id=observation.id), False
        observation.workspace = workspace
    return observation, judge_conversation(policies.current(workspace), conversation)


def receive(*, spans: Iterable[Span], actor: Actor) -> int:
    """Store spans for a worker to judge. Returns how many were turned away because their trace has too many."""
    actor.require(Role.HOST, Role.OBSERVER)
    by_trace: dict[str, list[Span]] = defaultdict(list)
    for span in spans:
        by_trace[span.trace_id].append(span)
    return sum(_add_spans(trace_id, its, actor) for trace_id, its in by_trace.items())


def _adds_to(observation: Observation, conversation: Conversation, length: int) -> bool:
    """More steps, or as many and more that could not be read."""
    if observation.erased or length != observation.length or not conversation.unread:
        return not observation.erased and length > observation.length
    stored = store.conversation_of(observation)
    return stored is not None and len(conversation.unread) > len(stored.unread)


def _stored_as(key: str, contents: list[str], workspace: Workspace) -> Observation | None:
    """One that this begins with, or that begins with this. Two logs may each have a different conversation `1`."""
    namesakes = Observation.objects.filter(key=key).order_by("-length")
    if not namesakes.exists():
        return None
    if shorter := namesakes.filter(content__in=contents).first():
        return shorter
    for longer in namesakes.filter(length__gte=len(contents), erased=False).order_by("-id")[:_NAMESAKES]:
        if (whole := store.conversation_of(longer)) and contents[-1] in whole.beginnings(workspace.fingerprint):
            return longer
    # An erased one cannot be compared, but its events show each shorter form in which it came.
    erased = namesakes.filter(length__gte=len(contents), erased=True).order_by("-id")[:_NAMESAKES]
    for longer in erased:
        events = Event.objects.filter(subject=longer.id, kind=_RECEIVED)
        if any(event.data["columns"]["content"] == contents[-1] for event in events):
            return longer
    return None


def _store(observation: Observation, conversation: Conversation, contents: list[str], actor: Actor) -> None:
    payload = payloads.salted(conversation.model_dump(mode="json"))
    columns = {
        "source": payload.digest,
        "length": len(contents) - 1,
        "content": contents[-1],
        "received_at": timezone.now(),
        "policy_version": WAITING,
        "changes": observation.changes + 1,
    }
    with streams.writing(observation.id) as stream:
        change(
            stream,
            observation,
            _RECEIVED,
            actor=str(actor),
            columns=columns,
            unrecorded=store.UNRECORDED,
            payloads={"conversation": payload},
        )


def _add_spans(trace_id: str, spans: list[Span], actor: Actor) -> int:
    """One transaction for each trace, so that two batches cannot deadlock and no payment waits for a long one."""
    workspace = actor.workspace
    key = workspace.fingerprint(["trace", trace_id])
    documents = {workspace.fingerprint(it)[:16]: it for it in (span.model_dump(mode="json") for span in spans)}
    with transaction.atomic():
        lock(key)
        known = Trace.objects.filter(key=key).first()
        trace = known or Trace(id=new_id("trc"), workspace=workspace, key=key)
        with streams.writing(trace.id) as stream:
            if known is None:
                create(stream, trace, "trace.opened", actor=str(actor))
            events = Event.objects.filter(subject=trace.id, kind=store.SPANS) if known else ()
            seen = set(chain.from_iterable(event.data["spans"] for event in events))
            new = [name for name in documents if name not in seen]
            if taken := new[: max(0, MAX_TRACE_SPANS - len(seen))]:
                batch = {"spans": payloads.salted([documents[name] for name in taken])}
                stream.append(store.SPANS, actor=str(actor), subject=trace.id, data={"spans": taken}, payloads=batch)
                Trace.objects.filter(id=trace.id).update(waiting=True)
                judging.judge_soon.enqueue(workspace.id)
    return len(new) - len(taken)
