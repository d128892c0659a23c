"""Conditions in Cedar: a `forbid` refuses, or holds if annotated `@hold`. One that cannot be evaluated holds."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import cedarpy

from counterfoil.canonical import Json
from sealing import jsonpath
from sealing.checks import cedar_files, words
from sealing.checks.values import Binding, Reason, RunHistory, hold, refuse
from sealing.policy import Derivation, Policy, ToolRule
from sealing.states import State

# Cedar's decimal is a 64-bit count of ten-thousandths.
_DECIMAL_PLACES, _DECIMAL_BOUND = 4, 2**63 // 10**4
# These keys would let data pose as one of Cedar's own types.
_ESCAPES = ("__entity", "__expr", "__extn")
# A value that could not be derived. If it were just left out, a rule guarded by `has` would pass.
_UNREADABLE = object()


def check_conditions(
    policy: Policy, tool: str, binding: Binding, evidence: dict[str, Json], history: RunHistory, now: datetime
) -> Iterator[Reason]:
    files = [cedar_files.parsed(name, text) for name, text in sorted(policy.cedar.items())]
    files = [file for file in files if any(rule.may_apply_to(tool) for rule in file.rules.values())]
    if not files:
        return
    run = {"agent": history.agent or "", "subject": history.subject, "labels": sorted(history.labels)}
    context = {"input": binding.input, "evidence": evidence, "http": binding.http, "run": run}
    values = _derive(policy.tools[tool], context, history)
    for name in [name for name, value in values.items() if value is _UNREADABLE]:
        del values[name]
        detail = f"The derived value {name} is unreadable or ambiguous."
        said = f"The policy's rules need the {jsonpath.in_words(name)}, which is unreadable or ambiguous."
        yield hold("condition_error", detail, f"derive.{name}", words=said)
    request = {
        "principal": {"type": "Agent", "id": history.agent or ""},
        "action": {"type": "Action", "id": tool},
        "resource": {"type": "Tool", "id": tool},
        "context": _to_cedar(context | {"derived": values, "now": now}),
    }
    for file in files:
        yield from _evaluate(file, request)


def _evaluate(file: cedar_files.File, request: dict[str, Json]) -> Iterator[Reason]:
    diagnostics = cedarpy.is_authorized(request, file.policies, []).diagnostics
    # Cedar skips a rule that errors, which would read as a pass. Its message may quote a value, so it is not shown.
    for label in sorted({_label_in(error, file) for error in diagnostics.errors}):
        yield hold("condition_error", f"The condition {label} could not be evaluated.", label)
    for id, rule in file.rules.items():
        if rule.forbids and id in diagnostics.reasons:
            detail = rule.notes.get("reason") or f"The condition {rule.label} forbids it."
            yield (hold if "hold" in rule.notes else refuse)("condition", detail, rule.label)


def _label_in(error: str, file: cedar_files.File) -> str:
    named = re.search(r"`(policy\d+)`", error)
    return file.rules[named[1]].label if named and named[1] in file.rules else f"in {file.name}"


def _to_cedar(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _to_cedar(item) for key, item in value.items() if item is not None and key not in _ESCAPES}
    if isinstance(value, list):
        return [_to_cedar(item) for item in value if item is not None]
    if isinstance(value, datetime):
        return _extension("datetime", value.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"))
    if isinstance(value, float):
        # 5.0 is stored as 5, and must be judged alike before and after.
        return int(value) if value.is_integer() else _to_cedar(Decimal(repr(value)))
    if isinstance(value, Decimal):
        exact = value.is_finite() and abs(value) < _DECIMAL_BOUND and value == round(value, _DECIMAL_PLACES)
        # Rounding could bring a value under a limit. As text, it makes a comparison fail, which holds the action.
        return _extension("decimal", f"{value:.{_DECIMAL_PLACES}f}") if exact else str(value)
    return value


def _extension(function: str, argument: str) -> Json:
    return {"__extn": {"fn": function, "arg": argument}}


def _derive(rule: ToolRule, context: dict[str, Json], history: RunHistory) -> dict[str, Json]:
    """The values that Cedar cannot work out itself, since it has no loops and reads only one format of time."""
    if not rule.derive:
        return {}
    reads, actions = defaultdict(list), defaultdict(list)
    for receipt in history.receipts:
        if receipt.answered and (rule.derive_reported or not receipt.reported):
            reads[receipt.tool].append({"arguments": receipt.arguments, "output": receipt.output})
    for action in history.actions:
        if action.state == State.DONE:
            actions[action.tool].append({"input": action.input, "result": action.result})
    root = context | {"reads": dict(reads), "actions": dict(actions)}
    return {name: _derived_value(derivation, root) for name, derivation in rule.derive.items()}


def _derived_value(derivation: Derivation, root: Json) -> Json:
    try:
        found = [_typed(derivation, item) for item in jsonpath.select(derivation.path, root) if item is not None]
        match derivation.take:
            case "all":
                return found
            case "words":
                return sorted({piece for item in found for piece in words.pieces(str(item))})
            case "count":
                return len(found)
            case "sum":
                return sum(found, Decimal() if derivation.type == "decimal" else 0)
            case "min" | "max":
                return (min if derivation.take == "min" else max)(found, default=None)
            case "last":
                return found[-1] if found else None
        return _UNREADABLE if len(found) > 1 else next(iter(found), None)
    except (ArithmeticError, KeyError, TypeError, ValueError):
        return _UNREADABLE


def _typed(derivation: Derivation, value: Json) -> Json:
    if derivation.keys:
        return {key: value[key] for key in derivation.keys}
    if derivation.type == "decimal":
        return Decimal(str(value))
    if derivation.type == "datetime":
        time = datetime.fromisoformat(value)
        if time.tzinfo is None and derivation.zone is None:
            raise ValueError("a time with no zone")
        return time if time.tzinfo else time.replace(tzinfo=ZoneInfo(derivation.zone or ""))
    return value
