"""Why something was held, refused or stopped, as a person reads it.

A reason or a refusal has a `detail` for programs, which may name tools, paths and calls to make. Where that would not
do for a person, it also has `words`. Stored texts have no `words`: an action's own detail, and reasons that release
c5b9526 sealed. Those are shown up to their first sentence of syntax, with the gate's own names respelt.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

from pydantic import ValidationError

from reviewapp.wording import codes, labels
from sealing import jsonpath
from sealing.checks.values import Gap, Reason
from sealing.refusals import Refused

# These quote a person, a policy's author or a record, and not a character of that may be changed or left out.
_QUOTING = (
    "condition",
    "evidence_requested",
    "destination_differs",
    "payee_changed",
    "later_message",
    "reopened",
    "rationale_claim",
)
# The release wrote these for the agent alone.
_FOR_AGENTS = ("read_not_made", "invalid_input", "bound_argument", "unbound", "no_order", "unknown_line")
_SENTENCE_END = re.compile(r"(?<=[.?]) (?=[A-Z])")
_SYNTAX = re.compile(r"""`|\{["}]|\[["{]|\$[.\[]|": |\w_minor\b|minor units| = """)
_NOUNS = {"act": "another action", "rsl": "its resolution", "rcp": "a look-up", "run": "another run"}
_OWN_ID = re.compile(rf"(The resolution )?\b({'|'.join(_NOUNS)})_[0-9a-f]{{28}}\b")
# Only a name in the place of a tool's is respelt, since elsewhere it may be an account or a provider's reference.
_TOOL = re.compile(
    r"(?:(?<=approve every )|(?<=let you approve ))[\w.-]+(?=\.$)|(?<=checks refused )[\w.-]+(?=:| when| of \d)"
    r"|^[\w.-]+(?= would be refused| was voided\.| could not be read again)"
    r"|\b[a-z]+(?:_[a-z]+)+(?= of \d| on this\b| here\.| (?:expired|failed)\.| is (?:now |\w+, but no reply))"
)
_LEFT_UNDONE = re.compile(r"(?<=Not done: ).+(?=\. Finish)")
_CHANGES = re.compile(r"(?<=Changed since it was sealed: ).+?(?=\.(?: [A-Z]|$))")
_PLACE = re.compile(r" at (\$(?:\.\w+|\[[^\]]*\])*)")
_BUDGET = re.compile(r"today's per_(day|customer|agent) limit")
# For what the reply check found.
_NAME = re.compile(r"[\w-]+(?:\.[\w-]+)*")
_PATH = re.compile(r"(?:\$|\bsubject)(?:\.[A-Za-z_]\w*|\[\d+\])+")
_FIELD = re.compile(r"(?<=The record has )\w+(?=: )")
_UNIT = re.compile(r"may be in major or in minor units\.(?: Mark it in \S+ as major or minor\.)?")
_FAULTS = {
    "missing": "it is needed",
    "extra_forbidden": "there is no such field",
    "string_pattern_mismatch": "that is not how one is written",
    "too_short": "give at least one",
    "int_type": "give a whole number",
}


class Explained(NamedTuple):
    words: str
    exact: str  # the whole text, if some of it is syntax that only whoever keeps the policy needs


def explained(text: str) -> Explained:
    sentences = _SENTENCE_END.split(_respelt(text))
    end = next((index for index, sentence in enumerate(sentences) if _SYNTAX.search(sentence)), len(sentences))
    return Explained(" ".join(sentences[:end]), text if end < len(sentences) else "")


def explanation(text: str) -> str:
    return explained(text).words


def for_people(reason: Reason) -> Reason:
    return reason.model_copy(update={"detail": of_reason(reason)})


def of_reason(reason: Reason) -> str:
    if reason.words:
        return _respelt(reason.words)
    if reason.code == "gap" and reason.data:
        return f"{labels.gap(Gap(name=reason.about, why=reason.data))}."
    if reason.code in ("condition", "condition_error") and reason.detail.startswith(f"The condition {reason.about} "):
        ending = "objects to it" if reason.code == "condition" else "could not be applied"
        return f"The policy's rule {_rule(reason.about)} {ending}."
    if reason.code in _QUOTING:
        return reason.detail
    is_for_agent = reason.code in _FOR_AGENTS and re.search(r"\w[_.]\w|^(?:Give|Call|Read) ", reason.detail)
    return ("" if is_for_agent else explanation(reason.detail)) or f"{codes.reason(reason.code)}."


def refusal(error: Refused) -> str:
    return _respelt(error.words) or explanation(error.detail) or f"{codes.reason(error.code)}."


def finding(detail: str, tools: Collection[str]) -> str:
    """What the reply check found. Only these tools' names are respelt, since it may quote an address or an id."""
    named = {tool for tool in tools if not tool.isalpha() or detail.startswith(f"{tool} ")}
    detail = _UNIT.sub("may be whole money or cents: the policy does not say which.", detail)
    detail = _NAME.sub(lambda found: f"“{labels.plain(found[0])}”" if found[0] in named else found[0], detail)
    for pattern in (_PATH, _FIELD):
        detail = pattern.sub(lambda found: labels.field(found[0]).lower(), detail)
    return detail.replace(" is failed.", " failed.").replace(" is done.", " went through.")


def objection(change: str) -> str:
    """A recheck names each change by a fact's path, or as `checks (CODE)` if it is a new objection."""
    return codes.reason(found[1]) if (found := re.fullmatch(r"checks \((\w+)\)", change)) else ""


def faults(error: ValidationError) -> str:
    """What is wrong with a document that a form made, by the names of its fields."""
    found = []
    for fault in error.errors()[:10]:
        place = labels.field(jsonpath.spell(fault["loc"]))
        what = _FAULTS.get(fault["type"]) or fault["msg"].removeprefix("Value error, ").replace(
            "amount_minor", "the amount"
        )
        found.append(f"{place}: {what[:1].lower()}{what[1:]}." if place else f"{what[:1].upper()}{what[1:]}.")
    return " ".join(found)


def _rule(label: str) -> str:
    """Its author's id for it, or else its place in a file."""
    return f"“{labels.plain(label.replace('-', '_'))}”" if re.fullmatch(r"[\w-]+", label) else f"({label})"


def _respelt(text: str) -> str:
    text = _CHANGES.sub(lambda found: _changes(found[0]), text)
    text = _LEFT_UNDONE.sub(lambda found: found[0].replace("_", " "), text)
    text = _TOOL.sub(lambda found: f"“{labels.plain(found[0].replace('.', '_'))}”", text)
    text = _PLACE.sub(lambda found: f" in its field “{labels.field(found[1])}”" if found[1] != "$" else "", text)
    text = _BUDGET.sub(lambda found: "today's limit" + ("" if found[1] == "day" else f" for one {found[1]}"), text)
    return _OWN_ID.sub(_noun, text)


def _noun(id: re.Match[str]) -> str:
    noun, before = "The resolution" if id[1] else _NOUNS[id[2]], id.string[: id.start()]
    return noun.capitalize() if not before or before.endswith(". ") else noun


def _changes(listed: str) -> str:
    found = (objection(what) or labels.field(what) for what in listed.split(", "))
    return "; ".join(words[:1].lower() + words[1:] for words in dict.fromkeys(found))
