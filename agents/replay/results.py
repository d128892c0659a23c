"""Whether a recorded call went through: by the log's own mark, else as for a live call, with prose read for meaning."""

import ast
import json
import re

from agents.adapters import outcomes, storable
from agents.adapters.reported import rules_of
from agents.adapters.rules import AnswerRules
from agents.logs.conversation import Result
from agents.reader import answers
from agents.reader.labels import Kind
from agents.replay.values import ENDINGS, Ending
from counterfoil.canonical import Json
from counterfoil.errors import InvalidJson
from sealing.checks import envelopes
from sealing.policy import ToolRule
from sealing.refusals import Unavailable, Unreadable
from sealing.states import State

# After one of these the caller cannot know whether the effect happened.
_CUT_OFF = re.compile(r"time[d_ -]*out|connection (?:was )?(?:reset|closed|aborted|lost)", re.IGNORECASE)


def output_of(text: str) -> Json:
    """Frameworks log a tool's value as JSON, as Python prints it, or as the text that it was."""
    try:
        return storable.parse(text)
    except InvalidJson:
        pass
    try:
        return storable.parse(json.dumps(ast.literal_eval(text))) if text.startswith(("{'", "['", "[{'")) else text
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text


def ending_of(name: str, rule: ToolRule | None, result: Result, acts: bool) -> tuple[Ending, str]:
    """With `unknown`, the text says why, and which line of policy would settle the next one."""
    state, why = state_of(name, rule, result, acts, output_of(result.output))
    return ENDINGS.get(state, "unknown"), why


def state_of(name: str, rule: ToolRule | None, result: Result, acts: bool, body: Json) -> tuple[State, str]:
    if result.mark == "failed":
        return State.FAILED, ""
    if result.output.startswith("Error"):
        is_cut_off = acts and _CUT_OFF.search(result.output)
        return (State.QUARANTINED, "The call was cut off, and may have happened.") if is_cut_off else (State.FAILED, "")
    if result.mark == "unknown":
        return State.QUARANTINED, "The log says that the call was cut short."
    rules = rules_of(rule)
    if not acts:
        return _of_read(body, rules)
    verbs = envelopes.name_of(name).split("_")
    live = outcomes.of_effect(body, rules, verbs=verbs)
    if live.state != State.QUARANTINED:
        return live.state, "The answer says that it is still pending." if live.state == State.PENDING else ""
    if outcomes.listed_refusal(body, rules):  # beside a claim of success, which no mark or wording can settle
        return live.state, live.attention
    # A live error is quarantined because a retry might pay twice. Nothing is retried here, so it is taken at its word.
    judged = outcomes.without_data(body, rules)
    against, meanings = envelopes.sign_against_report(judged, verbs=verbs), answers.meanings(judged)
    if _is_refusal(judged, against) or meanings == {"failed": True}:
        is_certain = not (outcomes.claims_success(body, rules) or _CUT_OFF.search(result.output))
        return (State.FAILED, "") if is_certain else (live.state, live.attention)
    # A mark of success often means only that the tool did not raise.
    is_plain = meanings == {"done": True} or (result.mark == "ok" and meanings.keys() <= {"done"})
    return (State.DONE, "") if is_plain and not (against or rules.status) else (live.state, live.attention)


def found_nothing(output: Json) -> bool:
    return output in (None, "", [], {}) or answers.remarks(output, Kind.ABSENT)


def _of_read(body: Json, rules: AnswerRules) -> tuple[State, str]:
    try:
        outcomes.check_read(body, rules)
    except Unreadable as error:
        return State.QUARANTINED, str(error)
    except Unavailable:
        return State.FAILED, ""
    judged = outcomes.without_data(body, rules)
    return State.FAILED if answers.remarks(judged, Kind.TROUBLE) else State.DONE, ""


def _is_refusal(body: Json, against: envelopes.Sign | None) -> bool:
    """One failed item of a list is none, since the others may have happened."""
    if envelopes.error_of_read(body):
        return True
    if against is None or any(isinstance(step, int) for step in against.at):
        return False
    return against.kind in ("error", "flag") or envelopes.is_failure_word(against.value)
