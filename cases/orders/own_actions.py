"""Finding the gate's own actions on an order, from any tool and any ticket, in the history of its fences."""

from cases.models.orders import Given, ShopOrder
from cases.orders import remedies
from cases.orders.guards import line_key, shipping_key
from cases.store.binding import fence_of_order, payment_fence
from ledger import payloads
from sealing.actions import fences, reservations
from sealing.models import Action, Workspace
from sealing.states import RESERVING
from sealing.tools import tool_for
from sealing.workspaces import policies


def with_own_actions(order: ShopOrder, workspace: Workspace) -> ShopOrder:
    on_order = fences.ever_held_by([fences.key_of(workspace, fence_of_order(order["id"]))])
    # The store's `refund` fences the order only if its case names it.
    payments = [fences.key_of(workspace, payment_fence(tender["payment_ref"])) for tender in order["tenders"]]
    holders = {action.id: action for action in (*on_order, *fences.ever_held_by(payments))}
    actions = [action for _, action in sorted(holders.items()) if action.state in RESERVING]
    records = payloads.read_many(action.seal for action in actions)
    for action in actions:
        at = (action.sent_at or action.created_at).isoformat()
        marks = {"action": action.id, "run": action.run_id, "state": action.state, "at": at}
        if record := records.get(action.seal):
            tool = tool_for(policies.by_digest(record["policy"]["digest"]), action.tool)
            if action in on_order or not isinstance(tool, remedies.ChangesOrders):
                order = remedies.after(order, tool, record["input"], marks)
        elif given := _as_reserved(action, order, workspace):
            order = remedies.with_given(order, given, marks)
    return order


def _as_reserved(action: Action, order: ShopOrder, workspace: Workspace) -> Given | None:
    """An erased action has no record, but what it drew on the order's balances remains."""
    reserved = dict(action.reservations.values_list("tally", "amount_minor"))

    def drawn(key: str) -> int:
        return reserved.get(reservations.key_of(workspace, key), 0)

    lines = {line["id"]: drawn(line_key(order["id"], line["id"])) for line in order["lines"]}
    tenders = {tender["payment_ref"]: drawn(payment_fence(tender["payment_ref"])) for tender in order["tenders"]}
    if not (amount := sum(tenders.values())):
        return None
    tool = remedies.gives_money(policies.current(workspace), action.tool)
    is_credit = tool is not None and tool.does == "credit"
    return Given(
        kind="credit" if is_credit else "refund",
        lines=[{"id": id, "quantity": count} for id, count in lines.items() if count],
        shipping_minor=drawn(shipping_key(order["id"])),
        tenders=[{"payment_ref": ref, "amount_minor": part} for ref, part in tenders.items() if part and not is_credit],
        amount_minor=amount,
    )
