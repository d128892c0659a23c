"""Which tools act. A tool is a read only if its name or description says so and nothing says otherwise."""

import re
from itertools import pairwise

from agents.drafting import fields
from agents.drafting.examples import Example
from agents.drafting.replies import told
from agents.drafting.values import Tool
from agents.reader.sentences import sentences, words
from agents.replay.results import reads_by_name
from sealing.checks.envelopes.structure import word_set

_READING = word_set("get list find search lookup look read fetch query retrieve show view describe calculate compute")
_ALSO_READING = word_set("check estimate preview browse inspect track")
_INFORMATION = word_set("detail info information status history summary balance availability lookup search")
_RECORDS = word_set("order account customer user product invoice")
_ACTING = word_set(
    "accept activate add adjust apply approve archive assign block buy cancel change clear confirm consume create "
    "deactivate delete disable downgrade edit enable execute generate grant increment lock make mark modify move "
    "notify pay process redeem reject remove renew replace reschedule reserve reset restore resume revoke run save "
    "send set submit suspend sync terminate toggle top unlock update upgrade upsert void waive write"
)
# These are also the names of records, so they count only where a verb would stand.
_ACTING_OR_NOUN = word_set("book charge close credit exchange issue log open order post record refund return transfer")
_RUNS_CODE = word_set("sql database db graphql shell command script api http")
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
    elif not (_ACTING | _ACTING_OR_NOUN).isdisjoint(words(tool.name)):
        why = "Its name suggests that it acts."
    else:
        why = f"It seems to act: {against}." if against else "Nothing shows that it only reads."
    if for_reading or why.startswith("Nothing"):
        tool.undecided.append('taken to act. If it only reads, give it risk = "read" and none of the rules of actions.')
    tool.add("risk", value="irreversible", why=why)
    tool.add("alone", value=False, why="With true, it runs with no person whenever every check clears.")


def _sign_of_reading(name: str, description: str) -> str:
    parts = fields.terms(name)
    # A server's name may come first, as in crm_get_contact.
    has_verb = not _READING.isdisjoint(words(name)[:3]) and _ACTING_OR_NOUN.isdisjoint(parts[:1])
    asks = not _ALSO_READING.isdisjoint(parts[:1]) and {"in", "out"}.isdisjoint(parts)
    if reads_by_name(name) or has_verb or asks or parts[:1] in (["is"], ["can"]) or words(name)[:1] == ["has"]:
        return "Its name says that it reads"
    if len(parts) == 2 and parts[0] in _RECORDS and parts[1] in _READING | _INFORMATION:
        return "Its name says that it reads"
    opening = fields.terms(description)[:1]
    return "Its description says that it reads" if not (_READING | _ALSO_READING).isdisjoint(opening) else ""


def _sign_of_acting(tool: Tool, description: str) -> str:
    parts = words(tool.name)
    verb_at = next((at for at, word in enumerate(parts) if word in _READING | _ALSO_READING), len(parts))
    joined = [word for before, word in pairwise(parts) if before in ("and", "or", "then")]
    if not _ACTING.isdisjoint(parts[:verb_at]) or not (_ACTING | _ACTING_OR_NOUN).isdisjoint(joined):
        return "its name has a verb that acts"
    if not _ACTING.isdisjoint(parts[-1:]) or parts[-2:] == ["for", "sale"]:
        return "its name ends as an action's would"
    if parts[:2] in (["check", "in"], ["check", "out"]):
        return "to check in or out is to act"
    if "query" in parts and not _RUNS_CODE.isdisjoint(parts):
        return "a query of that kind can also write"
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
