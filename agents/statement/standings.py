"""Which of a run's actions a customer is told of, and how each stands."""

import re
from enum import StrEnum

from agents.statement.wording import is_housekeeping, tool_wording
from counterfoil.canonical import encode
from sealing.checks.values import PastAction, RunHistory
from sealing.policy import Policy
from sealing.states import ENDED_WITHOUT_EFFECT, OPEN, State, Why

AWAITS_REVIEW = re.compile(r"(?:pending|awaiting|waiting|needs|requires|held)[ _](?:\w+[ _]){0,2}?(?:approval|review)")


class Standing(StrEnum):
    """Each is the key of its sentence."""

    WAITING = "waiting"
    NEEDS_YES = "needs_yes"
    UNDERWAY = "underway"
    UNKNOWN = "unknown"
    DONE = "done"
    RECORDED = "recorded"
    DECLINED = "declined"
    NOT_DONE = "not_done"
    NOT_STARTED = "not_started"
    REVERSED = "reversed"
    IN_REVIEW = "in_review"
    REVIEWED = "reviewed"
    NOTHING = "nothing"


OF_ESCALATIONS = (Standing.IN_REVIEW, Standing.REVIEWED)
OF_EFFECTS = tuple(standing for standing in Standing if standing not in (*OF_ESCALATIONS, Standing.NOTHING))
_BY_STATE = {
    **dict.fromkeys((State.PLANNED, State.WAITING), Standing.WAITING),
    **dict.fromkeys((State.PERMITTED, State.DISPATCHING, State.PENDING), Standing.UNDERWAY),
    **dict.fromkeys((State.FAILED, State.REFUSED, State.EXPIRED, State.VOID), Standing.NOT_DONE),
    State.QUARANTINED: Standing.UNKNOWN,
    State.DONE: Standing.DONE,
    State.REJECTED: Standing.DECLINED,
}


def state_of(action: PastAction) -> State:
    """A call that went through is still open if its answer says that it is queued or awaits approval."""
    result = action.result
    answer = result.get("state", result.get("status")) if isinstance(result, dict) else result
    answer = answer[:200].lower() if isinstance(answer, str) and action.state == State.DONE else ""
    if answer == State.WAITING or AWAITS_REVIEW.search(answer):
        return State.WAITING
    return State.PENDING if answer == "queued" else State(action.state)


def is_escalation(policy: Policy, action: PastAction) -> bool:
    return action.tool in policy.tools and policy.tools[action.tool].escalation


def standings(policy: Policy, history: RunHistory) -> list[tuple[PastAction, Standing | None]]:
    """Each action, oldest first. One that is not told of, such as an attempt that was made again, has no standing."""
    accepted = {_matter(policy, it) for it in history.actions if it.state not in (State.REFUSED, State.SUPERSEDED)}
    later: set[bytes] = set()
    never_begun = _after_a_stop(history)
    found = []
    for action in reversed(history.actions):
        standing = _standing(policy, action)
        if standing and action.id in never_begun:
            standing = Standing.NOT_STARTED
        if action.state == State.REFUSED:  # its input may be the mistake, so any attempt on the matter replaces it
            attempt = _matter(policy, action)
            standing = None if attempt in accepted else standing
        else:
            attempt = b"" if is_escalation(policy, action) else encode([action.tool, action.input])
        if attempt in later and standing in (
            Standing.DECLINED,
            Standing.NOT_DONE,
            Standing.NOT_STARTED,
            *OF_ESCALATIONS,
        ):
            standing = None
        if standing:
            later.add(attempt)
        found.append((action, standing))
    return found[::-1]


def _after_a_stop(history: RunHistory) -> set[str]:
    """The steps that were given up because one before them ended badly, and not because a later one did."""
    found, stopped = set(), set()
    for action in history.actions:
        if action.why == Why.RESOLUTION_STOPPED:
            found |= {action.id} if action.resolution in stopped else set()
        elif action.state in ENDED_WITHOUT_EFFECT:
            stopped.add(action.resolution)
    return found


def _standing(policy: Policy, action: PastAction) -> Standing | None:
    state, rule = state_of(action), policy.tools.get(action.tool)
    if rule is None:
        if state == State.REFUSED:  # the agent made this tool up
            return None
    elif tool_wording(policy, action.tool).hidden or is_housekeeping(policy, action.tool):
        return None
    elif rule.escalation:
        if state == State.REJECTED or (state == State.DONE and action.reviewed):
            return Standing.REVIEWED
        return Standing.IN_REVIEW if state in (*OPEN, State.DONE) else None
    if state == State.FAILED and action.was_done:
        return Standing.REVERSED
    if state == State.DONE and action.result == {"effect": "recorded only"}:
        return Standing.RECORDED
    if action.state == State.WAITING and action.awaits_customer:
        return Standing.NEEDS_YES
    return _BY_STATE.get(state)


def _matter(policy: Policy, action: PastAction) -> bytes:
    """What an action does and to what, whatever its amount."""
    rule = policy.tools.get(action.tool)
    named = {name: action.input.get(name) for name in (rule.identifying_arguments if rule else ())}
    return encode({"does": tool_wording(policy, action.tool).like or action.tool, "to": named})
