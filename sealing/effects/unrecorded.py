"""Recording an effect that the provider has in our name and the ledger lacks, as after a restore from a backup.

It becomes an action that is already done or pending. It has no approval and no permit, since the ledger shows none.
From then on it counts like any other: against its balances and budgets, and in the history of its fences.
"""

from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from ledger import payloads, streams
from ledger.locks import lock
from ledger.models import Payload
from ledger.streams import Stream
from sealing.actions import fences, records, reservations, transitions
from sealing.checks.budgets import budget_draws
from sealing.checks.values import Binding, Decider, Judgement, Proposal, hold
from sealing.ids import new_id
from sealing.models import Action, Fence, Run, Workspace
from sealing.runs import lifecycle
from sealing.runs.history import history_of
from sealing.states import State, Why
from sealing.tools import Outcome, tool_for
from sealing.workspaces import policies
from sealing.workspaces.actors import GATE, gate

DECIDER = Decider(by="reconcile")
_NO_LIMIT = 2**62


def record_provider_effect(
    *,
    workspace: Workspace,
    tool: str,
    binding: Binding,
    outcome: Outcome,
    at: datetime,
    unsent: Action | None,
    run: Run | None = None,
) -> Action:
    """Safe to repeat. `unsent` is the action that the effect names, if we have it and it shows no sending."""
    with transaction.atomic():
        lock(f"{Why.UNRECORDED}:{outcome.provider_ref}")
        if known := Action.objects.filter(workspace=workspace, provider_ref=outcome.provider_ref).first():
            return known
        action = Action(id=new_id("act"), workspace=workspace, tool=tool, state=outcome.state, why=Why.UNRECORDED)
        action.sends, action.sent_at, action.provider_ref = 1, at, outcome.provider_ref
        if unsent is None:
            action.fingerprint = workspace.fingerprint([tool, binding.input])
        else:
            # Take the unsent action's place, so that an agent which proposes it again is given this one.
            run, action.fingerprint, action.proposer_id = unsent.run, unsent.fingerprint, unsent.proposer_id
        if run is None or not _can_record_in(run, outcome):
            run = lifecycle.open_run(opening=lifecycle.Opening(), actor=gate(workspace))
        action.run = run
        with lifecycle.locked(action.run) as stream:
            if unsent is not None:
                _void(unsent, action)
            _record(stream, action, binding, outcome)
    for rival in fences.rivals(action):  # one that races this is stopped by its own recheck
        _void(rival, action)
    return action


def in_runs_of_their_own(workspace: Workspace) -> QuerySet[Action]:
    """The effects that were recorded with no run to go into, and have not been erased."""
    stored = Action.objects.filter(
        workspace=workspace, decided_by=DECIDER.by, seal__in=Payload.objects.values("digest")
    )
    return stored.filter(run__host=None, run__parent=None, run__ref="")


def _can_record_in(run: Run, outcome: Outcome) -> bool:
    """A pending effect is looked up by its record, which an erased run would not store."""
    with lifecycle.locked(run):
        return outcome.state != State.PENDING or not streams.is_erased(run.id)


def _record(stream: Stream, action: Action, binding: Binding, outcome: Outcome) -> None:
    workspace, now = action.run.workspace, timezone.now()
    policy, history = policies.current(workspace), history_of(action.run)
    reason = hold(Why.UNRECORDED, "The provider shows this in the gate's name. The ledger has no record of sending it.")
    checks = Judgement(**dict(binding), definition=tool_for(policy, action.tool).definition()).with_reasons([reason])
    proposal = Proposal(tool=action.tool, input=binding.input, decider=DECIDER)
    record = records.compose(
        action_id=action.id,
        workspace=workspace,
        policy=policy,
        history=history,
        proposal=proposal,
        checks=checks,
        now=now,
    )
    stored = {"record": payloads.salted(records.dump(record)), "result": payloads.salted(outcome.result)}
    action.seal, action.result, action.decided_by = (
        stored["record"].digest,
        stored["result"].digest,
        proposal.decider.by,
    )
    action.fenced, action.due_at = bool(binding.fences), now if outcome.state == State.PENDING else None
    action.customer = workspace.fingerprint(["customer", binding.customer]) if binding.customer else ""
    if binding.money:
        action.amount_minor, action.currency = binding.money.amount_minor, binding.money.currency
    transitions.insert(stream, action, actor=GATE, data={"reasons": [Why.UNRECORDED]}, payloads=stored)
    keys = fences.keys(workspace, binding.fences)
    Fence.objects.bulk_create(Fence(key=key, action=action, shut=False) for key in keys)
    # The money has moved. That is a fact, so no limit applies.
    moved_at = action.sent_at or now
    draws = (*binding.draws, *budget_draws(policy, binding, history, moved_at))
    unlimited = (draw.model_copy(update={"limit_minor": _NO_LIMIT}) for draw in draws)
    reservations.reserve(workspace, action.id, unlimited, at=moved_at)


def _void(other: Action, action: Action) -> None:
    transitions.void(other, why=Why.ALREADY_DONE, detail=f"The provider has already carried out {action.id}.")
