"""What came before an action and bears on it: payments, remedies and people's decisions."""

from typing import Any

from django.db.models import Exists, OuterRef, Q

from cases.store.facts import Facts
from ledger import payloads
from ledger.models import Payload
from ledger.queries import BATCH
from reviewapp import wording
from reviewapp.admin.review import evidence
from reviewapp.admin.review.orders import OrderAction
from sealing.actions import approvals, fences
from sealing.actions.memory import BEYOND_DECISION
from sealing.actions.records import Record
from sealing.checks.values import RunHistory, Verdict
from sealing.models import Action, Fence
from sealing.money import Money
from sealing.states import RESERVING, State
from sealing.workspaces.actors import Actor

MAX_EARLIER = 20


def payments(action: Action, record: Record, history: RunHistory, actor: Actor) -> dict[str, Any] | None:
    """Money that went, or may go, to the same payments or customer. An escalation has only its case to go by."""
    workspace, paid = actor.workspace, Facts(history).comparable()["payments"]
    payers = {str(payment.get("payer") or "") for payment in paid.values()}
    payers = (payers | {record.checks.customer or ""}) - {""}
    keys = fences.keys(workspace, [*record.checks.fences, *(f"payment:{ref}" for ref in paid)])
    if not actor.roles or not (keys or payers):
        return None
    same_payment = set(Fence.objects.filter(key__in=keys).values_list("action", flat=True))
    # Leave out erased actions: their fingerprint remains, and must not be tied to a name again.
    customers = Action.objects.filter(
        Exists(Payload.objects.filter(digest=OuterRef("seal"))),
        customer__in=[workspace.fingerprint(["customer", payer]) for payer in payers],
    ).order_by("-id")
    others = actor.actions().filter(id__in=same_payment | set(customers.values_list("id", flat=True)[:BATCH]))
    others = others.filter(amount_minor__isnull=False, state__in=(*RESERVING, State.WAITING, State.REJECTED))
    if resolution := action.resolution:  # its other steps are part of the same decision, and not something earlier
        others = others.exclude(Q(id__in=resolution.step_ids) | Q(resolution__origin=resolution.origin, sends=0))
    found = list(others.exclude(id=action.id).order_by("-id")[: MAX_EARLIER + 1])
    currency = evidence.currency_of(history)
    return {
        "actions": [(other, other.id in same_payment) for other in found[:MAX_EARLIER]],
        "on_the_same": sum(other.id in same_payment for other in found[:MAX_EARLIER]),
        "more": len(found) > MAX_EARLIER,
        "recorded": [
            (ref, Money(amount_minor=refunded, currency=currency))
            for ref, payment in paid.items()
            if isinstance(refunded := payment.get("refunded_minor"), int) and refunded > 0
        ],
    }


def remedies(order: OrderAction | None, actor: Actor) -> list[tuple[str, Action | None]]:
    found = order.earlier_remedies() if order else []
    actions = actor.actions().in_bulk([remedy.action for remedy in found if remedy.action])
    return [(remedy.words, actions.get(remedy.action)) for remedy in found]


def decisions(record: Record, actor: Actor) -> list[dict[str, Any]]:
    """The decisions that this action goes beyond, and rejections on the same payment or order."""
    holds = [hold for hold in record.checks.reasons if hold.verdict == Verdict.HOLD]
    actions = actor.actions().in_bulk([hold.about for hold in holds if hold.about.startswith("act_")])
    rejected = {id: payloads.read(action.note) for id, action in actions.items() if action.state == State.REJECTED}
    names = approvals.reviewer_names(actions)
    return [
        {
            "detail": wording.of_reason(hold),
            "note": rejected[hold.about] if hold.about in rejected else hold.data["note"],
            "action": actions.get(hold.about),
            "by": names.get(hold.about),
        }
        for hold in holds
        if hold.code == BEYOND_DECISION or hold.about in rejected
    ]
