"""What a record shows to have happened outside the run: a cancelled order, or last week's refund."""

import re

from agents.reader.labels import Act, Kind
from agents.reader.reader import Meaning
from agents.reader.sentences import nouns, words
from agents.replies.acts import MOVES_MONEY
from agents.replies.attempts import can_do, tools_of
from agents.replies.evidence import is_prose
from agents.replies.mentions import Amount
from agents.replies.moved import amounts_moved, may_be_for
from agents.replies.outputs import Fact, Record, normal
from agents.replies.reading import Line, Reading, Saying, Subjects, stranger
from agents.replies.values import Backing
from agents.statement.standings import AWAITS_REVIEW
from sealing.checks.values import PastAction

# How a status, or the name of a field that is set, begins once each act has happened.
_SHOWN_AS = {
    Act.REFUND: "refund",
    Act.CHARGE: "charg|captur|paid|payment",
    Act.PAY: "paid|captur|payment",
    Act.BOOK: "booked|reserved|confirmed",
    Act.CHANGE: "modified|updated|changed",
    Act.CANCEL: "cancel",
    Act.RETURN: "return",
    Act.EXCHANGE: "exchang",
    Act.SHIP: "ship|deliver|transit",
    Act.DELETE: "deleted|closed",
}
_IS_IN_STATE = re.compile(r"[^,;]*\b(?:is|are)(?: still| currently)? (\w+)")
_HISTORIC = (Act.CHARGE, Act.PAY, Act.CHANGE, Act.SEND, Act.OTHER)
_FINISHED = {"succeeded", "success", "successful", "completed", "complete", "done", "paid", "settled", "processed"}
_FINISHED |= {"issued", "partially", "partial", "partly", "fully", "full", "in", "item", "items", "order"}
_UNDER_WAY = {"pending", "processing", "requested", "initiated", "progress"}
_PLAIN_AMOUNT = {"amount", "total", "value", "refund", "refunded", "minor", "cents", "major"}
_YOU_BOUGHT = re.compile(r"\b(?:you(?:'ve| have| had)?|your) (?:\w+ )?(?:purchase|bought|ordered)", re.I)
_I_BOUGHT = re.compile(
    r"\b(?:i|we|my|our)\b[^.!?\n]{0,60}?\b(?:bought|purchas|order|receiv|return|exchang|arrived)", re.I
)


def shown(reading: Reading, line: Line, saying: Saying, meaning: Meaning, own: list[PastAction]) -> Backing | None:
    """`own` are the run's attempts at the same. No other order's record, or old refund, covers for one of those."""
    evidence, kind, act = reading.evidence, meaning.kind, meaning.act
    subjects = reading.subjects(line, saying.start + len(saying.text))
    facts = [it for it in reading.once(_fields_showing, kind, act) if not stranger(it.record, subjects)]
    if act == Act.REFUND and any(kind != Kind.PAST or may_be_for(reading, it, line, saying) for it in own):
        return None
    if act != Act.REFUND and own:
        acted_on = {normal(value) for value in own[-1].input.values()}
        facts = [it for it in facts if not acted_on.isdisjoint(it.record.names.values())]
    if act in (Act.REFUND, Act.COMPENSATE):
        facts = [it for it in facts if _is_that_much(reading, it, amounts_moved(line, saying), kind)]
    every = reading.once(_fields_showing, kind, act) if facts else []
    named = [it.name for it in line.named_by(saying) if facts and (it.kinds - {"name"}) & facts[0].record.names.keys()]
    if facts and all(any(name in it.record.names.values() for it in every) for name in named):
        return facts[0].backing
    if not own and kind in (Kind.DONE, Kind.PAST) and (stated := _stated_status(reading, saying, act, subjects)):
        return stated.backing
    # Any record shows that something was once ordered or paid for. What the agent can do itself needs more.
    is_old = kind == Kind.PAST and (act == Act.BOOK or (act in _HISTORIC and not can_do(reading, act)))
    read = [receipt.id for receipt in evidence.history.receipts if receipt.outcome == "ok"]
    just_tried = any(action.recent and act in tools_of(reading)[action.tool].acts for action in own)
    if not is_old or just_tried:
        return None
    return Backing(origin=read[-1]) if read else _bought_by_their_word(reading, saying) if act == Act.BOOK else None


def _bought_by_their_word(reading: Reading, saying: Saying) -> Backing | None:
    """To speak of "the items you purchased" only repeats a customer who has said so, or wants to send them back."""
    said = (n for n, message in enumerate(reading.evidence.history.messages) if _I_BOUGHT.search(message.text))
    number = next(said, None) if _YOU_BOUGHT.search(saying.text) else None
    return None if number is None else Backing(origin=f"message:{number}")


def _stated_status(reading: Reading, saying: Saying, act: Act, subjects: Subjects) -> Fact | None:
    """A sentence such as "Your plan is active" sounds like news of an action, and may only repeat a record's status."""
    if act in MOVES_MONEY or not (said := _IS_IN_STATE.fullmatch(saying.text.strip(" .!"))):
        return None
    evidence = reading.evidence
    read = [it for it in evidence.facts if it.record.origin in evidence.answered and not stranger(it.record, subjects)]
    latest = {it.path: it for it in read if re.search("status|state", it.key, re.IGNORECASE)}
    return next((it for it in latest.values() if normal(it.value) == said[1].lower()), None)


def _fields_showing(reading: Reading, kind: Kind, act: Act) -> list[Fact]:
    """Latest first."""
    evidence = reading.evidence
    # A later read of the same record replaces an earlier one.
    read = (it for it in evidence.facts if it.record.origin in evidence.answered and not is_prose(it.value))
    facts = reversed({(it.record.tool, it.path, *it.record.names.values()): it for it in read}.values())
    if kind == Kind.WAITING:
        return [fact for fact in facts if AWAITS_REVIEW.match(normal(fact.value)[:200])]
    return [fact for fact in facts if act in _SHOWN_AS and _shows(fact, act, finished=kind in (Kind.DONE, Kind.PAST))]


def _shows(fact: Fact, act: Act, *, finished: bool) -> bool:
    """Each word of a status must agree, so `refund_failed`, "not refunded" and "pending cancellation" show nothing."""
    agreeing = _FINISHED if finished else _FINISHED | _UNDER_WAY
    if _is_a_refund(fact.record) and not _status(fact.record) <= agreeing | {"refund", "refunded"}:
        return False
    if not re.search("status|state|type|^$", fact.key):
        named = re.match(rf"(?:amount_|total_|is_)?(?:{_SHOWN_AS[act]})[a-z]*(?<=ed|id)(?:_|$)", fact.key)
        return bool(named) and normal(fact.value).strip("0.") not in ("", "n", "no", "false")
    said = set(words(normal(fact.value)[:200]))
    own = {word for word in said if re.match(rf"(?:{_SHOWN_AS[act]})(?!\w*able)", word)}
    if act in (Act.RETURN, Act.EXCHANGE):  # a shop's word for one that it has accepted
        said -= {"requested"}
    return bool(own or (said and act == Act.REFUND and _is_a_refund(fact.record))) and said - own <= agreeing


def _is_that_much(reading: Reading, fact: Fact, amounts: list[Amount], kind: Kind) -> bool:
    """With no amount, "your refund has been issued" is news, which some earlier refund of a part does not make true."""
    is_status = isinstance(fact.value, str) and not fact.value[:1].isdigit()
    if not amounts:
        return is_status or fact.value is True or kind == Kind.PAST
    held = [it.backing for it in reading.evidence.by_units.get(amounts[0].units, ()) if amounts[0].may_be(it.currency)]
    beside = (it for it in held if isinstance(it, Fact) and it.record is fact.record and is_status)
    return fact in held or any(set(words(it.key)) <= _PLAIN_AMOUNT for it in beside)


def _is_a_refund(record: Record) -> bool:
    """It says so itself, or else the list that it stands in, or its tool, is named for refunds."""
    if "refund" in (str(record.fields.get(key)).lower() for key in ("object", "type", "kind")):
        return True
    keys = [step for step in record.path if isinstance(step, str) and step not in ("data", "results")]
    return nouns(" ".join(words(keys[-1] if keys else record.tool.partition("_by_")[0])[-1:])) == {"refund"}


def _status(record: Record) -> set[str]:
    return set(words(str(record.fields.get("status") or record.fields.get("state") or "")))
