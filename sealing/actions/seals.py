"""Checking a proposal against the policy and the database, and sealing the result, whatever it is."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ledger import payloads
from ledger.models import Event, Payload
from ledger.queries import Query
from ledger.streams import Stream
from sealing.actions import (
    fences,
    later_messages,
    memory,
    records,
    reservations,
    transitions,
    unlocked,
    unreviewed_values,
)
from sealing.actions.judging import Question, Step
from sealing.actions.related import RelatedActions, apart_from, is_resealed
from sealing.actions.unlocked import Sealed
from sealing.checks.values import (
    NEEDS_CONFIRMATION,
    Judgement,
    Proposal,
    Reason,
    RunHistory,
    Verdict,
    refuse,
    routine_hold,
    verdict_of,
)
from sealing.ids import new_id
from sealing.models import Action, Fence, Workspace
from sealing.policy import Policy
from sealing.states import State, Why
from sealing.tools import tool_for
from sealing.workspaces import policies
from sealing.workspaces.actors import GATE

CONFIRMATION = "confirmation"  # the kind of the event that records the customer's yes
OTHER_STEP = {
    Verdict.HOLD: routine_hold("other_step", "Another step of its resolution waits, so this one does too."),
    Verdict.REFUSE: refuse("other_step", "Another step of its resolution was refused."),
}
_LAST_REJECTED = Query(
    lambda substance: Action.objects.filter(substance=substance, state=State.REJECTED).order_by("-updated_at")[:1]
)
_FIRST_STATE = {Verdict.CLEAR: State.PERMITTED, Verdict.HOLD: State.WAITING, Verdict.REFUSE: State.REFUSED}


def fingerprint(workspace: Workspace, proposal: Proposal) -> str:
    return workspace.fingerprint([proposal.tool, proposal.input])


def copy_of(action: Action) -> Action:
    """A new, unsealed action to take this one's place."""
    copy = Action(id=new_id("act"), workspace=action.workspace, run=action.run, step=action.step)
    copy.proposer_id, copy.amender_id, copy.repeat_of = action.proposer_id, action.amender_id, action.repeat_of
    return copy


@dataclass
class Draft:
    """An action on its way to being sealed."""

    action: Action
    proposal: Proposal
    against: Sequence[Reason] = ()  # reasons that the caller has already found
    replacing: Action | None = None  # the waiting action that this one amends
    confirmed_as: Action | None = None  # an earlier copy, whose customer's yes may still stand
    id_is_provisional: bool = False  # nothing names it yet; `judging_first` sets this on a group's first draft
    # What `check` adds.
    replaced: list[Action] = field(init=False)
    history: RunHistory = field(init=False)
    checks: Judgement = field(init=False)
    made_up: set[str] = field(init=False)
    substance: str = field(init=False)
    record: records.Record = field(init=False)
    payload: Payload = field(init=False)  # the record's bytes, whose salted digest is the seal

    def add(self, reasons: Iterable[Reason]) -> None:
        self.checks = self.checks.with_reasons(reasons)


def seal(
    stream: Stream,
    action: Action,
    proposal: Proposal,
    *,
    actor: str,
    against: Sequence[Reason] = (),
    confirmed_as: Action | None = None,
) -> Action:
    """Seal an action under a lock that is held for other work too. The caller has locked the run, and so its family."""
    drafts = [Draft(action, proposal, against, confirmed_as=confirmed_as)]
    check(drafts)
    store(stream, drafts, actor=actor)
    return action


def judging_first(drafts: list[Draft], lock_and_seal: Callable[[], Sealed]) -> Sealed:
    """Run the checks, and then a transaction that seals these drafts."""
    first = drafts[0]
    first.id_is_provisional = first.action._state.adding
    steps = [Step(draft.action.id, draft.proposal) for draft in drafts]
    return unlocked.run(lock_and_seal, lambda: Question(first.action.run, steps))


def check(drafts: list[Draft], *, sent: Sequence[Action] = (), related: RelatedActions | None = None) -> Verdict:
    """Check one action, or a resolution's steps, which all get the same verdict. `sent` are its earlier steps.

    This takes the fences and, if the verdict is clear, the reservations, so `store` must follow in the transaction.
    """
    run = drafts[0].action.run
    policy, related = policies.current(run.workspace), related or RelatedActions(run)
    now = _judge(drafts, related, sent)
    for index, draft in enumerate(drafts):
        _refuse_by_others(draft, related, policy, now, before=drafts[:index])
    if _verdict(drafts) != Verdict.REFUSE and _acquire_fences(run.workspace, drafts):
        for draft in drafts:
            _recall(draft, related, policy)
    if _verdict(drafts) == Verdict.CLEAR:
        _reserve(run.workspace, drafts, now)
    verdict = _verdict(drafts)
    for draft in drafts:
        if draft.checks.verdict != verdict:
            draft.add([OTHER_STEP[verdict]])
        draft.record = records.compose(
            action_id=draft.action.id,
            workspace=run.workspace,
            policy=policy,
            history=draft.history,
            proposal=draft.proposal,
            checks=draft.checks,
            now=now,
        )
        draft.payload = payloads.salted(records.dump(draft.record))
    return verdict


def store(stream: Stream, drafts: list[Draft], *, actor: str) -> None:
    workspace = drafts[0].action.run.workspace
    policy, verdict = policies.current(workspace), _verdict(drafts)
    customer_only = verdict == Verdict.HOLD and not any(needs_a_reviewer(draft.checks) for draft in drafts)
    for draft in drafts:
        action, replacing = draft.action, draft.replacing
        if verdict == Verdict.CLEAR or customer_only:
            unreviewed_values.remember(workspace, draft.made_up)
        if replacing is not None and verdict != Verdict.REFUSE:
            transitions.move(stream, replacing, State.SUPERSEDED, actor=actor, why=Why.AMENDED, superseded_by=action.id)
        columns = _columns(workspace, policy, draft) | ({"customer_only": True} if customer_only else {})
        asks = verdict == Verdict.HOLD and any(reason.code == NEEDS_CONFIRMATION for reason in draft.checks.reasons)
        stands = asks and draft.confirmed_as is not None and _yes_stands(draft, draft.confirmed_as)
        _write(stream, draft, actor, columns | ({"unconfirmed": True} if asks and not stands else {}))
        if stands:
            data = {"seal": action.seal, "given_to": str(draft.confirmed_as)}
            stream.append(CONFIRMATION, actor=GATE, subject=action.id, data=data)


def needs_a_reviewer(checks: Judgement) -> bool:
    return any(reason.code not in (NEEDS_CONFIRMATION, OTHER_STEP[Verdict.HOLD].code) for reason in checks.reasons)


def _verdict(drafts: list[Draft]) -> Verdict:
    return verdict_of(reason for draft in drafts for reason in draft.checks.reasons)


def _judge(drafts: list[Draft], related: RelatedActions, sent: Sequence[Action]) -> datetime:
    """Give each draft the result of the pure checks, and return the time that they judged by."""
    first = drafts[0]
    # Ids give the order of sealing. Steps were judged under theirs, so they keep them unless a later one is in use.
    latest = max((other.id for other in related.briefs), default="")
    if first.id_is_provisional and (len(drafts) == 1 or latest > first.action.id):
        for draft in drafts:
            draft.action.id = new_id("act")
    if first.action._state.adding and latest > first.action.id:
        unlocked.start_over_if_repeated(first.action.id)
    for draft in drafts:
        draft.replaced = related.predecessors(draft.action, draft.replacing)
    steps = [Step(draft.action.id, draft.proposal, _kept_labels(related, draft.replaced)) for draft in drafts]
    judged = unlocked.judged(Question(related.run, steps, list(related.records(sent))))
    for draft, found in zip(drafts, judged.findings, strict=True):
        draft.history, draft.made_up = found.history, found.made_up
        draft.checks = found.checks.with_reasons(draft.against)
    related.history = first.history
    return judged.now


def _kept_labels(related: RelatedActions, replaced: list[Action]) -> frozenset[str] | None:
    """A resealed action keeps its labels: its input is the same, so nothing read since can have gone into it."""
    originals = related.records(replaced[:1] if is_resealed(replaced) else [])
    return next((frozenset(original.labels) for _, original in originals), None)


def _refuse_by_others(
    draft: Draft, related: RelatedActions, policy: Policy, now: datetime, *, before: list[Draft]
) -> None:
    """The checks that can refuse and need the database."""
    action, proposal, workspace = draft.action, draft.proposal, related.run.workspace
    draft.add(related.conflicts(action, fingerprint(workspace, proposal), draft.replaced))
    if any((step.proposal.tool, step.proposal.input) == (proposal.tool, proposal.input) for step in before):
        draft.add([refuse("fenced", "An earlier step is the very same. Propose it once.")])
    checks = draft.checks
    input = policy.tools[proposal.tool].comparable(checks.input) if checks.money else checks.input
    draft.substance = workspace.fingerprint([proposal.tool, input, checks.facts, draft.history.subject])
    draft.add(_rejected_before(policy, proposal, draft.substance, now))
    if draft.checks.verdict != Verdict.REFUSE:
        drawn = (draw for step in before for draw in step.checks.draws)
        draft.add(reservations.exceeded(workspace, reservations.balances(checks.draws), after=drawn))


def _write(stream: Stream, draft: Draft, actor: str, columns: dict[str, Any]) -> None:
    action, state, record = draft.action, _FIRST_STATE[draft.checks.verdict], {"record": draft.payload}
    data = {"reasons": sorted({reason.code for reason in draft.checks.reasons})}
    if action.state == State.PLANNED:
        transitions.move(stream, action, state, actor=actor, data=data, payloads=record, **columns)
    else:
        for name, value in (columns | {"state": state}).items():
            setattr(action, name, value)
        transitions.insert(stream, action, actor=actor, data=data, payloads=record)


def _yes_stands(draft: Draft, earlier: Action) -> bool:
    """The customer need not be asked again about the very same input, unless they have written since."""
    yes = Event.objects.filter(subject=earlier.id, kind=CONFIRMATION).first()
    if yes is None:
        return False
    was, now = records.record_of(earlier).checks, draft.checks
    messages = later_messages.received(RelatedActions(earlier.run))
    written = any(message.position > yes.id for message in messages) or later_messages.is_news(draft.against)
    return (was.input, was.money) == (now.input, now.money) and not written


def _rejected_before(policy: Policy, proposal: Proposal, substance: str, now: datetime) -> list[Reason]:
    rule = policy.tools.get(proposal.tool)
    if rule is None or rule.escalation or proposal.amends:
        return []
    since = now - policy.limits.remember_rejections
    return [
        refuse("rejected_before", f"A person rejected this as {last.id}, and the facts are the same.", last.id)
        for last in _LAST_REJECTED.all(substance)
        if last.updated_at >= since
    ]


def _acquire_fences(workspace: Workspace, drafts: list[Draft]) -> bool:
    fenced = [draft for draft in drafts if draft.checks.fences]
    wanted = {draft.action.id: fences.keys(workspace, draft.checks.fences) for draft in fenced}
    if fenced and (rival := fences.acquire(wanted, replacing=drafts[0].replacing)):
        for draft in fenced:
            draft.add([rival])
        return False
    return True


def _recall(draft: Draft, related: RelatedActions, policy: Policy) -> None:
    """Add the holds that come from the past of its fences and of its case."""
    action, tool = draft.action, draft.proposal.tool
    holders = fences.ever_held_by(fences.keys(related.run.workspace, draft.checks.fences))
    holders = apart_from(action, holders, but=draft.replaced)
    draft.add(fences.holds_for_earlier(holders))
    if not (rule := policy.tools[tool]).gate_only:
        draft.checks = memory.recall(draft.checks, related, action, tool, rule, draft.history, draft.replaced, holders)


def _reserve(workspace: Workspace, drafts: list[Draft], now: datetime) -> None:
    """What runs alone reserves its balances and budgets now. What waits reserves when it is let go."""
    by_id = {draft.action.id: draft for draft in drafts}
    if short := reservations.reserve_together(workspace, {id: by_id[id].checks.draws for id in by_id}, at=now):
        action_id, shortfall = short
        by_id[action_id].add([shortfall])
        if shortfall.verdict == Verdict.REFUSE:
            Fence.objects.filter(action__in=by_id).delete()


def _columns(workspace: Workspace, policy: Policy, draft: Draft) -> dict[str, Any]:
    """The copies of the record that lists and filters use, and the action's first deadline."""
    proposal, checks, now = draft.proposal, draft.checks, draft.record.sealed_at
    rule = policy.tools.get(proposal.tool)
    columns: dict[str, Any] = {
        "tool": proposal.tool if rule or proposal.tool in policy.forbidden else "",
        "seal": draft.payload.digest,
        "substance": draft.substance,
        "decided_by": proposal.decider.by,
        "fingerprint": fingerprint(workspace, proposal),
        "gap_count": len(checks.gaps),
        "escalation": bool(rule and rule.escalation),
        "handed_out": rule is not None and not tool_for(policy, proposal.tool).has_executor,
        "fenced": bool(checks.fences) and checks.verdict != Verdict.REFUSE,
        "customer": workspace.fingerprint(["customer", checks.customer]) if checks.customer else "",
    }
    if checks.money:
        columns |= dict(checks.money)
    if checks.verdict == Verdict.CLEAR and not draft.history.earlier_steps:  # a later step's permit begins in its turn
        columns |= transitions.permit_columns(policy.limits, handed_out=columns["handed_out"], now=now)
    elif checks.verdict == Verdict.HOLD and not columns["escalation"]:
        columns["expires_at"] = columns["due_at"] = now + policy.limits.wait
    return columns
