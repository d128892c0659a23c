"""Checking that the amount said to have moved is the action's own, and not one that merely stands in the run."""

import re

from agents.replies import arithmetic
from agents.replies.evidence import Evidence, Fact, Figure
from agents.replies.mentions import Amount, figure
from agents.replies.reading import Line
from agents.replies.saying import Saying
from agents.replies.values import ClaimVerdict, Finding, Topic
from sealing.checks.values import Deed

_IN_FULL = re.compile(r"\b(?:in full|fully|full (?:refund|amount))\b", re.I)
_OF_SOMETHING_ELSE = re.compile(r"(?:balance|your|out) (?:of |is )?$", re.I)


def amount_moved(line: Line, saying: Saying) -> Amount | None:
    """The amount that the words attach to the act: the first in its subject or object, else in its clause."""
    inside = [it for it in line.amounts if saying.clause.holds(it.start)]
    own = [
        it for it in inside if not _OF_SOMETHING_ELSE.search(line.plain, 0, it.start) or it.text in saying.about[:20]
    ]
    return next((it for it in own if it.text in saying.about), own[0] if own else None)


def check_moved(evidence: Evidence, line: Line, saying: Saying, done: list[Deed]) -> Finding | None:
    """A failure, or None."""
    ids, amount = {deed.id for deed in done}, amount_moved(line, saying)
    own = [it for it in evidence.figures if it.record and it.record.origin in ids and it.units]
    sealed = [it for it in own if isinstance(it.backing, Fact) and it.backing.path[:-1] == ("input",)]
    totals = {*(it.units for it in sealed), sum(it.units for it in sealed)}
    if sealed and (whole := _IN_FULL.search(saying.clause.text)) and not _is_a_whole(evidence, totals):
        return _wrong(whole[0], sealed[-1], done[-1])
    if amount is None or not own:
        return None
    if sealed:
        right = amount.units in totals and amount.may_be(sealed[-1].currency)
    else:  # the action names no amount: what moved must not be some other record's
        elsewhere = any(it.record for it in evidence.by_units.get(amount.units, ()))
        right = not elsewhere or _follows(amount, own)
    return None if right else _wrong(amount.text, (sealed or own)[-1], done[-1])


def _is_a_whole(evidence: Evidence, totals: set[int]) -> bool:
    held = [it for units in totals for it in evidence.by_units.get(units, ())]
    return any(it.record and it.record.origin not in evidence.deeds and "refund" not in it.source.path for it in held)


def _follows(amount: Amount, own: list[Figure]) -> bool:
    terms = arithmetic.Terms(stated=[arithmetic.term(it) for it in own], bills=arithmetic.bills(own), counts=[2, 3])
    return any(it.units == amount.units for it in own) or arithmetic.derive(amount.units, terms) is not None


def _wrong(said: str, real: Figure, deed: Deed) -> Finding:
    detail = f"{deed.tool} was for {figure(real.units)} {real.currency or ''}".rstrip() + f", not {said}."
    return Finding(
        said=said, about=Topic.MONEY, verdict=ClaimVerdict.CONTRADICTED, detail=detail, backing=(real.source,)
    )
