"""A reviewer's change to a waiting action: a new action, checked afresh, that always holds."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from counterfoil.canonical import Json
from ledger import payloads
from ledger.models import Event
from ledger.streams import Stream
from sealing.actions import approvals, resealing, resolution_seals, seals, transitions
from sealing.actions.records import Record, record_of
from sealing.actions.related import RelatedActions
from sealing.actions.supplied import announce
from sealing.actions.unlocked import checks_outside_the_lock
from sealing.checks.values import Decider, Proposal, Read, Receipt, RunHistory, SuppliedFact, hold
from sealing.ids import new_id
from sealing.jobs.queue import job
from sealing.models import Action, Resolution
from sealing.refusals import Conflict, Unavailable
from sealing.runs import receipts
from sealing.runs.history import history_of
from sealing.states import OPEN, State, Why
from sealing.tools import tool_for
from sealing.workspaces import policies
from sealing.workspaces.actors import GATE, Actor, ledger_name

AMENDMENT_ENDED = "amendment_ended"


def amend(
    *,
    action: Action,
    seal: str,
    input: dict[str, Json],
    actor: Actor,
    tool: str | None = None,
    note: str = "",
    supplied: Sequence[SuppliedFact] = (),
    reads: Sequence[Read] = (),
    then: Sequence[Proposal] = (),
) -> Action:
    """Return the new action. If the checks refuse it, the old one goes on waiting.

    `reads` are made first. With `then`, the new action is the first step of a resolution, and those are the rest.
    """
    with approvals.reviewing(action, seal, actor):
        tool, record = tool or action.tool, record_of(action)
    if then and action.step is not None:
        raise Conflict("wrong_state", "A step of a plan can become only one action.")
    news = []
    with suppress(Unavailable):  # the inquiries are made again before it is sent
        # This comes before the fresh reads, whose receipts would make any news look as if it had been seen.
        news = resealing.inquire(action, record)
    read_afresh(action, tool, actor, reads)
    by_a_person = {"rationale": note, "decider": Decider(by="person"), "amends": action.id}
    first = Proposal(tool=tool, input=input, supplied=(*record.proposal.supplied, *supplied))
    owner: Json = {"workspace": action.workspace, "run": action.run, "proposer_id": action.proposer_id}
    drafts = [
        seals.Draft(
            Action(id=new_id("act"), amender_id=actor.user_id, **owner), step.model_copy(update=by_a_person), news
        )
        for step in (first, *then)
    ]
    drafts[0].replacing, amendment = action, drafts[0].action

    def lock_and_seal() -> Action:
        with approvals.reviewing(action, seal, actor) as stream:
            owner.update(workspace=action.workspace, run=action.run)  # as they were read under the lock
            for new in (draft.action for draft in drafts):
                new.workspace, new.run, new.step = action.workspace, action.run, action.step
            if then:
                steps = [seals.fingerprint(action.workspace, draft.proposal) for draft in drafts]
                whole = Resolution(id=(id := new_id("rsl")), origin=id, **owner)
                whole.fingerprint = action.workspace.fingerprint(steps)
                resolution_seals.seal(stream, whole, drafts, actor=str(actor))
            else:
                seals.check(drafts)
                seals.store(stream, drafts, actor=str(actor))
            if amendment.state != State.REFUSED:
                announce(stream, amendment, supplied)
            return amendment

    return seals.judging_first(drafts, lock_and_seal)


def read_afresh(action: Action, tool: str, actor: Actor, more: Iterable[Read] = ()) -> None:
    """Make the reads that the new tool needs. The amended action may be weeks old, or may have made no read."""
    rule = policies.current(action.workspace).tools.get(tool)
    _read(action, [*(Read(tool=name) for name in (rule.read_first if rule else ())), *more], tool, str(actor))


def manual_review_behind(action: Action) -> Action | None:
    """The escalation that a reviewer turned into this action, however often it was amended or resealed since."""
    while action.amender_id and payloads.read(action.seal) and (amends := record_of(action).proposal.amends):
        action = Action.objects.select_related("run", "workspace").get(id=amends)
        if action.escalation:
            return action
    return None


def returns_to_review(action: Action) -> bool:
    """Rejecting an amendment, or letting it expire, does not decide the manual review that it came from."""
    # A resolution that expires stops, and so reaches a person in its own way.
    ended = action.why == Why.REJECTED or (action.why == Why.EXPIRED and not action.resolution_id)
    return ended and not action.escalation and manual_review_behind(action) is not None


def was_taken_back(action: Action) -> bool:
    """Whether a reviewer rejected their own amendment. Nobody has then said no to what was first proposed."""
    if action.why != Why.REJECTED or action.amender_id is None or action.escalation:
        return False
    return Event.objects.get(subject=action.id, kind="action.rejected").entry["actor"] == ledger_name(action.amender_id)


def follow_action(stream: Stream, action: Action, previous: State | None) -> None:
    if returns_to_review(action):
        hand_back.enqueue(action.id)


@job("action.hand_back")
def hand_back(action_id: str) -> None:
    """Seal the manual review again, on today's facts, unless something newer already stands in its place."""
    ended = Action.objects.select_related("run", "workspace").get(id=action_id)
    if (review := manual_review_behind(ended)) is None:
        return
    record = record_of(review)
    rested_on = (read for read in history_of(ended.run).receipts if read.id in record.checks.reread)
    _read(ended, [Read(tool=read.tool, arguments=read.arguments) for read in rested_on], review.tool, GATE)
    _seal_again(review, record, ended)


@checks_outside_the_lock
def _seal_again(review: Action, record: Record, ended: Action) -> None:
    with transitions.locked(ended) as stream:
        related = RelatedActions(ended.run).actions
        if any(it.state == State.QUARANTINED and it.run.root_id == ended.run.root_id for it in related):
            raise Unavailable("its run takes no action until a quarantine is settled")
        since = _made_after_its_end(ended, related)
        taken_up = any(other.state in OPEN and (other.escalation or other.money or other.fenced) for other in since)
        if taken_up or any(other.fingerprint == review.fingerprint for other in since) or not payloads.read(ended.seal):
            return
        how = "was rejected" if ended.state == State.REJECTED else "expired"
        reason = hold(AMENDMENT_ENDED, f"A reviewer turned this into an action, which {how}.", ended.id)
        # Today's policy may refuse it as it was. The gate then escalates in its own name, with a tool that is left.
        tools = [name for name, rule in policies.current(ended.workspace).tools.items() if rule.escalation]
        own = [Proposal(tool=name, holds=(reason,), decider=Decider(by="gate")) for name in tools]
        for proposal in (record.proposal, *own):
            against = [] if reason in proposal.holds else [reason]
            copy = seals.copy_of(review)
            copy.workspace, copy.run = ended.workspace, ended.run  # as they were read under the lock
            copy.step = None  # a plan that it was a step of has stopped
            if seals.seal(stream, copy, proposal, actor=GATE, against=against).state != State.REFUSED:
                return


def _made_after_its_end(ended: Action, related: Iterable[Action]) -> list[Action]:
    """What was made while it still waited is about something else, and tells nobody that it has ended."""
    later = [it for it in related if it.id > ended.id and it.state != State.REFUSED]
    end = Event.objects.filter(subject=ended.id, kind=f"action.{ended.state}").latest("id")
    before = Event.objects.filter(subject__in=[it.id for it in later], id__lt=end.id)
    older = set(before.values_list("subject", flat=True))
    return [it for it in later if it.id not in older]


def _read(action: Action, reads: Iterable[Read], for_tool: str, actor: str) -> None:
    """A read that shows nothing new is not stored, so a refused try leaves the evidence as it was."""
    policy, history = policies.current(action.workspace), history_of(action.run)
    needs = policy.tools[for_tool].needs.values() if for_tool in policy.tools else ()
    perishable = {need.tool for need in needs if need.max_age is not None}
    for read in reads:
        if read.tool not in policy.tools_of(None) or policy.tools[read.tool].risk != "read":
            continue
        reader, asked = tool_for(policy, read.tool), Proposal(tool=read.tool, input=read.arguments)
        binding = reader.bind(asked, receipts.scope_of(action.run), action.updated_at)
        if reader.has_executor and not binding.reasons:
            receipt = receipts.fetch(action.run, reader, binding.input)
            if read.tool in perishable or not _is_known(receipt, history):
                receipts.store(action.run, reader, receipt, actor=actor)


def _is_known(new: Receipt, history: RunHistory) -> bool:
    """A receipt from before an effect does not count, since the checks add that effect to what it shows."""
    same = (old for old in reversed(history.receipts) if (old.tool, old.arguments) == (new.tool, new.arguments))
    if (old := next(same, None)) is None or any(past.sent_at and past.sent_at > old.at for past in history.actions):
        return False
    return all(getattr(old, name) == getattr(new, name) for name in ("outcome", "output", "partial", "reported"))
