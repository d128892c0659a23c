"""Conditions in Cedar: a `forbid` refuses, or holds if annotated `@hold`."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache

import cedarpy

from counterfoil.canonical import Json
from sealing.checks.values import Reason, Trace, hold, refuse
from sealing.policy import Policy


@dataclass(frozen=True)
class _File:
    policies: cedarpy.PolicySet
    rules: dict[str, Json]


def check_files(policy: Policy) -> None:
    for name, text in policy.cedar.items():
        try:
            _parsed(text)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None


def check_conditions(
    policy: Policy, tool: str, *, input: Json, evidence: Json, http: Json, trace: Trace, now: datetime
) -> Iterator[Reason]:
    if not policy.cedar:
        return
    run = {"agent": trace.agent or "", "subject": trace.subject, "labels": sorted(trace.labels)}
    context = _to_cedar({"input": input, "evidence": evidence, "http": http, "run": run})
    context["now"] = {"__extn": {"fn": "datetime", "arg": now.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")}}
    request = {
        "principal": {"type": "Agent", "id": trace.agent or ""},
        "action": {"type": "Action", "id": tool},
        "resource": {"type": "Tool", "id": tool},
        "context": context,
    }
    for name, text in policy.cedar.items():
        file = _parsed(text)
        diagnostics = cedarpy.is_authorized(request, file.policies, []).diagnostics
        # Cedar skips a rule that errors, which would read as a pass.
        if diagnostics.errors:
            yield hold("condition_error", f"A condition in {name} could not be evaluated.", name)
        for rule in diagnostics.reasons:
            notes = file.rules[rule].get("annotations", {})
            label = notes.get("id") or f"{name} {rule}"
            if file.rules[rule]["effect"] == "forbid":
                yield (hold if "hold" in notes else refuse)("condition", notes.get("reason") or label, label)


@lru_cache(maxsize=256)
def _parsed(text: str) -> _File:
    return _File(cedarpy.PolicySet.from_str(text), json.loads(cedarpy.policies_to_json_str(text))["staticPolicies"])


def _to_cedar(value: Json) -> Json:
    if isinstance(value, dict):
        # Keys such as `__extn` and `__entity` would let data pose as one of Cedar's own types.
        return {key: _to_cedar(item) for key, item in value.items() if item is not None and not key.startswith("__")}
    if isinstance(value, list):
        return [_to_cedar(item) for item in value if item is not None]
    if isinstance(value, float):
        return int(value) if value.is_integer() else {"__extn": {"fn": "decimal", "arg": f"{value:.4f}"}}
    return value
