"""Fences: one action at a time on a business object, such as an order or a payment.

An action holds its fences (`Fence.shut`) from its sealing until the provider accepts it or it ends. The released rows
stay as the object's history, and a later action on an object that was paid or rejected waits for a person.
"""

from collections.abc import Iterable

from django.db import IntegrityError, transaction

from ledger.queries import Query, listed
from sealing.checks import words
from sealing.checks.values import Reason, hold, refuse
from sealing.models import Action, Fence, Workspace
from sealing.states import FENCING, State
from sealing.workspaces import policies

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
    # Sorted, so that two transactions acquire them in one order and cannot deadlock.
    return sorted({key_of(workspace, spelling) for name in names for spelling in _spellings(name)})


def key_of(workspace: Workspace, name: str) -> str:
    return workspace.fingerprint(["fence", name])


def _spellings(name: str) -> set[str]:
    """A fence such as `payment:PAY-7` also holds `payment:pay-7`, which the provider may take for the same."""
    kind, _, id = name.partition(":")
    return {name, f"{kind}:{words.one_spelling(id)}"} if kind.isidentifier() else {name}


def acquire(wanted: dict[str, list[str]], *, replacing: Action | None = None) -> Reason | None:
    """Acquire every fence that these actions want, by id, or acquire none and return why.

    Several actions are the steps of one resolution. The first to want a fence takes it, and passes it on.
    """
    first = {key: action_id for action_id, keys in reversed(wanted.items()) for key in keys}
    rows = sorted((key, action_id) for action_id, keys in wanted.items() for key in keys)
    try:
        with transaction.atomic():
            if replacing is not None:
                release(replacing)
            # This INSERT guards the object: a unique index allows one held fence for each key.
            Fence.objects.bulk_create(Fence(key=key, action_id=id, shut=first[key] == id) for key, id in rows)
    except IntegrityError:
        return refuse("fenced", "Another action on the same object is still open.")
    return None


def release(action: Action) -> None:
    """A step passes each fence to the next step that wants it, in one transaction, so no rival can come between."""
    if not action.fenced:
        return
    held = Fence.objects.filter(action=action, shut=True)
    heirs: dict[str, int] = {}
    if action.resolution_id:
        unended = Fence.objects.filter(action__resolution=action.resolution_id, action__state__in=FENCING)
        heirs = dict(unended.filter(key__in=held.values("key")).order_by("-action__step").values_list("key", "id"))
    held.update(shut=False)
    if heirs:
        Fence.objects.filter(id__in=heirs.values()).update(shut=True)


def ever_held_by(wanted: list[str]) -> list[Action]:
    """Every action that has ever held one of these fences. Rely on it only while holding them."""
    return _EVER_HELD.among(wanted)


def holds_for_earlier(earlier: list[Action]) -> list[Reason]:
    """A hold for each of a fence's holders that was paid or rejected, or failed to pay."""
    return [
        hold(code, f"An earlier {action.in_words} on this {what}.", action.id)
        for action in earlier
        if action.state in _HISTORY and (action.state != State.FAILED or _needs_a_person_to_retry(action))
        for code, what in [_HISTORY[State(action.state)]]
    ]


def _needs_a_person_to_retry(action: Action) -> bool:
    """A failed payment does, unless only the gate proposes it: the gate retries only after a person has ruled."""
    rule = policies.current(action.workspace).tools.get(action.tool)
    return action.money is not None and not (rule and rule.gate_only)


def rivals(action: Action) -> list[Action]:
    """The actions that hold a fence which this one once held."""
    held = Fence.objects.filter(action=action).values("key")
    return list(Action.objects.filter(fences__key__in=held, fences__shut=True).exclude(id=action.id).distinct())
