"""Where each grounded argument's value came from, and which of an input's values the agent made up.

A value is trusted if it occurs in the run's subject, in a trusted message, or in a trusted field of an output.
An output does not vouch for the arguments of its own read, or for anything that an agent made up and wrote
unreviewed (see `unreviewed.py`).
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from counterfoil.canonical import Json
from sealing import jsonpath
from sealing.checks import words
from sealing.checks.access import fields
from sealing.checks.binding import as_text
from sealing.checks.values import Findings, Input, RunHistory, Source, hold
from sealing.policy import Policy, ToolRule
from sealing.states import State

# Enough to show a reviewer where a value came from, without listing every row that repeats it.
MAX_SOURCES = 3
_FIELD_NAME = re.compile(r"[A-Za-z_ -]+\d?")


@dataclass(frozen=True, slots=True)
class _Text:
    origin: str
    title: str  # the origin, in a reviewer's words
    location: jsonpath.Location | None
    text: str
    trusted: bool
    is_output: bool = False
    asked: frozenset[str] = frozenset()  # the marks of the arguments of the read that returned it


def ground(policy: Policy, rule: ToolRule, input: Input, history: RunHistory) -> Findings:
    findings, values = Findings(), grounded_values(rule, input)
    texts = list(_seen(policy, history)) if values else []
    for name, value in values:
        found = [seen for seen in texts if words.occurs_in(value, seen.text)]
        vouching = [seen for seen in found if not _doubt(seen, value, history)]
        for seen in (vouching or found)[:MAX_SOURCES]:
            path = "" if seen.location is None else jsonpath.spell(seen.location)
            findings.sources.append(Source(argument=name, origin=seen.origin, path=path, trusted=bool(vouching)))
        if not vouching:
            where = "nowhere in what the agent saw"
            if found:
                where = f"only in {_place(found[0])}, {_doubt(found[0], value, history)}"
            detail = f"No trusted source gives the {jsonpath.in_words(name)}. It appears {where}."
            findings.reasons.append(hold("ungrounded", detail, name))
    return findings


def grounded_values(rule: ToolRule, input: Input) -> list[tuple[str, str]]:
    """The name and text of each value that needs a source. An absent or null argument has none."""
    return [
        (jsonpath.spell(location)[2:], text)
        for argument in rule.grounded
        for location, text in _texts(input.get(argument), (argument,))
    ]


def _texts(value: Json, at: jsonpath.Location = ()) -> Iterator[tuple[jsonpath.Location, str]]:
    """Every leaf, and every key that is data: in `{"ann@mail.example": null}` the key is the destination."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(key, str) and not _FIELD_NAME.fullmatch(key):
                yield at, key
            yield from _texts(item, (*at, key))
    elif value is not None:
        yield at, as_text(value)


def made_up(policy: Policy, input: Input, history: RunHistory) -> set[str]:
    """The marks of the input's texts, and of their pieces, that no trusted source gave the run."""
    texts = {text for _, text in _texts(input)}
    unvouched = {piece for text in texts for piece in words.pieces(text)}
    for seen in _seen(policy, history) if texts else ():
        if seen.trusted:
            unvouched -= {piece for piece in unvouched & words.pieces(seen.text) if words.mark(piece) not in seen.asked}
            texts -= {text for text in texts if words.occurs_in(text, seen.text) and words.mark(text) not in seen.asked}
    return {words.mark(text) for text in unvouched | texts}


def _doubt(seen: _Text, value: str, history: RunHistory) -> str:
    """Why this text does not vouch for a value that occurs in it. Empty if it does."""
    if not seen.trusted:
        return "as untrusted text"
    if seen.is_output and value in history.written_elsewhere:
        return "where an agent may have put it with no person looking"
    return "which may just repeat what the agent asked" if seen.asked & words.marks_of_value(value) else ""


def _seen(policy: Policy, history: RunHistory) -> Iterator[_Text]:
    for location, leaf in jsonpath.leaves(history.subject):
        yield _Text("subject", "the run's subject", location, as_text(leaf), trusted=True)
    for index, message in enumerate(history.messages):
        title = "a message" if index else "the task"
        yield _Text(f"message:{index}", title, None, message.text, trusted=policy.trust_task and message.from_host)
    outputs = [(read.id, read.tool, read.output, read.answered, _marks(read.arguments)) for read in history.receipts]
    for action in history.actions:
        # Skip a plan's reads: they are among the receipts, with their arguments.
        if action.tool not in policy.tools or policy.tools[action.tool].risk != "read":
            vouches = action.state == State.DONE and not action.supplied
            outputs.append((action.id, action.tool, action.result, vouches, frozenset()))
    for origin, tool, output, answered, asked in outputs:
        title = f'the answer to "{jsonpath.in_words(tool)}"'
        for location, leaf, trusted in fields(policy.tools.get(tool), output):
            yield _Text(origin, title, location, as_text(leaf), trusted and answered, is_output=True, asked=asked)


def _marks(arguments: Input) -> frozenset[str]:
    texts = [as_text(leaf) for _, leaf in jsonpath.leaves(arguments)]
    return frozenset(words.mark(piece) for text in texts for piece in (text, *words.pieces(text)))


def _place(seen: _Text) -> str:
    keys = [step for step in seen.location or () if isinstance(step, str)]
    return f'the "{jsonpath.in_words(keys[-1])}" field of {seen.title}' if keys else seen.title
