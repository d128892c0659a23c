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
    theirs = [other for other in others if for_the_case or _whose(other).items() <= own.items()]
    roots = Run.objects.filter(id__in=case.roots()).order_by("id")
    requesters = {root.id: who["requester"] for root in roots if "requester" in (who := _whose(root))}

    def requester_of(each: Run) -> Json:
        """A run that names none is for whoever had the ticket when it opened, or else for the first to have it."""
        earlier = [who for id, who in requesters.items() if id <= each.root_id]
        return earlier[-1] if earlier else next(iter(requesters.values()), None)

    return [other for other in theirs if requester_of(other) == requester_of(run)]


def _whose(run: Run) -> dict[str, Json]:
    subject = opening_of(run.root).subject
    return {key: subject[key] for key in _WHO if key in subject}
