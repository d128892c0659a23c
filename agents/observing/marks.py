"""A person's word on whether a finding is right. It stays with the finding when the conversation is judged again."""

from django.db import transaction

from agents.logs.conversation import Conversation
from agents.models import Observation
from agents.observing import draws, store
from agents.replay import examples
from agents.replay.digests import Digest, Finding
from counterfoil.canonical import Json
from ledger import streams
from ledger.models import Event
from sealing.refusals import Conflict, NotFound
from sealing.rows import change
from sealing.workspaces.actors import Actor, Role

MARKED = "observation.marked"


def mark(*, observation: Observation, step: int | None, cause: str, right: bool, actor: Actor) -> None:
    actor.require(Role.REVIEWER, Role.OPERATOR)
    if observation.workspace_id != actor.workspace.id:
        raise NotFound("observation")
    with transaction.atomic():
        store.lock_observations(actor.workspace)
        observation.refresh_from_db()
        conversation, finding = _finding(observation, step, cause)
        digest, name = Digest.model_validate(observation.digest), _name(observation, conversation, finding)
        marked = _marked(observation, conversation, digest, _marks(observation) | {name: right})
        with streams.writing(observation.id) as stream:
            columns, data = {"digest": marked.model_dump(mode="json")}, {"finding": name, "right": right}
            change(stream, observation, MARKED, actor=str(actor), columns=columns, data=data)


def with_marks(observation: Observation, conversation: Conversation, digest: Digest) -> Digest:
    return _marked(observation, conversation, digest, _marks(observation)) if observation.judgement else digest


def example_of(observation: Observation, step: int | None, cause: str) -> Json:
    """A marked finding as an example for `check_policy`, with the conversations that it depends on."""
    conversation, finding = _finding(observation, step, cause)
    if finding.right is None or step is None:
        raise Conflict("wrong_state", "Only a call or a reply that is marked right or wrong can be an example.")
    before = list(filter(None, map(store.conversation_of, draws.earlier_than(observation, step))))
    return examples.of_finding(conversation, finding, before)


def _finding(observation: Observation, step: int | None, cause: str) -> tuple[Conversation, Finding]:
    if (opened := store.opened(observation)) is None:
        raise Conflict("erased", "This conversation was erased.")
    for finding in Digest.model_validate(observation.digest).findings:
        if (finding.step, finding.cause) == (step, cause):
            return opened[0], finding
    raise Conflict("wrong_state", "The conversation has been judged again, and no longer has that finding.")


def _marks(observation: Observation) -> dict[str, bool]:
    events = Event.objects.filter(subject=observation.id, kind=MARKED).order_by("id")
    return {event.data["finding"]: event.data["right"] for event in events}


def _marked(observation: Observation, conversation: Conversation, digest: Digest, marks: dict[str, bool]) -> Digest:
    findings = (
        it.model_copy(update={"right": marks.get(_name(observation, conversation, it))}) for it in digest.findings
    )
    return digest.model_copy(update={"findings": tuple(findings)})


def _name(observation: Observation, conversation: Conversation, finding: Finding) -> str:
    """By what the step says, since a late span can move it."""
    said = None if finding.step is None else conversation.steps[finding.step].model_dump(exclude={"index", "at"})
    return observation.workspace.fingerprint(["finding", said, finding.cause])
