"""A tool that the team runs itself, whose `result` section says how its answers are read."""

from typing import Self

from pydantic import model_validator

from agents.adapters import outcomes
from agents.adapters.rules import AnswerRules
from counterfoil.canonical import Json
from sealing.policy import ToolRule
from sealing.states import State
from sealing.tools import Tool


class Results(AnswerRules):
    key = "result"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if others := self.model_fields_set - {"status", "failed_if", "only_data"}:
            raise ValueError(f"{min(others)} is only for a tool that the gate calls itself")
        return self


class ReportedTool(Tool):
    def check_rule(self) -> None:
        rules_of(self.rule).check_keys(f"tools.{self.name}.result", is_read=self.rule.risk == "read")

    def doubts(self, returned: Json) -> bool:
        rules = rules_of(self.rule)
        if rules.status or outcomes.listed_refusal(returned, rules):
            return outcomes.of_effect(returned, rules).state != State.DONE
        return super().doubts(outcomes.without_data(returned, rules))


def rules_of(rule: ToolRule | None) -> AnswerRules:
    """From the tool's `http`, `mcp` or `result` section."""
    sections = (rule.section(kind) for kind in ToolRule.kinds.values()) if rule else ()
    return next((section for section in sections if isinstance(section, AnswerRules)), Results())
