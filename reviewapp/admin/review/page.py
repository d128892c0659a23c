"""What the review page shows. All that bears on the decision is read from the sealed bytes, not from columns."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, ClassVar

from django.db.models import Exists, OuterRef
from django.utils.safestring import SafeString

from cases.models import Case
from cases.store.facts import Facts
from cases.workflow.runs import case_of
from ledger import payloads
from ledger.models import Payload
from ledger.queries import BATCH
from reviewapp import wording
from reviewapp.admin.review import evidence, orders, tampering
from reviewapp.admin.timeline import Moment, timeline
from sealing.actions import approvals, fences, records, transitions
from sealing.actions.later_messages import LATER_MESSAGE
from sealing.actions.memory import BEYOND_DECISION
from sealing.actions.records import Record
from sealing.actions.restore_holds import RESTORED
from sealing.checks.values import NEEDS_CONFIRMATION, Reason, RunHistory, Verdict
from sealing.effects.recheck import sealed_history
from sealing.models import Action, Fence, Resolution
from sealing.money import Money
from sealing.policy import Policy
from sealing.refusals import Conflict, Refused
from sealing.runs.history import RunEvents
from sealing.runs.lifecycle import Opening
from sealing.states import RESERVING, State
from sealing.workspaces import policies
from sealing.workspaces.actors import Actor

MAX_EARLIER = 20
# These reasons have cards of their own, at the top of the page.
_SHOWN_APART = ("gap", LATER_MESSAGE, BEYOND_DECISION, NEEDS_CONFIRMATION)


class Reviewed:
    """What the page of an action and that of a resolution have in common."""

    actor: Actor
    noun: ClassVar[str]
    is_escalation = False

    @property
    def row(self) -> Action | Resolution:
        raise NotImplementedError

    @property
    def is_open(self) -> bool:
        raise NotImplementedError

    def require_reviewer(self) -> None:
        raise NotImplementedError

    @cached_property
    def barred(self) -> str:
        """Why this person can make no decision at all here, if that is so."""
        try:
            self.require_reviewer()
        except Refused as refusal:
            return "Only a reviewer can decide this." if refusal.code == "wrong_role" else refusal.detail
        return ""

    @cached_property
    def may_decide(self) -> bool:
        return self.is_open and not self.barred

    @cached_property
    def events(self) -> RunEvents:
        return RunEvents(self.row.run)

    @cached_property
    def sealed(self) -> Payload:
        return Payload.objects.get(digest=self.row.seal)

    @cached_property
    def case(self) -> Case | None:
        return case_of(self.row.run)

    @cached_property
    def opening(self) -> Opening:
        return Opening.model_validate(self.events.values.get(self.row.run.opening, {}))

    def timeline(self) -> list[Moment]:
        return timeline(self.events.events)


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
        return self.order.title if self.order else wording.headline(self.action)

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
        action = self.action
        values = payloads.read_many([action.detail, action.note, action.result, action.request, action.draft])
        state = State.EXPIRED if action.state == State.WAITING else action.state
        closed = action.escalation and state in (State.PERMITTED, State.DISPATCHING, State.DONE)
        sheet = evidence.Sheet(currency=action.currency or evidence.currency_of(self.history))
        detail = values.get(action.detail, {})
        shown = {"The answer": action.result, "What was sent": action.request, "The planned step": action.draft}
        exchange = [(label, sheet.html(values[digest])) for label, digest in shown.items() if digest in values]
        return {
            "tone": wording.status_of(action).tone,
            "meaning": "A reviewer closed it, with no effect." if closed else wording.status(state, action.why).meaning,
            "rejected_by": self._reviewers.get(action.id) if state == State.REJECTED else None,
            "mandate_by": self.record and self._reviewers.get(self.record.checks.mandate),
            "detail": detail.get("detail"),
            "note": values.get(action.note),
            "changes": [
                [
                    wording.field(change["what"]),
                    *(sheet.html(change.get(when), (change["what"],)) for when in ("was", "now")),
                ]
                for change in detail.get("changes", [])
            ],
            "exchange": [] if closed else exchange,
        }

    def later(self) -> Action | None:
        """The action that superseded this one, or else the latest on the same case."""
        actions = self.actor.actions()
        if self.action.superseded_by:
            return actions.filter(id=self.action.superseded_by).first()
        ids = list(self.case.actions().filter(id__gt=self.action.id).values_list("id", flat=True)) if self.case else []
        return actions.filter(id__in=ids).exclude(state=State.REFUSED).order_by("id").last()

    @cached_property
    def approvers(self) -> list[str]:
        return self._reviewers.get(self.action.id, []) if self.action.state != State.REJECTED else []

    @cached_property
    def _reviewers(self) -> dict[str, list[str]]:
        mandate = self.record.checks.mandate if self.record else ""
        return approvals.reviewer_names([self.action.id, mandate])

    def amended(self) -> Action | None:
        amends = self.record and self.record.proposal.amends
        return self.actor.actions().filter(id=amends).first() if amends else None

    def record_context(self) -> dict[str, Any]:
        if (record := self.record) is None:
            return {}
        reasons = [reason for reason in record.checks.reasons if reason.code not in _SHOWN_APART]
        if record.verdict == Verdict.REFUSE:
            reasons = [reason for reason in reasons if not reason.routine]
        if self.order:  # the order's own card names each earlier remedy
            reasons = [reason for reason in reasons if reason.code != orders.SECOND_REMEDY]
        reasons.sort(key=lambda reason: (reason.routine, not _tone(reason)))
        rule, by = self.policy.tools.get(record.tool), record.proposal.decider.by
        # In escrow the gate proposes on someone's behalf, and the rationale is theirs.
        asker = self.action.proposer if by == "gate" and rule and rule.gate_only else None
        return {
            "later_messages": self._later_messages(record),
            "earlier_decisions": self._earlier_decisions(record),
            "gaps": [(wording.gap(gap), gap.name) for gap in record.checks.gaps],
            "arguments": list(evidence.arguments(self.policy, self.history, record)),
            "reasons": [(wording.for_people(reason), _tone(reason)) for reason in reasons],
            "decider": asker.username if asker else wording.decider(by),
            "own_words": not asker and by.partition(":")[0] in ("rule", "gate", "person"),
            "customer_message": self._customer_message(),
            "told": evidence.messages(self.policy, self.history),
            "receipts": list(evidence.receipts(self.policy, self.history, record)),
            "earlier": self._earlier(record),
            "irreversible": rule and rule.risk == "irreversible",
            "purpose": rule.description if rule and not rule.builtin else "",  # a builtin's summary says it better
            "summary_suffices": rule and rule.gate_only and record.checks.summary,
            "after_refusal": any(reason.code == "proposal_refused" for reason in record.proposal.holds),
            "needed": approvals.approvals_needed(record),
            "obstacle": self._obstacle(record),
            "copy": tampering.copy_of(self.sealed),
            "order": self.order,
            "remedies": self._earlier_remedies(),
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
            return refusal.detail
        return ""

    def _earlier_remedies(self) -> list[tuple[str, Action | None]]:
        found = self.order.earlier_remedies() if self.order else []
        actions = self.actor.actions().in_bulk([remedy.action for remedy in found if remedy.action])
        return [(remedy.words, actions.get(remedy.action)) for remedy in found]

    def _later_messages(self, record: Record) -> list[str]:
        """The customer's messages since the proposal: those that were sealed, then any newer ones."""
        holds = (reason for reason in record.checks.reasons if reason.code == LATER_MESSAGE)
        sealed = [text for hold in holds for text in hold.data["messages"]]
        unsealed = self.events.history().messages[len(record.messages) :] if self.is_open else ()
        return [*sealed, *(message.text for message in unsealed)]

    def _earlier_decisions(self, record: Record) -> list[dict[str, Any]]:
        """The decisions that this action goes beyond, and rejections on the same payment or order."""
        holds = [hold for hold in record.checks.reasons if hold.verdict == Verdict.HOLD]
        actions = self.actor.actions().in_bulk([hold.about for hold in holds if hold.about.startswith("act_")])
        rejected = {id: payloads.read(action.note) for id, action in actions.items() if action.state == State.REJECTED}
        names = approvals.reviewer_names(actions)
        return [
            {
                "detail": hold.detail,
                "note": rejected[hold.about] if hold.about in rejected else hold.data["note"],
                "action": actions.get(hold.about),
                "by": names.get(hold.about),
            }
            for hold in holds
            if hold.code == BEYOND_DECISION or hold.about in rejected
        ]

    def _customer_message(self) -> SafeString | None:
        said = Facts(self.history).evidence()
        if not isinstance(said, dict) or not said.get("customer_message"):
            return None
        return evidence.Sheet(is_trusted=lambda location: False).html(said["customer_message"])

    def _earlier(self, record: Record) -> dict[str, Any] | None:
        """Money that went, or may go, to the same payments or customer. An escalation has only its case to go by."""
        workspace, payments = self.actor.workspace, Facts(self.history).comparable()["payments"]
        payers = {str(payment.get("payer") or "") for payment in payments.values()}
        payers = (payers | {record.checks.customer or ""}) - {""}
        keys = fences.keys(workspace, [*record.checks.fences, *(f"payment:{ref}" for ref in payments)])
        if not self.actor.roles or not (keys or payers):
            return None
        same_payment = set(Fence.objects.filter(key__in=keys).values_list("action", flat=True))
        # Leave out erased actions: their fingerprint remains, and must not be tied to a name again.
        customers = Action.objects.filter(
            Exists(Payload.objects.filter(digest=OuterRef("seal"))),
            customer__in=[workspace.fingerprint(["customer", payer]) for payer in payers],
        ).order_by("-id")
        others = self.actor.actions().filter(id__in=same_payment | set(customers.values_list("id", flat=True)[:BATCH]))
        others = others.filter(amount_minor__isnull=False, state__in=(*RESERVING, State.WAITING, State.REJECTED))
        found = list(others.exclude(id=self.action.id).order_by("-id")[: MAX_EARLIER + 1])
        currency = evidence.currency_of(self.history)
        return {
            "actions": [(action, action.id in same_payment) for action in found[:MAX_EARLIER]],
            "more": len(found) > MAX_EARLIER,
            "recorded": [
                (ref, Money(amount_minor=refunded, currency=currency))
                for ref, payment in payments.items()
                if isinstance(refunded := payment.get("refunded_minor"), int) and refunded > 0
            ],
        }


def _tone(reason: Reason) -> str:
    if reason.verdict == Verdict.REFUSE or reason.code in ("check_error", "ungrounded", "not_equal"):
        return "bad"
    return "" if reason.code in wording.USUAL_REASONS else "warn"
