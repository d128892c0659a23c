"""Judging a workspace's past proposals under a candidate policy. Nothing is stored, and no tool is called."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import groupby

from django.db.models import Q
from django.db.models.functions import Coalesce, Substr

from ledger.snapshots import snapshot
from sealing.actions import reservations
from sealing.actions.records import Record
from sealing.audit.explain import evidence_of, from_other_actions
from sealing.checks import access
from sealing.checks.judge import judge
from sealing.checks.spending import Spending
from sealing.checks.values import NEEDS_CONFIRMATION, Judgement, RunHistory, Value, Verdict, verdict_of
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


@snapshot()
def backtest(*, workspace: Workspace, candidate: Policy) -> Backtest:
    groups: dict[tuple[str, Verdict], dict[str, Money | None]] = {key: {} for key in CHANGES}  # by action id
    # An amendment is a person's own proposal, and waits under every policy.
    actions = Action.objects.filter(workspace=workspace, amender=None).exclude(seal="").select_related("run")
    actions = actions.exclude(~Q(why=Why.AMENDED), state=State.SUPERSEDED)  # resealed: its successor is judged
    events_of, spent = lru_cache(maxsize=64)(RunEvents), Spending()
    judged = skipped = 0
    in_order = actions.order_by(Coalesce(Substr("resolution_id", 5), Substr("id", 5)), "id")  # by age, less `act_`
    for _, group in groupby(in_order.iterator(), key=lambda action: action.resolution_id or action.id):
        evidence = {}
        for action in (together := list(group)):
            with suppress(Conflict):
                record, history = evidence_of(action, events_of(action.run))
                old = policies.by_digest(record.policy.digest)
                evidence[action] = record, _relabelled(history, action.run, old, candidate)
        judged, skipped = judged + len(evidence), skipped + len(together) - len(evidence)
        verdict, checks = _judge(candidate, list(evidence.values()), spent)
        for (action, (record, _)), its in zip(evidence.items(), checks, strict=True):
            if (key := (_fate(action, record), verdict)) in groups:
                groups[key][action.id] = its.money or action.money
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


def _fate(action: Action, record: Record) -> str:
    if action.customer_only and action.reviewed_at is None:
        return "alone"
    if record.verdict != Verdict.HOLD:
        return "alone" if record.verdict == Verdict.CLEAR else "refused"
    if action.state in (State.REJECTED, State.SUPERSEDED) or action.why == Why.EVIDENCE_REQUESTED:
        return "rejected"
    return "approved" if action.reviewed_at else "undecided"


def _judge(
    candidate: Policy, evidence: list[tuple[Record, RunHistory]], spent: Spending
) -> tuple[Verdict, list[Judgement]]:
    """Judge one action, or a resolution's steps, which share a verdict.

    Fences and balances keep their sealed results. The candidate's budgets are spent in the actions' order.
    """
    judged, drawn, earlier = [], [], Counter[str]()
    for record, history in evidence:
        checks = judge(policy=candidate, history=history, proposal=record.proposal, now=record.sealed_at)
        carried = [it for it in from_other_actions(record, history) if it.code not in ("over_budget", "other_step")]
        budgets = [draw for draw in checks.draws if draw not in reservations.balances(checks.draws)]
        summed = [draw.model_copy(update={"amount_minor": draw.amount_minor + earlier[draw.key]}) for draw in budgets]
        judged.append(checks.with_reasons([*carried, *spent.exceeded(summed, record.sealed_at)]))
        drawn.append((budgets, record.sealed_at))
        earlier.update({draw.key: draw.amount_minor for draw in budgets})
    # A backtest counts reviews, and the customer's yes is none.
    verdict = verdict_of(reason for checks in judged for reason in checks.reasons if reason.code != NEEDS_CONFIRMATION)
    for budgets, at in drawn if verdict == Verdict.CLEAR else ():
        spent.add(budgets, at)
    return verdict, judged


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
