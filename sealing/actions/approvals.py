"""Approving, rejecting or sending back an action. Each is one person's verdict on one seal."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from django.contrib.auth.models import User
from django.utils import timezone

from ledger import payloads
from ledger.models import Event, Payload
from ledger.streams import Stream
from sealing.actions import reservations, transitions
from sealing.actions.records import Record, record_of
from sealing.checks.budgets import TWO_PEOPLE
from sealing.checks.judge import is_unchecked
from sealing.checks.numbers import read_number
from sealing.models import Action
from sealing.policy import Review
from sealing.refusals import Conflict, Forbidden, Malformed
from sealing.states import State, Why
from sealing.workspaces import policies
from sealing.workspaces.actors import Actor

# Higher apps' rules on who may decide an action. Each may raise `Forbidden`.
decision_guards: list[Callable[[Action, Actor], None]] = []


def approve(*, action: Action, seal: str, actor: Actor, note: str = "") -> Action:
    """Add one approval. The last one reserves the balance and permits the action, or voids it if too little is left."""
    with reviewing(action, seal, actor) as stream:
        record, policy = record_of(action), policies.current(action.workspace)
        require_may_approve(action, record, policy.review, actor)
        if action.escalation and not note.strip():
            raise Malformed("Say how this was settled: approving an escalation closes it.", "note_required")
        needed = approvals_needed(record)
        approved_by = approvers(action) if needed > 1 else []
        if str(actor) in approved_by:
            raise Conflict("already_approved", "You have approved this; it waits for a second person.")
        if note:
            transitions.update(stream, action, "approval", actor=str(actor), data={"seal": seal}, payloads=_note(note))
        else:  # no column changes, so the row needs no UPDATE
            stream.append("approval", actor=str(actor), subject=action.id, data={"seal": seal})
        if len(approved_by) + 1 < needed:
            return action
        balances = reservations.balances(record.checks.draws)
        if shortfall := reservations.reserve(action.workspace, action.id, balances):
            transitions.move(
                stream, action, State.VOID, why=shortfall.code, payloads=transitions.detail_payload(shortfall.detail)
            )
            return action
        now = timezone.now()
        permit = transitions.permit_columns(policy.limits, handed_out=action.handed_out, now=now)
        transitions.move(stream, action, State.PERMITTED, actor=str(actor), reviewed_at=now, **permit)
    return action


def reject(*, action: Action, seal: str, note: str, actor: Actor) -> Action:
    return _decline(action, seal, note, actor, State.REJECTED, Why.REJECTED)


def ask_for_evidence(*, action: Action, seal: str, note: str, actor: Actor) -> Action:
    """Send it back. Unlike a rejection, this does not count against the same input when it comes again."""
    return _decline(action, seal, note, actor, State.VOID, Why.EVIDENCE_REQUESTED)


def approvals_needed(record: Record) -> int:
    return 2 if any(reason.code == TWO_PEOPLE for reason in record.checks.reasons) else 1


def approvers(action: Action) -> list[str]:
    return [event.entry["actor"] for event in Event.objects.filter(subject=action.id, kind="approval").order_by("seq")]


def reviewer_names(action_ids: Iterable[str]) -> dict[str, list[str]]:
    """By action, the logins of those who approved it or, if it was rejected, of whoever rejected it."""
    events = Event.objects.filter(subject__in=list(action_ids), kind__in=("approval", "action.rejected"))
    found: dict[str, list[int]] = {}
    for event in events.order_by("seq"):
        earlier = found.get(event.subject, []) if event.kind == "approval" else []
        found[event.subject] = [*earlier, int(event.entry["actor"].removeprefix("user:"))]
    users = User.objects.in_bulk({id for ids in found.values() for id in ids})
    return {action_id: [users[id].username for id in ids] for action_id, ids in found.items()}


@contextmanager
def reviewing(action: Action, seal: str, actor: Actor) -> Iterator[Stream]:
    """Lock an action for a reviewer, provided that it still waits and that they were shown this very seal."""
    require_reviewer(action, actor)
    transitions.expire_if_overdue(action)
    with transitions.locked(action) as stream:
        if action.seal and seal != action.seal:
            raise Conflict("seal_mismatch", "That is not this action's seal. Look at it again.")
        if action.state != State.WAITING:
            raise Conflict("wrong_state", f"The action is {action.state}.")
        yield stream


def require_reviewer(action: Action, actor: Actor) -> None:
    if actor.user_id is None or not actor.may_review(action.run):
        raise Forbidden("wrong_role", "This needs the role reviewer.")
    for guard in decision_guards:
        guard(action, actor)


def require_may_approve(action: Action, record: Record, review: Review, actor: Actor) -> None:
    if is_unchecked(record.checks) and not action.escalation:
        raise Conflict("check_error", "No check could run on this input, so it cannot be sent. Reject or amend it.")
    own_lowering = review.self_lowering and actor.user_id == action.amender_id and _only_lowers(action, record, actor)
    if actor.user_id == action.proposer_id or (actor.user_id == action.amender_id and not own_lowering):
        raise Forbidden("self_approval", "Nobody approves what they proposed or amended.")
    if review.second_factor and not actor.second_factor:
        raise Forbidden("second_factor_required", "This workspace approves only from a login with a second factor.")
    limit = review.limits.get(actor.name) or review.limits.get("default")
    if limit and limit.tools is not None and record.tool not in limit.tools:
        raise Forbidden("above_limit", f"The policy does not let you approve {record.tool}.")
    money = record.checks.money
    if limit and limit.up_to is not None and money and money.amount_minor > limit.up_to.get(money.currency, 0):
        raise Forbidden("above_limit", f"{money} is more than the policy lets you approve.")


def _only_lowers(action: Action, record: Record, actor: Actor) -> bool:
    """Whether an amendment differs from what someone else proposed only by a lower amount."""
    amended = Action.objects.get(id=record.proposal.amends or "")
    old = record_of(amended)
    before, after = old.checks.money, record.checks.money
    if before is None or after is None or old.tool != record.tool or after.amount_minor >= before.amount_minor:
        return False
    changed = [
        (old.input.get(key), record.input.get(key))
        for key in old.input.keys() | record.input.keys()
        if old.input.get(key) != record.input.get(key)
    ]
    # Without this, a reviewer could make up a refund by one amendment, lower it by another, and then approve it.
    began_with_another = amended.amender_id != actor.user_id or _only_lowers(amended, old, actor)
    as_numbers = [tuple(map(read_number, pair)) for pair in changed]
    is_amount = as_numbers in ([(before.amount_minor, after.amount_minor)], [(before.major, after.major)])
    return is_amount and before.currency == after.currency and began_with_another


def _decline(action: Action, seal: str, note: str, actor: Actor, to: State, why: Why) -> Action:
    with reviewing(action, seal, actor) as stream:
        if not note.strip():
            raise Malformed("Give a reason: the agent receives it.", "note_required")
        transitions.move(
            stream,
            action,
            to,
            actor=str(actor),
            why=why,
            data={"seal": seal},
            payloads=_note(note),
            reviewed_at=timezone.now(),
        )
    return action


def _note(note: str) -> dict[str, Payload]:
    return {"note": payloads.salted(note)} if note else {}
