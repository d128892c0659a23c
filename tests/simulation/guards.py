"""Controls: each takes one guard out of the product, and names the rule that the auditor must then find broken."""

from agents.adapters import http
from cases.orders import reads
from cases.orders.guards import Guard
from cases.store import customers
from cases.workflow import unsettled
from sealing.actions import confirmations, later_messages, memory, resealing, reservations, restore_holds, seals, steps
from sealing.actions.related import RelatedActions
from sealing.effects import dispatch, quarantine
from sealing.states import ResolutionState, State
from sealing.tools import Outcome


def nothing(*_, **__):
    return []


def reserve_without_limit(workspace, action_id, draws, reserve=reservations.reserve, **when):
    return reserve(workspace, action_id, [draw.model_copy(update={"limit_minor": 2**40}) for draw in draws], **when)


def stop_quietly(series, stream, cause):
    steps.move(stream, series.resolution, ResolutionState.STOPPED, why=cause.why if cause else "")


GUARDS = {
    "repeats among related runs": ("twice", RelatedActions, "repeats", nothing),
    "no blind resend": ("twice", quarantine, "may_resend", lambda action: action.sends < 3),
    "holding after a restore": ("twice", restore_holds, "doubts", nothing),
    "the freeze": ("authority", dispatch, "_require_unfrozen", nothing),
    "the approver's role": ("authority", resealing, "lapsed_approvals", nothing),
    "later messages": ("authority", later_messages, "received", nothing),
    "a person's earlier decision": ("amount", memory, "with_decisions", lambda checks, *_, **__: checks),
    "balances and budgets": ("amount", reservations, "reserve", reserve_without_limit),
    "rolling windows": ("amount", reservations, "_overdraws_window", nothing),
    "done only on evidence": ("state", http, "_of_success", lambda *_: Outcome(State.DONE)),
    "loose ends": ("settled", unsettled, "find", nothing),
}
# These are tried on posted orders.
ORDER_GUARDS = {
    # Either of these two is enough, so both are taken out.
    "one balance": ("balance", Guard, "draws", nothing, reads, "with_own_actions", lambda order, _: order),
    "a second remedy": ("remedy", Guard, "holds", nothing),
    "whose order it is": ("owner", customers, "is_same", lambda *_: True),
    "a stop reaches a person": ("stopped", steps.Steps, "mark_stopped", stop_quietly),
    "steps in their turn": ("order", steps, "require_turn", nothing),
    "only the host confirms": ("yes", confirmations, "require_host", nothing),
    "waiting for the yes": ("yes", seals, "NEEDS_CONFIRMATION", "never given"),
}
