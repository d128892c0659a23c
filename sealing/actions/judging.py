"""Running the pure checks on a run's history. They can be slow, so they need no lock: see `seals.judging_first`."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.utils import timezone

from ledger import streams
from ledger.streams import Head
from sealing.actions import unreviewed_values
from sealing.actions.records import Record
from sealing.checks import unreviewed
from sealing.checks.judge import judge
from sealing.checks.values import NEEDS_CONFIRMATION, EarlierStep, Judgement, Proposal, RunHistory
from sealing.models import Action, Run
from sealing.runs.history import timeline_of
from sealing.workspaces import policies

# The checks read the clock, so their result does not outlast a long wait for the lock.
_GOOD_FOR = timedelta(seconds=5)


@dataclass(frozen=True)
class Step:
    id: str = field(compare=False)  # the checks see it only as an earlier step's
    proposal: Proposal
    labels: frozenset[str] | None = None  # if they are not the run's present ones


@dataclass(frozen=True)
class Finding:
    history: RunHistory  # exactly as the checks were given it
    checks: Judgement
    looked_up: dict[str, set[str]]  # the values that `history.written_elsewhere` was chosen from
    made_up: set[str]  # the marks to remember, if no reviewer sees the action


@dataclass(frozen=True)
class Judged:
    """What the checks made of one action or of a resolution's steps, and all that they were given."""

    steps: Sequence[Step]
    findings: Sequence[Finding]
    head: Head
    policy_digest: str
    now: datetime
    ended_at: datetime
    seconds: float

    def still_holds(self, run: Run, steps: Sequence[Step]) -> bool:
        """Whether the checks would be given the same again. The caller has locked the run."""
        return (
            (steps, run.workspace.policy_digest) == (self.steps, self.policy_digest)
            and [step.id for step in steps[:-1]] == [step.id for step in self.steps[:-1]]
            and timezone.now() - self.ended_at <= _GOOD_FOR
            and streams.events_after(self.head) == []
            and all(
                unreviewed_values.written(run.workspace, each.looked_up) == each.history.written_elsewhere
                for each in self.findings
            )
        )


def judge_steps(run: Run, steps: Sequence[Step], sent: Sequence[tuple[Action, Record]] = ()) -> Judged:
    """`sent` are the steps of the same resolution that come before these."""
    started, digest, timeline = time.monotonic(), run.workspace.policy_digest, timeline_of(run)
    policy, seen, now, findings = policies.by_digest(digest), timeline.history(), timezone.now(), []
    earlier = [_as_earlier(step, record, seen) for step, record in sent]
    for index, step in enumerate(steps):
        proposal = step.proposal
        looked_up = unreviewed.marks_to_look_up(policy, proposal, seen)
        around = {
            "labels": seen.labels if step.labels is None else step.labels,
            "written_elsewhere": unreviewed_values.written(run.workspace, looked_up),
            "earlier_steps": tuple(earlier),
            "later_steps": tuple(later.proposal for later in steps[index + 1 :]),
        }
        history = seen.model_copy(update=around)
        checks = judge(policy=policy, history=history, proposal=proposal, now=now)
        may_run_alone = all(reason.code == NEEDS_CONFIRMATION for reason in checks.reasons)
        writes = may_run_alone and policy.tools[proposal.tool].risk != "read" and not checks.mandate
        made_up = unreviewed.marks_to_keep(policy, proposal.tool, checks.input, history) if writes else set()
        findings.append(Finding(history, checks, looked_up, made_up))
        earlier.append(EarlierStep(id=step.id, tool=proposal.tool, input=checks.input, money=checks.money))
    return Judged(steps, findings, timeline.head, digest, now, timezone.now(), time.monotonic() - started)


def _as_earlier(step: Action, record: Record, history: RunHistory) -> EarlierStep:
    shown_by = tuple(read.id for read in history.receipts if step.sent_at and read.at > step.sent_at)
    return EarlierStep(id=step.id, tool=record.tool, input=record.input, money=record.checks.money, shown_by=shown_by)
