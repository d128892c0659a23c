"""One action at a time for each business object, across runs and cases."""

from collections.abc import Iterable

from django.db import IntegrityError, transaction

from ledger.statements import Query, listed
from sealing import policies
from sealing.checks.values import Reason, hold, refuse
from sealing.models import Action, Fence, Workspace
from sealing.states import State

_HISTORY = {
    State.DONE: ("already_done", "was already carried out"),
    State.PENDING: ("already_done", "is already with the provider"),
    State.REJECTED: ("rejected_before", "was rejected"),
    State.FAILED: ("failed_before", "failed"),
}
HISTORY_CODES = frozenset(code for code, _ in _HISTORY.values())
_EVER_HELD = Query(
    lambda keys: Action.objects.filter(id__in=Fence.objects.filter(key__in=listed(keys)).values("action")).order_by(
        "id"
    )
)


def keys(workspace: Workspace, names: Iterable[str]) -> list[str]:
    # Sorted, so that two rivals take them in one order and cannot deadlock.
    return sorted({workspace.fingerprint(["fence", name]) for name in names})


def shut(action_id: str, wanted: list[str], *, replacing: Action | None = None) -> Reason | None:
    """Take every fence, or none and say why. The unique index decides between rivals."""
    try:
        with transaction.atomic():
            if replacing is not None:
                release(replacing)
            Fence.objects.bulk_create(Fence(key=key, action_id=action_id) for key in wanted)
    except IntegrityError:
        return refuse("fenced", "Another action on the same object is still open.")
    return None


def release(action: Action) -> None:
    if action.fenced:
        Fence.objects.filter(action=action, shut=True).update(shut=False)


def history(wanted: list[str]) -> list[Reason]:
    """A hold for each earlier action on these objects that was paid or rejected, or failed to pay.

    Sound only once they are shut.
    """
    return [
        hold(
            code, f"An earlier {action.tool}{f' of {action.money}' if action.money else ''} on this {words}.", action.id
        )
        for action in _EVER_HELD.among(wanted)
        if action.state in _HISTORY and (action.state != State.FAILED or _needs_a_person_to_retry(action))
        for code, words in [_HISTORY[State(action.state)]]
    ]


def _needs_a_person_to_retry(action: Action) -> bool:
    """Money is never tried again unasked. What only the gate proposes, it repeats only on a person's order."""
    rule = policies.current(action.workspace).tools.get(action.tool)
    return action.money is not None and not (rule and rule.gate_only)


def rivals(action: Action) -> list[Action]:
    """The actions that hold a fence which this one once held."""
    held = Fence.objects.filter(action=action).values("key")
    return list(Action.objects.filter(fences__key__in=held, fences__shut=True).exclude(id=action.id).distinct())
