"""A policy's example: a case, and how it must be decided."""

from collections.abc import Iterator
from datetime import UTC, datetime

from pydantic import ConfigDict

from agents.replay.settings import Moment
from cases.cohorts.freezing import Expected, Member
from cases.cohorts.trials import ESCALATE, OfflineRun, on_the_sandbox
from cases.intake import documents
from counterfoil.canonical import Json, admit
from sealing.checks.values import Proposal, Verdict
from sealing.policy import Table


class Decision(Expected):
    model_config = ConfigDict(extra="forbid")

    verdict: Verdict | None = None


class Proposed(Table):
    tool: str
    input: dict[str, Json] = {}


class CaseExample(Table):
    about: str = ""
    case: dict[str, Json]
    at: Moment | None = None
    propose: Proposed | None = None  # what an agent proposes; with none, the rules decide
    expect: Decision

    def failures(self, policy_document: Json) -> Iterator[str]:
        expected = Expected.model_construct(**self.expect.model_dump(exclude={"verdict"}))
        member = Member(facts=documents.facts_of(admit(self.case))[0], expected=expected)
        run = OfflineRun(member, on_the_sandbox(policy_document), self.at or datetime.now(UTC))
        ruled = run.by_rule()
        score = run.score(Proposal(**admit(dict(self.propose))) if self.propose else ruled or ESCALATE)
        if not score.raw_right:
            other = "with another input" if score.tool == expected.tool else score.tool or "an unknown tool"
            yield f"expected {expected.tool}, and it is {other}"
        if self.expect.verdict and self.expect.verdict != score.verdict:
            yield f"expected {self.expect.verdict}, and it is {score.verdict}: {', '.join(score.codes) or 'no reason'}"
