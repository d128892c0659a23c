"""Judging a workspace's past proposals under a candidate policy. Nothing is stored, and no tool is called."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import groupby

from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce, Substr

from ledger.snapshots import snapshot
from sealing.actions import reservations
from sealing.actions.records import Record
from sealing.audit.explain import evidence_of, from_other_actions
from sealing.checks import access
from sealing.checks.judge import judge
from sealing.checks.spending import Spending
from sealing.checks.values import NEEDS_CONFIRMATION, Draw, Judgement, Reason, RunHistory, Value, Verdict, verdict_of
from sealing.models import Action, Run, Workspace
from sealing.money import Money, totals
from sealing.policy import Policy
from sealing.refusals import Conflict
from sealing.runs.history import RunEvents
from sealing.states import State, Why
from sealing.workspaces import policies

# What happened, and what would have: the most serious first.
CHANGES = {
    ("rejected", Verdict.CLEAR): "A person rejected or changed it, and it would have run alone",
    ("refused", Verdict.CLEAR): "The checks refused it, and it would have run alone",
    ("approved", Verdict.REFUSE): "A person approved it, and it would have been refused",
    ("alone", Verdict.REFUSE): "It ran alone, and would have been refused",
    ("alone", Verdict.HOLD): "It ran alone, and would have waited for a person",
    ("refused", Verdict.HOLD): "The checks refused it, and it would have waited for a person",
    ("undecided", Verdict.CLEAR): "Nobody decided it, and it would have run alone",
    ("undecided", Verdict.REFUSE): "Nobody decided it, and it would have been refused",
    ("rejected", Verdict.REFUSE): "A person rejected or changed it, and it would have been refused",
    ("approved", Verdict.CLEAR): "A person approved it, and it would have run alone",
}


class Change(Value):
    was: str
    would: Verdict
    words: str
    money: list[Money]  # a total for each currency
    actions: list[str]


class Backtest(Value):
    judged: int
    skipped: int  # erased, or never checked
    reviews_saved: int
    reviews_added: int
    changes: list[Change]


@dataclass(frozen=True)
class Past:
    """An action, and exactly what its checks were given."""

    action: Action
    record: Record
    history: RunHistory

    @property
    def fate(self) -> str:
        action, verdict = self.action, self.record.verdict
        if action.customer_only and action.reviewed_at is None:
            return "alone"
        if verdict != Verdict.HOLD:
            return "alone" if verdict == Verdict.CLEAR else "refused"
        if action.state in (State.REJECTED, State.SUPERSEDED) or action.why == Why.EVIDENCE_REQUESTED:
            return "rejected"
        return "approved" if action.reviewed_at else "undecided"

    @property
    def came_to_nothing(self) -> bool:
        """Whether it was let go and then moved no money, so that its share of the budgets was given back."""
        return self.fate in ("alone", "approved") and self.action.state in (State.FAILED, State.VOID, State.EXPIRED)


class Trial:
    """One policy, judging past actions in their order, and spending its budgets as it goes."""

    def __init__(self, policy: Policy) -> None:
        self.policy, self.spent = policy, Spending()

    def judge(self, together: list[Past]) -> tuple[Verdict, list[Judgement]]:
        """One action, or a resolution's steps, which share a verdict. Fences and balances keep their sealed results."""
        judged, drawn, earlier = [], [], Counter[str]()
        for past in together:
            record, now = past.record, past.record.sealed_at
            history = _relabelled(past.history, past.action.run, policies.by_digest(record.policy.digest), self.policy)
            checks = judge(policy=self.policy, history=history, proposal=record.proposal, now=now)
            carried = [it for it in from_other_actions(record, history) if it.code not in ("over_budget", "other_step")]
            budgets = [draw for draw in checks.draws if draw not in reservations.balances(checks.draws)]
            summed = [it.model_copy(update={"amount_minor": it.amount_minor + earlier[it.key]}) for it in budgets]
            judged.append(checks.with_reasons([*carried, *self.exceeded(summed, now)]))
            if not past.came_to_nothing:
                drawn.append((budgets, now))
            earlier.update({draw.key: draw.amount_minor for draw in budgets})
        # A backtest counts reviews, and the customer's yes is none.
        verdict = verdict_of(it for checks in judged for it in checks.reasons if it.code != NEEDS_CONFIRMATION)
        for budgets, at in drawn if verdict == Verdict.CLEAR else ():
            self.spent.add(budgets, at)
        return verdict, judged

    def exceeded(self, draws: list[Draw], now: datetime) -> list[Reason]:
        return self.spent.exceeded(draws, now)


@snapshot()
def backtest(*, workspace: Workspace, candidate: Policy) -> Backtest:
    groups: dict[tuple[str, Verdict], dict[str, Money | None]] = {key: {} for key in CHANGES}  # by action id
    trial, judged, skipped = Trial(candidate), 0, 0
    for together, unreadable in history_of(proposals(workspace)):
        judged, skipped = judged + len(together), skipped + unreadable
        verdict, checks = trial.judge(together)
        for past, its in zip(together, checks, strict=True):
            if (key := (past.fate, verdict)) in groups:
                groups[key][past.action.id] = its.money or past.action.money
    changes = [
        Change(was=was, would=would, words=CHANGES[was, would], money=totals(rows.values()), actions=list(rows))
        for (was, would), rows in groups.items()
        if rows
    ]
    return Backtest(
        judged=judged,
        skipped=skipped,
        reviews_saved=sum(len(change.actions) for change in changes if change.was in ("approved", "rejected")),
        reviews_added=sum(len(change.actions) for change in changes if change.would == Verdict.HOLD),
        changes=changes,
    )


def proposals(workspace: Workspace) -> QuerySet[Action]:
    # An amendment is a person's own proposal, and waits under every policy.
    actions = Action.objects.filter(workspace=workspace, amender=None).exclude(seal="")
    return actions.exclude(~Q(why=Why.AMENDED), state=State.SUPERSEDED)  # resealed: its successor is judged


def history_of(actions: QuerySet[Action]) -> Iterator[tuple[list[Past], int]]:
    """Each action, or each resolution's steps, oldest first, and how many of them cannot be judged."""
    events_of = lru_cache(maxsize=64)(RunEvents)
    by_age = Coalesce(Substr("resolution_id", 5), Substr("id", 5))  # less `act_`
    in_order = actions.select_related("run").order_by(by_age, "id")
    for _, group in groupby(in_order.iterator(), key=lambda action: action.resolution_id or action.id):
        readable = []
        for action in (together := list(group)):
            with suppress(Conflict):
                readable.append(Past(action, *evidence_of(action, events_of(action.run))))
        yield readable, len(together) - len(readable)


def _relabelled(history: RunHistory, run: Run, old: Policy, new: Policy) -> RunHistory:
    """Labels follow from what a policy trusts. Those that may have come from a parent are kept."""
    kept = history.labels if run.parent_id else history.labels - set(_labels(history, old))
    return history.model_copy(update={"labels": kept | set(_labels(history, new))})


def _labels(history: RunHistory, policy: Policy) -> Iterator[str]:
    if not policy.trust_task and any(message.text for message in history.messages):
        yield access.UNTRUSTED
    for receipt in history.receipts:
        if receipt.tool in policy.tools:
            yield from access.labels_from(policy.tools[receipt.tool], receipt.output)
