"""What a resolution's page shows: the review of each of its steps, with whatever they share said once."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar

from ledger import payloads
from ledger.models import Event
from reviewapp import wording
from reviewapp.admin.items import Item
from reviewapp.admin.review import evidence
from reviewapp.admin.review.orders import Row
from reviewapp.admin.review.page import Review
from reviewapp.admin.review.reviewed import Reviewed
from reviewapp.admin.story.decisions import WITH_THE_WHOLE
from sealing.actions import resolutions, seals
from sealing.checks.values import Reason
from sealing.models import Resolution
from sealing.money import totals
from sealing.refusals import Refused
from sealing.states import ENDED_WITHOUT_EFFECT, ResolutionState, State, Why
from sealing.workspaces.actors import Actor, Role, logins

T = TypeVar("T", bound=Hashable)
_BY_A_PERSON = ("resolution.closed", "resolution.resumed", "resolution.rejected", "resolution.stopped")


@dataclass
class ResolutionReview(Reviewed):
    resolution: Resolution
    actor: Actor
    noun = "resolution"

    @property
    def row(self) -> Resolution:
        return self.resolution

    @cached_property
    def steps(self) -> list[Review]:
        steps = [Review(action, self.actor) for action in resolutions.steps_of(self.resolution)]
        for step in steps:
            step.events, step.case = self.events, self.case
        return steps

    @cached_property
    def waiting(self) -> list[Review]:
        """One that finishes a stopped resolution begins with the steps that were sent."""
        return [step for step in self.steps if step.action.state == State.WAITING]

    @cached_property
    def item(self) -> Item:
        return Item(self.resolution, [step.action for step in self.steps])

    @property
    def is_open(self) -> bool:
        return self.resolution.state == ResolutionState.WAITING and all(step.is_open for step in self.waiting)

    @property
    def expires_at(self) -> datetime | None:
        return min(filter(None, (step.expires_at for step in self.waiting)), default=None)

    @property
    def awaits_customer(self) -> bool:
        return any(step.awaits_customer for step in self.steps)

    @property
    def may_be_lost(self) -> bool:
        return any(step.may_be_lost for step in self.steps)

    @property
    def approvers(self) -> list[str]:
        return _once(name for step in self.waiting or self.steps for name in step.approvers)

    @property
    def signers(self) -> list[str]:
        return _once(name for step in self.waiting or self.steps for name in step.signers)

    @property
    def may_follow_up(self) -> bool:
        return self.resolution.needs_person and (Role.OPERATOR in self.actor.roles or not self.barred)

    def require_reviewer(self) -> None:
        resolutions.require_reviewer(self.resolution, self.actor)

    def context(self) -> dict[str, Any]:
        shown = [(step, step.record_context()) for step in self.steps]
        steps = [{"review": step, "step": step.action, "trouble": _trouble(step), **context} for step, context in shown]
        if not all(context for _, context in shown) or payloads.read(self.resolution.seal) is None:
            return {"steps": steps, "erased": True}
        live = [context for step, context in shown if step in (self.waiting or self.steps)]
        pinned = evidence.pinned_by([each for _, context in shown for each in context["arguments"]])
        receipts: dict[str, dict[str, Any]] = {}
        for step in self.steps:
            for each in evidence.receipts(step.policy, step.history, step.record, pinned):
                was_pinned = receipts.get(each["id"], each)["pinned"]
                receipts[each["id"]] = each | {"open": False, "pinned": each["pinned"] or was_pinned}
        last_step = (self.waiting or self.steps)[-1]
        decisions = {str(each["detail"]): each for context in live for each in context["earlier_decisions"]}
        last = live[-1]
        return {
            **{name: last[name] for name in ("customer_messages", "decider", "own_words")},
            **{
                name: _once(each for it in live for each in it[name]) for name in ("gaps", "later_messages", "remedies")
            },
            "steps": steps,
            "told": evidence.messages(last_step.policy, last_step.history, pinned),
            "record": last_step.record,
            "amender": last_step.action.amender,
            "needed": max(context["needed"] for context in live),
            "irreversible": any(context["irreversible"] for context in live),
            "holds": list(self._holds(shown)),
            "earlier_decisions": list(decisions.values()),
            "receipts": list(receipts.values()),
            "obstacle": self._obstacle(),
        }

    def total(self) -> dict[str, Any]:
        """Before a decision, what approving would give. Afterwards, only what has been given or is on its way."""
        undecided = self.resolution.state in (ResolutionState.WAITING, ResolutionState.REFUSED)
        ended = self.resolution.state in (ResolutionState.REJECTED, ResolutionState.SUPERSEDED)
        given = [step for step in self.steps if step.action.state not in ENDED_WITHOUT_EFFECT]
        steps = self.steps if ended else (self.waiting or self.steps) if undecided else given
        shares = [row for step in steps if step.order for row in step.order.tenders()]
        tenders = [
            Row(label, money, destination)
            for label, destination in _once((row.label, row.aside) for row in shares)
            for money in totals(row.money for row in shares if (row.label, row.aside) == (label, destination))
        ]
        label = "Total"
        if self.resolution.state == ResolutionState.STOPPED:
            label = "Sent before it stopped"
        elif self.waiting and len(self.waiting) < len(self.steps):
            label = "Total still to do"
        item = Item(self.resolution, [step.action for step in steps])
        repeats_one_step = sum(bool(step.action.money) for step in steps) == 1
        return {
            "label": label,
            "money": item.money,
            "credit": item.credit,
            "tenders": [] if repeats_one_step else tenders,
        }

    def outcome(self) -> dict[str, Any]:
        status = wording.status_of(self.resolution)
        if self.resolution.state == ResolutionState.WAITING:
            status = wording.STATES[State.EXPIRED]
        last = Event.objects.filter(subject=self.resolution.id, kind__in=_BY_A_PERSON).order_by("seq").last()
        by = last.entry["actor"] if last else ""
        parts: dict[str, list[str]] = {"Done": [], "Not done": [], "Not finished": []}
        for step in self.steps:
            state = step.action.state
            part = "Done" if state == State.DONE else "Not done" if state in ENDED_WITHOUT_EFFECT else "Not finished"
            parts[part].append(step.title + (f", {step.action.money}" if step.action.money else ""))
        is_partial = self.resolution.state in (ResolutionState.RUNNING, ResolutionState.STOPPED)
        return {
            "tone": "bad" if self.item.status.tone == "bad" else status.tone,
            "meaning": status.meaning,
            "parts": [(label, titles) for label, titles in parts.items() if titles and is_partial],
            "causes": [(number, words) for number, step in enumerate(self.steps, 1) if (words := _trouble(step))],
            "ended_by": logins([by]).get(by),
            "note": payloads.read(self.resolution.note),
        }

    def predecessor(self) -> Item | None:
        return self._item(
            self.actor.resolutions().filter(origin=self.resolution.origin, superseded_by=self.row.id).first()
        )

    def successor(self) -> Item | None:
        return self._item(self.actor.resolutions().filter(id=self.resolution.superseded_by).first())

    def _item(self, resolution: Resolution | None) -> Item | None:
        return Item(resolution, resolutions.steps_of(resolution)) if resolution else None

    def _holds(self, shown: list[tuple[Review, dict[str, Any]]]) -> Iterator[tuple[Reason, str, list[int]]]:
        """Each unusual reason once, with the numbers of the steps that have it, unless they all do."""
        found: dict[str, tuple[Reason, str, list[int]]] = {}
        for number, (step, context) in enumerate(shown, 1):
            for reason, tone in context["reasons"] if step in (self.waiting or self.steps) else ():
                if reason.code not in wording.USUAL_REASONS and reason not in seals.OTHER_STEP.values():
                    found.setdefault(reason.detail, (reason, tone, []))[2].append(number)
        for reason, tone, numbers in found.values():
            yield reason, tone, numbers if len(numbers) < len(shown) else []

    def _obstacle(self) -> str:
        if not self.may_decide:
            return ""
        if obstacle := self.waiting[0].awaited():
            return obstacle
        try:
            resolutions.require_may_approve(self.resolution, self.actor)
        except Refused as refusal:
            return wording.refusal(refusal)
        return ""


def _trouble(step: Review) -> str:
    """What went wrong with a step, unless it only shared the fate of the whole."""
    action = step.action
    went_wrong = action.state in (State.FAILED, State.QUARANTINED, State.VOID, State.EXPIRED) or action.reversed
    if action.why != Why.NEEDS_ATTENTION and (not went_wrong or action.why in WITH_THE_WHOLE):
        return ""
    detail = payloads.read(action.detail) or {}
    if changes := detail.get("changes"):
        objections = [wording.explanation(str(it["now"])) for it in changes if it["what"].startswith("checks (")]
        changed = ", ".join(wording.field(it["what"]).lower() for it in changes)
        return f"Its facts have changed. {' '.join(objections) or f'Look at: {changed}.'}"
    meaning = "The provider changed its word." if action.reversed else wording.status(action.state, action.why).meaning
    return f"{meaning} {wording.explanation(detail.get('detail', ''))}".strip()


def _once(values: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(values))
