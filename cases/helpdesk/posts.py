"""A post is a note or a reply that the gate owes a ticket. Each has a run of its own, and each try is an action there.

That run is not bound to the case. So a post is in no statement, and one whose outcome is unknown holds up no refund.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from agents.replies import advisers
from agents.replies.values import NextStep
from agents.statement.histories import as_told
from cases.helpdesk.settings import POST, READ, UNPOSTED
from cases.models import Case
from ledger import streams
from ledger.models import Event
from sealing.checks.values import RunHistory, Value
from sealing.models import Action, Run
from sealing.policy import Policy
from sealing.runs import lifecycle
from sealing.states import RunState, State
from sealing.workspaces.actors import GATE, gate

QUEUED = "ticket.post"  # in the case's stream
_TOOLS = (READ, POST, UNPOSTED)
Kind = Literal["note", "reply", "statement"]
# Called with the case's id, in the transaction that queued a post.
on_queued: list[Callable[[str], None]] = []


class Content(Value):
    """The subject of a post's run."""

    kind: Kind
    case: str
    ticket: str
    requester: str
    text: str
    link: str = ""
    about: str  # for a note, the matter that waits; otherwise the run that the text was checked against
    checked_on: str = ""  # what the check saw; empty if the text has not passed it


class Status(StrEnum):
    QUEUED = "queued"
    POSTED = "posted"
    HANDED_OVER = "handed_over"  # a person has been told that it could not be posted, or has stopped it
    DROPPED = "dropped"  # a note or a statement that events overtook


@dataclass(frozen=True)
class Post:
    run: Run
    kind: Kind
    key: str  # a case has one post for each key
    about: str
    tells: dict[str, str]  # the standing that it tells the customer of, by action
    heard: int  # how many comments its run had been given
    actions: list[Action]

    @property
    def status(self) -> Status:
        if any(action.tool == POST and action.state == State.DONE for action in self.actions):
            return Status.POSTED
        if any(action.tool == UNPOSTED or action.state == State.REJECTED for action in self.actions):
            return Status.HANDED_OVER
        return Status.QUEUED if self.run.state == RunState.OPEN else Status.DROPPED


def of_case(case_id: str) -> list[Post]:
    """Oldest first."""
    queued = [event.data for event in Event.objects.filter(subject=case_id, kind=QUEUED).order_by("seq")]
    runs = Run.objects.select_related("workspace").in_bulk([data["run"] for data in queued])
    actions = list(Action.objects.filter(run__in=runs).select_related("run", "workspace").order_by("id"))
    return [
        Post(**data | {"run": runs[data["run"]]}, actions=[each for each in actions if each.run_id == data["run"]])
        for data in queued
    ]


def add(case: Case, content: Content, *, key: str, page: str, tells: dict[str, str], heard: int = 0) -> None:
    """Does nothing if the case has been erased, or already has a post with this key."""
    with streams.writing(case.id) as stream:
        if streams.is_erased(case.id) or any(post.key == key for post in of_case(case.id)):
            return
        opening = lifecycle.Opening(subject=content.model_dump(), ref=content.ticket, ref_url=page, tools=_TOOLS)
        run = lifecycle.open_run(opening=opening, actor=gate(case.workspace))
        data = {"run": run.id, "kind": content.kind, "key": key, "about": content.about, "tells": tells, "heard": heard}
        stream.append(QUEUED, actor=GATE, subject=case.id, data=data)
        for listener in on_queued:
            listener(case.id)


def content_of(run: Run) -> Content | None:
    """None for any run but a post's, and once erased."""
    opening = lifecycle.opening_of(run)
    is_post = run.host_id is None and opening.tools == _TOOLS
    return Content.model_validate(opening.subject) if is_post else None


def waiting_in(case: Case) -> dict[str, Action]:
    """What awaits a reviewer, by matter: a resolution or an action, with whatever took its place."""
    actions = list(case.actions().select_related("resolution"))
    replaced = {action.superseded_by: action for action in actions if action.superseded_by}
    found: dict[str, Action] = {}
    for action in actions:
        if action.state == State.WAITING and not action.customer_only:
            first = action
            while first.id in replaced:
                first = replaced[first.id]
            found.setdefault(action.resolution.origin if action.resolution else first.id, action)
    return found


def grounds(run: Run, history: RunHistory) -> str:
    """A fingerprint of all that a reply's verdict rests on."""
    seen = history.model_dump(mode="json", include={"messages", "actions"})
    return run.workspace.fingerprint([run.workspace.policy_digest, seen, [each.id for each in history.receipts]])


def is_true(content: Content, policy: Policy) -> bool:
    """Whether it could be said now. May call models: use no transaction."""
    if content.kind == "note":
        return content.about in waiting_in(Case.objects.get(id=content.case))
    run = Run.objects.select_related("workspace").get(id=content.about)
    history = as_told(policy, run)
    if not content.checked_on or streams.is_erased(run.id):
        return False
    if content.checked_on == grounds(run, history):
        return True
    return advisers.check(policy=policy, history=history, text=content.text).next == NextStep.PROCEED
