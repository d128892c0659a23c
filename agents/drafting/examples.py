"""The recorded calls that a draft learns from, each with what the agent had seen and what it said next."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from agents.drafting import fields
from agents.drafting.fields import Place
from agents.logs.conversation import Call, Conversation, Definition, Result, Text
from agents.replay.results import ending_of, found_nothing, output_of
from agents.replay.tool_names import reads_by_name
from agents.replay.values import Ending
from counterfoil.canonical import Json, parse
from counterfoil.errors import InvalidJson
from sealing.checks.binding import as_text
from sealing.policy import ToolRule

# A conversation is kept whole only while one of its tools is in fewer than this many. More would change no rule.
ENOUGH_CONVERSATIONS = 300


@dataclass(eq=False)
class Example:
    tool: str
    arguments: dict[str, Json]
    conversation: int  # its position among those that were read
    at: datetime | None
    subject: dict[str, Json]
    before: tuple["Example", ...] = ()  # the calls that had been answered when this one was made
    result: Result | None = None
    output: Json = None
    ending: Ending = "unknown"
    asked: str = ""  # the agent's last words and the customer's answer, if this call came straight after them
    reply: str = ""  # the agent's next words, if no other call came first
    texts: tuple[str, ...] = ()  # all that the customer and the agent said in the conversation

    def settle(self, *, acts: bool, rule: ToolRule | None = None) -> None:
        if self.result:
            self.ending = ending_of(self.tool, rule, self.result, acts)[0]
            if not acts and self.ending == "ok" and found_nothing(self.output):
                self.ending = "failed"

    @cached_property
    def places(self) -> dict[str, set[Place]]:
        """Where the output has each value."""
        found = defaultdict(set)
        for place, value in fields.leaves(self.output):
            found[as_text(value)].add(place)
        return dict(found)

    @cached_property
    def given(self) -> set[str]:
        return {as_text(value) for _, value in fields.leaves(self.arguments)}

    @property
    def seen(self) -> list["Example"]:
        return [earlier for earlier in self.before if earlier.ending == "ok"]


@dataclass
class Examples:
    conversations: int = 0
    kept: list[Conversation] = field(default_factory=list)
    by_tool: dict[str, list[Example]] = field(default_factory=lambda: defaultdict(list))
    context: list[Example] = field(default_factory=list)  # repeats of calls that were logged apart
    # Budgets and fences need every action, so those of the other conversations are kept without their results.
    others: dict[str, list[Example]] = field(default_factory=lambda: defaultdict(list))
    definitions: dict[str, Definition] = field(default_factory=dict)

    def settle(self, tool: str, *, acts: bool, rule: ToolRule | None = None) -> None:
        for example in [*self.by_tool[tool], *(it for it in self.context if it.tool == tool)]:
            example.settle(acts=acts, rule=rule)

    def carried_out(self, tool: str) -> list[Example]:
        """Every call of a tool that may have had its effect."""
        return not_failed([*self.by_tool[tool], *self.others[tool]])


def not_failed(calls: list[Example]) -> list[Example]:
    return [call for call in calls if call.ending != "failed"]


def gather(conversations: Iterable[Conversation]) -> Examples:
    examples, counts = Examples(), Counter[str]()
    for number, conversation in enumerate(conversations):
        examples.conversations += 1
        examples.definitions |= conversation.tools
        calls, context = _calls(conversation, number)
        tools = {call.tool for call in calls}
        if any(counts[tool] < ENOUGH_CONVERSATIONS for tool in tools):
            counts.update(tools)
            examples.kept.append(conversation)
            examples.context += context
            for call in calls:
                examples.by_tool[call.tool].append(call)
            continue
        for call in calls:
            if not reads_by_name(call.tool):
                call.settle(acts=True)
                bare = replace(call, before=(), result=None, output=None, asked="", reply="", texts=())
                examples.others[call.tool].append(bare)
    return examples


def _calls(conversation: Conversation, number: int) -> tuple[list[Example], list[Example]]:
    """The conversation's own calls, and those that it only repeats."""
    own, context, answered = list[Example](), list[Example](), list[Example]()
    by_id: dict[str, Example] = {}
    texts = tuple(step.text for step in conversation.steps if isinstance(step, Text) and step.kind != "system")
    last, said = None, list[str]()
    for step in conversation.steps:
        if isinstance(step, Call):
            by_id.pop(step.id, None)
            if (arguments := _arguments(step.arguments)) is None:
                continue
            last = by_id[step.id] = Example(
                step.tool, arguments, number, step.at or conversation.at, conversation.subject, tuple(answered)
            )
            last.asked, last.texts, said = "\n".join(said[-2:]), texts, []
            (context if step.earlier else own).append(last)
        elif isinstance(step, Result):
            if call := by_id.pop(step.call, None):
                call.result, call.output = step, output_of(step.output)
                answered.append(call)
        elif step.kind != "system":
            said.append(step.text)
            if last and step.kind == "reply":
                last.reply = step.text
            last = None
    return own, context


def _arguments(text: str) -> dict[str, Json] | None:
    try:
        arguments = parse(text.strip() or "{}")
    except InvalidJson:
        return None
    return arguments or {} if isinstance(arguments, dict | None) else None
