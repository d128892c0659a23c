"""A whole policy, and the references between its parts."""

from typing import Self

from pydantic import (
    model_validator,
)

from sealing.policy.limits import Budget, Limits, Review
from sealing.policy.tables import CurrencyCode, Extensible, Flag, Table, ToolName
from sealing.policy.tools import ToolRule


class AgentRule(Table):
    tools: list[str]


class Policy(Extensible):
    kinds = {}

    trust_task: Flag = False
    forbidden: list[str] = []
    tools: dict[ToolName, ToolRule] = {}
    agents: dict[str, AgentRule] = {}  # by name; `default` is for every other
    limits: Limits = Limits()
    budgets: dict[CurrencyCode, Budget] = {}
    review: Review = Review()
    cedar: dict[str, str] = {}  # the text of each .cedar file

    @property
    def possible_agents(self) -> list[str]:
        """The only agents that can have tools, with "" for the gate. Empty if any agent can."""
        return ["", *self.agents] if self.agents and "default" not in self.agents else []

    def tools_of(self, agent: str | None) -> set[str]:
        """The tools that an agent may call. None is the gate itself, or a person."""
        names = {name for name, rule in self.tools.items() if not rule.gate_only} - set(self.forbidden)
        if agent is None or not self.agents:
            return names
        rule = self.agents.get(agent) or self.agents.get("default")
        return names & set(rule.tools if rule else ())

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        reads = {name for name, rule in self.tools.items() if rule.risk == "read"}
        for name, rule in self.tools.items():
            wanted = {f"needs.{label}.tool": need.tool for label, need in rule.needs.items()}
            wanted |= {f"read_first.{index}": tool for index, tool in enumerate(rule.read_first)}
            wanted |= {f"changes.{tool}": tool for tool in rule.changes}
            if place := next((place for place, tool in wanted.items() if tool not in reads), None):
                raise ValueError(f"tools.{name}.{place}: not a read tool of this policy")
        lists = {f"agents.{name}": agent.tools for name, agent in self.agents.items()}
        lists |= {f"review.limits.{name}": limit.tools or [] for name, limit in self.review.limits.items()}
        for place, names in lists.items():
            if unknown := set(names) - self.tools.keys():
                raise ValueError(f"{place}.tools: {min(unknown)} is not a tool of this policy")
        return self

    def check_sections(self) -> None:
        for owner in (self, *self.tools.values()):
            for section in owner._sections.values():
                section.check_against(self)
