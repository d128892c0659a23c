"""What a change of policy says and would have done, as the proposer and the approver both see it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from reviewapp.admin.policy import reading
from reviewapp.admin.policy.autonomy import moves_money, standing
from reviewapp.admin.policy.sentences import Heading, listed, tools_named
from sealing.audit.preview import PERIOD, Effect, preview
from sealing.models import Action, Workspace
from sealing.money import totals
from sealing.policy import Policy
from sealing.states import State, Why
from sealing.workspaces import policies, policy_checks

LISTED = 50  # of each group's actions
_WORDS = {
    Effect.ALONE: "more would have gone alone",
    Effect.OVERRULED: "of those had been rejected, changed or questioned by a person",
    Effect.NOT_ALONE: "fewer would have gone alone",
    Effect.REFUSED: "more would have been refused",
    Effect.NOT_REFUSED: "fewer would have been refused",
    Effect.TWO_PEOPLE: "more would have needed two people",
    Effect.ONE_PERSON: "would have needed one person in place of two",
    Effect.PASSKEY: "more would have needed a passkey",
    Effect.NO_PASSKEY: "would no longer have needed a passkey",
}


@dataclass(frozen=True)
class Group:
    words: str
    count: int
    money: str
    rows: list[tuple[Action, str]]  # the largest, each with what a person did about it
    is_grave: bool


def context(workspace: Workspace, candidate: Policy) -> dict[str, Any]:
    current, found = policies.current(workspace), preview(workspace=workspace, candidate=candidate)
    known = set(policy_checks.warnings(current))
    return {
        "preview": found,
        "days": PERIOD.days,
        "groups": [_group(effect, found.effects[effect]) for effect in Effect if effect in found.effects],
        "none_overruled": Effect.ALONE in found.effects and Effect.OVERRULED not in found.effects,
        "cautions": list(_cautions(current, candidate)),
        "warnings": [(text, text not in known) for text in policy_checks.warnings(candidate)],
        "differences": reading.differences(current, candidate),
    }


def _group(effect: Effect, actions: list[Action]) -> Group:
    largest = sorted(actions, key=lambda action: (action.currency, -(action.amount_minor or 0)))[:LISTED]
    successors = Action.objects.in_bulk([action.superseded_by for action in largest if action.superseded_by])
    rows = [(action, _decision(action, successors.get(action.superseded_by))) for action in largest]
    money = listed(totals(action.money for action in actions))
    return Group(_WORDS[effect], len(actions), money, rows, effect == Effect.OVERRULED)


def _decision(action: Action, successor: Action | None) -> str:
    if successor and successor.money and action.money and successor.tool == action.tool:
        is_lower = successor.currency == action.currency and successor.money.amount_minor < action.money.amount_minor
        return f"Lowered to {successor.money}" if is_lower else "Changed by a person"
    if action.state in (State.SUPERSEDED, State.REJECTED):
        return "Rejected" if action.state == State.REJECTED else "Changed by a person"
    if action.why == Why.EVIDENCE_REQUESTED:
        return "Sent back for evidence"
    return "Approved" if action.reviewed_at else ""


def _cautions(current: Policy, candidate: Policy) -> Iterator[str]:
    """Going alone takes both a tick and a budget, and it is easy to give only one."""
    paying = [name for name in sorted(candidate.tools_of(None)) if moves_money(candidate, name)]
    ticked = [name for name in paying if candidate.tools[name].runs_alone]
    if stuck := [name for name in ticked if standing(candidate, name).heading == Heading.WAITS]:
        yield f"{tools_named(stuck)} would still wait every time. To go alone, a tool also needs room in a budget."
    if paying and not ticked and candidate.budgets and candidate.budgets != current.budgets:
        yield "No tool is ticked to go alone, so the budgets would let nothing through."
