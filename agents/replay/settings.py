"""The policy's `[replay]` section."""

from typing import Annotated

from pydantic import AwareDatetime, BeforeValidator

from counterfoil.canonical import Json
from sealing.policy import Policy, Section, Table
from sealing.times import read_time

Moment = Annotated[AwareDatetime, BeforeValidator(lambda it: read_time(it) if isinstance(it, str) else it)]


class Alias(Table):
    """What the policy calls one of the log's tools, its arguments, and the fields of its results."""

    tool: str
    arguments: dict[str, str] = {}
    fields: dict[str, str] = {}

    def input(self, logged: dict[str, Json]) -> dict[str, Json]:
        return _renamed(logged, self.arguments)

    def output(self, logged: Json) -> Json:
        if isinstance(logged, list) and self.fields:
            return [self.output(item) for item in logged]
        if isinstance(logged, dict) and self.fields:
            return _renamed({key: self.output(value) for key, value in logged.items()}, self.fields)
        return logged


class Replay(Section):
    key = "replay"

    now: Moment | None = None  # the time of a transcript that gives none
    tools: dict[str, Alias] = {}  # by the name in the log

    def check_against(self, policy: Policy) -> None:
        for name, alias in self.tools.items():
            if alias.tool not in (*policy.tools, *policy.forbidden):
                raise ValueError(f"replay.tools.{name}.tool: not a tool of this policy")
            for key, names in (("arguments", alias.arguments), ("fields", alias.fields)):
                if len(set(names.values())) < len(names):
                    raise ValueError(f"replay.tools.{name}.{key}: two of them are given the same name")


def _renamed(members: dict[str, Json], names: dict[str, str]) -> dict[str, Json]:
    """A renamed member takes the place of one that has the name already, since it is what the team's tool acts on."""
    kept = {key: value for key, value in members.items() if key not in names}
    return kept | {names[key]: value for key, value in members.items() if key in names}
