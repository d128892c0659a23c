"""What an answer proves. Pure functions, shared by HTTP and MCP.

An effect is done only on evidence, and failed only on a refusal. Any other answer is quarantined, with the line of
policy that would settle the next one like it.
"""

import json
import re
from collections.abc import Collection
from dataclasses import replace
from fnmatch import fnmatchcase

from agents.adapters.rules import AnswerRules, Status, Word
from counterfoil.canonical import Json
from sealing import jsonpath
from sealing.checks import envelopes
from sealing.checks.binding import as_text
from sealing.checks.envelopes import Sign
from sealing.jsonpath import Location
from sealing.refusals import Unavailable, Unreadable
from sealing.states import State
from sealing.tools import Outcome, Partial


def of_effect(body: Json, rules: AnswerRules, *, verbs: Collection[str] = (), accepted: bool = False) -> Outcome:
    """What the body of an answer says of the effect. An empty body is None, and text that is not JSON is a string.

    `verbs` say what the tool does, such as `cancel`. With `accepted`, the provider need only have taken the work.
    """
    state, attention = _judge(body, rules, verbs, accepted)
    refs = jsonpath.select(rules.provider_ref, body) if rules.provider_ref else []
    return Outcome(state, body, as_text(refs[0]) if refs and refs[0] is not None else "", attention=attention)


def of_look_up(output: Json, found: str, rules: AnswerRules, *, verbs: Collection[str] = ()) -> Outcome | None:
    """The outcome of the one effect at the path `found`, or None if there is not exactly one.

    Raises Unavailable if the output is a Partial with no success, because another page might have one.
    """
    body = output.output if isinstance(output, Partial) else output
    places = [at for at in jsonpath.locate(found, body) if not _is_blank(_value_at(at, body))]
    outcome = None
    if len(places) == 1:
        at = places[0]
        # If the path names a field such as the id, judge its whole object, which may hold a failed status.
        if not rules.status and at and isinstance(at[-1], str) and not isinstance(_value_at(at, body), dict | list):
            at = at[:-1]
        outcome = of_effect(_value_at(at, body), rules, verbs=verbs)
    if isinstance(output, Partial) and (outcome is None or outcome.state == State.FAILED):
        raise Unreadable("the look-up's answer is one page of several, and the effect may be on another")
    return outcome


def of_send(outcome: Outcome, number: int) -> Outcome:
    """Quarantine a refused resend, because an earlier send may have paid."""
    if outcome.state == State.FAILED and number > 1:
        return replace(outcome, state=State.QUARANTINED, retry_after=None)
    return outcome


def claims_success(body: Json, rules: AnswerRules) -> bool:
    """Whether any part of a body says that the call went through. If so, the answer is not a refusal."""
    said = _listed_state(rules.status, body) if rules.status else None
    return said in (State.DONE, State.PENDING) if said else envelopes.says_success(without_data(body, rules))


def check_read(body: Json, rules: AnswerRules) -> None:
    if refusal := listed_refusal(body, rules):
        raise Unavailable(f"the answer has {_quoted(refusal)}, which `failed_if` says is an error")
    if envelopes.is_login_page(body):
        raise Unreadable("the answer is a login page")
    judged = without_data(body, rules)
    if envelopes.is_web_page(judged):
        raise Unreadable("the answer is a web page; if this tool reads pages, " + rules.advise('only_data = ["$"]'))
    if sign := envelopes.error_of_read(judged):
        raise Unavailable(f"the answer reports an error: {_quoted(sign, 500)}; {_if_only_data(sign, rules)}")


def verb_of(name: str) -> str:
    return envelopes.name_of(name).partition("_")[0]


def without_data(body: Json, rules: AnswerRules) -> Json:
    """The body without its `only_data` places. A list's item becomes null, so that indexes stay."""
    places = {at for path in rules.only_data for at in jsonpath.locate(path, body)}
    return _without(places, body, ()) if places else body


def _value_at(at: Location, body: Json) -> Json:
    return _value_at(at[1:], body[at[0]]) if at else body


def _is_blank(value: Json) -> bool:
    return not any(leaf for _, leaf in jsonpath.leaves(value))


def _without(places: set[Location], value: Json, at: Location) -> Json:
    if at in places:
        return None
    if isinstance(value, dict):
        return {key: _without(places, item, (*at, key)) for key, item in value.items() if (*at, key) not in places}
    if isinstance(value, list):
        return [_without(places, item, (*at, index)) for index, item in enumerate(value)]
    return value


def _judge(body: Json, rules: AnswerRules, verbs: Collection[str], accepted: bool) -> tuple[State, str]:
    if refusal := listed_refusal(body, rules):
        if claims_success(body, rules):
            return State.QUARANTINED, f"The answer says that it succeeded, and also has {_quoted(refusal)}."
        return State.FAILED, ""
    said = _listed_state(rules.status, body) if rules.status else None
    if said == State.FAILED:
        return said, ""
    if envelopes.is_login_page(body):
        return State.QUARANTINED, "The answer is a login page. Check the tool's address and its credentials."
    signs = list(envelopes.signs_against_effect(without_data(body, rules), verbs=verbs, accepted=accepted))
    if rules.status:
        signs = _against_status(signs, rules.status, body)
        if said is None and not signs:
            return State.QUARANTINED, _advice_on_status(rules.status, body)
    if signs:
        # Prefer any sign to a message, which varies from call to call.
        return State.QUARANTINED, _advice(min(signs, key=lambda sign: sign.kind == "message"), rules)
    return said or State.DONE, ""


def _against_status(signs: list[Sign], status: Status, body: Json) -> list[Sign]:
    """The signs that still count once the policy lists status words: failures elsewhere in the answer."""
    listed = jsonpath.locate(status.path, body)
    # A `*` pattern may only show that there is an id, and a pending effect has one too.
    by_pattern = any("*" in str(word) for word in status.done)

    def counts(sign: Sign) -> bool:
        if sign.kind == "word":
            return by_pattern or envelopes.is_failure_word(sign.value)
        return sign.kind in ("error", "flag")

    return [sign for sign in signs if sign.at not in listed and counts(sign)]


def listed_refusal(body: Json, rules: AnswerRules) -> Sign | None:
    """What the answer has at a place that `failed_if` names."""
    found = (Sign("error", at, _value_at(at, body)) for path in rules.failed_if for at in jsonpath.locate(path, body))
    return next((sign for sign in found if envelopes.is_set(sign.value)), None)


def _listed_state(status: Status, body: Json) -> State | None:
    """The one state that every word at the policy's path is listed under."""
    lists = {State.DONE: status.done, State.PENDING: status.pending, State.FAILED: status.failed}
    states: set[State | None] = set()
    for said in jsonpath.select(status.path, body):
        exact = {state for state, words in lists.items() if as_text(said) in map(as_text, words)}
        fitting = {state for state, words in lists.items() if any(_fits(word, said) for word in words)}
        if envelopes.is_error_text(str(said)):  # "Error: order not refunded" fits "* refunded"
            fitting &= {State.FAILED}
        states |= exact or fitting or {None}
    return states.pop() if len(states) == 1 else None


def _fits(pattern: Word, said: Json) -> bool:
    if not (isinstance(pattern, str) and "*" in pattern and type(said) in (str, int) and said):
        return False
    return fnmatchcase(str(said), re.sub(r"[?[]", r"[\g<0>]", pattern))  # only `*` is special


# The rest of this module only words the advice.
_ALL_WORDS = " List every word for success there: no other will count."


def _advice(sign: Sign, rules: AnswerRules) -> str:
    path, word = _toml(_path(sign.at)), _toml(sign.value)
    found, or_data = f"The answer has {_quoted(sign)}.", _if_only_data(sign, rules)
    if sign.kind in ("error", "flag") and any(isinstance(step, int) for step in sign.at):
        # Never advise `failed` for one item of a list, because the others may have succeeded.
        return f"{found} The other items of that list may have happened; {or_data}."
    if sign.kind == "error":
        return f"{found} If that means that nothing happened, {rules.advise(f'failed_if = [{path}]')}; {or_data}."
    if rules.status or not isinstance(sign.value, Word):
        return f"{found} That speaks against success; {or_data}."
    if sign.value is False:
        line = f"status = {{ path = {path}, done = [true], failed = [false] }}"
        return f"{found} If that means that nothing happened, {rules.advise(line)}; {or_data}."
    if sign.kind == "text":
        line = f'status = {{ path = {path}, done = ["HOW A SUCCESS BEGINS*"] }}'
        found += " Text proves nothing until the policy says what success looks like"
        return f"{found}: {rules.advise(line)}.{_ALL_WORDS}"
    failed = rules.advise(f'status = {{ path = {path}, done = ["WORD FOR SUCCESS"], failed = [{word}] }}')
    if sign.kind == "flag" or envelopes.is_failure_word(sign.value):
        return f"{found} If that means that nothing happened, {failed}; {or_data}."
    done = rules.advise(f"status = {{ path = {path}, done = [{word}] }}")
    if sign.kind == "message":  # which may only echo the caller's text
        return f"{found} If that means success, {done}; if it means that nothing happened, {failed}; {or_data}."
    return f"{found} If that means success, {done}; if it means that nothing happened, {failed}.{_ALL_WORDS}"


def _advice_on_status(status: Status, body: Json) -> str:
    if not (said := jsonpath.select(status.path, body)):
        return f"The answer has nothing at {status.path}. Correct `status.path`, or name its refusals in `failed_if`."
    words = ", ".join(list(dict.fromkeys(map(_toml, said)))[:5])
    return (
        f"The answer has {words} at {status.path}, which `status` does not settle. "
        "List each word once, under `status.done`, `status.pending` or `status.failed`."
    )


def _if_only_data(sign: Sign, rules: AnswerRules) -> str:
    return f"if it is only data, {rules.advise(f'only_data = [{_toml(_path(sign.at))}]')}"


def _quoted(sign: Sign, length: int = 200) -> str:
    return f"{_toml(sign.value, length)} at {_path(sign.at)}" if sign.at else f"only {_toml(sign.value, length)}"


def _path(at: Location) -> str:
    return "$" + "".join("[*]" if isinstance(step, int) else _member(step) for step in at)


def _member(key: str) -> str:
    return f".{key}" if re.fullmatch(r"[A-Za-z_]\w{,80}", key) else f"[{_toml(key)}]"


def _toml(value: Json, length: int = 200) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= length else f"{text[:length]}..."
