"""The built-in agent drafts the customer's reply to an outcome. The gate checks it, and sends nothing."""

import json
from datetime import timedelta

from agents.llm.attempts import Proposer
from agents.llm.scripts import Script
from agents.llm.settings import model_limits_of
from agents.recovery import draft_reply, fall_back
from agents.replies.drafts import Draft
from agents.replies.values import NextStep
from agents.replies.wording import settings_of
from cases.workflow import runs
from cases.workflow.agent.consulting import ATTEMPTED, REPLIED
from cases.workflow.agent.proposers import proposer_for
from ledger import payloads, streams
from ledger.models import Event
from ledger.streams import Stream
from sealing import jsonpath
from sealing.actions import amendments
from sealing.actions.records import record_of
from sealing.actions.steps import steps_of
from sealing.checks.values import hold
from sealing.jobs import nudges
from sealing.jobs.queue import job
from sealing.models import Action, Run
from sealing.refusals import Unavailable
from sealing.runs.history import history_of
from sealing.states import State, Why
from sealing.workspaces import policies
from sealing.workspaces.actors import GATE

# Any other ending sends the case back to a person, so there is nothing to tell yet.
OUTCOMES = {State.DONE: "This was carried out.", State.REJECTED: "This was declined, and nothing was done."}
# Not the payer's history, which must not reach the customer.
SHOWN = ("get_order", "get_payments", "get_evidence")


def follow_action(stream: Stream, action: Action, previous: State | None) -> None:
    if amendments.returns_to_review(action) or amendments.was_taken_back(action):
        return  # the case is not decided, so the customer must not hear that it was declined
    if action.run.host_id is None and action.state in (State.WAITING, *OUTCOMES) and _drafter(action):
        reply.enqueue(action.id)


@job("case.reply", queue=nudges.MODELS)
def reply(action_id: str) -> None:
    action = Action.objects.select_related("run__workspace").get(id=action_id)
    run, state = action.run, action.state
    told = any(event.data["state"] == state for event in Event.objects.filter(subject=action.id, kind=REPLIED))
    if told or (proposer := _drafter(action)) is None:
        return
    policy = policies.current(run.workspace)
    reply.extend(action_id, (model_limits_of(policy).timeout + timedelta(minutes=1)) * settings_of(policy).drafts)
    try:
        made = draft_reply(
            run=run,
            proposer=proposer,
            state=state,
            situation=lambda: _situation(action),
            read_again=lambda: runs.read_all(run),
        )
    except Unavailable as error:
        made = []
        with streams.writing(run.id) as stream:
            why = {"why": payloads.salted(str(error))}
            stream.append("agent.undrafted", actor=GATE, subject=action.id, payloads=why)
    passed = bool(made) and made[-1].next == NextStep.PROCEED
    statement = None if passed else fall_back(run, _language(run, made))
    passed = passed or (statement is not None and statement.next == NextStep.PROCEED)
    with streams.writing(run.id) as stream:
        data = {"state": state, "drafts": [draft.id for draft in made], "passed": passed}
        stream.append(REPLIED, actor=GATE, subject=action.id, data=data | {"statement": statement and statement.id})
        # With no draft, nothing false was written and the case is settled: an outage must not fill the queue.
        if made and not passed:
            detail = f"{action.tool} is {state}, but no reply passed its check. Please write to the customer."
            runs.escalate(run, hold("reply_failed", f"{detail} {made[-1].feedback}", action.id))


def _language(run: Run, made: list[Draft]) -> str:
    """The customer's, if the case gives it. Otherwise the model's, which was told to write in theirs."""
    receipt = history_of(run).latest("get_evidence")
    given = jsonpath.select("$.evidence.language", receipt.output) if receipt else []
    known = (*given, *(draft.language for draft in made))
    return next((language for language in known if language and isinstance(language, str)), "en")


def _drafter(action: Action) -> Proposer | None:
    if action.decided_by == "gate" or action.decided_by.startswith("rule:"):
        return None
    if action.resolution and (action.id != action.resolution.step_ids[-1] or action.why == Why.DROPPED):
        return None  # one reply tells of all the steps
    if (attempted := Event.objects.filter(stream=action.run_id, kind=ATTEMPTED).first()) is None:
        return None
    case = runs.case_of(action.run)
    if not (case and case.case_id and model_limits_of(policies.current(action.run.workspace)).drafts_replies):
        return None
    proposer = proposer_for(case, attempted.data["revision"])
    if isinstance(proposer, Script):  # a script may reply too soon, to demonstrate the check
        return proposer if proposer.replies.get(State(action.state)) else None
    # The run does not record how a person settled an escalation.
    return proposer if action.state in OUTCOMES and not action.escalation else None


def _situation(action: Action) -> str:
    history = history_of(action.run)
    records = {tool: receipt.output for tool in SHOWN if (receipt := history.latest(tool)) and receipt.answered}
    steps = steps_of(action.resolution) if action.resolution else [action]
    outcome = "\n".join(f"{record_of(step).checks.summary} {OUTCOMES.get(State(step.state), '')}" for step in steps)
    return f"Records, with amounts in minor units: {json.dumps(records, ensure_ascii=False)}\n\nOutcome: {outcome}"
