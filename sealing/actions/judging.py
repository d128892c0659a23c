"""Running the pure checks on a run's history. They can be slow, so `outside_the_lock` runs them in no transaction."""

import time
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import TypeVar

from django.db import connection
from django.utils import timezone

from sealing.actions import unreviewed_values
from sealing.actions.records import Record
from sealing.checks import unreviewed
from sealing.checks.judge import judge
from sealing.checks.values import NEEDS_CONFIRMATION, EarlierStep, Judgement, Proposal, RunHistory
from sealing.ids import Issued
from sealing.models import Action, Run
from sealing.runs.history import timeline_of
from sealing.workspaces import policies

# The checks read the clock, so their result does not outlast a long wait for the lock.
_GOOD_FOR = timedelta(seconds=5)
# Checks that took longer than this are worth giving up the lock for again, but a busy run must get its turn.
_SLOW_SECONDS, _MAX_OVERTAKEN = 0.05, 2
# Of the things that one transaction seals. Each costs a rollback, and so a repeat of all before it.
_MAX_AHEAD = 8
Sealed = TypeVar("Sealed")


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


@dataclass
class _Tries:
    """What one transaction keeps when it is rolled back."""

    ahead: list[Judged]  # in the order of sealing
    ids: Issued = field(default_factory=Issued)
    overtaken: int = 0
    sealed: int = 0  # so far in this try


class _StartOver(BaseException):
    """Not an Exception, so that nothing between the checks and `outside_the_lock` takes it for a failure."""

    def __init__(self, question: Question | None = None) -> None:
        self.question = question


_tries = ContextVar[_Tries | None]("tries", default=None)


def outside_the_lock(lock_and_seal: Callable[[], Sealed], expected: Callable[[], Question] | None = None) -> Sealed:
    """Run a transaction that may seal, but not its pure checks: on SQLite, a transaction excludes every other writer.

    When it needs a judgement that is not at hand, it is rolled back, the checks run, and it is run again with the same
    ids. So `lock_and_seal` must be one transaction that reads its rows afresh and does not call out. A caller that
    knows what it will ask spares the first rollback with `expected`. Inside another transaction, this only calls it.
    """
    if connection.in_atomic_block:
        return lock_and_seal()
    tries = _Tries([_judge(expected())] if expected else [])
    while True:
        if expected:  # its drafts keep their own ids
            tries.ids.forget()
        token, tries.sealed = _tries.set(tries), 0
        try:
            with tries.ids.again():
                return lock_and_seal()
        except _StartOver as stop:
            question = stop.question
        finally:
            _tries.reset(token)
        if question:
            timeline_of(question.run)  # the rollback has undone the one in memory, and reading it again takes time
            tries.ahead[tries.sealed - 1 :] = [_judge(question)]


def judged(question: Question) -> Judged:
    """What the checks make of the run as it stands. The caller has locked it."""
    if (tries := _tries.get()) is None:
        return _judge(question)
    tries.sealed += 1
    if tries.sealed > _MAX_AHEAD or tries.overtaken > _MAX_OVERTAKEN:
        return _judge(question)
    if tries.sealed > len(tries.ahead):
        raise _StartOver(question)
    if (ahead := tries.ahead[tries.sealed - 1]).answers(question):
        return _with_hashes(ahead, question)
    if ahead.seconds > _SLOW_SECONDS and tries.overtaken < _MAX_OVERTAKEN:
        tries.overtaken += 1
        raise _StartOver(question)
    return _judge(question)


def start_over_if_repeated(id: str) -> None:
    """For an id that must not be from an earlier try, since a later one has come into use."""
    if (tries := _tries.get()) and id in tries.ids.repeated:
        tries.overtaken += 1
        tries.ids.forget()
        tries.ahead.clear()
        raise _StartOver


def _without_hashes(history: RunHistory) -> RunHistory:
    """What is rolled back and written again gets another time and salt, and so other hashes. No check uses those."""
    actions = tuple(action.model_copy(update={"seal": ""}) for action in history.actions)
    return history.model_copy(update={"head": "", "actions": actions})


def _with_hashes(ahead: Judged, question: Question) -> Judged:
    if ahead.question.timeline.head == question.timeline.head:
        return ahead
    stored = {"head": question.seen.head, "actions": question.seen.actions}
    findings = [replace(each, history=each.history.model_copy(update=stored)) for each in ahead.findings]
    return replace(ahead, findings=findings)


def _judge(question: Question) -> Judged:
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
