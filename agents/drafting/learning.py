"""Drafting a policy from recorded conversations, and trying the draft on them with the gate's own checks."""

import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from agents.drafting.budgets import learn_budgets
from agents.drafting.examples import Examples, gather
from agents.drafting.fences import learn_fences
from agents.drafting.ids import learn_ids
from agents.drafting.money import learn_money
from agents.drafting.outcomes import learn_outcomes
from agents.drafting.risks import learn_risk
from agents.drafting.schemas import learn_schema
from agents.drafting.trust import learn_trust
from agents.drafting.units import learn_claims
from agents.drafting.values import STRONG, Draft, Tool, counted
from agents.drafting.writing import files_of
from agents.logs.conversation import Conversation, Definition
from agents.replay.judging import judge_conversation
from agents.replay.values import ALWAYS_ASKED
from counterfoil.limits import MAX_TOOL_NAME_CHARS
from sealing.policy import Policy, ToolRule
from sealing.workspaces.policy_files import read_policy

_TOOL_NAME = re.compile(rf"[A-Za-z0-9_.-]{{1,{MAX_TOOL_NAME_CHARS}}}")


def draft_from(conversations: Iterable[Conversation]) -> Draft:
    examples = gather(conversations)
    draft, names = Draft(examples.conversations), sorted({*examples.by_tool, *examples.definitions})
    for name in filter(_TOOL_NAME.fullmatch, names):
        draft.tools[name] = _describe(name, examples)
    if unnamed := len(names) - len(draft.tools):
        draft.general.append(
            f"Calls of {counted(unnamed, 'tool')} will be refused: a policy's names have only letters, digits and _.-"
        )
    reads = {name: tool for name, tool in draft.tools.items() if not tool.acts}
    actions = [tool for tool in draft.tools.values() if tool.acts]
    for tool in actions:
        if result := learn_outcomes(tool):
            examples.settle(tool.name, acts=True, rule=ToolRule.model_validate({"risk": "safe", "result": result}))
    trusted = {name: learn_trust(tool) for name, tool in draft.tools.items()}
    for tool in actions:
        # A hand-over must reach a person whatever the agent has read.
        if tool.calls and tool.value("risk") == "irreversible":
            needs = learn_ids(tool, reads, trusted)
            learn_money(tool, needs, examples.definitions.get(tool.name, Definition()).parameters)
    for tool in draft.tools.values():
        learn_claims(tool)
    learn_fences(actions, examples)
    learn_budgets(draft, examples)
    _try_out(draft, examples)
    return draft


def policy_of(draft: Draft) -> Policy:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files_of(draft).items():
            Path(folder, name).write_text(text, encoding="utf-8")
        return read_policy(Path(folder)).policy


def _describe(name: str, examples: Examples) -> Tool:
    tool, shown = Tool(name, examples.by_tool[name]), examples.definitions.get(name, Definition())
    learn_risk(tool, shown.description)
    examples.settle(name, acts=tool.acts)
    if shown.description:
        tool.add("description", value=shown.description)
    learn_schema(tool, shown.parameters)
    if tool.acts and not tool.calls:
        tool.undecided.append("it was never called, so nothing is known of what it needs or moves.")
    return tool


def _try_out(draft: Draft, examples: Examples) -> None:
    policy, counts = policy_of(draft), defaultdict[str, Counter[str]](Counter)
    for conversation in examples.kept:
        for call in judge_conversation(policy, conversation, replies=False).calls:
            if call.acts and call.tool in draft.tools:
                is_stopped = any(reason.code not in ALWAYS_ASKED for reason in call.reasons)
                counts[call.tool].update(calls=1, stopped=int(is_stopped), unknown=int(call.result == "unknown"))
    for name, count in counts.items():
        calls, notes = counted(count["calls"], "call"), draft.tools[name].undecided
        if count["stopped"] > max(1, count["calls"] * (1 - STRONG)):
            notes.append(f"its rules stop {count['stopped']:,} of {calls}. Replay shows whether those were mistakes.")
        if count["unknown"] > count["calls"] * (1 - STRONG):
            notes.append(f"whether {count['unknown']:,} of {calls} went through is unknown. Set `result.status`.")
    if total := sum(counts.values(), Counter[str]()):
        draft.trial = (
            f"Tried on {counted(total['calls'], 'recorded action')}, its rules stop {total['stopped']:,}, "
            "not counting repeats across conversations. Every irreversible action also waits for a person."
        )
