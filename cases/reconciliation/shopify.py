"""Setting the gate against Shopify's books: before a refund is sent, and for a whole period afterwards."""

from collections.abc import Iterator
from datetime import datetime
from typing import cast

from cases.models.orders import RemedyInput
from cases.rails.shopify.rail import Shopify
from cases.reconciliation.books import Book, Entry
from cases.store.settings import rail_of
from sealing.actions.records import Record
from sealing.checks.values import Binding, Reason, hold
from sealing.models import Action
from sealing.policy import Policy
from sealing.tools import Tool
from sealing.workspaces import policies

REFUND, CREDIT = "shop.refund", "shop.credit"
SHOPIFY_DIFFERS = "shopify_differs"


def ask_for_a_suggestion(action: Action, record: Record) -> Iterator[Reason]:
    """Hold a refund or credit that Shopify would work out otherwise, unless its seal said just that."""
    policy = policies.by_digest(record.policy.digest)
    if not (rail := _rail_that_sends(policy, record.tool)):
        return
    as_credit = policy.tools[record.tool].builtin == CREDIT
    differs = rail.disagreement(action.workspace.slug, cast(RemedyInput, record.input), as_credit=as_credit)
    if differs and (reason := hold(SHOPIFY_DIFFERS, differs)) not in record.checks.reasons:
        yield reason


class ShopifyBook(Book):
    def covers(self, tool: Tool) -> bool:
        return _rail_that_sends(self.policy, tool.name) is not None

    def entries(self, since: datetime, until: datetime) -> Iterator[Entry]:
        tools = {self.policy.tools[name].builtin: name for name in self.tools}
        for refund in Shopify(self.policy).list_refunds(self.workspace.slug, since, until):
            input = RemedyInput(
                order_id=refund.payment_ref,
                order_name=refund.payment_ref,
                lines=[],
                shipping=False,
                shipping_minor=0,
                shipping_tax_minor=0,
                tenders=refund.tenders,
                amount_minor=refund.money.amount_minor,
                currency=refund.money.currency,
            )
            # It takes no fence and no balance: each read of the order shows it, and it would count twice.
            summary = f"Give back {refund.money} of order {refund.payment_ref}."
            binding = Binding(input=dict(input), summary=summary, money=refund.money)
            tool = tools.get(REFUND if refund.tenders else CREDIT, self.tools[0])
            yield Entry(refund.action_id, refund.outcome, refund.at, tool, binding)


def _rail_that_sends(policy: Policy, tool: str) -> Shopify | None:
    gives_money = policy.tools[tool].builtin in (REFUND, CREDIT)
    return rail if gives_money and isinstance(rail := rail_of(policy), Shopify) else None
