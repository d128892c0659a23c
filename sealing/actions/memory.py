"""Holds that come from a case's past: what was done, decided, declared missing or written before this action.

`same_matter` are the other actions of the same case or, with no case, the like actions of the same family of runs.
`same_object` are those elsewhere that share a fence or a balance with it. They can be erased apart from this action, so
a hold names them and never quotes them. `replaced` are the actions whose place this one has taken, latest first.
"""

from collections.abc import Iterable, Iterator

from ledger import payloads
from sealing.actions import later_messages, reservations, restore_holds
from sealing.actions.related import Brief, RelatedActions, apart_from
from sealing.checks.values import Gap, Judgement, RunHistory, hold
from sealing.models import Action
from sealing.money import Money
from sealing.policy import ToolRule
from sealing.states import RESERVING, State, Why
from sealing.tools import tool_for
from sealing.workspaces import policies

BEYOND_DECISION = "beyond_decision"
DECLARED_BEFORE = "declared_before"
_INHERITED = (later_messages.LATER_MESSAGE, restore_holds.RESTORED)


def recall(
    checks: Judgement,
    related: RelatedActions,
    action: Action,
    tool: str,
    rule: ToolRule,
    history: RunHistory,
    replaced: list[Action],
    fence_holders: list[Action],
) -> Judgement:
    """Add every such hold to the checks of an action that is being sealed."""
    workspace, consequential = action.run.workspace, is_consequential(rule, checks)
    briefs, replaced_ids = related.on_the_same_matter(action, tool, rule, checks, replaced), _ids(replaced)
    requesters = apart_from(action, reservations.requesters(workspace, action.id, checks), but=replaced)
    same_object = list(dict.fromkeys([*fence_holders, *requesters]))
    reservations.note_request(workspace, action.id, checks)
    if not consequential:
        briefs = [other for other in briefs if other.tool == tool or other.id in replaced_ids]
        same_object = [other for other in same_object if other.tool == tool or other.id in replaced_ids]
    same_matter, same_object = related.memorable(briefs), other_than(briefs, same_object)

    rivals = [other for other in briefs if other.id not in replaced_ids]
    checks = checks.with_new_reasons(related.repeats(tool, rule, checks, rivals))
    served_by = tool_for(policies.current(workspace), tool)
    in_the_backup = restore_holds.was_in_the_backup(action, replaced)
    checks = checks.with_new_reasons(restore_holds.doubts(workspace, served_by, in_the_backup=in_the_backup))
    checks = with_decisions(checks, related, same_matter=same_matter, same_object=same_object, replaced=replaced)
    checks = _with_declared_gaps(checks, related, tool, same_matter=same_matter, same_object=same_object)
    if consequential or checks.reasons or action.resolution_id:
        messages = later_messages.received(related)
        checks = checks.with_new_reasons(later_messages.holds(messages, related, history, tool, action, briefs))
    # A later message or a restore that held the replaced action holds this one too.
    inherited = (reason for _, record in related.records(replaced[:1]) for reason in record.checks.reasons)
    return checks.with_new_reasons(reason for reason in inherited if reason.code in _INHERITED)


def is_consequential(rule: ToolRule, checks: Judgement) -> bool:
    """Whether all of a case's past bears on this action. Any other action recalls only the past of its own tool."""
    return rule.risk == "irreversible" or rule.escalation or checks.money is not None


def with_decisions(
    checks: Judgement,
    related: RelatedActions,
    *,
    same_matter: list[Action],
    same_object: list[Action],
    replaced: list[Action],
) -> Judgement:
    """Add a hold for each decision of a person that this action goes beyond."""
    earlier = [*same_matter, *same_object]
    resealed_copies = {other.superseded_by for other in earlier if other.why != Why.AMENDED}
    mentioned, elsewhere, beyond = {reason.about for reason in checks.reasons}, _ids(same_object), {}
    for other in other_than(replaced, earlier):
        chose = other.amender_id and other.id not in resealed_copies and other.why != Why.EVIDENCE_REQUESTED
        if chose and other.state not in (State.REFUSED, State.REJECTED):
            beyond[other.id] = f"A person chose {other.in_words} here."
        elif other.id not in mentioned:
            beyond[other.id] = _earlier_decision(other, checks.money, bool(related.case) or other.id in elsewhere)
    notes = _notes(related, [other for other in same_matter if beyond.get(other.id)])
    holds = (hold(BEYOND_DECISION, words, id, {"note": notes.get(id) or ""}) for id, words in beyond.items() if words)
    return checks.with_new_reasons(holds)


def other_than(these: Iterable[Action | Brief], actions: list[Action]) -> list[Action]:
    ids = _ids(these)
    return [action for action in actions if action.id not in ids]


def is_only_approved(action: Action) -> bool:
    """Whether all that a person has done with an action is to let it go ahead as it was proposed."""
    turned_down = action.state == State.REJECTED or action.why == Why.EVIDENCE_REQUESTED
    return not (turned_down or action.escalation or action.amender_id)


def _with_declared_gaps(
    checks: Judgement, related: RelatedActions, tool: str, *, same_matter: list[Action], same_object: list[Action]
) -> Judgement:
    """Add what an agent declared missing before, unless a person has since had this tool go ahead without it."""
    earlier = [*same_matter, *same_object]
    if not (declared := list(_declared(related, earlier))):
        return checks
    approved = related.approved_and_sent(tool, earlier)
    last_shown = {reason.about: id for id in sorted(approved) for reason in approved[id].reasons}
    mentioned, matter = {reason.about for reason in checks.reasons}, _ids(same_matter)
    for other, name in declared:
        # An agent wrote the gap's name, and this run's agent will read it. Quote it only if that spreads no label.
        quoted = other.id in matter and other.run.labels <= related.run.labels
        about = name if quoted else other.id
        if not any(each in mentioned or last_shown.get(each, "") >= other.id for each in (name, about)):
            gaps = [Gap(name=name, why="declared")] if quoted else []
            words = f"{name if gaps else 'Evidence'} was declared missing in {other.id}."
            checks = checks.model_copy(update={"gaps": (*checks.gaps, *gaps)})
            checks = checks.with_reasons([hold(DECLARED_BEFORE, words, about)])
            mentioned.add(about)
    return checks


def _ids(actions: Iterable[Action | Brief]) -> set[str]:
    return {action.id for action in actions}


def _earlier_decision(other: Action, money: Money | None, same_money: bool) -> str:
    """What a person said of an earlier action, if this one goes beyond it. `same_money`: of one case or object."""
    if other.reviewed_at is None:
        return ""
    if other.state == State.REJECTED:
        return f"A person rejected {other.in_words} here."
    if other.why == Why.EVIDENCE_REQUESTED:
        return f"A person sent {other.in_words} back here, and asked for evidence."
    if other.escalation:
        return "A person closed this with nothing paid or changed."
    if money is None or other.money is None or not same_money:
        return ""
    more = money.currency != other.currency or money.amount_minor > other.money.amount_minor
    return f"A person approved {other.in_words} here, and no more." if more or other.state in RESERVING else ""


def _notes(related: RelatedActions, actions: list[Action]) -> dict[str, str | None]:
    """What the person wrote with each decision. An amendment keeps that as its rationale."""
    amended = (
        it for it in actions if it.amender_id and it.state != State.REJECTED and it.why != Why.EVIDENCE_REQUESTED
    )
    rationales = {other.id: record.proposal.rationale for other, record in related.records(amended)}
    written = payloads.read_many(other.note for other in actions)
    return {other.id: rationales.get(other.id) or written.get(other.note) for other in actions}


def _declared(related: RelatedActions, earlier: list[Action]) -> Iterator[tuple[Action, str]]:
    for other, record in related.records(other for other in earlier if other.gap_count):
        yield from ((other, name) for name in record.proposal.missing)
