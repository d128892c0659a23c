"""Which tools act. A tool is a read only if its name or description says so and nothing says otherwise."""

import re

from agents.drafting import fields
from agents.drafting.examples import Example
from agents.drafting.replies import told
from agents.drafting.values import Tool
from agents.reader.sentences import sentences, words
from agents.replay.tool_names import ACTING, ACTING_OR_NOUN, ALSO_READING, READING, reads_by_name, sign_of_acting
from sealing.checks.envelopes.structure import word_set

_INFORMATION = word_set("detail info information status history summary balance availability lookup search")
_RECORDS = word_set("order account customer user product invoice")
_HANDS_OVER = re.compile(
    r"(transfer|escalate|hand ?(off|over)|connect|route|forward)( (call|chat|conversation|customer|ticket|case))?"
    r"( (to|with))?( a)? (human|live|supervisor|operator|representative)( (agent|support|staff))?"
    r"|(transfer|escalate|hand ?(off|over)) to (support )?agent|(human )?hand ?(off|over)|escalate"
)
_HAS_EFFECT = re.compile(
    r"(?:^|\b(?:and|then|also|will|it) )(?:creat|updat|delet|cancel|send|mark|charg|book|reserv|reset|issu|lock|refund"
    r"|generat|remov|modif|writ)(?:e|es|s|y|ies)?\b",
    re.IGNORECASE,
)
_AGREED = re.compile(r"\bconfirm|^\W*(yes|yeah|yep|correct|that.s (right|correct)|go ahead)\b", re.I | re.MULTILINE)


def learn_risk(tool: Tool, description: str) -> None:
    name = fields.terms(tool.name)
    has_amount = any(fields.names_an_amount(argument) for call in tool.calls for argument in call.arguments)
    if _HANDS_OVER.fullmatch(" ".join(name)) and not has_amount:
        tool.add("risk", value="safe", why="Its name says that it only hands over to a person.")
        return
    for_reading, against = _sign_of_reading(tool.name, description), _sign_of_acting(tool, description)
    if for_reading and not against:
        tool.add("risk", value="read", why=f"{for_reading}, and nothing in the logs suggests an effect.")
        return
    if for_reading:
        why = f"{for_reading}, but {against}."
    elif not (ACTING | ACTING_OR_NOUN).isdisjoint(words(tool.name)):
        why = "Its name suggests that it acts."
    else:
        why = f"It seems to act: {against}." if against else "Nothing shows that it only reads."
    if for_reading or why.startswith("Nothing"):
        tool.undecided.append('taken to act. If it only reads, give it risk = "read" and none of the rules of actions.')
    tool.add("risk", value="irreversible", why=why)
    tool.add("alone", value=False, why="With true, it runs with no person whenever every check clears.")


def _sign_of_reading(name: str, description: str) -> str:
    """This takes weaker hints than replay does, because a person reads the draft and the logs can speak against it."""
    parts = fields.terms(name)
    # A server's name may come first, as in crm_get_contact.
    has_verb = not READING.isdisjoint(words(name)[:3]) and ACTING_OR_NOUN.isdisjoint(parts[:1])
    asks = not ALSO_READING.isdisjoint(parts[:1]) and {"in", "out"}.isdisjoint(parts)
    if reads_by_name(name) or has_verb or asks or parts[:1] in (["is"], ["can"]) or words(name)[:1] == ["has"]:
        return "Its name says that it reads"
    if len(parts) == 2 and parts[0] in _RECORDS and parts[1] in READING | _INFORMATION:
        return "Its name says that it reads"
    opening = fields.terms(description)[:1]
    return "Its description says that it reads" if not (READING | ALSO_READING).isdisjoint(opening) else ""


def _sign_of_acting(tool: Tool, description: str) -> str:
    if by_name := sign_of_acting(tool.name):
        return by_name
    if any(_HAS_EFFECT.search(sentence.plain) for sentence in sentences(description[:2000])):
        return "its description speaks of an effect"
    return _behaviour(tool.calls)


def _behaviour(calls: list[Example]) -> str:
    agreed = [call for call in calls if _AGREED.search(call.asked)]
    if len(agreed) < max(3, len(calls) / 2):
        return ""
    done, _, read = told(agreed)
    if done < max(2, read / 2):
        return ""
    return f"the customer is asked to agree first, and {done} of {read} replies then say that something was done"
