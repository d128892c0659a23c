"""What the gate answers. Fields that a newer server adds are kept, and can be read as attributes."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

State = Literal[
    "planned", "waiting", "permitted", "dispatching", "pending", "quarantined",
    "done", "failed", "refused", "rejected", "expired", "superseded", "void",
]  # fmt: skip

_STATE_WORDS: dict[State, str] = {
    "planned": "has not happened yet: earlier steps of its plan come first",
    "waiting": "has not happened yet: it is waiting for a person",
    "permitted": "is permitted, and has not happened yet",
    "dispatching": "is being carried out, and its outcome is not known yet",
    "pending": "is with the provider, and is not finished",
    "quarantined": "may or may not have happened; a person will find out. Do not try it another way",
    "done": "is done",
    "failed": "failed",
    "refused": "was refused, and did not happen",
    "rejected": "was rejected by a person, and did not happen",
    "expired": "expired, and did not happen",
    "superseded": "was replaced by an amendment or a new seal",
    "void": "is void, and did not happen",
}


class Answer(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True)


class Gap(Answer):
    name: str
    why: str


class Reason(Answer):
    code: str
    detail: str


class Action(Answer):
    id: str
    run: str
    tool: str
    input: dict[str, Any] | None
    state: State
    seal: str | None
    summary: str = ""
    language: str | None = None  # set when `summary` is in the words for the customer
    gaps: list[Gap]
    reasons: list[Reason]
    later_messages: list[str] = []
    awaits_confirmation: bool = False
    resolution: str | None = None
    review_url: str
    expires_at: datetime | None
    note: str | None
    superseded_by: str | None
    result: Any
    permit: str | None = Field(default=None, repr=False)

    @property
    def is_underway(self) -> bool:
        """Whether its next move is a reviewer's or a sender's, and so worth waiting for."""
        return self.state in ("planned", "waiting", "permitted", "dispatching") and not self.permit

    def describe(self) -> str:
        """The action's state, in words for a model or a person."""
        words = [f"{self.tool} ({self.id}) {_STATE_WORDS[self.state]}."]
        if self.state in ("waiting", "refused", "void"):
            words += [f"[{reason.code}] {reason.detail}" for reason in self.reasons]
        if self.note:
            words.append(f"The reviewer's note: {self.note}")
        return " ".join(words)


class Resolution(Answer):
    """Several actions, done in order under one approval."""

    id: str
    run: str
    state: Literal["waiting", "running", "done", "stopped", "refused", "rejected", "superseded"]
    why: str | None
    seal: str
    summary: str
    language: str | None
    awaits_confirmation: bool
    needs_person: bool
    review_url: str
    note: str | None
    superseded_by: str | None
    actions: list[Action]

    @property
    def next_step(self) -> Action | None:
        """The first that is not done."""
        return next((action for action in self.actions if action.state != "done"), None)

    @property
    def is_underway(self) -> bool:
        step = self.next_step
        return self.state in ("waiting", "running") and step is not None and step.is_underway

    def describe(self) -> str:
        steps = (f"{number}. {action.describe()}" for number, action in enumerate(self.actions, 1))
        return " ".join([f"The resolution {self.id} is {self.state}.", *steps])


class RunSnapshot(Answer):
    id: str
    state: Literal["open", "closed", "done", "stopped"]
    agent: str
    parent: str | None
    case_id: str | None
    ref: str
    labels: list[str]
    actions: list[Action]


class Case(Answer):
    case_id: str
    revision: int
    decided_by: str | None
    action: Action | None


class Receipt(Answer):
    id: str
    outcome: Literal["ok", "empty", "errored", "malformed"]
    reported: bool
    partial: bool = False  # the output is only part of the answer, such as one page of several


class Reading(Answer):
    receipt: Receipt
    output: Any


class Tool(Answer):
    name: str
    description: str
    risk: Literal["read", "safe", "irreversible"]
    has_executor: bool
    input_schema: dict[str, Any]
    offered: bool = True  # false if the run has nothing for it to work on


class Catalogue(Answer):
    run: str | None
    tools: list[Tool]

    def find(self, name: str) -> Tool | None:
        return next((tool for tool in self.tools if tool.name == name), None)


class Claim(Answer):
    text: str
    type: str
    verdict: str
    detail: str


class Statement(Answer):
    text: str
    language: str


class ReplyCheck(Answer):
    id: str
    verdict: Literal["backed", "unbacked", "contradicted", "false_absence", "unchecked"]
    next: Literal["proceed", "regenerate", "replan", "escalate"]
    claims: list[Claim]
    statement: Statement | None = None  # what can be sent in place of a reply that was stopped


class Artifact(Answer):
    id: str
    name: str
    version: int
    digest: str


class HandedIn(Answer):
    id: str
    run: str


class Acceptance(Answer):
    id: str
    child: str
    verdict: Literal["accepted", "rejected"]
    reasons: list[Reason]
    value: Any


class Execution(Answer):
    """One escrow agreement, as it is carried out."""

    id: str
    run: str
    state: str
    actions: list[Action]
