"""Running the pure checks on a run's history. They can be slow, so `unlocked.py` runs them in no transaction."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property

from django.utils import timezone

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


class Question:
    """All that the checks are given for one action or a resolution's steps. `sent` are its steps before these."""

    def __init__(self, run: Run, steps: Sequence[Step], sent: Sequence[tuple[Action, Record]] = ()) -> None:
        self.run, self.steps = run, steps
        self.policy_digest, self.timeline = run.workspace.policy_digest, timeline_of(run)
        self.sent = [_as_earlier(step, record, self.seen) for step, record in sent]

    @cached_property
    def seen(self) -> RunHistory:
        return self.timeline.history()

    def is_same(self, other: "Question") -> bool:
        return (
            (self.steps, self.sent, self.policy_digest) == (other.steps, other.sent, other.policy_digest)
            and [step.id for step in self.steps[:-1]] == [step.id for step in other.steps[:-1]]
            and (self.timeline.head == other.timeline.head or _without_hashes(self.seen) == _without_hashes(other.seen))
        )


@dataclass(frozen=True)
class Judged:
    question: Question
    findings: Sequence[Finding]
    now: datetime
    ended_at: datetime
    seconds: float

    def answers(self, question: Question) -> bool:
        """Whether the checks would be given the same again. The caller has locked the run."""
        return (
            timezone.now() - self.ended_at <= _GOOD_FOR
            and question.is_same(self.question)
            and all(
                unreviewed_values.written(question.run.workspace, each.looked_up) == each.history.written_elsewhere
                for each in self.findings
            )
        )

    def with_hashes_of(self, question: Question) -> "Judged":
        if self.question.timeline.head == question.timeline.head:
            return self
        stored = {"head": question.seen.head, "actions": question.seen.actions}
        findings = [replace(each, history=each.history.model_copy(update=stored)) for each in self.findings]
        return replace(self, findings=findings)


def _without_hashes(history: RunHistory) -> RunHistory:
    """What is rolled back and written again gets another time and salt, and so other hashes. No check uses those."""
    actions = tuple(action.model_copy(update={"seal": ""}) for action in history.actions)
    return history.model_copy(update={"head": "", "actions": actions})


def answer(question: Question) -> Judged:
    started, run, steps, earlier = time.monotonic(), question.run, question.steps, list(question.sent)
    policy, seen, now, findings = policies.by_digest(question.policy_digest), question.seen, timezone.now(), []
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
    return Judged(question, findings, now, timezone.now(), time.monotonic() - started)


def _as_earlier(step: Action, record: Record, history: RunHistory) -> EarlierStep:
    shown_by = tuple(read.id for read in history.receipts if step.sent_at and read.at > step.sent_at)
    return EarlierStep(id=step.id, tool=record.tool, input=record.input, money=record.checks.money, shown_by=shown_by)
