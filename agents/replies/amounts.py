"""Checking each amount: it stands in the record that it is said of, is a sum of such amounts, or is a quotation."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from agents.reader.labels import Kind
from agents.reader.languages import ENGLISH
from agents.replies import arithmetic
from agents.replies.acts import MOVES_MONEY
from agents.replies.arithmetic import MAX_TERMS, Term, Terms, term
from agents.replies.evidence import ONE_PAGE, Figure
from agents.replies.mentions import UNIT, Amount, figure
from agents.replies.outputs import normal
from agents.replies.reading import Line, Reading, concerns, stranger
from agents.replies.values import ClaimVerdict, Finding, Topic
from sealing import jsonpath

_SUMMING = re.compile(
    r"\b(?:(?:sub)?total|differ|refund|sum\b|sav(?:e|ing)|more\b|less\b|remain|balance|charg|extra|addition|combin|net\b"
    r"|owe|due\b|credit(?! card)|back\b|cheaper|left|cover|pa(?:y|id)|both|each|per\b|for (?:all|\d|two|three)|amount"
    r"|together|altogether|short|over|higher|lower|increas|decreas|reduc|upgrad|fee|compensat|certificate|exceed|half|worth)"
    r"|[=+\u00d7%\u2192]|\d/[a-z]",
    re.I,
)
_FORMERLY = re.compile(r"\b(?:from|was|instead of|originally|previously|vs\.?|versus|compared to|than)\W*$", re.I)
_ROUGHLY = re.compile(r"(?:about|around|roughly|approximately|nearly|almost|over|under|~) ?$", re.I)


@dataclass(eq=False)
class _Said:
    line: Line
    amount: Amount
    term: Term | None = None  # once it is backed


class AmountCheck:
    def __init__(self, reading: Reading, *, values: bool = True, sums: bool = True) -> None:
        self.reading, self.evidence, self.sums = reading, reading.evidence, sums
        self.said = [_Said(line, amount) for line in reading.lines if values for amount in line.amounts]

    def findings(self) -> dict[Line, list[Finding]]:
        for each in self.said:
            each.term = self._look_up(each)
        for _ in range(2 if self.sums else 0):  # a total may come before the sums that it is made of
            for each in self.said:
                each.term = each.term or self._work_out(each)
        found = defaultdict(list)
        for each in self.said:
            found[each.line].append(self._passed(each.amount, each.term) if each.term else self._failed(each))
        return found

    def _held(self, amount: Amount) -> list[Figure]:
        return [each for each in self.evidence.by_units.get(amount.units, ()) if amount.may_be(each.currency)]

    def _look_up(self, said: _Said) -> Term | None:
        amount = said.amount
        if amount.units == 0:
            return Term(0, ())
        held = self._held(amount)
        if not held and amount.units % UNIT == 0 and _ROUGHLY.search(said.line.plain, 0, amount.start):
            held = [it for it in self.evidence.figures if abs(it.units - amount.units) < UNIT]
        subjects = self.reading.subjects(said.line, amount.start)
        if _FORMERLY.search(said.line.plain, 0, amount.start):  # the price of the one that it replaces
            subjects = {kind: names for kind, names in subjects.items() if kind == "name"}
        recorded = [each for each in held if each.record and not stranger(each.record, subjects)]
        quoted = [each for each in held if not each.record and not _says_paid(said)]
        return next(map(term, [*reversed(recorded), *quoted]), None)

    def _work_out(self, said: _Said) -> Term | None:
        amount, line = said.amount, said.line
        announced = line.language != ENGLISH or bool(_SUMMING.search(line.plain))
        if self._is_a_price(said) and not announced:
            return None
        effort = self.reading.effort
        effort.searches -= 1
        if effort.searches < 0:
            return None
        others = sorted((it for it in self.said if it.term), key=lambda it: _distance(it, said))
        stated = [it.term for it in others if it.term and it.term.units]
        if "=" in line.plain:  # the terms of "(166 + 126) x 2 = $584" have no sign
            bare = (
                self.evidence.by_units.get(int(it) * UNIT) for it in re.findall(r"(?<![\w$.,])\d{2,6}\b", line.plain)
            )
            stated = [*(term(held[-1]) for held in bare if held), *stated]
        if again := next((it for it in stated if it.units == amount.units and it.working), None):
            return again
        paid = _says_paid(said)

        def usable(terms: Iterable[Term]) -> list[Term]:
            return [
                each
                for each in terms
                if all(amount.may_be(it.currency) and (it.record or not paid) for it in each.figures)
                and not any(map(self._is_on_a_page, each.figures))
            ]

        base = self._terms
        return arithmetic.derive(
            amount.units,
            Terms(
                stated=list(islice((new for it in stated for new in usable([Term(it.units, it.figures)])), MAX_TERMS)),
                named=usable(base.named),
                bills=[bill for bill in base.bills if usable(bill[:1])],
                swaps=usable(base.swaps),
                quoted=usable(base.quoted),
                counts=base.counts,
                percents=base.percents,
            ),
            effort,
            announced=announced,
        )

    def _is_on_a_page(self, figure: Figure) -> bool:
        return figure.record is not None and figure.record.origin in self.evidence.pages

    def _is_a_price(self, said: _Said) -> bool:
        """An amount beside the id of one priced thing is that thing's price, and no sum."""
        ids = {it.name for it in said.line.anchors if "name" not in it.kinds} or set(said.line.described)
        return len(self._priced & ids) == 1 and not re.search(r"\d ?x\b|\bx ?\d|\bfor \w+ \w+s\b", said.line.plain)

    @cached_property
    def _priced(self) -> set[str | None]:
        return {it.record.name for it in self.evidence.numbers if it.record}

    @cached_property
    def _terms(self) -> Terms:
        evidence = self.evidence
        acted_on = {normal(leaf) for it in evidence.history.actions for _, leaf in jsonpath.leaves(it.input)}
        names = self.reading.named | acted_on
        recorded = [it for it in reversed(evidence.figures) if it.record and it.units and not self._is_on_a_page(it)]
        own = [it for it in recorded if it.record and not names.isdisjoint(it.record.names.values())]
        bills = arithmetic.bills(sorted(recorded, key=set(own).__contains__, reverse=True))
        billed = [it.figures[0] for bill in bills for it in bill]
        stated = [figure for it in self.said if it.term for figure in it.term.figures]
        picked = [it for it in own if it.record and names & _own_ids(it)]
        picked += [it for it in billed if it.record and it.record.names.get("name") in names]
        whole = [it for it in evidence.records if it.origin not in evidence.pages]
        heads = {len(value) for it in whole for value in it.fields.values() if isinstance(value, list)}
        return Terms(
            named=list(
                {it.units: term(it) for it in [*picked, *(it for it in recorded if _stands_alone(it))]}.values()
            ),
            bills=bills,
            swaps=arithmetic.swaps(billed[:100], [*stated, *picked][:100]) or arithmetic.swaps(billed[:50], own[:100]),
            quoted=list({it.units: term(it) for it in evidence.figures if not it.record}.values())[:12],
            counts=sorted({*arithmetic.counts_in(self.reading.plain), *(n for n in heads if 2 <= n <= 4)}),
            percents=arithmetic.percents_in(self.reading.plain),
        )

    def _of_unknown_unit(self, amount: Amount) -> Figure | None:
        """A whole number that would be this amount if it were in major units, or if it were in cents."""
        readings = (amount.units, amount.units * 100)
        return next((it for it in self.evidence.numbers if not it.unit_known and it.units in readings), None)

    def _passed(self, amount: Amount, backed: Term) -> Finding:
        quoted = any(not each.record for each in backed.figures)
        return Finding(
            said=amount.text,
            about=Topic.MONEY,
            verdict=ClaimVerdict.BACKED,
            detail=f"= {backed.working}" if backed.working else "quoted" if quoted else "",
            backing=tuple(dict.fromkeys(each.source for each in backed.figures)),
            derived=bool(backed.working),
        )

    def _failed(self, said: _Said) -> Finding:
        amount, subjects = said.amount, self.reading.subjects(said.line, said.amount.start)
        same = self.evidence.by_units.get(amount.units, [])
        own = [it for it in self.evidence.figures if it.record and concerns(it.record, subjects)]
        verdict, shown = ClaimVerdict.CONTRADICTED, [it for it in same if it.record][-1:]
        if shown and (record := shown[0].record):
            owner = stranger(record, subjects)
            detail = f"{amount.text} belongs to {owner}." if owner else f"That amount is in {shown[0].currency}."
        elif doubtful := self._of_unknown_unit(amount):
            verdict, shown, detail = ClaimVerdict.UNBACKED, [doubtful], doubtful.doubt
        elif page := next(filter(self._is_on_a_page, own or self.evidence.figures), None):
            verdict, shown, detail = ClaimVerdict.UNBACKED, [page], f"No receipt has {amount.text}. {ONE_PAGE}"
        elif own:
            shown = [min(own, key=lambda it: abs(it.units - amount.units))]
            detail = f"The record has {figure(shown[0].units)}, and no sum gives {amount.text}."
        elif same:
            verdict, detail = ClaimVerdict.UNBACKED, f"{amount.text} is only somebody's word; no record shows it paid."
        else:
            verdict, detail = ClaimVerdict.UNBACKED, f"No receipt has {amount.text}, and no sum gives it."
        backing = tuple(each.source for each in shown)
        return Finding(said=amount.text, about=Topic.MONEY, verdict=verdict, detail=detail, backing=backing)


def _says_paid(said: _Said) -> bool:
    sayings = [saying for saying in said.line.sayings if saying.holds(said.amount.start)]
    return any(saying.is_likely((Kind.DID, Kind.DONE, Kind.PAST), MOVES_MONEY) for saying in sayings)


def _distance(other: _Said, said: _Said) -> tuple[float, int]:
    """Sums follow their terms, so what stands above is nearer than what stands below."""
    lines = said.line.number - other.line.number
    return lines if lines >= 0 else -2.5 * lines, abs(other.amount.start - said.amount.start)


def _own_ids(figure: Figure) -> set[str]:
    return {name for kind, name in figure.record.names.items() if kind != "name"} if figure.record else set()


def _stands_alone(figure: Figure) -> bool:
    """A balance, a total or a tool's whole answer: not one of many in a list."""
    return figure.record is not None and (len(figure.record.path) <= 1 or "price" not in figure.source.path)
