"""Proposers with no model: a script that someone wrote, or the recording of a real model's attempt.

Both repeat their reads and meet the usual checks. Receipts get new ids each time, so a script cites one
by its tool: `@get_order`, and `@get_order#2` for the second such read.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Self

from pydantic import Field, field_validator, model_validator

from agents.llm.attempts import AgentAttempt, Brief, Read, Reader, Step, Stepwise, Suggestion
from agents.llm.client import Usage
from agents.llm.settings import ModelLimits
from counterfoil.canonical import Json
from counterfoil.limits import MAX_LISTED
from sealing.checks.values import Decider, Receipt
from sealing.policy import Table
from sealing.refusals import Refused, Unavailable
from sealing.states import State


class Script(Table):
    model: str = ""  # only in a recording
    reads: list[Read] | None = Field(default=None, max_length=MAX_LISTED)  # None means every read in the brief
    proposal: Suggestion | Stepwise | None = None
    failure: str = ""
    replies: dict[State, list[str]] = {}  # drafts in order, by the action's state
    usage: Usage = Usage()

    @field_validator("reads", mode="before")
    @classmethod
    def _expand_names(cls, reads: Json) -> Json:
        return [{"tool": it} if isinstance(it, str) else it for it in reads] if isinstance(reads, list) else reads

    @field_validator("proposal", mode="before")
    @classmethod
    def _check_keys(cls, proposal: Json) -> Json:
        if not isinstance(proposal, dict):
            return proposal
        form = Stepwise if "steps" in proposal else Suggestion
        if proposal.keys() - form.model_fields.keys():
            raise ValueError(f"its keys are {', '.join(form.model_fields)}")
        steps = proposal["steps"] if isinstance(proposal.get("steps"), list) else []
        if any(isinstance(step, dict) and step.keys() - Step.model_fields.keys() for step in steps):
            raise ValueError("a step's keys are tool, input")
        return form.model_validate(proposal)

    @model_validator(mode="after")
    def _check_ending(self) -> Self:
        if (self.proposal is None) != bool(self.failure):
            raise ValueError("give either proposal or failure")
        return self

    @property
    def by(self) -> str:
        return "recorded" if self.model else "scripted"

    def attempt(self, brief: Brief, read: Reader) -> AgentAttempt:
        receipts = []
        for call in self._default_reads(brief) if self.reads is None else self.reads:
            with suppress(Refused):
                receipts.append(read(call))
        decider = Decider(by=self.by, version=self.model)
        return AgentAttempt(decider, tuple(receipts), self.usage, _renamed(self.proposal, _ids(receipts)), self.failure)

    def _default_reads(self, brief: Brief) -> Iterator[Read]:
        """A read that needs arguments, such as an order's id, takes them from the steps that have them."""
        inputs = [step.input for step in self.proposal.steps] if self.proposal else []
        for tool in brief.reads:
            required = tool.input_schema().get("required", [])
            given = [{name: it[name] for name in required} for it in [{}, *inputs] if it.keys() >= set(required)]
            yield from (Read(tool=tool.name, arguments=it) for at, it in enumerate(given) if it not in given[:at])

    def draft(self, *, instructions: str, prompt: str, bounds: ModelLimits, state: str, number: int) -> str:
        drafts = self.replies.get(State(state), [])
        if not drafts:
            raise Unavailable("the script has no reply")
        return drafts[min(number, len(drafts) - 1)]


def recording_of(attempt: AgentAttempt) -> Script:
    names = {id: name for name, id in _ids(attempt.receipts).items()}
    return Script(
        model=attempt.decider.version,
        reads=[Read(tool=receipt.tool, arguments=receipt.arguments) for receipt in attempt.receipts],
        proposal=_renamed(attempt.suggestion, names),
        failure=attempt.failure,
        usage=attempt.usage,
    )


def _ids(receipts: Iterable[Receipt]) -> dict[str, str]:
    ids, seen = {}, Counter[str]()
    for receipt in receipts:
        seen[receipt.tool] += 1
        ids[f"@{receipt.tool}" + (f"#{seen[receipt.tool]}" if seen[receipt.tool] > 1 else "")] = receipt.id
    return ids


def _renamed(suggestion: Suggestion | Stepwise | None, names: dict[str, str]) -> Suggestion | Stepwise | None:
    if suggestion is None:
        return None
    rationale = re.sub(r"@?\w+(#\d+)?", lambda word: names.get(word[0], word[0]), suggestion.rationale)
    evidence = [names.get(cited, cited) for cited in suggestion.evidence]
    return suggestion.model_copy(update={"rationale": rationale, "evidence": evidence})
