"""Finding the new steps in each span, since every request to a model repeats what came before."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from decimal import Decimal

from agents.logs.conversation import Call, Result, Step
from agents.logs.fields import decoded, loosely_decoded, object_of
from agents.logs.span import Span, ToolRun
from agents.logs.steps import UNNAMED
from counterfoil.limits import MAX_TRANSCRIPT_MESSAGES


@dataclass(eq=False)
class Entry:
    step: Step
    message: object  # the same for the steps of one message
    shown: bool = True  # a model's span has it, and not only a tool's
    ran: bool = False  # a tool's span has been matched with this call
    answer: "Entry | None" = None
    turn: int = 0


def likeness(step: Step) -> tuple[str, ...]:
    """What stays the same when a step is repeated."""
    if isinstance(step, Call):
        try:
            return step.kind, step.tool, json.dumps(decoded(step.arguments), sort_keys=True)
        except (ValueError, RecursionError):
            return step.kind, step.tool, step.arguments
    return (step.kind,) if isinstance(step, Result) else (step.kind, "".join(step.text.split()))


def agree(call: Call | ToolRun, arguments: str | None) -> bool:
    """Whether no plain argument differs. A tool's span may add defaults, or show a lone argument without its name."""
    one, other = object_of(loosely_decoded(call.arguments)), loosely_decoded(arguments)
    if isinstance(other, str) and len(one) == 1 and not other.startswith("{"):
        other = dict.fromkeys(one, other)
    pairs = ((one[name], other[name]) for name in one.keys() & object_of(other).keys())
    return all(_plain(left) == _plain(right) for left, right in pairs)


def _plain(value: object) -> object:
    try:
        return None if isinstance(value, list | dict) else Decimal(str(value)).normalize().to_eng_string()
    except ArithmeticError:
        return str(value)


class Whole:
    """The steps of every agent in the conversation."""

    def __init__(self, *, owns_history: bool) -> None:
        self.owns_history = owns_history  # whether the turns that the first request repeats are judged too
        self.entries: list[Entry] = []
        self.unread: list[str] = []
        self.silent: list[tuple[Span, Entry]] = []  # tools' spans with no result, which a later request may show

    def not_read(self, span: Span, problem: str) -> None:
        self.unread.append(f"span {span.span_id}: {problem}")

    def finished(self, spans: list[Span]) -> tuple[tuple[Step, ...], tuple[str, ...]]:
        for span, call in self.silent:
            if not (call.answer and call.answer.shown):
                self.not_read(span, "a tool's span was recorded without its result")
        for span in spans:
            for problem in span.unread:
                self.not_read(span, problem)
        steps: list[Step] = []
        ids: dict[Entry, str] = {}  # of each result still to come
        index, message = -1, None
        for entry in self.entries:
            index, message = index + (entry.message != message), entry.message
            if index == MAX_TRANSCRIPT_MESSAGES:
                self.unread.append(f"more than {MAX_TRANSCRIPT_MESSAGES:,} messages")
                break
            changes: dict[str, object] = {"index": index}
            if isinstance(entry.step, Call):
                id = f"{UNNAMED}{len(steps)}" if entry.step.id.startswith(UNNAMED) else entry.step.id
                changes["id"] = id = f"{id}#{len(steps)}" if id in ids.values() else id
                if entry.answer:
                    ids[entry.answer] = id
            elif isinstance(entry.step, Result):
                changes["call"] = ids.pop(entry, entry.step.call)
            steps.append(entry.step.model_copy(update=changes))
        if not steps and not self.unread:
            self.unread.append("no span has a model's messages or a tool's call")
        return tuple(steps), tuple(dict.fromkeys(self.unread))


class Agent:
    """The history of one agent: the main one, or one that a tool runs, whose words do not reach the customer."""

    def __init__(self, whole: Whole, *, speaks: bool) -> None:
        self.whole, self.speaks = whole, speaks
        self.known: dict[tuple[str, ...], list[Entry]] = defaultdict(list)
        self.calls: list[Entry] = []
        self.turn = 0
        self.opening: tuple[str, ...] | None = None
        self.request: tuple[str, list[tuple[str, ...]]] = "", []
        self.response: list[Entry] = []

    def generation(self, span: Span) -> None:
        history = [step for step in span.input if self.speaks or isinstance(step, Call | Result)]
        request = span.trace_id, [likeness(step) for step in history]
        if span.input and request == self.request and not any(entry.ran for entry in self.response):
            for entry in self.response:  # the request was made again, so its first answer was not used
                self._remove(entry)
        else:
            self._catch_up(span, history, request[1])
        self.request, self.response = request, []
        self.turn += 1
        for step in span.output:
            message, step = (span.span_id, "output", step.index), step.model_copy(update={"at": span.end})
            if isinstance(step, Result):
                self._show_result(span, step, {}, message, None)
            elif isinstance(step, Call) and (early := self._ran_early(span, step)):
                early.step, early.shown, early.message = step, True, message
            elif self.speaks or isinstance(step, Call):
                self.response.append(self._add(step, message))

    def _ran_early(self, span: Span, step: Call) -> Entry | None:
        """The same call from a tool's span that seems to start first, as coarse or skewed clocks make it."""
        for entry in self.known[likeness(step)]:
            if (
                not entry.shown
                and entry.turn == self.turn - 1
                and (_id(entry) == step.id or entry.step.at == span.start)
            ):
                return entry
        return None

    def _catch_up(self, span: Span, history: list[Step], likenesses: list[tuple[str, ...]]) -> None:
        """Add what a request shows that is not known yet."""
        matches = self._matches(history, likenesses)
        asked = max((number for number, step in enumerate(history) if step.kind == "user"), default=0)
        spoken = [like for like in likenesses if like[0] != "system"]
        trimmed = self.opening is not None and spoken[:1] != [self.opening]
        latest = self.whole.entries[-1:]
        opens_turn = bool(history) and history[-1].kind == "user"
        if opens_turn and span.trace_id != self.request[0] and [matches[asked]] != latest:
            matches[asked] = None  # the customer has said the same thing again
        repeats = self.opening is None and self.speaks and not self.whole.owns_history
        self.opening = self.opening or next(iter(spoken), None)
        resumed = next((n for n, match in enumerate(matches) if match and match.step.kind != "system"), len(history))
        calls: dict[str, Entry] = {}
        for number, (step, match) in enumerate(zip(history, matches, strict=True)):
            message = span.span_id, "input", step.index
            if match and isinstance(step, Call):
                if not match.shown:
                    match.step, match.shown = step.model_copy(update={"at": match.step.at}), True
                calls[step.id] = match
            if match:
                continue
            # Text in place of the start of the history is a summary. Nobody said it, and it must vouch for nothing.
            if (
                trimmed
                and step.kind in ("user", "reply")
                and number < resumed
                and self._is_summary(history, number, asked)
            ):
                continue
            earlier = repeats and number < asked and step.kind != "system"
            step = step.model_copy(update={"earlier": earlier, "at": None if earlier else span.start})
            later = (each for each in matches[number:] if each and each.step.kind != "system")
            before = None if step.kind == "system" and self.turn else next(later, None)
            if isinstance(step, Result):
                self._show_result(span, step, calls, message, before)
            elif isinstance(step, Call):
                calls[step.id] = self._add(step, message, before)
            else:
                self._add(step, message, before)

    def _is_summary(self, history: list[Step], number: int, asked: int) -> bool:
        if number < asked:
            return True
        # The last thing that a user said is a summary too, if it comes before steps that are already known.
        return any(isinstance(step, Call) and self.known[likeness(step)] for step in history[number:])

    def _matches(self, history: list[Step], likenesses: list[tuple[str, ...]]) -> list[Entry | None]:
        """The known entry that each step repeats. A trimmed history keeps the latest of several that are alike."""
        left, used = Counter(likenesses), set()
        matches: list[Entry | None] = []
        for step, like in zip(history, likenesses, strict=True):
            alike = [entry for entry in self.known[like] if entry not in used]
            if isinstance(step, Call) and not step.id.startswith(UNNAMED):
                alike = [entry for entry in alike if _id(entry) == step.id] or [
                    entry for entry in alike if _id(entry).startswith(UNNAMED)
                ]
            if isinstance(step, Call) and not alike:
                ran = (entry for entry in self.calls if not entry.shown and entry not in used)
                alike = [entry for entry in ran if _fits(entry, step.tool, step.id, step.arguments)][:1]
            matches.append(alike[max(len(alike) - left[like], 0)] if alike else None)
            used.add(matches[-1])
            left[like] -= 1
        return matches

    def _show_result(
        self, span: Span, step: Result, calls: dict[str, Entry], message: object, before: Entry | None
    ) -> None:
        call = calls.get(step.call) or next((entry for entry in reversed(self.calls) if _id(entry) == step.call), None)
        if call is None:
            self.whole.not_read(span, f"message {step.index}: a result, but no earlier call has its id")
        elif call.answer is None:
            entries = self.whole.entries
            before = before if before and entries.index(before) > entries.index(call) else None
            call.answer = self._add(step, message, before)
        elif not call.answer.shown and isinstance(ran := call.answer.step, Result):
            # The text that the model saw, with the mark that only the tool's span may have.
            mark = step.mark if step.mark == "failed" else ran.mark or step.mark
            call.answer.step = ran.model_copy(update={"output": step.output, "mark": mark})
            call.answer.shown, call.answer.message = True, message

    def start(self, span: Span, run: ToolRun) -> Entry | None:
        """The call that a tool's span carries out. It is added if no model's span has shown it."""
        id = run.call or UNNAMED
        fitting = [entry for entry in self.calls if _is_open(entry, id) and _fits(entry, run.tool, id, run.arguments)]
        if fitting:
            exact = self.known[likeness(Call(index=0, id=id, tool=run.tool or "", arguments=run.arguments or ""))]
            call = max(fitting, key=lambda entry: (not entry.ran, entry in exact, entry.turn))
        elif run.tool is None or run.arguments is None:
            self.whole.not_read(span, "a tool's span was recorded without its name or arguments")
            return None
        else:
            call = self._add(Call(index=0, at=span.start, id=id, tool=run.tool, arguments=run.arguments), span.span_id)
            call.shown = False
        call.ran = True
        return call

    def finish(self, span: Span, run: ToolRun, call: Entry) -> None:
        if run.output is None and run.mark != "failed":
            self.whole.silent.append((span, call))
            return
        result = Result(index=0, at=span.end, call=_id(call), output=run.output or "", mark=run.mark)
        if call.answer is None:
            call.answer = self._add(result, (span.span_id, "result"))
            call.answer.shown = False
        elif not call.answer.shown:
            call.answer.step = result
        elif isinstance(seen := call.answer.step, Result) and seen.mark != "failed":
            call.answer.step = seen.model_copy(update={"mark": run.mark or seen.mark})

    def _add(self, step: Step, message: object, before: Entry | None = None) -> Entry:
        entry, entries = Entry(step, message, turn=self.turn), self.whole.entries
        entries.insert(entries.index(before) if before else len(entries), entry)
        if not isinstance(step, Result):
            self.known[likeness(step)].append(entry)
        if isinstance(step, Call):
            self.calls.append(entry)
        return entry

    def _remove(self, entry: Entry) -> None:
        if entry.answer is None:
            self.whole.entries.remove(entry)
            self.known[likeness(entry.step)].remove(entry)
            self.calls = [call for call in self.calls if call is not entry]


def _id(entry: Entry) -> str:
    return entry.step.id if isinstance(entry.step, Call) else ""


def _fits(entry: Entry, tool: str | None, id: str, arguments: str | None) -> bool:
    if not isinstance(call := entry.step, Call) or tool not in (None, call.tool):
        return False
    unnamed = id.startswith(UNNAMED) or call.id.startswith(UNNAMED)
    return (unnamed or call.id.partition("#")[0] == id.partition("#")[0]) and agree(call, arguments)


def _is_open(call: Entry, id: str) -> bool:
    """Whether a tool's span with this call id may belong to the call."""
    answer, same = call.answer, _id(call) == id != UNNAMED
    if call.ran:  # again, as after an interrupt, if it did not succeed and no model has been told
        return same and (not answer or (not answer.shown and getattr(answer.step, "mark", None) == "failed"))
    return not call.step.earlier and (answer is None or same)
