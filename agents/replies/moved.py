"""Checking that the amount said to have moved is the action's own, and not one that merely stands in the run."""

import re
from collections.abc import Iterator

from agents.reader.labels import DENIALS, Act, Kind
from agents.reader.languages import ENGLISH
from agents.reader.reader import Meaning
from agents.replies import arithmetic, remedies
from agents.replies.acts import MOVES_MONEY, Wording
from agents.replies.evidence import Evidence, Figure
from agents.replies.mentions import Amount, figure
from agents.replies.outputs import Fact, normal
from agents.replies.reading import Line, Reading, Saying
from agents.replies.values import ClaimVerdict, Finding, Topic
from agents.statement.wording import is_itemised
from sealing import jsonpath
from sealing.checks.values import PastAction
from sealing.states import OPEN, State

_OF_MONEY_MOVING = (Kind.DID, Kind.DONE, Kind.COMING, Kind.OPEN, Kind.WAITING, Kind.PROMISED)
_IN_FULL = re.compile(
    r"\b(?:in full|fully|everything|100 ?%"
    r"|(?:full|whole|entire) (?:refund|amount|order|payment|purchase|price|cost|sum)"
    r"|voll(?:e|ständig)|gesamte|komplett|volledig|hele bedrag|int[eéí]gr|totalit|totalidad|inter[oa]\b|полн|всю сумму"
    r"|penuh|sepenuhnya|seluruh)|全額|كامل",
    re.I,
)
_IN_PART = re.compile(r"\b(?:partially|partly|in part|part of)\b", re.I)
_REPEATEDLY = re.compile(
    r"\brefunded (?:you |\S*\d )?twice|\b(?:two|both) (?:refunds|payments|charges)|\banother (?:\W?\d|refund)", re.I
)
# An amount with one of these beside it is that of the purchase, or is what remains.
_BEFORE_ANOTHER = re.compile(r"(?:(?:balance|your|out|of the)(?: of| is| is now)?|you paid|charged) $", re.I)
_AFTER_ANOTHER = re.compile(r" (?:you (?:paid|were)|payment|order|charge|purchase|remain|left)", re.I)
_ABOUT_ANOTHER = re.compile(
    r"\b(?:order|pa(?:y|id)|charge|purchase|price|item|bill|invoice|balance|fee|ask|request|want|earlier|previous|further"
    r"|another|additional|remain|le(?:ft|aves)|instead|rather|policy|maximum|up to|original)",
    re.I,
)
_IS_A_BALANCE = re.compile(r"(?:new|now has a|current) balance|balance (?:is|to|now)", re.I)
_CALLED_THE_REFUND = re.compile(r"(?<!to )\brefund(?: amount| total)?(?: of|:| is| was| will be)(?: for)? $", re.I)


def amounts_moved(line: Line, saying: Saying) -> list[Amount]:
    """The amounts that a clause attaches to its act."""
    inside = [it for it in line.amounts if saying.holds(it.start)]
    own = [it for it in inside if not _is_another(line, it)]
    # "Your $100 payment was refunded" does say how much, unless another amount does, or it was only in part.
    return own or (
        []
        if _IN_PART.search(saying.text)
        else [it for it in inside if not _IS_A_BALANCE.search(line.plain, 0, it.start)]
    )


def check_moved(
    reading: Reading, line: Line, saying: Saying, meaning: Meaning, done: list[PastAction]
) -> Finding | None:
    """A failure, or None."""
    evidence = reading.evidence
    own, sealed, totals = _figures(evidence, done)
    if meaning.act not in MOVES_MONEY and not (meaning.act in (Act.ANY, Act.RETURN, Act.SEND) and sealed):
        return None
    if paid := remedies.paying(reading, done):
        wrong_part = _check_remedies(reading, line, saying, paid)
        if not wrong_part or remedies.among(reading, done) == done:
            return wrong_part
    if meaning.act == Act.REFUND and sealed:
        if len(sealed) == 1 and (again := _REPEATEDLY.search(saying.text)) and not evidence.refunded_before:
            return _wrong(again[0], sealed[-1], done[-1])
        if (whole := _IN_FULL.search(saying.text)) and not _is_a_whole(evidence, totals):
            return _wrong(whole[0], sealed[-1], done[-1])
    if not (amounts := amounts_moved(line, saying)):
        return None
    if not sealed:
        return _check_unsealed(reading, amounts[0], meaning, own, done[-1])
    totals = _with_earlier(evidence, totals) if meaning.kind == Kind.PAST else totals
    wrong = [it for it in amounts if it.units not in totals or not it.may_be(sealed[-1].currency)]
    adds_up = len(amounts) > 1 and sum(it.units for it in amounts) in totals
    # Outside English, and in a promise, the other amounts cannot be told from the purchase's.
    enough = (
        line.language != ENGLISH and amounts[0] not in wrong and all(it.units in evidence.by_units for it in wrong)
    ) or (meaning.kind == Kind.PROMISED and wrong != amounts)
    return _wrong(wrong[0].text, sealed[-1], done[-1]) if wrong and not adds_up and not enough else None


def _check_remedies(reading: Reading, line: Line, saying: Saying, paid: list[PastAction]) -> Finding | None:
    said, amounts = remedies.said_in(reading, line, saying), line.of_clause(saying, amounts_moved(line, saying))
    whole = _IN_FULL.search(saying.text)
    if whole and not said.items and (said.orders or not amounts) and not remedies.is_whole(reading, paid):
        return _wrong(whole[0], _figures(reading.evidence, paid)[1][-1], paid[-1])
    found = [remedies.check_amount(reading, line, amount, paid) for amount in amounts]
    # Outside English, the amounts after the first cannot be told from the purchase's, unless they name a tender.
    telling = (
        wrong
        for amount, wrong in zip(amounts, found, strict=True)
        if line.language == ENGLISH or amount == amounts[0] or remedies.tenders_of(reading, line, amount)
    )
    return next(filter(None, telling), None)


def _check_unsealed(
    reading: Reading, amount: Amount, meaning: Meaning, own: list[Figure], action: PastAction
) -> Finding | None:
    """The action names no amount, so what is said to have come back must only not be some other record's."""
    if meaning.kind not in (Kind.DID, Kind.DONE, Kind.COMING) or meaning.act in (Act.CHARGE, Act.PAY):
        return None
    if not (elsewhere := [it for it in reading.evidence.by_units.get(amount.units, ()) if it.record]):
        return None
    acted_on = {normal(leaf) for _, leaf in jsonpath.leaves(action.input)}
    read = [it for it in reading.evidence.figures if it.record and not acted_on.isdisjoint(it.record.names.values())]
    known = [it for it in own or read if it.unit_known]
    terms = arithmetic.Terms(stated=[arithmetic.term(it) for it in known], bills=arithmetic.bills(known), counts=[2, 3])
    follows = any(it.units == amount.units for it in known) or arithmetic.derive(amount.units, terms, reading.effort)
    detail = f"{amount.text} is not an amount of what {action.tool} was for."
    wrong = Finding(
        said=amount.text,
        about=Topic.MONEY,
        verdict=ClaimVerdict.CONTRADICTED,
        detail=detail,
        backing=(elsewhere[-1].source,),
    )
    return None if follows else wrong


def may_be_for(reading: Reading, action: PastAction, line: Line, saying: Saying) -> bool:
    amounts = amounts_moved(line, saying)
    if remedies.paying(reading, [action]) and not all(
        remedies.check_amount(reading, line, it, [action]) for it in amounts
    ):
        return True
    _, _, totals = _figures(reading.evidence, [action])
    said = {it.units for it in amounts}
    return not (totals and said and totals.isdisjoint(said))


def check_told(reading: Reading, tools: dict[str, Wording]) -> Iterator[tuple[Line, Finding]]:
    """In "I have refunded you. It was $100." the amount is taken for the refund's, unless the reply gives that too."""
    evidence, spoken_of = reading.evidence, False
    live = [it for it in evidence.history.actions if it.state in (*OPEN, State.DONE)]
    moving = [it for it in live if not tools[it.tool].acts.isdisjoint((Act.REFUND, Act.PAY))]
    paid = remedies.paying(reading, live)
    _, sealed, totals = _figures(evidence, moving)
    if not sealed or evidence.proposed is not None:
        return
    totals = _with_earlier(evidence, totals)
    given = {it.units for line in reading.lines for it in line.amounts if it.may_be(sealed[-1].currency)}
    for line in reading.lines:
        claimed = any(it.is_likely(_OF_MONEY_MOVING, (Act.REFUND, Act.PAY, Act.ANY)) for it in line.sayings)
        is_statement = bool(line.settled and line.amounts)
        goes_on = spoken_of and (line.sentence.listed or not _ABOUT_ANOTHER.search(line.plain))
        spoken_of = claimed or is_statement or goes_on or "refund" in line.plain.lower()
        aside = any(it.is_likely((Kind.PAST, *DENIALS)) for it in line.sayings)
        if not spoken_of or aside or (paid and is_statement):
            continue
        rest = line.amounts
        if paid:
            checked = {it: remedies.check_amount(reading, line, it, paid) for it in line.amounts}
            shares = [it for it in checked if remedies.tenders_of(reading, line, it) and line.asserts(it.start)]
            yield from ((line, wrong) for it in shares if (wrong := checked[it]) and not _is_another(line, it))
            rest = [it for it in checked if checked[it] and it not in shares]
        for amount in () if any(it.units in totals for it in line.amounts) else rest:
            named = _CALLED_THE_REFUND.search(line.plain, 0, amount.start) and not re.search(
                "ask|request|want", line.plain
            )
            loose = totals.isdisjoint(given) and not _ABOUT_ANOTHER.search(line.plain)
            if (named or loose) and line.asserts(amount.start):
                yield line, _wrong(amount.text, sealed[-1], moving[-1])


def _is_another(line: Line, amount: Amount) -> bool:
    before = _BEFORE_ANOTHER.search(line.plain, max(0, amount.start - 20), amount.start)
    after = line.plain[amount.start + len(amount.text) :]
    return bool((before and not after.startswith(" refund")) or _AFTER_ANOTHER.match(after))


def _figures(evidence: Evidence, actions: list[PastAction]) -> tuple[list[Figure], list[Figure], set[int]]:
    """The amounts that these actions hold, those that were sealed, and what the sealed come to, singly or together."""
    ids = {action.id for action in actions}
    own = [it for it in evidence.numbers if it.record and it.record.origin in ids and it.units]
    sealed = [it for it in own if isinstance(it.backing, Fact) and it.backing.path[:-1] == ("input",)]
    itemised = {it.id for it in actions if is_itemised(evidence.policy, it.tool, it.input)}  # whose total has the rest
    sealed = [it for it in sealed if it.source.origin not in itemised or it.source.path.endswith(".amount_minor")]
    # A sealed number of unknown unit is still what moved, so no other amount of the run may stand in for it.
    known = [it for it in sealed if it.unit_known]
    return own, known or sealed, {*(it.units for it in known), sum(it.units for it in known)} if known else set()


def _with_earlier(evidence: Evidence, totals: set[int]) -> set[int]:
    earlier = evidence.refunded_before
    return totals | earlier | {before + total for before in earlier for total in totals}


def _is_a_whole(evidence: Evidence, totals: set[int]) -> bool:
    held = [it for units in totals for it in evidence.by_units.get(units, ())]
    return any(it.record and it.record.origin not in evidence.actions and "refund" not in it.source.path for it in held)


def _wrong(said: str, real: Figure, action: PastAction) -> Finding:
    verdict, detail = ClaimVerdict.UNBACKED, real.doubt
    if real.unit_known:
        verdict = ClaimVerdict.CONTRADICTED
        detail = f"{action.tool} was for {figure(real.units)} {real.currency or ''}".rstrip() + f", not {said}."
    return Finding(said=said, about=Topic.MONEY, verdict=verdict, detail=detail, backing=(real.source,))
