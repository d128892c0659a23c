"""What the review page shows. All that bears on the decision is read from the sealed bytes, not from columns."""

from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property
from typing import Any

from cases.store.facts import Facts
from ledger import payloads
from reviewapp import wording
from reviewapp.admin.items import Item, items_of
from reviewapp.admin.review import balances, earlier, evidence, orders
from reviewapp.admin.review.outcome import outcome_of
from reviewapp.admin.review.reviewed import Reviewed
from reviewapp.admin.story.revisions import messages_in
from sealing.actions import approvals, records, transitions
from sealing.actions.later_messages import LATER_MESSAGE
from sealing.actions.memory import BEYOND_DECISION
from sealing.actions.records import Record, approvals_of
from sealing.actions.restore_holds import RESTORED
from sealing.checks.values import NEEDS_CONFIRMATION, Reason, RunHistory, Verdict
from sealing.effects.recheck import sealed_history
from sealing.models import Action
from sealing.policy import Policy
from sealing.refusals import Conflict, Refused
from sealing.states import State
from sealing.workspaces import policies
from sealing.workspaces.actors import Actor, logins

# These reasons have cards of their own, at the top of the page.
_SHOWN_APART = ("gap", LATER_MESSAGE, BEYOND_DECISION, NEEDS_CONFIRMATION)


@dataclass
class Review(Reviewed):
    """One action, as one person sees it. A planned or erased action has no `record`."""

    action: Action
    actor: Actor
    noun = "action"

    def __post_init__(self) -> None:
        self.is_escalation = self.action.escalation

    @property
    def row(self) -> Action:
        return self.action

    @cached_property
    def record(self) -> Record | None:
        stored = payloads.read(self.action.seal)
        return records.load(stored) if stored else None

    @cached_property
    def history(self) -> RunHistory:
        return sealed_history(self.events, self.record) if self.record else RunHistory()

    @cached_property
    def policy(self) -> Policy:
        return policies.by_digest(self.record.policy.digest) if self.record else policies.current(self.actor.workspace)

    @cached_property
    def order(self) -> orders.OrderAction | None:
        return orders.order_action(self.policy, self.history, self.record) if self.record else None

    @property
    def title(self) -> str:
        if self.order:
            return self.order.title
        return (self.record and orders.title_of(self.policy, self.record)) or wording.headline(self.action)

    @property
    def item(self) -> Item:
        return Item(self.action, [self.action])

    @property
    def expires_at(self) -> datetime | None:
        return self.action.expires_at

    @property
    def awaits_customer(self) -> bool:
        return self.is_open and self.action.unconfirmed

    @property
    def is_open(self) -> bool:
        return self.action.state == State.WAITING and not transitions.is_overdue(self.action)

    @property
    def may_be_lost(self) -> bool:
        """Whether the action may already have been done, and the record of that lost in a restore."""
        held = self.record is not None and any(reason.code == RESTORED for reason in self.record.checks.reasons)
        return held or self.action.why == RESTORED

    def require_reviewer(self) -> None:
        approvals.require_reviewer(self.action, self.actor)
        if self.action.resolution_id:
            raise Conflict("in_resolution", "This is one step of a resolution, which is decided as a whole.")

    def outcome(self) -> dict[str, Any]:
        return outcome_of(self.action, self.record, self.history)

    def successor(self) -> Item | None:
        """The action that superseded this one, or else the latest on the same case."""
        actions = self.actor.actions()
        if self.action.superseded_by:
            later = actions.filter(id=self.action.superseded_by)
        elif self.case:
            ids = list(self.case.actions().filter(id__gt=self.action.id).values_list("id", flat=True))
            later = actions.filter(id__in=ids).exclude(state=State.REFUSED)
            later = later.exclude(resolution=self.action.resolution_id) if self.action.resolution_id else later
        else:
            return None
        return next(iter(items_of(later.order_by("-id")[:1], self.actor.workspace)), None)

    @cached_property
    def approvers(self) -> list[str]:
        if self.action.state == State.REJECTED:
            return []
        return approvals.reviewer_names([self.action.id]).get(self.action.id, [])

    @cached_property
    def signers(self) -> list[str]:
        """The approvers who signed with a passkey."""
        given = approvals_of(self.action) if self.approvers else ()
        signed = logins(approval["actor"] for approval in given if "signed" in approval["data"]).values()
        return [name for name in self.approvers if name in signed]

    def amended(self) -> Action | None:
        amends = self.record and self.record.proposal.amends
        return self.actor.actions().filter(id=amends).first() if amends else None

    def record_context(self) -> dict[str, Any]:
        if (record := self.record) is None:
            return {}
        reasons = [reason for reason in record.checks.reasons if reason.code not in _SHOWN_APART]
        if record.verdict == Verdict.REFUSE:
            reasons = [reason for reason in reasons if not reason.routine]
        if self.action.escalation:  # the title says so already
            reasons = [reason for reason in reasons if reason.code != "escalation"]
        if self.order:  # the order's own card names each earlier remedy
            reasons = [reason for reason in reasons if reason.code != orders.SECOND_REMEDY]
        reasons.sort(key=lambda reason: (reason.routine, not _tone(reason)))
        spent = balances.spent(record, self.actor.workspace, self.history) if record.verdict == Verdict.REFUSE else {}
        rule, by = self.policy.tools.get(record.tool), record.proposal.decider.by
        # In escrow the gate proposes on someone's behalf, and the rationale is theirs.
        asker = self.action.proposer if by == "gate" and rule and rule.gate_only else None
        arguments = list(evidence.arguments(self.policy, self.history, record))
        pinned = evidence.pinned_by(arguments)
        return {
            "later_messages": self._later_messages(record),
            "earlier_decisions": earlier.decisions(record, self.actor),
            "gaps": [(wording.gap(gap), gap.name) for gap in record.checks.gaps],
            "arguments": arguments,
            "reasons": [(balances.for_people(reason, record, spent), _tone(reason)) for reason in reasons],
            "decider": asker.username if asker else wording.decider(by),
            "own_words": not asker and by.partition(":")[0] in ("rule", "gate", "person"),
            "customer_messages": self._customer_messages(),
            "told": evidence.messages(self.policy, self.history, pinned),
            "told_on_ticket": evidence.messages(self.policy, self.earlier_ticket.history())
            if self.earlier_ticket
            else [],
            "receipts": cache(lambda: list(evidence.receipts(self.policy, self.history, record, pinned))),
            "earlier": earlier.payments(self.action, record, self.history, self.actor),
            "irreversible": rule and rule.risk == "irreversible",
            "purpose": rule.description if rule and not rule.builtin else "",  # a builtin's summary says it better
            # Any other tool's summary is the address that it calls.
            "summary": record.checks.summary if rule and rule.builtin else "",
            "summary_suffices": rule and rule.gate_only and record.checks.summary,
            "after_refusal": any(reason.code == "proposal_refused" for reason in record.proposal.holds),
            "needed": approvals.approvals_needed(record),
            "obstacle": self._obstacle(record),
            "order": self.order,
            "remedies": earlier.remedies(self.order, self.actor),
        }

    def awaited(self) -> str:
        """Whom it waits for, if that is not this person."""
        if self.action.customer_only:
            return "It needs no more approval, and goes ahead when the customer says yes."
        return "You have approved this. It waits for a second person." if self.actor.name in self.approvers else ""

    def _obstacle(self, record: Record) -> str:
        """Why this person cannot approve, said before they try."""
        if not self.may_decide:
            return ""
        if awaited := self.awaited():
            return awaited
        try:
            rules = policies.current(self.actor.workspace).review
            approvals.require_may_approve(self.action, record, rules, self.actor)
        except Refused as refusal:
            return wording.refusal(refusal)
        return ""

    def _later_messages(self, record: Record) -> list[str]:
        """The customer's messages since the proposal: those that were sealed, then any newer ones."""
        holds = (reason for reason in record.checks.reasons if reason.code == LATER_MESSAGE)
        sealed = [text for hold in holds for text in hold.data["messages"]]
        unsealed = self.events.history().messages[len(self.history.messages) :] if self.is_open else ()
        return [*sealed, *(message.text for message in unsealed)]

    def _customer_messages(self) -> list[str]:
        return messages_in({"evidence": Facts(self.history).evidence()})


def _tone(reason: Reason) -> str:
    if reason.verdict == Verdict.REFUSE or reason.code in ("check_error", "ungrounded", "not_equal"):
        return "bad"
    return "" if reason.code in wording.USUAL_REASONS else "warn"
