"""Deciding a case: by a rule if one matches, else by the agent, else by a person."""

import time
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta

from agents.llm.settings import model_limits_of
from agents.replies import drafts
from agents.replies.values import NextStep
from cases.models import Case
from cases.store import rules
from cases.store.facts import Facts, as_minor, as_text, field_of, payments_in
from cases.store.settings import store_of
from cases.workflow import holds, reopening, runs, unsettled
from cases.workflow.agent import consulting
from cases.workflow.agent.proposers import proposer_for
from counterfoil.canonical import Json
from ledger import payloads, streams
from ledger.models import Event
from sealing import outside
from sealing.actions import later_messages
from sealing.actions.related import RelatedActions
from sealing.actions.resealing import show_messages
from sealing.actions.unlocked import checks_outside_the_lock
from sealing.checks.judge import could_not_run
from sealing.checks.values import Decider, Proposal, Reason, RunHistory, hold
from sealing.effects.recheck import void_if_changed
from sealing.jobs import nudges
from sealing.jobs.queue import job
from sealing.models import Action, Run
from sealing.policy import Policy
from sealing.runs.history import history_of
from sealing.runs.lifecycle import close
from sealing.states import OPEN, RunState, State, Why
from sealing.workspaces import policies
from sealing.workspaces.actors import gate


@job("case.attend")
def advance(id: str) -> None:
    """Do whatever a case needs next. It looks only at the present state, so it is safe to run at any time."""
    case = Case.objects.select_related("workspace").get(id=id)
    if not case.case_id:  # erased
        return
    actions = list(case.actions())
    if unsent := [action for action in actions if action.state in (State.WAITING, State.PERMITTED)]:
        # Once a resolution has begun, each step is rechecked in its turn, when those before it have had their effect.
        begun = {action.resolution_id for action in actions if action.sends} - {None}
        for action in (action for action in unsent if action.resolution_id not in begun):
            current = show_messages(action)
            # A voided escalation is replaced by another, so facts that change at every read would loop for ever.
            if not action.escalation or _was_revised_since(case, action.run):
                void_if_changed(current)
        unsettled.drop_settled(unsent)
        actions = list(case.actions())
        if holds.drop_answered(actions):
            actions = list(case.actions())
    open_actions, loose_ends = [action for action in actions if action.state in OPEN], unsettled.find(actions)
    if actions and (reopened := list(reopening.unanswered(case))):
        unsettled.hand_over(case, *reopened)
    elif unsettled.has_untold_stop(case, actions) or (
        loose_ends and (open_actions or not unsettled.may_be_decided_afresh(case, loose_ends, actions))
    ):
        unsettled.hand_over(case)
    elif not open_actions:
        stamp = _stamp(case, actions)
        if consult.is_pending(stamp):
            return
        if _stamp(case, case.actions()) != stamp:  # the agent has just answered, so `actions` is out of date
            advance.enqueue(id)
            return
        _decide_if_due(case, actions, afresh=bool(loose_ends))
        if consult.is_pending(stamp):
            return
    # A revision cannot stop what has been sent, so it stays undecided until that action ends.
    if not any(action.sends for action in open_actions):
        Case.objects.filter(id=id).update(decided_revision=case.revision)


def _decide_if_due(case: Case, actions: list[Action], *, afresh: bool) -> None:
    accepted = [it for it in actions if it.state != State.REFUSED and it.why != Why.RESOLUTION_STOPPED]
    # Pass over minor actions, so that an agent's note does not hide the refund that it withdrew.
    deciding = [action for action in accepted if action.escalation or action.fenced or action.money] or accepted
    last = deciding[-1] if deciding else None
    revised = case.decided_revision < case.revision
    if afresh:
        _decide(case)
    elif last is None or last.why == Why.WITHDRAWN:
        host_runs = Run.objects.filter(case_run__case=case, host__isnull=False)
        if case.decide and (revised or last is None):
            _decide(case)
        elif host_runs and all(run.state != RunState.OPEN for run in host_runs) and not _needed_nothing(case, actions):
            unsettled.hand_over(case, hold("undecided", "The agent's run closed with this case undecided."))
    elif case.decide and revised and (last.state != State.DONE or last.escalation or _is_new_problem(case)):
        _decide(case)


def _needed_nothing(case: Case, actions: list[Action]) -> bool:
    """Whether it is a ticket on which nothing was proposed, and whose last message got a reply that was cleared."""
    if actions or (runs.facts_of(case) or {}).get("exception"):
        return False
    turns = Event.objects.filter(stream__in=case.runs.values("run"), kind__in=("run.case", "run.message", drafts.KIND))
    last = turns.order_by("id").last()
    if last is None or last.kind != drafts.KIND or last.data["next"] != NextStep.PROCEED:
        return False
    # A message may also come in a revision of the case, which is in no run's stream.
    messages = later_messages.received(RelatedActions(Run.objects.get(id=last.stream)))
    return all(message.position < last.id for message in messages)


def _decide(case: Case) -> None:
    run = runs.open_for(case)
    runs.read_all(run)
    history, policy = history_of(run), policies.current(run.workspace)
    try:
        ruling = by_rule(history, policy)
    except Exception as error:  # a retry would break on the same facts
        runs.escalate(run, could_not_run("rule", error))
        return
    if isinstance(ruling, Proposal):
        runs.submit(run, ruling)
    elif proposer_for(case, case.revision) is None:
        runs.escalate(run, hold("no_rule", f"{ruling} No model is set."))
    else:
        # The agent gets a run of its own, or the rules' reads would pass for ones that it had made.
        close(run=run, actor=gate(run.workspace))
        consult.enqueue(_stamp(case, case.actions()))


def by_rule(history: RunHistory, policy: Policy) -> Proposal | str:
    """What a rule proposes, or why none does. A rule that lacks a fact escalates: no model could know better."""
    facts = Facts(history)
    if (rule := rules.rule_for(facts)) is None:
        return "No rule covers this exception."
    name, finding = rules.NAMES[rule], rule(facts, store_of(policy))
    if not finding.tool and not facts.gaps:
        return f"Rule {name} does not apply. {finding.why}"
    reads = [receipt for receipt in history.receipts if receipt.tool in ("get_order", "get_payments")]
    return Proposal(
        tool=finding.tool or "escalate",
        rationale=finding.why,
        evidence=tuple(receipt.id for receipt in reads if receipt.outcome == "ok"),
        decider=Decider(by=f"rule:{name}", version=rules.VERSION),
    )


@job("case.consult", queue=nudges.MODELS, lease=timedelta(minutes=1))
def consult(stamp: str) -> None:
    """Ask the agent. Its answer is dropped if the case has changed since the rules ran."""
    case = Case.objects.select_related("workspace").get(id=stamp.partition("/")[0])
    if _stamp(case, case.actions()) != stamp:
        advance.enqueue(case.id)
        return
    if proposer := proposer_for(case, case.revision):
        consult.extend(stamp, model_limits_of(policies.current(case.workspace)).timeout)
        run, attempt = consulting.attempt(case, proposer)
        answer = attempt.proposals or hold("model_unavailable", attempt.failure)
    else:
        run = runs.open_for(case)
        answer = hold("no_rule", "No rule decides this case, and the worker has no model set.")
    if not isinstance(answer, list):
        runs.read_all(run)  # for the person to see; a read may call out, so it comes before the lock
    _submit_unless_changed(case, stamp, run, answer)


@checks_outside_the_lock
def _submit_unless_changed(case: Case, stamp: str, run: Run, answer: list[Proposal] | Reason) -> None:
    with streams.writing(case.id):  # the lock that a revision takes
        case.refresh_from_db()
        if _stamp(case, case.actions()) != stamp:
            advance.enqueue(case.id)
            return
        if isinstance(answer, list):
            runs.submit(run, *answer)
        else:
            runs.escalate(run, answer)
        Case.objects.filter(id=case.id).update(decided_revision=case.revision)


def await_rules(case: Case) -> None:
    deadline = time.monotonic() + 30
    while advance.is_pending(case.id) and time.monotonic() < deadline:
        advance.run_now(case.id)
        with outside.waiting():  # a worker has it, and may be in a slow read
            time.sleep(0.02)


def await_decision(case: Case, *, head_start: timedelta = timedelta()) -> None:
    """Wait for the rules and the agent. If no worker has begun after `head_start`, do the work here."""
    began = time.monotonic()
    # Room for a worker to die at the last moment, and for another attempt after its lease.
    patience = 2 * (model_limits_of(policies.current(case.workspace)).timeout + consult.lease)
    while (waited := timedelta(seconds=time.monotonic() - began)) < patience:
        await_rules(case)
        case.refresh_from_db()
        if consult.is_pending(stamp := _stamp(case, case.actions())):
            if waited >= head_start:
                consult.run_now(stamp)
            time.sleep(0.05)
        elif not advance.is_pending(case.id):
            return


def decided_by(latest: Action | None) -> str | None:
    """The rule or agent behind a case's latest action, which a person or the gate may have made in its place."""
    if latest is None:
        return None
    if latest.decided_by not in ("gate", "person"):
        return latest.decided_by
    earlier = Action.objects.filter(run=latest.run_id).exclude(decided_by__in=("gate", "person", ""))
    return earlier.order_by("-id").values_list("decided_by", flat=True).first()


def _was_revised_since(case: Case, run: Run) -> bool:
    opened = Event.objects.filter(stream=run.id, seq=0).values("id")
    return Event.objects.filter(stream=case.id, kind="case.revised", id__gt=opened).exists()


def _is_new_problem(case: Case) -> bool:
    """After an action is done, a revision that only reports its consequences needs no new decision."""
    since_decided = case.revisions()[max(case.decided_revision - 1, 0) :]
    *old, new = (payloads.read(event.entry["payloads"]["facts"]) or {} for event in since_decided)
    return not old or _problem(new) != _problem(old[0])


def _problem(facts: dict[str, Json]) -> object:
    """The exception, order and payments. Statuses are left out, since an action changes those."""
    named = Counter(
        (field_of(raw, "id", as_text), field_of(raw, "payment_ref", as_text), field_of(raw, "amount_minor", as_minor))
        for raw in (facts, facts.get("order"), *payments_in(facts))
        if isinstance(raw, dict)
    )
    return facts.get("exception"), named


def _stamp(case: Case, actions: Iterable[Action]) -> str:
    """The case's version. It changes with each revision and each new action, and when the case is erased."""
    accepted = sum(action.state != State.REFUSED for action in actions)
    return f"{case.id}/{case.revision if case.case_id else 'erased'}/{accepted}"
