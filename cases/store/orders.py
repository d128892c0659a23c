"""The tools that move no money: order actions and escalations."""

from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from agents.adapters import http, urls
from agents.adapters.endpoints import Http
from cases.store import rules
from cases.store.binding import order_fence, order_id
from cases.store.customers import named_by
from cases.store.facts import Facts, as_currency, as_price, is_link_or_time
from cases.store.offers import CASE
from cases.store.reads import StoreTool
from cases.store.settings import store_of
from counterfoil.canonical import Json
from sealing.checks.values import Binding, Proposal, Reason, RunHistory, hold, refuse
from sealing.policy import Policy
from sealing.states import State
from sealing.tools import Attempt, Change, Escalation, Outcome


class _Kind(NamedTuple):
    rule: rules.Rule
    finding: str  # the tool that the rule must call for, or the action is held
    summary: str
    sign: int = 0  # if the endpoint is sent an amount, it is (price - paid) * sign


_ACTIONS = {
    "accept_order": _Kind(rules.mismatch, "accept_order", "Accept {} as paid."),
    "accept_order_keep_credit": _Kind(
        rules.mismatch, "accept_order_keep_credit", "Accept {}, and keep the excess as credit.", -1
    ),
    "request_top_up": _Kind(rules.mismatch, "accept_order", "Ask the payer for what is still owed on {}.", 1),
    "release_order": _Kind(rules.late, "release_order", "Release {}."),
}
# The builtins of a policy whose cases need not be about a payment.
_OF_TICKETS = ("shop.", "helpdesk.")


class OrderAction(StoreTool):
    """Calls its endpoint if the policy gives it one, and is otherwise only recorded."""

    def __init__(self, name: str, policy: Policy) -> None:
        super().__init__(name, policy)
        self.endpoint = self.rule.section(Http)
        if self.endpoint:
            self.timeout, self.resend_within = self.endpoint.timeout, self.endpoint.resend_within

    def check_rule(self) -> None:
        if self.name not in _ACTIONS:
            raise ValueError(f"tools.{self.name}.builtin: store.order is for {', '.join(_ACTIONS)}")
        if self.endpoint and set(urls.slots(self.endpoint.url)) - {"order_id"}:
            raise ValueError(f"tools.{self.name}.http.url: the only slot of an order action is {{order_id}}")

    def bind(self, proposal: Proposal, history: RunHistory, now: datetime) -> Binding:
        facts, kind = Facts(history), _ACTIONS[self.name]
        finding, id = kind.rule(facts, store_of(self.policy)), order_id(facts)
        input = self._arguments(facts) if self.endpoint else {}
        # A reviewer edits the sealed input, so may send back what the gate itself put there.
        reasons = [] if proposal.amends and proposal.input == input else _no_input(proposal)
        if finding.tool != kind.finding:
            reasons.append(hold("conditions_not_met", finding.why))
        endpoint = None
        with suppress(ValueError):  # the order's id cannot go in the address
            if None not in input.values():
                endpoint = self.endpoint.endpoint(input) if self.endpoint else {}
        if endpoint is None:
            reasons.append(refuse("incomplete_records", "The records do not say what to send to the order system."))
        binding = Binding(
            input=input,
            summary=kind.summary.format(f"order {id}" if id else "the order"),
            reasons=tuple(reasons),
            fences=order_fence(facts),
            customer=facts.payer(),
            http=endpoint or {},
        )
        return facts.add_to(binding)

    def request(self, action_id: str, input: dict[str, Json]) -> Json:
        return self.endpoint.request(input) if self.endpoint else input

    def execute(self, attempt: Attempt) -> Outcome:
        if self.endpoint is None:
            return Outcome(State.DONE, {"effect": "recorded only"})
        return http.execute(self.endpoint, attempt, max_bytes=self.policy.limits.output_bytes)

    def look_up(self, attempt: Attempt) -> Outcome | None:
        if self.endpoint is None:
            return self.execute(attempt)
        return http.look_up(self.endpoint, attempt, max_bytes=self.policy.limits.output_bytes)

    def _arguments(self, facts: Facts) -> dict[str, Json]:
        arguments: dict[str, Json] = {"order_id": order_id(facts)}
        if sign := _ACTIONS[self.name].sign:
            order, captured = facts.order(), facts.captured()
            price = order.require("amount_minor", as_price) if order else None
            paid = [payment.require("amount_minor", as_price) or 0 for payment in captured or ()]
            difference = (price - sum(paid)) * sign if price and paid and all(paid) else 0
            arguments["amount_minor"] = difference if difference > 0 else None
            arguments["currency"] = facts.case.require("currency", as_currency)
        return arguments


class CaseEscalation(StoreTool, Escalation):
    def is_offered(self, at_hand: frozenset[str]) -> bool:
        return CASE in at_hand or not self.rule.read_first

    def check_rule(self) -> None:
        if not self.rule.escalation:
            raise ValueError(f"tools.{self.name}.escalation: must be true")

    def bind(self, proposal: Proposal, history: RunHistory, now: datetime) -> Binding:
        """Run the case's rule only for its gaps, so that the person sees which facts were missing."""
        facts = Facts(history)
        if rule := rules.rule_for(facts):
            rule(facts, store_of(self.policy))
        elif not self._is_a_ticket(facts, history):
            facts.order()
            facts.captured()
        binding = Binding(
            input={},
            summary="Nothing is paid or changed. A person decides this case.",
            reasons=tuple(_no_input(proposal)),
            facts=facts.case.raw | {"evidence": facts.evidence()},
            customer=facts.payer(),  # so that erasure finds the case even if the posted facts name no payer
        )
        return facts.add_to(binding, "get_evidence")

    def _is_a_ticket(self, facts: Facts, history: RunHistory) -> bool:
        """Whether the case is about a customer's orders or question, and so lacks nothing by having no payment."""
        takers = {name for name, it in self.policy.tools.items() if (it.builtin or "").startswith(_OF_TICKETS)}
        if not takers or any(facts.case.raw.get(name) for name in ("order", "payments", "payment_ref")):
            return False
        if reads := [receipt for name in ("get_order", "get_payments") if (receipt := history.latest(name))]:
            return all(receipt.answered for receipt in reads)
        has_customer = named_by(history.subject) or "requester" in history.subject
        return bool(has_customer) or any(receipt.tool in takers for receipt in history.receipts)

    def overlooks(self, change: Change) -> bool:
        """A new message is only shown to the reviewer, unless the case was waiting for evidence."""
        is_message = "message" in change["what"].lower() and self.name != "hold_for_evidence"
        is_noise = is_link_or_time(change["was"]) and is_link_or_time(change["now"])
        return change["what"].startswith("evidence") and (is_message or is_noise)


def _no_input(proposal: Proposal) -> list[Reason]:
    refusal = refuse("invalid_input", "This tool takes no input; give reasons as the rationale.")
    return [refusal] if proposal.input else []
