"""The history that a customer is told from: the run's own, with what its case's other runs have done."""

from agents.statement.wording import is_housekeeping
from counterfoil.canonical import Json
from sealing.actions import related
from sealing.checks.values import RunHistory
from sealing.models import Run
from sealing.policy import Policy
from sealing.runs.history import history_of
from sealing.runs.lifecycle import opening_of
from sealing.states import State

_WHO = ("customer", "customer_id", "email", "requester")


def as_told(policy: Policy, run: Run) -> RunHistory:
    history = history_of(run)
    elsewhere = [
        action.model_copy(update={"recent": False})
        for other in _others(run)
        for action in history_of(other).actions
        if action.state != State.REFUSED  # another agent's mistake is no news
    ]
    actions = sorted([*history.actions, *elsewhere], key=lambda it: it.id) if elsewhere else history.actions
    return history.model_copy(update={"actions": tuple(it for it in actions if not is_housekeeping(policy, it.tool))})


def _others(run: Run) -> list[Run]:
    """A ticket can pass to another requester, who must not learn of the first one's orders."""
    if (case := next(filter(None, (find(run) for find in related.case_finders)), None)) is None:
        return []
    others = Run.objects.filter(root__in=case.roots(), actions__isnull=False).exclude(id=run.id).distinct()
    if not others:
        return []
    own = _whose(run)
    for_the_case = not own and run.root.host_id is not None  # its host names nobody, so its customer is the case's
    return [other for other in others if for_the_case or _whose(other).items() <= own.items()]


def _whose(run: Run) -> dict[str, Json]:
    subject = opening_of(run.root).subject
    return {key: subject[key] for key in _WHO if key in subject}
