"""Judging a read, which is served or refused on the spot."""

from datetime import datetime

from counterfoil.canonical import Json, encode
from sealing.checks import access, conditions
from sealing.checks.values import Proposal, Reason, Trace, refuse
from sealing.policy import Policy
from sealing.tools import tool_for


def check_read(
    policy: Policy, trace: Trace, name: str, given: dict[str, Json], now: datetime
) -> tuple[Json, list[Reason]]:
    """The bound arguments of a read, and the reasons against it. Nobody is asked about a read, so a hold stops it."""
    if reason := access.unknown_tool(policy, name):
        return given, [reason]
    if policy.tools[name].risk != "read":
        return given, [refuse("not_a_read", "This tool acts; propose it as an action.")]
    if len(encode(given)) > policy.limits.input_bytes:
        return given, [refuse("input_too_large", f"Arguments may have {policy.limits.input_bytes:,} bytes.")]
    binding = tool_for(policy, name).bind(Proposal(tool=name, input=given), trace, now)
    return binding.input, [
        *access.check_access(policy, trace, name),
        *binding.reasons,
        *conditions.check_conditions(
            policy, name, input=binding.input, evidence={}, http=binding.http, trace=trace, now=now
        ),
    ]
