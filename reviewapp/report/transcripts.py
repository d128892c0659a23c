"""A conversation's steps, laid out for a person. All of it is a log's own text, which a template must escape."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from agents.logs.conversation import Call, Conversation, Result
from agents.replay.values import Judged
from counterfoil.canonical import Json
from reviewapp import wording
from sealing import jsonpath

_SPEAKERS = {"system": "Instructions to the agent", "user": "Customer", "reply": "Agent"}
_ENDINGS = {"failed": ("Failed", "bad"), "unknown": ("Outcome unclear", "warn")}
_MOST_FIELDS = 40
# Gives a conversation by its key, or None if it was erased.
Opener = Callable[[str], tuple[Conversation, Judged] | None]


class Line(NamedTuple):
    step: int
    kind: str
    label: str
    pieces: Sequence[tuple[str, bool]] = ()  # text, and whether it is marked
    fields: Sequence[tuple[str, str]] = ()
    badge: tuple[str, str] | None = None  # words and tone


class Transcript:
    def __init__(self, conversation: Conversation, judged: Judged, most_chars: int) -> None:
        self.conversation, self.judged, self.most_chars = conversation, judged, most_chars
        self.calls = {call.step: call for call in judged.calls}
        self.call_of: dict[int, int] = {}  # the step of each result's call
        latest: dict[str, int] = {}
        for number, step in enumerate(conversation.steps):
            if isinstance(step, Call):
                latest[step.id] = number
            elif isinstance(step, Result) and step.call in latest:
                self.call_of[number] = latest[step.call]
        self.result_of = {call: result for result, call in self.call_of.items()}

    def exchange(self, step: int) -> set[int]:
        """A step with its call or its result, since one makes little sense without the other."""
        return {step, self.call_of.get(step, step), self.result_of.get(step, step)}

    def line(self, number: int, marks: Sequence[tuple[int, int]] = ()) -> Line:
        step = self.conversation.steps[number]
        if isinstance(step, Call):
            return self._data(number, "call", f"Agent uses: {wording.plain(self.cut(step.tool))}", step.arguments)
        if isinstance(step, Result):
            call = self.calls.get(self.call_of.get(number, -1))
            badge = _ENDINGS.get(call.result) if call else None
            return self._data(number, "result", "The system answers", step.output)._replace(badge=badge)
        return Line(number, step.kind, _SPEAKERS[step.kind], list(self._pieces(step.text, marks)))

    def cut(self, text: str) -> str:
        over = len(text) - self.most_chars
        return f"{text[: self.most_chars]} … [{over:,} more characters]" if over > 0 else text

    def _pieces(self, text: str, marks: Sequence[tuple[int, int]]) -> Iterator[tuple[str, bool]]:
        at = 0
        for start, end in sorted(marks):
            if end > at:
                yield self.cut(text[at:start]), False
                yield self.cut(text[max(at, start) : end]), True
                at = end
        yield self.cut(text[at:]), False

    def _data(self, number: int, kind: str, label: str, text: str) -> Line:
        try:
            # Numbers stay as they were written, so that 50.00 is not shown as 50.0.
            value = json.loads(text, parse_float=str, parse_int=str, parse_constant=str)
            if isinstance(value, dict) and 0 < len(value) <= _MOST_FIELDS:
                currency = wording.currency_in(value, "")
                fields = [
                    (wording.plain(self.cut(name).removesuffix("_minor")), self.cut(_in_words(it, name, currency)))
                    for name, it in value.items()
                ]
                return Line(number, kind, label, fields=fields)
            text = _in_words(value)
        except (ValueError, RecursionError):
            pass
        return Line(number, kind, label, [(self.cut(text), False)])


Shelf = Callable[[str], Transcript | None]


def shelf(open: Opener, most_chars: int = 1_500) -> Shelf:
    """Opens each conversation once. By default texts are cut short, so that a file of many findings stays small."""
    return lru_cache(lambda key: Transcript(*opened, most_chars) if (opened := open(key)) else None)


def _in_words(value: Json, key: str = "", currency: str = "", between: str = "\n") -> str:
    if value in (None, "", [], {}):
        return "(empty)"
    if isinstance(value, list):
        return between.join(_in_words(item, key, currency, "; ") for item in value)
    if isinstance(value, dict):
        currency = wording.currency_in(value, currency)
        return ", ".join(f"{jsonpath.in_words(name)}: {_nested(it, name, currency)}" for name, it in value.items())
    return wording.value(key, value, currency)


def _nested(value: Json, key: str, currency: str) -> str:
    words = _in_words(value, key, currency, "; ")
    return f"({words})" if value and isinstance(value, dict | list) else words
