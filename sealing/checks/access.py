"""Which tools a run may call at all, given its agent and the labels that it has gathered."""

from collections.abc import Callable, Iterator

from counterfoil.canonical import Json
from sealing import jsonpath
from sealing.checks.values import Reason, RunHistory, Verdict, refuse
from sealing.policy import Policy, ToolRule

UNTRUSTED = "untrusted"
CONFIDENTIAL = "confidential"


def callable_tools(policy: Policy, history: RunHistory) -> set[str]:
    given = policy.tools_of(history.agent)
    if history.agent is None:  # the gate's own run may call the gate_only tools that it was opened with
        given |= (policy.tools.keys() & set(history.tools or ())) - set(policy.forbidden)
    return given if history.tools is None else given & set(history.tools)


def unknown_tool(policy: Policy, name: str) -> Reason | None:
    if name in policy.forbidden:
        return refuse("forbidden_tool", "The policy forbids this tool.")
    return None if name in policy.tools else refuse("unknown_tool", "The policy has no such tool.")


def check_access(policy: Policy, history: RunHistory, name: str) -> Iterator[Reason]:
    rule = policy.tools[name]
    if name not in callable_tools(policy, history):
        yield refuse("tool_not_given", "The policy does not give this tool to this agent.")
    if rule.external and CONFIDENTIAL in history.labels:
        yield refuse("confidential_run", "This tool is external, and the run has read confidential data.")
    if rule.after_untrusted != "allow" and UNTRUSTED in history.labels:
        detail = "The run has read untrusted text."
        yield Reason(verdict=Verdict(rule.after_untrusted), code="untrusted_run", detail=detail)


def trust(rule: ToolRule | None, output: Json) -> Callable[[jsonpath.Location], bool]:
    """Whether the policy trusts what an output has at a place."""
    trusted = {location for path in (rule.trusted if rule else ()) for location in jsonpath.locate(path, output)}
    return lambda location: any(location[:depth] in trusted for depth in range(len(location) + 1))


def fields(rule: ToolRule | None, output: Json) -> Iterator[tuple[jsonpath.Location, Json, bool]]:
    """Each leaf of an output: its place, its value, and whether the policy trusts it."""
    is_trusted = trust(rule, output)
    for location, value in jsonpath.leaves(output):
        yield location, value, is_trusted(location)


def labels_from(rule: ToolRule, output: Json) -> set[str]:
    # If the policy trusts no field, even an output's keys are untrusted text.
    untrusted = not all(trusted for _, _, trusted in fields(rule, output)) if rule.trusted else bool(output)
    return ({UNTRUSTED} if untrusted else set()) | ({CONFIDENTIAL} if rule.confidential else set())
