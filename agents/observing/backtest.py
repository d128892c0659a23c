"""Judging a workspace's observed calls under a candidate policy. Nothing is stored."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from agents.logs.conversation import Conversation
from agents.models import Observation
from agents.observing import store
from agents.replay import memory
from agents.replay.digests import UNJUDGED, Digest, digest_of
from agents.replay.judging import judge_conversation
from agents.replay.values import Judged
from ledger.snapshots import snapshot
from sealing.audit.backtest import Backtest, Change
from sealing.checks.values import Verdict
from sealing.models import Workspace
from sealing.money import Money, totals
from sealing.policy import Policy

# What the current policy says, or a person said, and what the candidate would: the most serious first.
CHANGES = {
    ("right", Verdict.CLEAR): "A person agreed with a finding on it, and it would run alone",
    ("right", Verdict.HOLD): "A person agreed with a finding on it, and it would wait without that finding",
    (Verdict.REFUSE, Verdict.CLEAR): "It is refused now, and would run alone",
    (Verdict.HOLD, Verdict.CLEAR): "It waits for a person now, and would run alone",
    ("found", Verdict.HOLD): "It would still wait for a person, but a finding on it would be lost",
    (Verdict.CLEAR, Verdict.REFUSE): "It runs alone now, and would be refused",
    (Verdict.HOLD, Verdict.REFUSE): "It waits for a person now, and would be refused",
    (Verdict.CLEAR, Verdict.HOLD): "It runs alone now, and would wait for a person",
    (Verdict.REFUSE, Verdict.HOLD): "It is refused now, and would wait for a person",
}


@snapshot()
def backtest(*, workspace: Workspace, candidate: Policy) -> Backtest:
    """A change lists its calls as OBSERVATION#STEP."""
    groups: dict[tuple[str, Verdict], dict[str, Money | None]] = defaultdict(dict)
    judged, reviews = 0, Counter[int]()
    for _, new in memory.together(_judged_by(candidate, workspace)):
        observation = Observation.objects.get(id=new.id)
        if (old := store.judgement_of(observation)) is None:
            continue
        kept = {(finding.step, finding.cause) for finding in digest_of(new).findings}
        marked = Digest.model_validate(observation.digest).findings
        lost = [it for it in marked if it.cause not in UNJUDGED and (it.step, it.cause) not in kept]
        for was, would in zip(old.calls, new.calls, strict=False):
            judged += 1
            reviews[(would.acts and would.verdict == Verdict.HOLD) - (was.acts and was.verdict == Verdict.HOLD)] += 1
            marks, key = {it.right for it in lost if it.step == was.step}, (str(was.verdict), would.verdict)
            if True in marks and would.verdict != Verdict.REFUSE:
                key = ("right", would.verdict)
            elif marks and key == (Verdict.HOLD, Verdict.HOLD):
                key = ("found", Verdict.HOLD)
            if key in CHANGES and (would.acts or would.verdict != Verdict.CLEAR):
                groups[key][f"{observation.id}#{was.step}"] = would.money or was.money
    changes = [
        Change(was=was, would=would, words=words, money=totals(rows.values()), actions=list(rows))
        for (was, would), words in CHANGES.items()
        if (rows := groups.get((was, would)))
    ]
    skipped = Observation.objects.filter(workspace=workspace, merged=False, erased=True).count()
    return Backtest(
        judged=judged, skipped=skipped, reviews_saved=reviews[-1], reviews_added=reviews[1], changes=changes
    )


def _judged_by(candidate: Policy, workspace: Workspace) -> Iterator[tuple[Conversation, Judged]]:
    for observation in store.unerased(workspace):
        if opened := store.opened(observation):
            conversation = opened[0].model_copy(update={"id": observation.id})
            yield conversation, judge_conversation(candidate, conversation, replies=False, now=observation.at)
