"""Deciding a case: by a rule if one matches, else by the agent, else by a person."""

import time
from datetime import timedelta

from cases import rules, runs
from cases.facts import Facts
from cases.models import Case
from cases.store import store_of
from ledger import payloads
from ledger.models import Event
from sealing import policies
from sealing.checks.values import Decider, Proposal, hold
from sealing.jobs import job
from sealing.models import Action, Run
from sealing.recheck import void_if_changed
from sealing.states import OPEN, RunState, State
from sealing.traces import trace_of

# Facts that keep moving are themselves something for a person to look at.
MAX_VOIDS = 3


@job("case.attend")
def attend(id: str) -> None:
    """Do whatever a case needs next. It looks only at how things stand, so it is safe to run at any time."""
    case = Case.objects.select_related("workspace").get(id=id)
    for action in case.actions().filter(state__in=(State.WAITING, State.PERMITTED)):
        void_if_changed(action)
    actions = [action for action in case.actions() if action.state != State.REFUSED]
    if not any(action.state in OPEN for action in actions):
        _move_on(case, actions)
    Case.objects.filter(id=id).update(decided_revision=case.revision)


def await_rules(case: Case, *, patience: timedelta = timedelta(seconds=30)) -> None:
    """Return once the rules have had their turn, even if another process took it."""
    deadline = time.monotonic() + patience.total_seconds()
    while attend.is_pending(case.id) and time.monotonic() < deadline:
        attend.run_now(case.id)
        time.sleep(0.02)


def decided_by(latest: Action | None) -> str | None:
    """The rule or agent behind a case's latest action, which a person or the gate may have made in its place."""
    if latest is None:
        return None
    if latest.decided_by not in ("gate", "person"):
        return latest.decided_by
    earlier = Action.objects.filter(run=latest.run_id).exclude(decided_by__in=("gate", "person", ""))
    return earlier.order_by("-id").values_list("decided_by", flat=True).first()


def _move_on(case: Case, actions: list[Action]) -> None:
    last = actions[-1] if actions else None
    revised = case.decided_revision < case.revision
    if last is None or last.why == "withdrawn":
        if case.decide and revised:
            _decide(case)
        elif (tried := Run.objects.filter(case_run__case=case)) and all(
            run.state != RunState.OPEN for run in tried if run.host_id
        ):
            runs.hand_to_a_person(case, hold("undecided", "The agent's run closed with this case undecided."))
    elif last.state == State.VOID:
        _after_void(case, last, sum(each.state == State.VOID and not each.escalation for each in actions))
    elif case.decide and revised and (last.state != State.DONE or last.escalation or _is_new_problem(case)):
        _decide(case)


def _after_void(case: Case, last: Action, voids: int) -> None:
    if last.why == "evidence_requested":
        reason = hold(last.why, f"A reviewer asked for evidence: {payloads.read(last.note)}", last.id)
        runs.hand_to_a_person(case, reason, tool="hold_for_evidence")
    elif case.decide and voids < MAX_VOIDS and last.why != "already_done":
        _decide(case)
    else:
        detail = (payloads.read(last.detail) or {}).get("detail", "")
        often = f" That makes {voids} for this case." if voids >= MAX_VOIDS else ""
        runs.hand_to_a_person(case, hold("voided", f"{last.tool} was voided. {detail}{often}", last.id))


def _is_new_problem(case: Case) -> bool:
    """After an action is done, a revision that only reports its consequences needs no new decision."""
    revisions = Event.objects.filter(stream=case.id, kind__in=("case.opened", "case.revised")).order_by("-seq")[:2]
    new, *old = (payloads.read(event.entry["payloads"]["facts"]) or {} for event in revisions)
    return not old or any(_problem(new) != _problem(each) for each in old)


def _problem(facts: dict[str, object]) -> object:
    payments = facts.get("payments")
    return facts.get("exception"), len(payments) if isinstance(payments, list) else None


def _decide(case: Case) -> None:
    run = runs.open_for(case)
    runs.read_all(run)
    trace = trace_of(run)
    facts = Facts(trace)
    unmatched = "No rule covers this exception."
    if found := rules.rule_for(facts):
        name, rule = found
        finding = rule(facts, store_of(policies.current(run.workspace)))
        decider = Decider(by=f"rule:{name}", version=rules.VERSION)
        if finding.tool or facts.gaps:
            cited = tuple(
                it.id for it in trace.receipts if it.outcome == "ok" and it.tool in ("get_order", "get_payments")
            )
            tool = finding.tool or "escalate"
            runs.submit(run, Proposal(tool=tool, rationale=finding.why, evidence=cited, decider=decider))
            return
        unmatched = f"Rule {name} does not apply. {finding.why}"
    runs.escalate(run, hold("no_rule", f"{unmatched} No model is set."))
