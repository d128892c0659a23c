"""Approving, rejecting or sending back an action. Each is one person's verdict on one seal."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from django.utils import timezone

from counterfoil.canonical import Json
from ledger import payloads
from ledger.models import Event, Payload
from ledger.streams import Stream
from sealing.actions import questions, reservations, signatures, supplied, thresholds, transitions
from sealing.actions.records import Record, approvals_of, record_of
from sealing.actions.unlocked import checks_outside_the_lock
from sealing.checks.budgets import TWO_PEOPLE
from sealing.checks.judge import is_unchecked
from sealing.checks.numbers import read_number
from sealing.checks.values import Draw, Reason, Verdict
from sealing.models import Action
from sealing.money import totals
from sealing.policy import Review
from sealing.refusals import Conflict, Forbidden, Malformed
from sealing.states import State, Why
from sealing.tools import tool_for
from sealing.workspaces import policies
from sealing.workspaces.actors import Actor, logins

# Higher apps' rules on who may decide an action. Each may raise `Forbidden`.
decision_guards: list[Callable[[Action, Actor], None]] = []


@checks_outside_the_lock
def approve(*, action: Action, seal: str, actor: Actor, note: str = "", passkey: Json = None) -> Action:
    """Add one approval. The last one reserves the balance and permits the action, or voids it if too little is left.

    `passkey` is the browser's answer to `signatures.request`.
    """
    with reviewing(action, seal, actor) as stream:
        sealed = {action: record_of(action)}
        if not (outdated := thresholds.reseal_if_unmet(stream, sealed)):
            add_approval(stream, seal, sealed, actor, note, passkey)
    if outdated:
        raise outdated
    return action


def add_approval(
    stream: Stream, seal: str, sealed: dict[Action, Record], actor: Actor, note: str, passkey: Json
) -> None:
    """Approve one action, or the waiting steps of a resolution, which are locked."""
    first = next(iter(sealed))
    if passkey:  # its device checks who holds it, and a signature that does not hold is refused below
        actor = replace(actor, second_factor=True)
    require_may_approve_all(sealed, policies.current(first.workspace).review, actor)
    if first.escalation and not note.strip():
        raise Malformed("Say how this was settled: approving an escalation closes it.", "note_required")
    needed = approvals_needed(*sealed.values())
    approved_by = [approval["actor"] for approval in approvals_of(first)] if needed > 1 else []
    if first.reviewed_at:
        raise Conflict("already_approved", "This has been approved; it waits for the customer.")
    if str(actor) in approved_by:
        raise Conflict("already_approved", "You have approved this; it waits for a second person.")
    signature = signatures.accept(passkey, seal, sealed, actor)
    for action in sealed:
        data = {"seal": action.seal, **signature}
        if note:
            transitions.update(stream, action, "approval", actor=str(actor), data=data, payloads=note_payload(note))
        else:  # no column changes, so the row needs no UPDATE
            stream.append("approval", actor=str(actor), subject=action.id, data=data)
    if len(approved_by) + 1 < needed:
        return
    now = timezone.now()
    if any(action.unconfirmed for action in sealed):
        for action in sealed:
            transitions.update(stream, action, "action.approved", actor=str(actor), reviewed_at=now, customer_only=True)
    else:
        draws = {action: reservations.balances(record.checks.draws) for action, record in sealed.items()}
        permit(stream, draws, actor, reviewed_at=now)


def permit(
    stream: Stream, draws: Mapping[Action, Sequence[Draw]], actor: Actor, **columns: Any
) -> tuple[Action, Reason] | None:
    """Reserve for these waiting actions and permit them all, or permit none.

    If a balance is short, they are voided. If a budget is, they go on waiting, and this returns which one and why.
    """
    by_id, first = {action.id: action for action in draws}, next(iter(draws))
    if short := reservations.reserve_together(first.workspace, {action.id: draws[action] for action in draws}):
        action, shortfall = by_id[short[0]], short[1]
        if shortfall.verdict == Verdict.HOLD:
            return action, shortfall
        detail = transitions.detail_payload(shortfall.detail)
        transitions.move(stream, action, State.VOID, why=shortfall.code, payloads=detail)
        return None
    limits, now = policies.current(first.workspace).limits, columns.get("reviewed_at") or timezone.now()
    for action in draws:
        # A step's permit begins in its turn.
        times = (
            {} if action.resolution_id else transitions.permit_columns(limits, handed_out=action.handed_out, now=now)
        )
        transitions.move(stream, action, State.PERMITTED, actor=str(actor), **columns, **times)
    return None


def reject(*, action: Action, seal: str, note: str, actor: Actor) -> Action:
    return _decline(action, seal, note, actor, State.REJECTED, Why.REJECTED)


def ask_for_evidence(*, action: Action, seal: str, note: str, actor: Actor) -> Action:
    """Send it back. Unlike a rejection, this does not count against the same input when it comes again.

    An action with nothing to go back to, as in escrow, goes on waiting, and the host is asked.
    """
    if not can_be_sent_back(action):
        with reviewing(action, seal, actor) as stream:
            questions.put(stream, action, note=note, actor=actor)
        return action
    return _decline(action, seal, note, actor, State.VOID, Why.EVIDENCE_REQUESTED)


def can_be_sent_back(action: Action) -> bool:
    policy = policies.current(action.workspace)
    return action.tool not in policy.tools or tool_for(policy, action.tool).can_be_sent_back()


def approvals_needed(*records: Record) -> int:
    return 2 if any(reason.code == TWO_PEOPLE for record in records for reason in record.checks.reasons) else 1


def reviewer_names(action_ids: Iterable[str]) -> dict[str, list[str]]:
    """By action, the logins of those who approved it or, if it was rejected, of whoever rejected it."""
    events = Event.objects.filter(subject__in=list(action_ids), kind__in=("approval", "action.rejected"))
    found: dict[str, list[str]] = {}
    for event in events.order_by("seq"):
        earlier = found.get(event.subject, []) if event.kind == "approval" else []
        found[event.subject] = [*earlier, event.entry["actor"]]
    names = logins(person for people in found.values() for person in people)
    return {action_id: [names[person] for person in people] for action_id, people in found.items()}


@contextmanager
def reviewing(action: Action, seal: str, actor: Actor) -> Iterator[Stream]:
    """Lock an action for a reviewer, provided that it still waits and that they were shown this very seal."""
    require_reviewer(action, actor)
    with still_waiting(action, seal) as stream:
        yield stream


@contextmanager
def still_waiting(action: Action, seal: str) -> Iterator[Stream]:
    transitions.expire_if_overdue(action)
    with transitions.locked(action) as stream:
        if action.resolution_id:
            raise Conflict("wrong_state", f"The action is a step of {action.resolution_id}, which is decided whole.")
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
    require_may_approve_all({action: record}, review, actor)


def require_may_approve_all(sealed: dict[Action, Record], review: Review, actor: Actor) -> None:
    limit = review.limits.get(actor.name) or review.limits.get("default")
    for action, record in sealed.items():
        if is_unchecked(record.checks) and not action.escalation:
            raise Conflict("check_error", "No check could run on this input, so it cannot be sent. Reject or amend it.")
        amended = actor.user_id == action.amender_id
        own_lowering = amended and review.self_lowering and _only_lowers(action, record, actor)
        if actor.user_id == action.proposer_id or (amended and not own_lowering):
            raise Forbidden("self_approval", "Nobody approves what they proposed or amended.")
        supplied.require_another_person(action, record, actor)
        if review.second_factor and not actor.second_factor:
            raise Forbidden("second_factor_required", "This workspace approves only from a login with a second factor.")
        if limit and limit.tools is not None and record.tool not in limit.tools:
            raise Forbidden("above_limit", f"The policy does not let you approve {record.tool}.")
        earlier = record.steps.earlier if record.steps else ()
        for money in totals([record.checks.money, *(step.money for step in earlier)]):
            if limit and limit.up_to is not None and money.amount_minor > limit.up_to.get(money.currency, 0):
                raise Forbidden("above_limit", f"{money} is more than the policy lets you approve.")


def _only_lowers(action: Action, record: Record, actor: Actor) -> bool:
    """Whether an amendment differs from what someone else proposed only by a lower amount."""
    amended = Action.objects.get(id=record.proposal.amends or "")
    old = record_of(amended)
    # Without this, a reviewer could make up a refund by one amendment, lower it by another, and then approve it.
    began_with_another = amended.amender_id != actor.user_id or _only_lowers(amended, old, actor)
    if action.resolution_id is None:
        return began_with_another and _is_lower(old, record)
    # Dropping a payment lowers the sum. Dropping anything else, such as the cancellation before a refund, does not.
    dropped = Action.objects.filter(resolution=amended.resolution_id, why=Why.DROPPED)
    unchanged = (old.tool, old.input) == (record.tool, record.input)
    return began_with_another and (unchanged or _is_lower(old, record)) and all(step.money for step in dropped)


def _is_lower(old: Record, new: Record) -> bool:
    tool = tool_for(policies.by_digest(new.policy.digest), new.tool)
    if old.tool == new.tool and tool.asks_less(old.input, new.input):
        return True
    before, after = old.checks.money, new.checks.money
    if before is None or after is None or old.tool != new.tool or after.amount_minor >= before.amount_minor:
        return False
    changed = [
        (old.input.get(key), new.input.get(key))
        for key in old.input.keys() | new.input.keys()
        if old.input.get(key) != new.input.get(key)
    ]
    as_numbers = [tuple(map(read_number, pair)) for pair in changed]
    is_amount = as_numbers in ([(before.amount_minor, after.amount_minor)], [(before.major, after.major)])
    return is_amount and before.currency == after.currency


def _decline(action: Action, seal: str, note: str, actor: Actor, to: State, why: Why) -> Action:
    with reviewing(action, seal, actor) as stream:
        decline(stream, action, to, why, note, actor)
    return action


def decline(stream: Stream, action: Action, to: State, why: Why, note: str, actor: Actor) -> None:
    if not note.strip():
        raise Malformed("Give a reason: the agent receives it.", "note_required")
    data, words, now = {"seal": action.seal}, note_payload(note), timezone.now()
    transitions.move(stream, action, to, actor=str(actor), why=why, data=data, payloads=words, reviewed_at=now)


def note_payload(note: str) -> dict[str, Payload]:
    return {"note": payloads.salted(note)} if note else {}
