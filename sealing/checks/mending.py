"""Naming the reads that would mend a refusal or a gap, so that an agent need not guess."""

from sealing.checks.values import Input, Read, Reason, RunHistory
from sealing.policy import ToolRule
from sealing.tools import Tool

_MENDABLE = ("never_asked", "stale", "errored")


def with_reads(reason: Reason, tool: Tool, input: Input, history: RunHistory) -> Reason:
    if reason.code != "read_not_made" and not (reason.code == "gap" and reason.data in _MENDABLE):
        return reason
    if reason.about:
        reads = [tool.read_for(reason.about, input)]
    else:
        needs = {need.tool: name for name, need in tool.rule.needs.items()}
        reads = [
            tool.read_for(needs[name], input) if name in needs else Read(tool=name)
            for name in unread(tool.rule, history)
        ]
    return reason.model_copy(update={"reads": tuple(filter(None, reads))})


def unread(rule: ToolRule, history: RunHistory) -> list[str]:
    made = {receipt.tool for receipt in history.receipts if not receipt.reported}
    return [name for name in rule.read_first if name not in made]
