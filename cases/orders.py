"""What can be done about a case without moving money: order actions, and handing it to a person."""

from datetime import datetime

from cases import rules
from cases.facts import Facts
from cases.reads import NO_INPUT
from cases.refunds import order_fence
from cases.store import store_of
from counterfoil.canonical import Json
from sealing.checks.values import Binding, Proposal, Reason, Trace, hold, refuse
from sealing.states import State
from sealing.tools import Attempt, Escalation, Outcome, Tool, builtin

# Each order action: the rule whose conditions it needs, the finding that meets them, and its words.
_ACTIONS = {
    "accept_order": (rules.mismatch, "accept_order", "Accept {order} as paid."),
    "accept_order_keep_credit": (
        rules.mismatch,
        "accept_order_keep_credit",
        "Accept {order}, and keep the excess as credit.",
    ),
    "request_top_up": (rules.mismatch, "accept_order", "Ask the payer for what is still owed on {order}."),
    "release_order": (rules.late, "release_order", "Release {order}."),
}


@builtin("store.order")
class OrderAction(Tool):
    has_executor = True

    def check_rule(self) -> None:
        if self.name not in _ACTIONS:
            raise ValueError(f"tools.{self.name}.builtin: store.order is for {', '.join(_ACTIONS)}")

    def input_schema(self) -> Json:
        return NO_INPUT

    def bind(self, proposal: Proposal, trace: Trace, now: datetime) -> Binding:
        facts = Facts(trace)
        rule, wanted, words = _ACTIONS[self.name]
        finding, fences = rule(facts, store_of(self.policy)), order_fence(facts)
        reasons = _no_input(proposal)
        if finding.tool != wanted:
            reasons.append(hold("conditions_not_met", finding.why))
        return Binding(
            input={},
            summary=words.format(order=fences[0].replace(":", " ", 1) if fences else "the order"),
            gaps=(*facts.gaps, *facts.unconsulted()),
            reasons=tuple(reasons),
            fences=fences,
            facts=facts.standing(),
            reread=facts.receipts("get_order", "get_payments"),
        )

    def execute(self, attempt: Attempt) -> Outcome:
        return Outcome(State.DONE, {"effect": "recorded only"})

    def look_up(self, attempt: Attempt) -> Outcome | None:
        return self.execute(attempt)


@builtin("store.escalation")
class CaseEscalation(Escalation):
    def check_rule(self) -> None:
        if not self.rule.escalation:
            raise ValueError(f"tools.{self.name}.escalation: must be true")

    def input_schema(self) -> Json:
        return NO_INPUT

    def bind(self, proposal: Proposal, trace: Trace, now: datetime) -> Binding:
        """Its gaps are those of the rule for the case's exception, so that the person sees what stood in the way."""
        facts = Facts(trace)
        if rule := rules.rule_for(facts):
            rule[1](facts, store_of(self.policy))
        else:
            facts.order()
            facts.captured()
        return Binding(
            input={},
            summary="Nothing is paid or changed. A person decides this case.",
            gaps=(*facts.gaps, *facts.unconsulted()),
            reasons=tuple(_no_input(proposal)),
            facts=facts.case.raw | facts.standing() | {"evidence": facts.evidence()},
            reread=facts.receipts("get_order", "get_payments", "get_evidence"),
        )


def _no_input(proposal: Proposal) -> list[Reason]:
    return (
        [refuse("invalid_input", "This tool takes no input; give reasons as the rationale.")] if proposal.input else []
    )
