"""What a run has to work on, which decides the tools that its agent is offered. It grants and forbids nothing."""

from agents.adapters.endpoints import Http
from cases.rails.base import KnowsPayments
from cases.rails.orders import KnowsOrders
from cases.store import customers
from cases.store.facts import as_text, field_of, orders_in, payments_in
from cases.store.settings import rail_of
from counterfoil.canonical import Json
from sealing.policy import Policy

CASE, PAYMENT, ORDERS = "case", "payment", "orders"


def at_hand(policy: Policy, subject: dict[str, Json], facts: dict[str, Json] | None) -> frozenset[str]:
    """`facts` are those of the run's case, if it has one."""
    customer = customers.of_run(subject, facts or {})
    has = {
        CASE: facts is not None,
        PAYMENT: facts is not None and _may_have_a_payment(policy, facts),
        ORDERS: customer and (orders_in(facts or {}) or isinstance(rail_of(policy), KnowsOrders)),
    }
    return frozenset(name for name in has if has[name])


def _may_have_a_payment(policy: Policy, facts: dict[str, Json]) -> bool:
    if payments_in(facts) or field_of(facts, "payment_ref", as_text) is not None:
        return True
    if (rule := policy.tools.get("get_payments")) and rule.section(Http):  # only the order system knows
        return True
    rail = rail_of(policy)
    return isinstance(rail, KnowsPayments) and rail.is_payment_ref(str(facts.get("case_id")))
