"""Binding runs to a case, and proposing in the runs that the gate opens itself."""

from collections.abc import Iterator

from cases.models import Case, CaseRun
from cases.store.reads import FIELDS
from counterfoil.canonical import Json
from ledger import payloads
from ledger.queries import Query
from sealing.actions import proposals, resolutions
from sealing.actions.records import record_of
from sealing.actions.seals import OTHER_STEP
from sealing.checks.values import Decider, Proposal, Reason, Verdict, hold
from sealing.models import Action, Run
from sealing.refusals import Conflict, Malformed
from sealing.runs import lifecycle, receipts
from sealing.states import State
from sealing.workspaces import policies
from sealing.workspaces.actors import Actor, Role, gate

BY_THE_GATE = Decider(by="gate")
_CASE_OF = Query(lambda root: Case.objects.filter(runs__run=root))

_NO_RESOLUTION = "The agent proposed steps that cannot be carried out together."


def attach(*, run: Run, case: Case, actor: Actor) -> None:
    actor.require(Role.HOST)
    actor.require_inside(run)
    with lifecycle.locked(run) as stream:
        lifecycle.require_open(run)
        if run.parent_id is not None:
            raise Conflict("wrong_state", "A child has its parent's case.")
        link, created = CaseRun.objects.get_or_create(run=run, defaults={"case": case})
        if created:
            stream.append("run.case", actor=str(actor), subject=run.id, data={"case": case.id})
        elif link.case_id != case.id:
            raise Conflict("wrong_state", "The run already has a case.")


def case_of(run: Run) -> Case | None:
    return _CASE_OF.first(run.root_id)


def facts_of(case: Case | None) -> dict[str, Json] | None:
    """As they were last posted. None if there is no case, or it was erased."""
    return payloads.read(case.facts) if case else None


def open_for(case: Case) -> Run:
    require_takes_cases(actor := gate(case.workspace))
    run = lifecycle.open_run(opening=lifecycle.Opening(subject={"case_id": case.case_id}), actor=actor)
    attach(run=run, case=case, actor=actor)
    return run


def read_all(run: Run) -> None:
    receipts.read_each(run=run, tools=FIELDS, actor=gate(run.workspace))


def submit(run: Run, *steps: Proposal) -> None:
    """Propose an action, or several as a resolution, in the gate's own run. A refusal is followed by an escalation."""
    actor, first = gate(run.workspace), steps[0]
    if len(steps) == 1:
        reasons = list(_refusals(proposals.propose(run=run, proposal=first, actor=actor)))
    else:
        try:
            resolution = resolutions.propose(run=run, steps=steps, rationale=first.rationale, actor=actor)
            reasons = [reason for step in resolutions.steps_of(resolution) for reason in _refusals(step)]
        except Malformed as error:
            reasons = [hold("proposal_refused", f"The steps make no resolution: {error}", words=_NO_RESOLUTION)]
    if reasons:
        escalate(run, *reasons, decider=first.decider, missing=first.missing)


def _refusals(action: Action) -> Iterator[Reason]:
    """Nothing for a step that was refused only because another was."""
    found = record_of(action).checks.reasons if action.state == State.REFUSED else ()
    if own := [why for why in found if why.verdict == Verdict.REFUSE and why not in OTHER_STEP.values()]:
        lead = f"The checks refused {action.tool or 'a proposal'}:"
        words = " ".join([lead, *(why.words or why.detail for why in own)]) if any(why.words for why in own) else ""
        yield hold("proposal_refused", " ".join([lead, *(why.detail for why in own)]), action.id, words=words)


def escalate(
    run: Run, *reasons: Reason, decider: Decider = BY_THE_GATE, missing: tuple[str, ...] = (), tool: str = "escalate"
) -> Action:
    proposal = Proposal(tool=tool, decider=decider, holds=reasons, missing=missing)
    action = proposals.propose(run=run, proposal=proposal, actor=gate(run.workspace))
    if action.state == State.REFUSED:  # the policy may have changed since the run was opened
        require_takes_cases(gate(run.workspace))
    return action


def takes_cases(actor: Actor) -> bool:
    policy = policies.current(actor.workspace)
    return "escalate" in policy.tools_of(None) and policy.tools["escalate"].escalation


def require_takes_cases(actor: Actor) -> None:
    """A policy with no `escalate` would lose cases. A job retries until the policy has one."""
    if not takes_cases(actor):
        raise Conflict("no_store_policy", 'This workspace\'s policy takes no cases; give it `extends = "store"`.')
