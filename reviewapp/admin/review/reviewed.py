"""What the page of an action and that of a resolution have in common."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar

from cases.models import Case
from cases.workflow.runs import case_of
from ledger import payloads
from ledger.models import Payload
from reviewapp import wording
from reviewapp.admin import next_steps
from reviewapp.admin.display import url_of
from reviewapp.admin.items import Item
from reviewapp.admin.timeline import Link
from sealing.models import Action, Resolution
from sealing.refusals import Refused
from sealing.runs.history import RunEvents
from sealing.runs.lifecycle import Opening
from sealing.states import State
from sealing.workspaces.actors import Actor


class Reviewed(ABC):
    actor: Actor
    noun: ClassVar[str]
    is_escalation = False

    @property
    @abstractmethod
    def row(self) -> Action | Resolution: ...

    @property
    @abstractmethod
    def is_open(self) -> bool: ...

    @abstractmethod
    def require_reviewer(self) -> None: ...

    @property
    @abstractmethod
    def item(self) -> Item: ...

    @abstractmethod
    def successor(self) -> Item | None:
        """What has come after it, if anything has."""

    @cached_property
    def barred(self) -> str:
        """Why this person can make no decision at all here, if that is so."""
        try:
            self.require_reviewer()
        except Refused as refusal:
            return "Only a reviewer can decide this." if refusal.code == "wrong_role" else wording.refusal(refusal)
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

    @cached_property
    def earlier_ticket(self) -> RunEvents | None:
        """The gate opens a run of its own to reopen a ticket's case, and that run has none of the customer's words."""
        if self.opening.ref or not self.case:
            return None
        runs = self.actor.runs().filter(case_run__case=self.case, id__lt=self.row.run_id).order_by("-id")
        openings = payloads.read_many(run.opening for run in runs)
        return next((RunEvents(run) for run in runs if openings.get(run.opening, {}).get("ref")), None)

    @property
    def ticket(self) -> Opening:
        events = self.earlier_ticket
        return Opening.model_validate(events.values.get(events.run.opening, {})) if events else self.opening

    @property
    def story(self) -> Link:
        """Someone with no role sees only the runs that are assigned to them."""
        if self.case and self.actor.roles:
            return Link("The whole story of this case", url_of(self.case))
        return Link("The whole story of this run", url_of(self.row.run))

    def next_step(self) -> tuple[str, Link]:
        """For a page that has no decision to make."""
        row, here = self.row, url_of(self.row)
        if row.state != State.WAITING and (pressing := next_steps.most_pressing([self.item])):
            _, words, link = pressing
            if link.url != here:
                return words, link
            return words, Link(link.words, "#deciding") if next_steps.needs_a_form(self.item) else Link(
                "Look again", here
            )
        if isinstance(row, Action) and row.resolution:
            return "Its resolution says what is left to do.", Link("Open the resolution", url_of(row.resolution))
        if (later := self.successor()) and (pressing := next_steps.most_pressing([later])):
            return f"Go on with what came after it. {pressing.words}", pressing.link
        if later and row.superseded_by:
            return "Nothing is left to do here.", Link("Open what took its place", url_of(later.row))
        words = "The case has moved on since." if later else next_steps.after(row, has_case=self.case is not None)
        return words, self.story
