"""Parsing a policy's Cedar files, and finding the mistakes that would let a rule silently never fire."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import cedarpy

from counterfoil.canonical import Json
from sealing.policy import Policy

_CONTEXT = {"input", "evidence", "derived", "run", "http", "now"}
_ANNOTATIONS = {"id", "reason", "hold"}
# A string, a comment, or the semicolon that ends a rule.
_LEXEME = re.compile(r'"(?:\\.|[^"\\])*"|//[^\n]*|;')


@dataclass(frozen=True)
class Rule:
    place: str  # file and line
    tree: Json  # Cedar's JSON form

    @property
    def forbids(self) -> bool:
        return bool(self.tree["effect"] == "forbid")

    @property
    def notes(self) -> dict[str, Json]:
        return self.tree.get("annotations", {})

    @property
    def label(self) -> str:
        return self.notes.get("id") or self.place

    def may_apply_to(self, tool: str) -> bool:
        scope = self.tree["action"]
        named = [scope["entity"]] if "entity" in scope else scope.get("entities")
        return named is None or any(each["id"] == tool for each in named)


@dataclass(frozen=True)
class File:
    name: str
    policies: cedarpy.PolicySet
    rules: dict[str, Rule]  # by Cedar's own id, in the file's order


@lru_cache(maxsize=256)
def parsed(name: str, text: str) -> File:
    """Raises ValueError, naming the line where the bad rule starts."""
    rules: dict[str, Rule] = {}
    for line, source in _split(text):
        try:
            trees = json.loads(cedarpy.policies_to_json_str(source))
        except ValueError as error:
            raise ValueError(f"{name}:{line}: {error}") from None
        if trees["templates"]:
            raise ValueError(f"{name}:{line}: nothing links a template, so it would never apply")
        for tree in trees["staticPolicies"].values():
            rules[f"policy{len(rules)}"] = Rule(f"{name}:{line}", tree)
    return File(name, cedarpy.PolicySet.from_str(text), rules)


def check_files(policy: Policy) -> None:
    """Raises ValueError, naming the place."""
    for rule in _rules(policy):
        if not rule.forbids and rule.tree["conditions"]:
            raise ValueError(f"{rule.place}: a `permit` has no effect here; write `forbid ... unless`")
        for node in _nodes([rule.tree[part] for part in ("principal", "action", "resource", "conditions")]):
            if node.keys() == {"type", "id"} and isinstance(node["type"], str):
                if node["type"] not in ("Agent", "Action", "Tool"):
                    raise ValueError(f"{rule.place}: {node['type']} is not one of Agent, Action and Tool")
                if node["type"] != "Agent" and node["id"] not in (*policy.tools, *policy.forbidden):
                    raise ValueError(f"{rule.place}: {node['id']} is not a tool of this policy")
        for part, kind in (("principal", "Agent"), ("resource", "Tool")):
            scope = rule.tree[part]
            if scope.get("entity_type", kind) != kind or scope.get("entity", {}).get("type", kind) != kind:
                raise ValueError(f'{rule.place}: the {part} is always {kind}::"NAME"')


def warnings(policy: Policy) -> Iterator[str]:
    """Likely typing mistakes that cannot let anything through."""
    for rule in _rules(policy):
        tools = [each for name, each in policy.tools.items() if rule.may_apply_to(name)]
        known = {f"context.{name}" for name in _CONTEXT}
        known |= {f"context.evidence.{name}" for tool in tools for name in tool.needs}
        known |= {f"context.derived.{name}" for tool in tools for name in tool.derive}
        for name in sorted({_attribute(node) for node in _nodes(rule.tree["conditions"])} - known):
            if re.fullmatch(r"context(\.evidence|\.derived)?\.\w+", name):
                yield f"{rule.place}: there is no {name}"
        for name in sorted(rule.notes.keys() - _ANNOTATIONS):
            yield f"{rule.place}: @{name} means nothing; the annotations are @hold, @id and @reason"


def _rules(policy: Policy) -> list[Rule]:
    return [rule for name, text in policy.cedar.items() for rule in parsed(name, text).rules.values()]


def _split(text: str) -> Iterator[tuple[int, str]]:
    """Each rule and the line where it starts, since cedarpy's errors give no position."""
    start = 0
    for end in [*(it.end() for it in _LEXEME.finditer(text) if it[0] == ";"), len(text)]:
        source = re.sub(r"\A(?:\s|//[^\n]*)*", "", text[start:end])
        yield text.count("\n", 0, end - len(source)) + 1, source
        start = end


def _nodes(tree: Json) -> Iterator[dict[str, Json]]:
    if isinstance(tree, dict):
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from _nodes(child)


def _attribute(node: dict[str, Json]) -> str:
    """The dotted name that a node reads or tests, such as `context.input.amount`."""
    step = node.get(".") or node.get("has")
    if isinstance(step, dict) and "left" in step:
        return f"{_attribute(step['left'])}.{step['attr']}"
    return str(node.get("Var", ""))
