"""Running the checks again on the evidence that an action sealed. No model, no read and no write."""

from itertools import takewhile

from sealing.actions import fences, records, seals
from sealing.actions.amendments import AMENDMENT_ENDED
from sealing.actions.later_messages import LATER_MESSAGE
from sealing.actions.memory import BEYOND_DECISION, DECLARED_BEFORE
from sealing.actions.records import Record
from sealing.actions.resolutions import RESUMED
from sealing.actions.restore_holds import RESTORED
from sealing.checks.judge import judge
from sealing.checks.values import Judgement, Reason, RunHistory, Value, Verdict, verdict_of
from sealing.effects.recheck import sealed_history
from sealing.models import Action
from sealing.refusals import Conflict
from sealing.runs.history import RunEvents
from sealing.states import Why
from sealing.workspaces import policies

# Reasons from other actions or from a provider, which the run's own evidence cannot reproduce. Higher apps add theirs.
carried_codes = {"fenced", "run_quarantined", *fences.HISTORY_CODES}
carried_codes |= {BEYOND_DECISION, DECLARED_BEFORE, LATER_MESSAGE, Why.APPROVER_LEFT, Why.UNSIGNED, RESTORED}
carried_codes |= {Why.NEW_THRESHOLD, RESUMED, AMENDMENT_ENDED, seals.OTHER_STEP[Verdict.HOLD].code}


class Explanation(Value):
    action: str
    tool: str
    policy_version: int
    receipts: int
    agrees: bool
    sealed_verdict: Verdict
    verdict: Verdict
    reasons: tuple[Reason, ...]
    carried: tuple[Reason, ...]  # taken from the record as they are
    differences: tuple[str, ...]  # the parts of the sealed checks that now differ


def explain(action: Action) -> Explanation:
    record, history = evidence_of(action, RunEvents(action.run))
    policy = policies.by_digest(record.policy.digest)
    checks = judge(policy=policy, history=history, proposal=record.proposal, now=record.sealed_at)
    carried = from_other_actions(record, history)
    remembered = {reason.about for reason in carried if reason.code == DECLARED_BEFORE}
    gaps = (*checks.gaps, *(gap for gap in record.checks.gaps if gap.name in remembered))
    checks = checks.model_copy(update={"gaps": gaps})
    was = record.checks.model_dump(mode="json") | {"reasons": _codes(record.checks.reasons)}
    now = checks.model_dump(mode="json") | {"reasons": _codes((*checks.reasons, *carried))}
    differences = tuple(name for name in Judgement.model_fields if was[name] != now[name])
    return Explanation(
        action=action.id,
        tool=record.tool,
        policy_version=record.policy.version,
        receipts=len(history.receipts),
        agrees=not differences,
        sealed_verdict=record.verdict,
        verdict=verdict_of((*checks.reasons, *carried)),
        reasons=checks.reasons,
        carried=carried,
        differences=differences,
    )


def evidence_of(action: Action, events: RunEvents) -> tuple[Record, RunHistory]:
    """The sealed record, and exactly what its checks were given."""
    if (stored := events.values.get(action.seal)) is None:
        raise Conflict("wrong_state", "The action is not sealed yet, or its record was erased.")
    record = records.load(stored)
    history = sealed_history(events, record)
    if [read.digest for read in history.receipts] != events.timeline.receipt_digests(record.events):
        raise Conflict("wrong_state", "Some of the evidence that it sealed is no longer there.")
    if record.proposal.decider.by == "reconcile":
        raise Conflict("wrong_state", "It was taken in from the provider's records, and no check ran on it.")
    return record, history


def from_other_actions(record: Record, history: RunHistory) -> tuple[Reason, ...]:
    """The sealed reasons that came from fences, balances, budgets, related runs and rejections. They are added last."""
    drawn = [draw.otherwise for draw in record.checks.draws]
    own_repeats = {record.proposal.repeat_of, *(earlier.id for earlier in history.actions)}
    own_repeats |= {step.id for step in history.earlier_steps}

    def is_added(reason: Reason) -> bool:
        if reason.code == "repeat":
            return reason.about not in own_repeats
        if reason.code == "over_budget" and record.checks.money is None:  # it is why a copy, now refused, was made
            return True
        return reason.code in carried_codes or reason in drawn

    return tuple(takewhile(is_added, reversed(record.checks.reasons)))[::-1]


def _codes(reasons: tuple[Reason, ...]) -> set[tuple[str, str, str]]:
    """Without the wording, which a later version may change."""
    return {(reason.verdict, reason.code, reason.about) for reason in reasons}
