"""The refund tools. A proposal gives at most an amount: the payment and destination come from stored records."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import product
from typing import NamedTuple, cast

from agents.adapters.endpoints import Http
from cases.models.payments import Payment, RefundInput
from cases.rails.base import KnowsPayments
from cases.store import rules
from cases.store.binding import (
    ABOVE_BALANCE,
    ABOVE_CREDIT,
    CannotBind,
    balance_draw,
    credit_draw,
    order_fence,
    payment_fence,
)
from cases.store.facts import (
    FactGroup,
    Facts,
    as_currency,
    as_minor,
    as_price,
    as_text,
    as_time,
    field_of,
    has_shipped,
    payer_of,
)
from cases.store.reads import NO_INPUT, StoreTool
from cases.store.settings import rail_of, store_of
from cases.store.supplied import WHICH_PAYMENT, filled_in, is_supplied
from counterfoil.canonical import Json
from sealing import jsonpath
from sealing.checks.binding import is_positive_integer
from sealing.checks.budgets import in_words
from sealing.checks.values import Binding, Draw, Proposal, Reason, Receipt, RunHistory, hold, refuse, routine_hold
from sealing.money import Money
from sealing.policy import Policy
from sealing.states import State
from sealing.tools import Attempt, Change, Outcome, tool_for

# Fields of an order that change as its parcel travels.
_IN_DELIVERY = ("order.delivered_at", "order.updated_at", "order.tracking")


class Choice(NamedTuple):
    payment: FactGroup
    amount_minor: Json  # not yet checked
    kept: FactGroup | None = None  # the other payment of a duplicate pair
    holds: tuple[Reason, ...] = ()


class Refund(StoreTool):
    def __init__(self, name: str, policy: Policy) -> None:
        super().__init__(name, policy)
        self.store, self.rail = store_of(policy), rail_of(policy)
        self.knows_payments = isinstance(self.rail, KnowsPayments)
        self.timeout, self.resend_within = self.rail.timeout, self.rail.resend_within

    def bind(self, proposal: Proposal, history: RunHistory, now: datetime) -> Binding:
        """Choose the payment, derive the refund from its records, and note what the recheck must read again."""
        if self.knows_payments:
            history = _counting_own_refunds(history, self.policy)
        facts = Facts(history)
        try:
            facts = Facts(history := filled_in(history, proposal.supplied, self.policy))
            choice = self._choose(proposal, facts, history)
            binding = self._after_credit(self._derive(choice, facts, now), choice.payment, history)
            if is_supplied(proposal.supplied, facts, choice.payment, "amount_minor"):
                binding = _as_first_refund(binding)
        except CannotBind as stop:
            binding = Binding(input=proposal.input, reasons=(stop.reason,))
        reasons = (*self._refuse_other_fields(proposal, binding), *binding.reasons)
        # A refusal carries its facts too, so that a recheck which ends in one can show what changed.
        return facts.add_to(binding).model_copy(update={"reasons": reasons})

    def _choose(self, proposal: Proposal, facts: Facts, history: RunHistory) -> Choice:
        if order := facts.order():
            order.require("id", as_text)
            order.require("amount_minor", as_price)
        captured = facts.captured() or []
        named = facts.case.optional("payment_ref", as_text)
        if named is None and len(captured) > 1 and proposal.amends:
            # Only a person may pick among the case's payments, and only where no record does.
            later = rules.duplicate(Facts(history), self.store).refund
            named = proposal.input.get("payment_ref") or (later.ref if later else None)
        candidates = [payment for payment in captured if named is None or payment.ref == named]
        if len(candidates) > 1:
            facts.case.add_gap("payment_ref", "absent")
        if len(candidates) != 1:
            raise CannotBind("no_payment", "The records do not single out one captured payment.")
        return Choice(candidates[0], proposal.input.get("amount_minor"))

    def _derive(self, choice: Choice, facts: Facts, now: datetime) -> Binding:
        payment, amount = choice.payment, choice.amount_minor
        ref, paid = payment.require("payment_ref", as_text), payment.require("amount_minor", as_price)
        refunded = payment.require("refunded_minor", as_minor) or 0
        currency = facts.case.require("currency", as_currency)
        if self.knows_payments:  # the money goes back the way it came, whatever the case says
            destination = payment.require("destination", as_text)
        else:
            destination = facts.case.require("refund_destination", as_text)

        if not is_positive_integer(amount):
            raise CannotBind(
                "invalid_amount", "amount_minor must be a positive integer.", words="The amount must be above zero."
            )
        if not (ref and paid and currency and destination):
            raise CannotBind("incomplete_records", "The records do not say what to refund, or where to.")
        if rules.is_foreign(payment, currency):
            raise CannotBind("incomplete_records", "The payment is not in the case's currency.")
        money = Money(amount_minor=amount, currency=currency)
        if objection := self.rail.objection_to(money):
            raise CannotBind("invalid_amount", objection)

        # A posted `refunded_minor` may be stale, so the balance remembers it. The provider's is read before each send.
        draws = [balance_draw(ref, amount, paid_minor=paid, floor_minor=0 if self.knows_payments else refunded)]
        if choice.kept is not None:
            # This draw fails if the gate has counted a refund of the kept payment, so it never refunds both.
            refusal = refuse("pair_refunded", "The other payment of this pair has had a refund.")
            key = payment_fence(choice.kept.ref or "")
            draws.append(Draw(key=key, amount_minor=0, limit_minor=0, otherwise=refusal))

        terms = self.rail.refund_terms(payment.details)
        holds = [*self._holds(facts, payment, destination, now), *terms.holds, *choice.holds]
        if refunded:  # perhaps from the dashboard, for this same complaint
            before = Money(amount_minor=refunded, currency=currency)
            holds.append(routine_hold("refunded_before", f"{before} of this payment has already been refunded."))
        input = RefundInput(payment_ref=ref, amount_minor=amount, currency=currency, destination=destination)
        return Binding(
            input={**input, **terms.input},
            summary=f"Refund {money} of payment {ref} to {destination}. {terms.summary}".rstrip(),
            reasons=(ABOVE_BALANCE,) if amount + refunded > paid else tuple(holds),
            fences=(*(draw.key for draw in draws), *order_fence(facts)),
            money=money,
            customer=payer_of(payment),
            draws=tuple(draws),
        )

    def _after_credit(self, binding: Binding, payment: FactGroup, history: RunHistory) -> Binding:
        """The balance lacks outside refunds, and the provider's total lacks store credit. Here the two are added."""
        refunded, paid = payment.optional("refunded_minor", as_minor), payment.optional("amount_minor", as_price) or 0
        if not (self.knows_payments and refunded):
            return binding
        if (room := paid - refunded - binding.input["amount_minor"]) < 0:  # it is refused already
            return binding
        if (payment.optional("credited_minor", as_minor) or 0) > room:
            return binding.model_copy(update={"reasons": (ABOVE_CREDIT,)})
        # A run that has read an order may give credit after its read of the payment, or in an earlier step.
        if any(read.outcome == "ok" and _builtin(self.policy, read.tool) == "shop.order" for read in history.receipts):
            draw = credit_draw(binding.input["payment_ref"], 0, limit_minor=room)
            return binding.model_copy(update={"draws": (*binding.draws, draw)})
        return binding

    def _holds(self, facts: Facts, payment: FactGroup, destination: str, now: datetime) -> Iterator[Reason]:
        received, window = payment.optional("received_at", as_time), self.store.refund_window
        if received is None or now - received.replace(tzinfo=received.tzinfo or UTC) > window:
            yield routine_hold("outside_window", f"The payment is not known to be from the last {in_words(window)}.")
        if (stored := facts.case.optional("stored_destination", as_text)) and stored != destination:
            detail = f"The stored destination is {stored}, but the money will go back to {destination}, whence it came."
            yield hold("destination_differs", detail, stored)

    def _refuse_other_fields(self, proposal: Proposal, binding: Binding) -> Iterator[Reason]:
        for name, value in proposal.input.items():
            # A reviewer edits the sealed input, so may send back what the gate itself put there.
            if name in self.input_schema()["properties"] or (proposal.amends and binding.input.get(name) == value):
                continue
            if name in ("payment_ref", "destination", "refund_destination", "currency"):
                words = f"Only the stored records may give the {jsonpath.in_words(name)}."
                yield refuse("chosen_by_gate", f"The gate derives {name} from stored records.", name, words=words)
            else:
                yield refuse("invalid_input", "The input has a field that this tool does not take.")

    def foresee(self, input: dict[str, Json], receipt: Receipt) -> Receipt:
        return with_refunds(receipt, [input]) if self.knows_payments else super().foresee(input, receipt)

    def overlooks(self, change: Change) -> bool:
        """A refund does not rest on how far a shipped order has got."""
        if change["what"] == "order.status":
            return has_shipped(change["was"]) and has_shipped(change["now"])
        return change["what"].startswith(_IN_DELIVERY)

    def request(self, action_id: str, input: dict[str, Json]) -> Json:
        return self.rail.refund_request(action_id, cast(RefundInput, input))

    def execute(self, attempt: Attempt) -> Outcome:
        return self.rail.refund(attempt)

    def look_up(self, attempt: Attempt) -> Outcome | None:
        return self.rail.find_refund(attempt)

    def check_rule(self) -> None:
        if self.rule.risk != "irreversible":
            raise ValueError(f"tools.{self.name}.risk: a refund is irreversible")
        if self.rule.section(Http):
            raise ValueError(f"tools.{self.name}.http: a refund goes by `store.rail`, not to an endpoint")

    def definition(self) -> Json:
        return super().definition() | self.rail.definition()

    def input_schema(self) -> Json:
        amount = {"type": "integer", "minimum": 1, "description": "In minor units of the case's currency."}
        return NO_INPUT | {"properties": {"amount_minor": amount}, "required": ["amount_minor"]}


class RefundDuplicate(Refund):
    def input_schema(self) -> Json:
        return NO_INPUT

    def _choose(self, proposal: Proposal, facts: Facts, history: RunHistory) -> Choice:
        named = facts.case.optional("payment_ref", as_text) or field_of(proposal.input, "payment_ref", as_text)
        finding = rules.duplicate(facts, self.store, named if proposal.amends else None)
        # Two payments whose times alone stop the rule are a duplicate if a person says so.
        if finding.refund is None or not (finding.tool or proposal.amends):
            raise CannotBind("not_a_duplicate", finding.why)
        if any(fact.name == WHICH_PAYMENT and fact.value != finding.refund.ref for fact in proposal.supplied):
            raise CannotBind("not_a_duplicate", "The payment that was chosen is the earlier one, which is kept.")
        holds = [] if finding.tool else [hold("conditions_not_met", finding.why)]
        if any(payment.details.get("invoices", ()) is None for payment in facts.captured() or ()):
            detail = "The rail's key may not read invoices, so these may have paid two of them."
            holds.append(routine_hold("invoices_unknown", detail))
        whole = finding.refund.require("amount_minor", as_price)
        amount = proposal.input.get("amount_minor", whole) if proposal.amends else whole
        return Choice(finding.refund, amount, finding.keep, tuple(holds))


def _as_first_refund(binding: Binding) -> Binding:
    """A supplied amount would otherwise raise the limit of a balance that has been drawn on, or used up."""
    balance, *others = binding.draws
    limit = min(balance.limit_minor, balance.amount_minor)
    refusal = refuse("above_balance", "This payment has had a refund, so only the records can say how much it was.")
    first = balance.model_copy(update={"limit_minor": limit, "otherwise": refusal})
    return binding.model_copy(update={"draws": (first, *others)})


def _builtin(policy: Policy, tool: str) -> str | None:
    return policy.tools[tool].builtin if tool in policy.tools else None


def with_refunds(receipt: Receipt, refunds: list[dict[str, Json]]) -> Receipt:
    if receipt.tool != "get_payments" or receipt.outcome != "ok" or receipt.reported:
        return receipt
    payments: list[Payment] = [payment.copy() for payment in receipt.output["payments"]]
    for payment, refund in product(payments, refunds):
        if payment["payment_ref"] == refund.get("payment_ref"):
            payment["refunded_minor"] += refund["amount_minor"]
    return receipt.model_copy(update={"output": receipt.output | {"payments": payments}})


def _counting_own_refunds(history: RunHistory, policy: Policy) -> RunHistory:
    """Add the run's own refunds to the payments that it read before them, or the recheck would see a change."""
    known = [action for action in history.actions if action.tool in policy.tools]
    foreseen = {step.id for step in history.earlier_steps}
    sent = [action for action in known if action.state in (State.DONE, State.PENDING) and action.id not in foreseen]
    refunds = [(each.sent_at, each.input) for each in sent if isinstance(tool_for(policy, each.tool), Refund)]
    on_orders = (each for each in sent if _builtin(policy, each.tool) == "shop.refund")
    refunds += [(each.sent_at, share) for each in on_orders for share in each.input.get("tenders", ())]

    def counted(receipt: Receipt) -> Receipt:
        return with_refunds(receipt, [refund for sent_at, refund in refunds if sent_at and sent_at > receipt.at])

    return history.model_copy(update={"receipts": tuple(map(counted, history.receipts))}) if refunds else history
