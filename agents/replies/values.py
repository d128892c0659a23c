"""The plain values that the reply check takes and gives."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated, Any

from pydantic import ConfigDict, StringConstraints

from counterfoil.limits import MAX_NAME_CHARS, MAX_TEXT_CHARS
from sealing.checks.values import Value

_Name = Annotated[str, StringConstraints(min_length=1, max_length=MAX_NAME_CHARS)]


class ClaimType(StrEnum):
    TOOL_DERIVED = "tool_derived"
    INFERENCE = "inference"
    ABSENCE = "absence"
    OPINION = "opinion"


class ClaimVerdict(StrEnum):
    """From worst to best: a claim, and a reply, take the worst of their parts."""

    CONTRADICTED = "contradicted"
    FALSE_ABSENCE = "false_absence"
    UNBACKED = "unbacked"
    UNCHECKED = "unchecked"
    BACKED = "backed"


def worst(verdicts: Iterable[ClaimVerdict]) -> ClaimVerdict:
    found = set(verdicts)
    return next((verdict for verdict in ClaimVerdict if verdict in found), ClaimVerdict.BACKED)


class Topic(StrEnum):
    MONEY = "money"
    ACTION = "action"
    ID = "id"
    DATE = "date"
    COUNT = "count"
    STATUS = "status"
    ERROR = "error"
    ABSENCE = "absence"
    FIELD = "field"
    LANGUAGE = "language"
    MARKUP = "markup"


class NextStep(StrEnum):
    PROCEED = "proceed"
    REGENERATE = "regenerate"  # the run already holds the truth: say it again
    REPLAN = "replan"  # the run holds nothing on this: read again
    ESCALATE = "escalate"


class Backing(Value):
    origin: str  # a receipt's or action's id, `message:N`, or `proposal`
    path: str = ""


class Finding(Value):
    """One thing that a claim says, and what the run has for or against it."""

    said: str
    about: Topic
    verdict: ClaimVerdict
    detail: str = ""  # the sum that backs it, or what the run shows instead
    backing: tuple[Backing, ...] = ()
    derived: bool = False  # worked out from the evidence, not read from it


class TypedClaim(Value):
    """A claim as a caller or a model gives it. It adds to what is checked; its type exempts nothing."""

    model_config = ConfigDict(extra="forbid")

    text: Annotated[str, StringConstraints(min_length=1, max_length=MAX_TEXT_CHARS)]
    type: ClaimType
    tool: _Name | None = None  # an action said to be done, or the read that the claim rests on
    receipt: _Name | None = None
    path: _Name | None = None  # a JSONPath into that receipt's output
    value: Any = None  # what is said to stand there


class Ruling(Value):
    """A judge model's answer on a contested inference."""

    model: str
    follows: bool
    reason: str


class Claim(Value):
    text: str
    start: int | None = None  # where it stands in the reply, if it does
    end: int | None = None
    source: str = "text"  # or `caller`, or `model`
    type: ClaimType
    verdict: ClaimVerdict
    detail: str = ""  # why it failed
    findings: tuple[Finding, ...] = ()
    contested: bool = False  # an inference that no receipt settles
    ruling: Ruling | None = None

    @property
    def failed(self) -> bool:
        return self.verdict != ClaimVerdict.BACKED


class Checked(Value):
    verdict: ClaimVerdict
    next: NextStep
    groundedness: float  # the share of claims, opinions aside, that hold
    claims: tuple[Claim, ...]
    language: str | None = None  # that most of the reply is in
    readers: tuple[str, ...] = ()  # the weights that judged it, each by its name and digest

    @property
    def feedback(self) -> str:
        """What to tell the model that has to draft again."""
        return "\n".join(f'"{claim.text}" is {claim.verdict}: {claim.detail}' for claim in self.claims if claim.failed)
