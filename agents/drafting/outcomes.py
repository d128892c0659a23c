"""What success looks like, for an action whose answers the gate cannot settle by itself."""

import re
from collections import Counter, defaultdict

from agents.adapters import outcomes
from agents.adapters.reported import Results
from agents.drafting import fields
from agents.drafting.examples import Example, not_failed
from agents.drafting.fields import ANY, Place
from agents.drafting.replies import told
from agents.drafting.values import STRONG, THIN, Support, Tool, counted
from counterfoil.canonical import Json
from sealing import jsonpath
from sealing.checks import envelopes
from sealing.checks.binding import as_text
from sealing.states import State

_FAILURE = re.compile(
    r"\b(fail\w*|errors?|declined?|denied|reject\w*|refused|invalid|ineligible|insufficient|unavailable|unable|not|no"
    r"|cannot|\w+n.t|exceed\w*|unsuccessful|false|already|sorry|out of|timeout|timed out|unknown|conflict|duplicate)\b"
)
# Success only for a tool that asks for it: a refund that is `cancelled` did not happen.
_UNDONE = re.compile(r"\b(cancel|void|revers|expir|block|abort|bounc|lock|suspend|clos|skip|ignor)")
_UNFINISHED = re.compile(
    r"\b(pending|queued|processing|progress|await\w*|requires?|needs?|review|hold|wait\w*|draft)\b"
)


def learn_outcomes(tool: Tool) -> dict[str, Json]:
    """Returns the tool's `result` table."""
    unknown = [call for call in tool.calls if call.result and call.ending == "unknown"]
    signs = defaultdict[Place, list[tuple[Example, Json]]](list)
    for call in unknown:
        for sign in envelopes.signs_against_effect(call.output, verbs=envelopes.name_of(tool.name).split("_")):
            if sign.kind not in ("error", "flag") and isinstance(sign.value, str | int):
                place = tuple(it if isinstance(it, str) and fields.is_field(it) else ANY for it in sign.at)
                signs[place].append((call, sign.value))
    data = [place for place in sorted(signs) if place and _is_data(place, signs[place], tool)]
    for place in sorted(signs.keys() - data, key=lambda it: (-len(signs[it]), len(it), it)):
        if _learn_status(tool, place):
            break
    if not tool.value("result", "status"):
        _guard_against_soft_failures(tool)
    if data:
        why = f"These only repeat the call's arguments, or the record as it was, in {counted(len(unknown), 'answer')}."
        tool.add("result", "only_data", value=[fields.path_of(place) for place in data], why=why)
    return {keys[1]: rule.value for keys, rule in tool.rules.items() if keys[0] == "result"}


def _guard_against_soft_failures(tool: Tool) -> None:
    """Replay reads prose for its meaning. A live gate does not, so it needs a `status` to doubt a failure in prose."""
    verbs = envelopes.name_of(tool.name).split("_")
    missed = [
        call.output
        for call in tool.calls
        if call.ending == "failed" and call.result and call.result.mark != "failed"
        if not envelopes.sign_against_report(call.output, verbs=verbs)
    ]
    if not missed:
        return
    if all(isinstance(output, str) for output in missed) and _learn_status(tool, ()):
        rules = Results.model_validate({"status": tool.value("result", "status")})
        if all(outcomes.of_effect(output, rules).state != State.DONE for output in missed):
            return
        del tool.rules["result", "status"]
    tool.undecided.append(
        f"a live gate would take {counted(len(missed), 'failure')} in the logs for success. Set `result.status`."
    )


def _is_data(place: Place, signs: list[tuple[Example, Json]], tool: Tool) -> bool:
    """Whether a field says nothing of the call. A failure word always does, unless the agent itself wrote it."""
    key = fields.name_at(place)

    def was_read(call: Example, text: str) -> bool:
        return any(fields.name_at(at) == key for earlier in call.before for at in earlier.places.get(text, ()))

    def shows_change(call: Example) -> bool:
        """An unchanged status is harmless only if the answer shows the new values. Else nothing may have happened."""
        return len(call.given) > 1 and call.given <= call.places.keys() and _is_an_edit(tool)

    others = [(call, as_text(value)) for call, value in signs if as_text(value) not in call.given]
    if any(_FAILURE.search(_plain(text)) for _, text in others):
        return False
    copied = sum(was_read(call, text) and (ANY in place or shows_change(call)) for call, text in others)
    return copied >= len(others) * STRONG


def _is_an_edit(tool: Tool) -> bool:
    return not {"update", "modify", "change", "edit", "set", "add", "remove"}.isdisjoint(fields.terms(tool.name))


def _learn_status(tool: Tool, place: Place) -> bool:
    path, by_word = fields.path_of(place), defaultdict[Json, list[Example]](list)
    for call in tool.calls:
        for value in dict.fromkeys(it for it in jsonpath.select(path, call.output) if isinstance(it, str | int)):
            by_word[_pattern(value, call)].append(call)
    lists = defaultdict[str, list[Json]](list)
    for word, calls in sorted(by_word.items(), key=lambda it: as_text(it[0])):
        if _is_impersonal(word, calls, len(tool.calls)) and (meaning := _meaning(word, calls, tool)):
            lists[meaning].append(word)
    if not lists["done"]:
        return False
    done = Counter(call for word in lists["done"] for call in by_word[word])
    support = Support.of(not_failed(tool.calls), done.__contains__)
    # With a `status`, no other answer counts as success, so it must not unsettle more answers than it settles.
    if sum(call.ending == "ok" and call not in done for call in tool.calls) > sum(it.ending != "ok" for it in done):
        return False
    why = f"The answer has a word for success, by the tool's name or by what the agent said next: {support}."
    status = {"path": path} | {key: lists[key] for key in ("done", "pending", "failed") if lists[key]}
    tool.add("result", "status", value=status, why=why)
    return True


def _pattern(value: str | int, call: Example) -> Json:
    """A sentence with `*` for each part that varies, or that may be the customer's."""
    if not isinstance(value, str) or " " not in value:
        return value
    given = {word.strip(".,:;!()'\"") for text in call.given for word in text.split()} if len(value.split()) > 2 else ()
    parts = [
        "*" if re.search(r"[\d@*]", word) or word.strip(".,:;!()'\"") in given or (at and not word.islower()) else word
        for at, word in enumerate(value.split(" "))
    ]
    return re.sub(r"\*( \*)+", "*", " ".join(parts))


def _is_impersonal(word: Json, calls: list[Example], total: int) -> bool:
    if not isinstance(word, str):
        return abs(word) < 1000
    if "*" in word and len(word.replace("*", "").split()) < 2:  # it would fit a refusal too
        return False
    is_short = len(word.split()) <= 3 and "*" not in word
    is_usual = len({call.conversation for call in calls}) > 1 or (is_short and total < THIN) or word.isalpha()
    return is_usual and len(word) <= 120 and word.isprintable() and not re.search(r"[\d@]", word)


def _meaning(word: Json, calls: list[Example], tool: Tool) -> str | None:
    text, name = _plain(word), " ".join(fields.terms(tool.name))
    done, denied, read = told(calls)
    # A pattern of a failure might fit a success that was never seen, and a failure may be sent again.
    if _FAILURE.search(text) or all(call.ending == "failed" for call in calls):
        return "failed" if envelopes.is_failure_word(word) and "*" not in str(word) else None
    if any(stem not in name for stem in _UNDONE.findall(text)) or any(call.ending == "failed" for call in calls):
        return None
    verbs = [verb.rstrip("ey") for verb in fields.terms(tool.name) if len(verb) > 3]
    is_named = any(re.search(rf"\b{re.escape(verb)}\w?(ed|d| requested)\b", text) for verb in verbs)
    if any(not (is_named and said in name) for said in _UNFINISHED.findall(text)):
        return "pending"
    if all(call.ending == "ok" for call in calls):
        return "done"
    if is_named:
        return "done" if denied <= done else None
    # An agent may call a failure a success, so its word counts only for the tool's usual answer, or many times over.
    is_usual = len(calls) * 2 >= len(not_failed(tool.calls)) or done >= THIN
    return "done" if is_usual and done >= max(1, read / 2) and denied * 5 <= done else None


def _plain(word: Json) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", as_text(word)).lower()
