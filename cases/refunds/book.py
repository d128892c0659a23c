"""The rail's refunds, as reconciliation compares them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from cases.rails.orders import KnowsOrders
from cases.reconciliation.books import Book, Entry
from cases.refunds.tools import Refund
from cases.store.binding import balance_draw
from cases.store.settings import rail_of
from ledger import payloads
from sealing.checks.values import Binding
from sealing.models import Action
from sealing.states import State
from sealing.tools import Tool

_OF_AN_ORDER = "shop.refund"


class RefundBook(Book):
    def covers(self, tool: Tool) -> bool:
        is_refund = isinstance(tool, Refund) or tool.rule.builtin == _OF_AN_ORDER
        return is_refund and not isinstance(rail_of(self.policy), KnowsOrders)  # a shop has a book of its own

    def entries(self, since: datetime, until: datetime) -> Iterator[Entry]:
        """The refund of an order is one action, and as many refunds at the rail as it has tenders."""
        of_orders = [name for name in self.tools if self.policy.tools[name].builtin == _OF_AN_ORDER]
        sent = Action.objects.filter(workspace=self.workspace, tool__in=of_orders, sends__gt=0)
        parts: dict[Action, list[Entry]] = defaultdict(list)
        for entry in self._listed(since, until):
            if action := sent.filter(id=entry.action_id).first():
                parts[action].append(entry)
            else:
                yield entry
        for action, entries in parts.items():
            yield from _as_one(action, entries)

    def _listed(self, since: datetime, until: datetime) -> Iterator[Entry]:
        tool = "refund" if "refund" in self.tools else self.tools[0]
        for refund in rail_of(self.policy).list_refunds(self.workspace.slug, since, until):
            amount = refund.money.amount_minor
            draw = balance_draw(refund.payment_ref, amount, paid_minor=amount)
            binding = Binding(
                input={"payment_ref": refund.payment_ref, **dict(refund.money)},
                summary=f"Refund {refund.money} of payment {refund.payment_ref}.",
                money=refund.money,
                fences=(draw.key,),
                draws=(draw,),
            )
            yield Entry(refund.action_id, refund.outcome, refund.at, tool, binding)


def _as_one(action: Action, entries: list[Entry]) -> Iterator[Entry]:
    """One entry for the refunds that the action's tenders account for. Any other is compared by itself."""
    record, known = payloads.read(action.seal), action.provider_ref.replace("|", ",").split(",")
    shares = [(share["payment_ref"], share["amount_minor"]) for share in record["input"]["tenders"]] if record else []
    parts, others = [], []
    for entry in sorted(entries, key=lambda entry: entry.outcome.provider_ref not in known):
        share = (entry.binding.input["payment_ref"], entry.binding.input["amount_minor"])
        if share in shares:
            shares.remove(share)
            parts.append(entry)
        elif record is None and entry.outcome.provider_ref in known:  # it was erased, so only its ids are left
            parts.append(entry)
        else:
            others.append(entry)
    if parts:
        # Parts that differ, or are not all listed, settle nothing. Any state but the action's has it looked up.
        states = {part.outcome.state for part in parts}
        doubt = State.PENDING if action.state == State.QUARANTINED else State.QUARANTINED
        is_whole = not shares or action.state == State.FAILED  # after a failure, the rest were not sent
        first, state = parts[0], states.pop() if len(states) == 1 and is_whole else doubt
        outcome = replace(first.outcome, state=state, provider_ref=action.provider_ref or first.outcome.provider_ref)
        yield first._replace(outcome=outcome, binding=first.binding.model_copy(update={"money": action.money}))
    yield from others
