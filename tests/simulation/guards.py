"""Controls: each takes one guard out of the product, and names the rule that the auditor must then find broken."""

from agents.adapters import http
from cases.workflow import unsettled
from sealing.actions import later_messages, memory, resealing, reservations, restore_holds
from sealing.actions.related import RelatedActions
from sealing.effects import dispatch, quarantine
from sealing.states import State
from sealing.tools import Outcome


def nothing(*_, **__):
    return []


def reserve_without_limit(workspace, action_id, draws, reserve=reservations.reserve, **when):
    return reserve(workspace, action_id, [draw.model_copy(update={"limit_minor": 2**40}) for draw in draws], **when)


GUARDS = {
    "repeats among related runs": ("twice", RelatedActions, "repeats", nothing),
    "no blind resend": ("twice", quarantine, "may_resend", lambda action: action.sends < 3),
    "holding after a restore": ("twice", restore_holds, "doubts", nothing),
    "the freeze": ("authority", dispatch, "_require_unfrozen", nothing),
    "the approver's role": ("authority", resealing, "departed_approvers", nothing),
    "later messages": ("authority", later_messages, "received", nothing),
    "a person's earlier decision": ("amount", memory, "with_decisions", lambda checks, *_, **__: checks),
    "balances and budgets": ("amount", reservations, "reserve", reserve_without_limit),
    "rolling windows": ("amount", reservations, "_overdraws_window", nothing),
    "done only on evidence": ("state", http, "_of_success", lambda *_: Outcome(State.DONE)),
    "loose ends": ("settled", unsettled, "find", nothing),
}
