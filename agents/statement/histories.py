"""The history that a customer is told from: the run's own, with what its case's other runs have done."""

from agents.statement.wording import is_housekeeping
from sealing.actions import related
from sealing.checks.values import RunHistory
from sealing.models import Run
from sealing.policy import Policy
from sealing.runs.history import history_of
from sealing.states import State


def as_told(policy: Policy, run: Run) -> RunHistory:
    history = history_of(run)
    case = next(filter(None, (find(run) for find in related.case_finders)), None)
    others = Run.objects.filter(root__in=case.roots(), actions__isnull=False).exclude(id=run.id) if case else None
    elsewhere = [
        action.model_copy(update={"recent": False})
        for other in (() if others is None else others.distinct())
        for action in history_of(other).actions
        if action.state != State.REFUSED  # another agent's mistake is no news
    ]
    actions = sorted([*history.actions, *elsewhere], key=lambda it: it.id) if elsewhere else history.actions
    return history.model_copy(update={"actions": tuple(it for it in actions if not is_housekeeping(policy, it.tool))})
