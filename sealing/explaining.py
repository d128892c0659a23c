"""Running the checks again on the evidence that an action sealed. No model, no read and no write."""

from itertools import takewhile

from sealing import policies, records
from sealing.checks.judge import judge
from sealing.checks.values import Judgement, Reason, Trace, Value, Verdict, verdict_of
from sealing.models import Action
from sealing.recheck import sealed_trace
from sealing.records import Record
from sealing.refusals import Conflict
from sealing.traces import History

# What sealing adds from other actions, which no run's evidence shows. A draw's own reason is of this kind too.
_FROM_OTHER_ACTIONS = {"fenced", "already_done", "rejected_before", "run_quarantined"}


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
    differences: tuple[str, ...]  # the parts of the sealed checks that came out otherwise


def explain(action: Action) -> Explanation:
    record, trace = evidence_of(action, History(action.run))
    policy = policies.by_digest(record.policy.digest)
    checks = judge(policy=policy, trace=trace, proposal=record.proposal, now=record.sealed_at)
    carried = from_other_actions(record)
    was = record.checks.model_dump(mode="json") | {"reasons": _codes(record.checks.reasons)}
    now = checks.model_dump(mode="json") | {"reasons": _codes((*checks.reasons, *carried))}
    differences = tuple(name for name in Judgement.model_fields if was[name] != now[name])
    return Explanation(
        action=action.id,
        tool=record.tool,
        policy_version=record.policy.version,
        receipts=len(trace.receipts),
        agrees=not differences,
        sealed_verdict=record.verdict,
        verdict=verdict_of((*checks.reasons, *carried)),
        reasons=checks.reasons,
        carried=carried,
        differences=differences,
    )


def evidence_of(action: Action, history: History) -> tuple[Record, Trace]:
    """The sealed record, and exactly what its checks were given."""
    if (stored := history.values.get(action.seal)) is None:
        raise Conflict("wrong_state", "The action is not sealed yet, or its record was erased.")
    record = records.load(stored)
    trace = sealed_trace(history, record)
    if [each.digest for each in trace.receipts] != [each.digest for each in record.receipts]:
        raise Conflict("wrong_state", "Some of the evidence that it sealed is no longer there.")
    if record.proposal.decider.by == "reconcile":
        raise Conflict("wrong_state", "It was taken in from the provider's records, and no check ran on it.")
    return record, trace


def from_other_actions(record: Record) -> tuple[Reason, ...]:
    """The sealed reasons that came from fences, balances, budgets and earlier rejections. They are added last."""
    drawn = [draw.otherwise for draw in record.checks.draws]
    last = takewhile(lambda it: it.code in _FROM_OTHER_ACTIONS or it in drawn, reversed(record.checks.reasons))
    return tuple(last)[::-1]


def _codes(reasons: tuple[Reason, ...]) -> set[tuple[str, str, str]]:
    """Less their wording, which a later version may improve."""
    return {(reason.verdict, reason.code, reason.about) for reason in reasons}
