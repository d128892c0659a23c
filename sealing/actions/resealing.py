"""Putting an unsent action before a person again, with something that its seal did not show.

The same proposal gets a new action and a new seal, so no agent starts over and no approval of the old seal counts.
"""

from collections.abc import Callable, Iterable, Iterator

from django.contrib.auth.models import User

from ledger import payloads
from ledger.models import Event
from ledger.queries import Query, integer
from ledger.streams import Stream
from sealing.actions import later_messages, memory, reservations, resolution_seals, seals, signatures, transitions
from sealing.actions.records import Record, approvals_of, record_of
from sealing.actions.related import RelatedActions, apart_from
from sealing.actions.unlocked import checks_outside_the_lock
from sealing.checks.access import UNTRUSTED
from sealing.checks.values import Reason, hold
from sealing.jobs.queue import job
from sealing.models import Action, Run
from sealing.runs import lifecycle
from sealing.states import State, Why
from sealing.workspaces import actors, policies
from sealing.workspaces.actors import GATE, Actor, Role

_USER = Query(lambda id: User.objects.filter(id=integer(id)))
# Ways to learn something that a person must see. Each is asked just before an action is amended or first sent, outside
# any transaction, so it may call out and may raise Unavailable.
inquiries: list[Callable[[Action, Record], Iterable[Reason]]] = []


def inquire(action: Action, record: Record) -> list[Reason]:
    return [reason for inquiry in inquiries for reason in inquiry(action, record)]


@checks_outside_the_lock
def add_message(*, run: Run, text: str, actor: Actor) -> None:
    """Add the customer's next turn. What waits in the run's family is resealed before this returns."""
    actor.require(Role.HOST)
    actor.require_inside(run)
    with lifecycle.locked(run) as stream:
        lifecycle.require_open(run)
        stream.append("run.message", actor=str(actor), subject=run.id, payloads={"text": payloads.salted(text)})
        if not policies.current(run.workspace).trust_task:
            lifecycle.add_labels(run, {UNTRUSTED})
        related = RelatedActions(run)
        unsent = related.rows({it.id for it in related.briefs if it.state in (State.WAITING, State.PERMITTED)})
        reservations.lock_reserved(unsent)
        for action in unsent:
            if action.run.root_id == run.root_id:
                show_messages(action)
            else:  # another run of the case, whose lock must not be taken after this one
                show_messages_soon.enqueue(action.id)


@checks_outside_the_lock
def show_messages(action: Action) -> Action:
    """Reseal an action if the customer has written since. Returns the action that now stands in its place."""
    with transitions.locked(action) as stream:
        unsent = action.state in (State.WAITING, State.PERMITTED)
        if unsent and (news := _unseen_messages(RelatedActions(action.run), action, record_of(action))):
            return reseal(stream, action, news)
    return action


@job("action.show_messages")
def show_messages_soon(action_id: str) -> None:
    show_messages(Action.objects.get(id=action_id))


def news_since_seal(action: Action, record: Record) -> list[Reason]:
    """The messages and decisions that have come since an action was sealed. The caller has locked the action."""
    related = RelatedActions(action.run)
    return [*_unseen_messages(related, action, record), *_unseen_decisions(related, action, record)]


def _unseen_messages(related: RelatedActions, action: Action, record: Record) -> list[Reason]:
    rule = policies.by_digest(record.policy.digest).tools[record.tool]
    closed = action.escalation and action.state != State.WAITING
    matters = memory.is_consequential(rule, record.checks) or record.checks.reasons or action.resolution_id
    if rule.gate_only or closed or not matters:
        return []
    if not (received := later_messages.received(related)):
        return []
    same_matter = related.on_the_same_matter(action, record.tool, rule, record.checks, related.predecessors(action))
    found = later_messages.holds(received, related, related.history, record.tool, action, same_matter)
    return found if any(set(new.data["events"]) - later_messages.shown_in(record.checks) for new in found) else []


def _unseen_decisions(related: RelatedActions, action: Action, record: Record) -> list[Reason]:
    rule = policies.by_digest(record.policy.digest).tools[record.tool]
    if action.escalation or rule.gate_only or not memory.is_consequential(rule, record.checks):
        return []
    replaced = related.predecessors(action)
    briefs = related.on_the_same_matter(action, record.tool, rule, record.checks, replaced)
    requesters = apart_from(action, reservations.requesters(action.workspace, action.id, record.checks))
    same_matter, same_object = related.memorable(briefs), memory.other_than(briefs, requesters)
    if action.reviewed_at:  # two approvals in one case do not call each other into question
        same_matter, same_object = (
            [other for other in each if not memory.is_only_approved(other)] for each in (same_matter, same_object)
        )
    recalled = memory.with_decisions(
        record.checks, related, same_matter=same_matter, same_object=same_object, replaced=replaced
    )
    new = recalled.reasons[len(record.checks.reasons) :]
    return [reason for reason in new if not _its_approver_made(reason.about, action)]


def _its_approver_made(decided_id: str, action: Action) -> bool:
    """Whether the person who last decided another action went on to approve this one."""
    events = list(Event.objects.filter(subject__in=(decided_id, action.id)).order_by("id"))
    decisions = [event for event in events if event.subject == decided_id and event.entry["actor"] != GATE]
    later = [event for event in events if decisions and event.id > decisions[-1].id and event.subject == action.id]
    return any(event.kind == "approval" and event.entry["actor"] == decisions[-1].entry["actor"] for event in later)


def lapsed_approvals(action: Action, record: Record) -> Iterator[Reason]:
    """An approval counts only while its giver may still review the run, and any signature on it still holds."""
    if action.escalation or not (action.reviewed_at or signatures.is_needed(record)):
        return
    given = approvals_of(action)
    for name in (approval["actor"] for approval in given):
        user = _USER.first(str(actors.user_id_of(name) or 0))
        if not (user and user.is_active and actors.person(user, action.workspace).may_review(action.run)):
            yield hold(Why.APPROVER_LEFT, "Someone who approved this is no longer a reviewer.", name)
    yield from signatures.void_signatures(action, record, given)


def reseal(stream: Stream, action: Action, reasons: list[Reason]) -> Action:
    """The caller has locked the action. Its copy waits for a person, unless today's checks refuse it."""
    RelatedActions(action.run)  # takes the case's lock, which comes before those of fences and tallies
    is_named = reasons[0].code in (Why.APPROVER_LEFT, Why.UNSIGNED, Why.NEW_THRESHOLD)
    why = Why(reasons[0].code) if is_named else Why.RESEALED
    if action.resolution_id:
        return resolution_seals.reseal(stream, action, why, reasons)
    copy, detail = seals.copy_of(action), transitions.detail_payload(reasons[0].detail)
    transitions.move(stream, action, State.SUPERSEDED, why=why, payloads=detail, superseded_by=copy.id)
    return seals.seal(stream, copy, record_of(action).proposal, actor=GATE, against=reasons, confirmed_as=action)
