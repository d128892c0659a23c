"""The store's five reads. They take no arguments: each is bound to its run's case."""

from datetime import datetime

from pydantic_core import from_json

from agents.adapters import urls
from agents.adapters.endpoints import Http
from cases.models import Case
from cases.rails.base import KnowsPayments
from cases.store import customers
from cases.store.binding import credit_key
from cases.store.offers import CASE, PAYMENT
from cases.store.order_system import Fields
from cases.store.settings import store_of
from cases.store.sources import SLOTS, Sources
from counterfoil.canonical import Json
from counterfoil.events import check_payload
from ledger import payloads
from ledger.models import Payload
from ledger.queries import Query
from sealing.actions import reservations
from sealing.checks.values import Binding, Proposal, Read, RunHistory, refuse
from sealing.models import Run, Workspace
from sealing.refusals import Unavailable
from sealing.runs.lifecycle import opening_of
from sealing.tools import Call, Tool

NO_INPUT = {"type": "object", "properties": {}, "additionalProperties": False}
# The case's fields that each read shows. A read is `empty` if its first field is.
FIELDS = {
    "get_order": ("order", "currency", "exception", "not_consulted"),
    "get_payments": ("payments", "refund_destination", "payment_ref", "stored_destination"),
    "get_payer_history": ("payer_history",),
    "get_evidence": ("evidence",),
    "get_store_policy": ("store_policy",),
}
_FACTS = Query(lambda root: Payload.objects.filter(digest__in=Case.objects.filter(runs__run=root).values("facts")))


class StoreTool(Tool):
    has_executor = True
    derives_input = True
    works_on = PAYMENT

    def is_offered(self, at_hand: frozenset[str]) -> bool:
        return self.works_on in at_hand

    def can_be_sent_back(self) -> bool:
        return True  # its case keeps the question, even if no agent is offered the tool

    def read_for(self, gap: str, input: dict[str, Json]) -> Read | None:
        return Read(tool=f"get_{gap}") if gap in ("order", "payments") else super().read_for(gap, input)

    def input_schema(self) -> Json:
        return NO_INPUT


class StoreRead(StoreTool):
    works_on = CASE

    def check_rule(self) -> None:
        if self.name not in FIELDS or self.rule.risk != "read":
            raise ValueError(f"tools.{self.name}.builtin: store.read is for the reads {', '.join(FIELDS)}")
        endpoint, fields = self.rule.section(Http), self.rule.section(Fields)
        if (endpoint is None) != (fields is None):
            raise ValueError(f"tools.{self.name}: `http` and `fields` go together")
        if endpoint and (unknown := set(urls.slots(endpoint.url)) - set(SLOTS)):
            raise ValueError(f"tools.{self.name}.http.url: {{{min(unknown)}}} is not one of {', '.join(SLOTS)}")
        if fields and (unknown := fields.table.keys() - set(FIELDS[self.name])):
            raise ValueError(f"tools.{self.name}.fields.{min(unknown)}: this read has {', '.join(FIELDS[self.name])}")

    def bind(self, proposal: Proposal, history: RunHistory, now: datetime) -> Binding:
        refusal = refuse("bound_argument", "This read takes no arguments: it is bound to the run's case.")
        return Binding(input={}, reasons=(refusal,) if proposal.input else ())

    def read(self, call: Call) -> Json:
        if self.name == "get_store_policy" and self.rule.section(Http) is None:
            return self.slice({})
        sources = Sources(self.policy, call.workspace, posted := posted_facts(call.root_id))
        _require_owner(call, posted)
        facts = sources.facts_for(self.name)
        if self.name == "get_payments" and isinstance(sources.rail, KnowsPayments):
            _add_credit(call, facts["payments"])
        return self.slice(facts)

    def slice(self, facts: dict[str, Json]) -> Json:
        if self.name == "get_store_policy":
            # An endpoint may add terms, but not override the policy's numbers.
            more = facts.get("store_policy") if self.rule.section(Http) else None
            return {"store_policy": (more if isinstance(more, dict) else {}) | self._store_policy()}
        return {name: facts[name] for name in FIELDS[self.name] if name in facts}

    def is_empty(self, output: Json) -> bool:
        about = output.get(FIELDS[self.name][0]) if isinstance(output, dict) else output
        return all(map(super().is_empty, about.values())) if isinstance(about, dict) else super().is_empty(about)

    def _store_policy(self) -> Json:
        store = store_of(self.policy)
        return {
            "tolerance_minor": store.tolerance_minor,
            "late_payment_hours": store.late_by.total_seconds() / 3600,
            "refund_window_days": store.refund_window.total_seconds() / 86400,
            "forbidden_tools": self.policy.forbidden,
        }


def _require_owner(call: Call, posted: dict[str, Json]) -> None:
    """A case that names its customer is shown only to that customer's runs, and to the gate's own."""
    if owner := customers.as_customer(customers.posted_for(posted)):
        root = Run.objects.get(id=call.root_id)
        if root.host_id and not customers.is_same(customers.of_run(opening_of(root).subject, posted), owner):
            raise Unavailable("the run is not known to be for the case's customer")


def _add_credit(call: Call, payments: list[dict[str, Json]]) -> None:
    """Only beside a refund. Without one, the payment's balance has counted everything."""
    for payment in (payment for payment in payments if payment.get("refunded_minor")):
        workspace = Workspace.objects.get(slug=call.workspace)
        if credited := reservations.total_of(workspace, credit_key(payment["payment_ref"])):
            payment["credited_minor"] = credited


def posted_facts(root_id: str) -> dict[str, Json]:
    if (payload := _FACTS.first(root_id)) is None:
        # This raises BrokenIntegrity if the case's facts are gone and were not erased.
        payloads.read_many(Case.objects.filter(runs__run=root_id).values_list("facts", flat=True))
        raise Unavailable("the run has no case")
    check_payload(digest=payload.digest, salt=payload.salt, body=payload.body)
    return from_json(payload.body)
