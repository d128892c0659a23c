"""Reading an action's facts again, and judging it by the current policy, just before its effect."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from django.utils import timezone

from counterfoil.canonical import Json
from ledger import payloads
from sealing import jsonpath
from sealing.actions import records, transitions
from sealing.actions.records import Record
from sealing.checks import foresight
from sealing.checks.judge import judge
from sealing.checks.values import NEEDS_CONFIRMATION, Judgement, Reason, Receipt, RunHistory, Verdict
from sealing.jobs.queue import job
from sealing.models import Action
from sealing.policy import Policy
from sealing.refusals import Conflict, Unavailable
from sealing.runs import receipts
from sealing.runs.history import RunEvents, timeline_of
from sealing.states import UNDISPATCHED, State, Why
from sealing.tools import Change, tool_for
from sealing.workspaces import policies


@dataclass(frozen=True)
class Rechecked:
    record: Record
    policy_digest: str
    readings: list[Receipt]  # the facts as they were read again
    changes: list[Change]


def recheck(action: Action) -> Rechecked:
    """Raises Unavailable if the facts cannot be read. Calls out, so it must run in no transaction."""
    # The record and the receipts that it rests on come from the database, whatever this process remembers of them.
    stored = payloads.read_many([action.seal])
    timeline = timeline_of(action.run, stored)
    in_ledger = timeline.columns.get(action.id, {})
    # Someone could have edited the row, so the ledger must show the same state and seal.
    if (in_ledger.get("state"), in_ledger.get("seal")) != (action.state, action.seal) or not stored:
        raise Conflict("wrong_state", "The ledger does not show the action in this state.")
    record, digest = records.load(stored[action.seal]), action.workspace.policy_digest
    if action.escalation and action.state != State.WAITING:  # closing an escalation has no effect to guard
        return Rechecked(record, digest, [], [])
    payloads.read_many(each.digest for each in record.receipts)  # raises if one has been changed or removed
    policy, sealed = policies.by_digest(digest), records.history_in(timeline, record)
    fresh = {each.id: _read_again(action, policy, each) for each in sealed.receipts if each.id in record.checks.reread}
    history, as_read = _as_it_stands(policy, sealed, fresh)
    # What the agent said and cited was judged against what it saw, and is not judged again.
    proposal = record.proposal.model_copy(update={"rationale": "", "evidence": ()})
    checks = judge(policy=policy, history=history, proposal=proposal, now=timezone.now())
    tool = tool_for(policies.by_digest(record.policy.digest), record.tool)
    changes = [change for change in _changes(action, record, checks) if not tool.overlooks(change)]
    if not changes and as_read != history:
        # A declared change need not have happened, but no rule may rest on one that has not.
        reasons = judge(policy=policy, history=as_read, proposal=proposal, now=timezone.now()).reasons
        changes = list(unapproved(action, record, reasons))
    return Rechecked(record, digest, list(fresh.values()), changes)


def sealed_history(events: RunEvents, record: Record) -> RunHistory:
    return records.history_in(events.timeline, record)


def _as_it_stands(policy: Policy, sealed: RunHistory, fresh: dict[str, Receipt]) -> tuple[RunHistory, RunHistory]:
    """The sealed history with fresh reads. They show the earlier steps that are done; `judge` foresees the rest.

    In the first, a declared change that did not happen reads as if it had. The second has the reads as they are.
    """
    states = dict(Action.objects.filter(id__in=[step.id for step in sealed.earlier_steps]).values_list("id", "state"))
    if any(state not in (*UNDISPATCHED, State.DONE) for state in states.values()):
        raise Conflict("wrong_state", "Nobody can tell yet what an earlier step has changed.")
    done = [step for step in sealed.earlier_steps if states[step.id] == State.DONE]
    served = {
        old.id: foresight.allowing_no_change(policy, done, sealed=old, fresh=fresh[old.id])
        for old in sealed.receipts
        if old.id in fresh and not old.reported
    }
    steps = tuple(
        step.model_copy(update={"shown_by": (*step.shown_by, *served)}) if step in done else step
        for step in sealed.earlier_steps
    )

    def with_reads(reads: dict[str, Receipt]) -> RunHistory:
        receipts = tuple(reads.get(old.id, old) for old in sealed.receipts)
        return sealed.model_copy(update={"receipts": receipts, "earlier_steps": steps})

    return with_reads(fresh | served), with_reads(fresh)


def void_if_changed(action: Action) -> None:
    """Recheck early, when there is word that facts have moved. If they cannot be read, dispatch will try again."""
    try:
        changes = recheck(action).changes
    except (Unavailable, Conflict):
        return
    if changes:
        transitions.void(action, why=Why.FACTS_CHANGED, detail=describe(changes), changes=changes)


@job("action.recheck")
def recheck_soon(action_id: str) -> None:
    unsent = Action.objects.filter(id=action_id, state__in=(State.WAITING, State.PERMITTED))
    for action in unsent.select_related("run__workspace", "workspace"):
        void_if_changed(action)


def describe(changes: list[Change]) -> str:
    return f"Changed since it was sealed: {', '.join(dict.fromkeys(change['what'] for change in changes))}."


def unapproved(action: Action, record: Record, reasons: Iterable[Reason]) -> Iterator[Change]:
    """As changes: every refusal, and each hold that the approver was not shown.

    Any approval answers a routine hold. But an approval is not the customer's yes, nor is that an approval.
    """
    reviewed = record.verdict == Verdict.HOLD and (action.reviewed_at is not None or not action.customer_only)
    shown = {(reason.code, reason.about) for reason in record.checks.reasons}
    for reason in reasons:
        answered = (reason.code, reason.about) in shown or (
            reviewed and reason.routine and reason.code != NEEDS_CONFIRMATION
        )
        if reason.verdict == Verdict.REFUSE or not answered:
            yield {"what": f"checks ({reason.code})", "was": None, "now": reason.detail}


def _read_again(action: Action, policy: Policy, old: Receipt) -> Receipt:
    if old.reported:  # only the host could read it again
        return old.model_copy(update={"at": timezone.now()})
    if old.tool in policy.forbidden or old.tool not in policy.tools or policy.tools[old.tool].risk != "read":
        return old.model_copy(update={"outcome": "errored", "output": {"error": "the policy no longer has this read"}})
    new = receipts.fetch(action.run, tool_for(policy, old.tool), old.arguments)
    if not new.answered:
        raise Unavailable(f"{old.tool} could not be read again: {new.output['error']}")
    return new.model_copy(update={"id": old.id})


def _changes(action: Action, record: Record, checks: Judgement) -> Iterator[Change]:
    if checks.definition is not None:  # otherwise the tool is gone, which the reasons will say
        yield from _differences("", record.checks.facts, checks.facts)
        yield from _differences("definition.", record.checks.definition, checks.definition)
    if checks.verdict != Verdict.REFUSE:  # a refusal may have bound nothing, and is a change in itself
        yield from _differences("input.", record.input, checks.input)
        yield from _differences("fences", list(record.checks.fences), list(checks.fences))
        yield from _differences("money.", dict(record.checks.money or {}), dict(checks.money or {}))
    yield from unapproved(action, record, checks.reasons)


def _differences(prefix: str, was: Json, now: Json) -> Iterator[Change]:
    if was == now:
        return
    before, after = dict(jsonpath.leaves(was)), dict(jsonpath.leaves(now))
    places = [place for place in before | after if before.get(place) != after.get(place)]
    for place in places:
        what = prefix + jsonpath.spell(place).removeprefix("$").removeprefix(".")
        yield {"what": what, "was": before.get(place), "now": after.get(place)}
    if not places:  # only nulls or empty containers differ
        yield {"what": prefix.rstrip(".") or "facts", "was": was, "now": now}
