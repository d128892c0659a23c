"""The built-in agent's attempt on a live case, in a run of its own."""

from collections.abc import Iterator

from agents.llm.attempts import AgentAttempt, Proposer, Read
from agents.llm.scripts import recording_of
from agents.replies import drafts
from cases.models import Case
from cases.store.offers import at_hand
from cases.workflow import runs
from cases.workflow.agent.brief import brief_for
from counterfoil.canonical import Json
from ledger import payloads, streams
from ledger.models import Event
from sealing.checks.values import Receipt
from sealing.models import Run
from sealing.runs import receipts
from sealing.workspaces import policies
from sealing.workspaces.actors import GATE, gate

ATTEMPTED = "agent.attempted"
REPLIED = "agent.replied"


def _read(run: Run, call: Read) -> Receipt:
    actor = gate(run.workspace)
    if call.output is None:
        return receipts.read(run=run, tool=call.tool, arguments=call.arguments, actor=actor)
    return receipts.report(run=run, tool=call.tool, arguments=call.arguments, output=call.output, actor=actor)


def attempt(case: Case, proposer: Proposer) -> tuple[Run, AgentAttempt]:
    """This calls the model, so call it outside any transaction."""
    policy = policies.current(case.workspace)
    run = runs.open_for(case)
    brief = brief_for(policy, at_hand(policy, {}, runs.facts_of(case)))
    made = proposer.attempt(brief, lambda call: _read(run, call))
    with streams.writing(run.id) as stream:
        data = {"by": made.decider.by, "revision": case.revision, **made.usage.model_dump()}
        recording = payloads.salted(recording_of(made).model_dump(mode="json", exclude_defaults=True))
        stream.append(ATTEMPTED, actor=GATE, subject=run.id, data=data, payloads={"recording": recording})
    return run, made


def recordings(case: Case) -> Iterator[Json]:
    """A live model's attempts on a case, oldest first, as scripts that replay them."""
    for event in Event.objects.filter(stream__in=case.runs.values("run"), kind=ATTEMPTED).order_by("id"):
        if event.data["by"] == "agent" and (recording := payloads.read(event.entry["payloads"]["recording"])):
            yield {"case_id": case.case_id} | recording | {"replies": _replies(Run.objects.get(id=event.stream))}


def _replies(run: Run) -> dict[str, list[str]]:
    texts = {draft.id: draft.text for draft in drafts.of_run(run)}
    events = Event.objects.filter(stream=run.id, kind=REPLIED).order_by("seq")
    drafted = [event.data for event in events if event.data["drafts"]]
    return {data["state"]: [texts[id] for id in data["drafts"]] for data in drafted}
