"""Reading what is stored of observations."""

from collections.abc import Iterator
from datetime import datetime

from django.db.models import QuerySet
from django.utils import timezone

from agents.logs.conversation import Conversation
from agents.logs.spans import Span, assemble, conversation_id
from agents.models import Observation, Trace
from agents.replay.values import Judged
from counterfoil.limits import MAX_NAME_CHARS
from ledger import payloads, streams
from ledger.locks import lock
from ledger.models import Event
from sealing import rows
from sealing.ids import new_id
from sealing.models import Workspace

SPANS = "trace.received"
# The columns that no event records: a copy that erasure blanks, and the schedule.
UNRECORDED = frozenset({"name", "received_at", "policy_version", "changes"})
_PAGE = 200


def lock_observations(workspace: Workspace) -> None:
    """Whoever writes an observation holds this, before any stream's lock. Nothing on the live path takes it."""
    lock(f"observations {workspace.id}")


def create(workspace: Workspace, key: str, name: str, actor: str, at: datetime | None = None) -> Observation:
    now, name = timezone.now(), name[:MAX_NAME_CHARS]
    observation = Observation(id=new_id("obs"), workspace=workspace, key=key, name=name, at=at or now, received_at=now)
    with streams.writing(observation.id) as stream:
        rows.create(stream, observation, "observation.opened", actor=actor, unrecorded=UNRECORDED)
    return observation


def listed(workspace: Workspace) -> QuerySet[Observation]:
    return Observation.objects.filter(workspace=workspace, merged=False, digest__isnull=False)


def stale(workspace: Workspace) -> QuerySet[Observation]:
    """Those that have changed since they were judged, or were judged by an older policy."""
    return Observation.objects.filter(workspace=workspace, erased=False, policy_version__lt=workspace.policy_version)


def waiting(workspace: Workspace) -> int:
    return stale(workspace).count() + Trace.objects.filter(workspace=workspace, waiting=True, observation=None).count()


def spans_of(traces: list[str]) -> dict[str, list[Span]]:
    events = list(Event.objects.filter(subject__in=traces, kind=SPANS).order_by("id"))
    stored, spans = payloads.read_many(it.entry["payloads"]["spans"] for it in events), dict[str, list[Span]]()
    for event in events:
        batch = stored.get(event.entry["payloads"]["spans"], ())
        spans.setdefault(event.subject, []).extend(map(Span.model_validate, batch))
    return spans


def name_of(spans: list[Span]) -> str:
    return conversation_id(spans) or spans[0].trace_id


def conversation_of(observation: Observation) -> Conversation | None:
    """None if it was erased."""
    if observation.source:
        return (stored := payloads.read(observation.source)) and Conversation.model_validate(stored)
    traces = [it for it in spans_of(list(observation.traces.values_list("id", flat=True))).values() if it]
    return assemble(name_of(traces[0]), (span for spans in traces for span in spans)) if traces else None


def judgement_of(observation: Observation) -> Judged | None:
    return (stored := payloads.read(observation.judgement)) and Judged.model_validate(stored["judged"])


def opened(observation: Observation) -> tuple[Conversation, Judged] | None:
    """The conversation as it was when it was last judged, so that each finding points at the right step."""
    if (stored := payloads.read(observation.judgement)) is None:
        return None
    conversation = stored["conversation"] or payloads.read(stored["source"])
    return Conversation.model_validate(conversation), Judged.model_validate(stored["judged"])


def unerased(workspace: Workspace) -> Iterator[Observation]:
    """Page by page, in the order in which they came in."""
    kept, last = Observation.objects.filter(workspace=workspace, erased=False).order_by("id"), ""
    while page := list(kept.filter(id__gt=last)[:_PAGE]):
        yield from page
        last = page[-1].id


def conversations(workspace: Workspace) -> Iterator[Conversation]:
    return filter(None, map(conversation_of, unerased(workspace)))
