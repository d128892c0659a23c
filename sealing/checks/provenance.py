"""Where each grounded argument's value came from, and which of an input's values the agent made up.

A value is trusted if it occurs in the run's subject, in a trusted message, or in a trusted field of an output.
An output does not vouch for the arguments of its own read, or for anything that an agent made up and wrote
unreviewed (see `unreviewed.py`).
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from counterfoil.canonical import Json
from sealing import jsonpath
from sealing.checks import words
from sealing.checks.access import fields
from sealing.checks.binding import as_text
from sealing.checks.values import Findings, Input, PastAction, Receipt, RunHistory, Source, hold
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
    findings, parsed = Findings(), dict[int, list[_Text]]()
    for name, value in grounded_values(rule, input):
        found, vouching = list[_Text](), list[_Text]()
        for seen in _seen(policy, history, partial(_may_show, value), parsed):
            if words.occurs_in(value, seen.text):
                (found if _doubt(seen, value, history) else vouching).append(seen)
                if len(vouching) == MAX_SOURCES:
                    break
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
    sought = set(unvouched)  # the pieces of all that still lacks a source

    def may_vouch(answer: Receipt | PastAction) -> bool:
        return not sought.isdisjoint(answer.derived(_trusted_pieces, policy.tools.get(answer.tool)))

    parts = {text: words.pieces(text) for text in texts}
    for seen in _seen(policy, history, may_vouch, {}) if texts else ():
        if seen.trusted and not sought.isdisjoint(pieces := words.pieces(seen.text)):
            unvouched -= {piece for piece in unvouched & pieces if words.mark(piece) not in seen.asked}
            texts -= {text for text in texts if words.occurs_in(text, seen.text) and words.mark(text) not in seen.asked}
            # A text that occurs somewhere has all its pieces there, so one of them is enough to find the place.
            sought = unvouched | {max(parts[text], key=len) for text in texts}
    return {words.mark(text) for text in unvouched | texts}


def _doubt(seen: _Text, value: str, history: RunHistory) -> str:
    """Why this text does not vouch for a value that occurs in it. Empty if it does."""
    if not seen.trusted:
        return "as untrusted text"
    if seen.is_output and value in history.written_elsewhere:
        return "where an agent may have put it with no person looking"
    return "which may just repeat what the agent asked" if seen.asked & words.marks_of_value(value) else ""


def _seen(
    policy: Policy, history: RunHistory, wanted: Callable[[Receipt | PastAction], bool], parsed: dict[int, list[_Text]]
) -> Iterator[_Text]:
    """Every text in order, less those of the outputs that are not `wanted`. `parsed` keeps them for another call."""
    for location, leaf in jsonpath.leaves(history.subject):
        yield _Text("subject", "the run's subject", location, as_text(leaf), trusted=True)
    for index, message in enumerate(history.messages):
        title = "a message" if index else "the task"
        yield _Text(f"message:{index}", title, None, message.text, trusted=policy.trust_task and message.from_host)
    answers: tuple[Receipt | PastAction, ...] = (*history.receipts, *history.actions)
    for answer in filter(wanted, answers):
        if id(answer) not in parsed:
            parsed[id(answer)] = list(_in_answer(answer, policy.tools.get(answer.tool)))
        yield from parsed[id(answer)]


def _in_answer(answer: Receipt | PastAction, rule: ToolRule | None) -> Iterator[_Text]:
    if isinstance(answer, Receipt):
        vouches, asked = answer.answered, _marks(answer.arguments)
    elif rule and rule.risk == "read":
        return  # a plan's read is among the receipts, with its arguments
    else:
        vouches, asked = answer.state == State.DONE and not answer.supplied, frozenset()
    title = f'the answer to "{jsonpath.in_words(answer.tool)}"'
    for location, leaf, trusted in fields(rule, _output(answer)):
        yield _Text(answer.id, title, location, as_text(leaf), trusted and vouches, is_output=True, asked=asked)


def _output(answer: Receipt | PastAction) -> Json:
    return answer.output if isinstance(answer, Receipt) else answer.result


def _may_show(value: str, answer: Receipt | PastAction) -> bool:
    return value in answer.derived(_whole_text)


def _whole_text(answer: Receipt | PastAction, _: None) -> str:
    return "\n".join(as_text(leaf) for _, leaf in jsonpath.leaves(_output(answer)))


def _trusted_pieces(answer: Receipt | PastAction, rule: ToolRule | None) -> frozenset[str]:
    texts = (as_text(leaf) for _, leaf, trusted in fields(rule, _output(answer)) if trusted)
    return frozenset().union(*map(words.pieces, texts)) if rule and rule.trusted else frozenset()


def _marks(arguments: Input) -> frozenset[str]:
    texts = [as_text(leaf) for _, leaf in jsonpath.leaves(arguments)]
    return frozenset(words.mark(piece) for text in texts for piece in (text, *words.pieces(text)))


def _place(seen: _Text) -> str:
    keys = [step for step in seen.location or () if isinstance(step, str)]
    return f'the "{jsonpath.in_words(keys[-1])}" field of {seen.title}' if keys else seen.title
