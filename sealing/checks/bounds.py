"""`at_most`: a field of a record is a balance, which all the actions on that record share.

This module compares one action with the record. Its draws let `reservations.reserve` add up all the actions.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from counterfoil.canonical import Json
from counterfoil.limits import MAX_NUMBER
from sealing import jsonpath
from sealing.checks import numbers, words
from sealing.checks.binding import as_text
from sealing.checks.envelopes.structure import is_record
from sealing.checks.values import Draw, Findings, Gap, Input, Receipt, RunHistory, hold, refuse
from sealing.money import digits
from sealing.policy import Bound, Policy, ToolRule

ABOVE_RECORD = "above_record"


def check_bounds(
    policy: Policy, rule: ToolRule, input: Input, receipts: dict[str, Receipt], history: RunHistory
) -> Findings:
    result = Findings()
    failed_reads = {receipt.tool for receipt in history.receipts if not receipt.answered}
    for name, need in rule.needs.items():
        receipt = receipts.get(name)
        record = receipt.output if receipt and receipt.outcome == "ok" else None
        # The arguments that say which record is meant, whether or not it was read.
        asked = policy.tools[need.tool].bound_arguments(history.subject)
        asked |= {theirs: input.get(ours) for theirs, ours in need.match.items()}
        if receipt and not asked:
            asked = receipt.arguments
        if need.at_most and receipt is None and need.tool not in failed_reads:
            detail = f"Read {need.tool} first: its record bounds this."
            said = f"The agent had not used “{jsonpath.in_words(need.tool).capitalize()}” for this."
            result.reasons.append(refuse("read_not_made", detail, name, words=said))
        for argument, bound in need.at_most.items():
            _check_bound(result, _Claim(rule, input, name, argument, bound, record), asked, history)
    result.draws = _merged(result.draws)
    return result


@dataclass(frozen=True)
class _Claim:
    """One argument's claim on one field of a record."""

    rule: ToolRule
    input: Input
    need: str
    argument: str
    bound: Bound
    record: Json  # None if it was not read, in which case the need has a gap already

    @property
    def currency(self) -> str | None:
        return self.rule.currency_of(self.argument, self.input)

    @property
    def unit(self) -> str | None:
        """The record's, if it is known."""
        return self.rule.unit_of(self.argument, self.bound) or ("minor" if self.argument.endswith("_minor") else None)

    @property
    def amount(self) -> Decimal | None:
        """In the record's units."""
        amount = numbers.read_number(self.input.get(self.argument))
        if not amount or self.currency is None or self.unit == self.rule.unit_of(self.argument):
            return amount
        places = digits(self.currency or "") or 0
        return amount.scaleb(places if self.unit == "minor" else -places)

    def figure(self, path: str, gaps: list[Gap], *, default: Decimal, summed: bool = False) -> Decimal:
        """The number at this path of the record. If it cannot be read, add a gap and return the default."""
        found = jsonpath.select(path, self.record)
        is_empty_sum = summed and not found and not jsonpath.is_singular(path)  # such as no refunds yet
        if all(value in (None, "") for value in found) and not is_empty_sum:
            gaps.append(Gap(name=self.need + path[1:], why="absent"))
            return default
        figures = [number for value in found if (number := numbers.read_number(value)) is not None]
        # A decimal mark shows that the record is in major units, and an amount in minor units must not pass for it.
        wrong_units = self.unit == "minor" and any("." in as_text(value) for value in found)
        if len(figures) < len(found) or (len(found) > 1 and not summed) or wrong_units:
            gaps.append(Gap(name=self.need + path[1:], why="malformed"))
            return default
        return sum(figures, Decimal())

    def enclosing(self, key: str) -> Iterator[dict[str, Json]]:
        """The objects around the bounding field that have this key, outermost first."""
        part = self.record
        for step in next(iter(jsonpath.locate(self.bound.limit, self.record)), ()):
            if isinstance(part, dict) and type(part.get(key)) in (str, int):
                yield part
            part = part[step]


def _check_bound(result: Findings, claim: _Claim, asked: Input, history: RunHistory) -> None:
    argument, record = jsonpath.in_words(claim.argument), f"the {jsonpath.in_words(claim.need)} record"
    if (amount := claim.amount) is None or numbers.as_count(amount) == MAX_NUMBER:
        detail = f"Give the {argument} as a number that is not negative, since {record} bounds it."
        result.reasons.append(refuse("invalid_amount", detail, claim.argument))
        return
    limit, used = Decimal(MAX_NUMBER), Decimal()
    if claim.record is not None:
        limit = claim.figure(claim.bound.limit, result.gaps, default=limit)
        if claim.bound.used:
            used = claim.figure(claim.bound.used, result.gaps, default=used, summed=True)
    if limit == MAX_NUMBER:
        detail = f"Nothing bounds the {argument}, since {record} could not be read. Check it yourself."
        result.reasons.append(hold("unbounded", detail, claim.argument))
    currencies = [str(part["currency"]).upper() for part in claim.enclosing("currency")]
    if claim.currency and currencies and currencies[-1] != claim.currency:
        result.reasons.append(hold("not_equal", f"The currency does not match {record}.", claim.argument))
    if amount + used > limit:
        result.reasons.append(refuse(ABOVE_RECORD, f"The {argument} is more than {record} allows.", claim.argument))
    # Even with no limit to compare, the amount is counted: a person may approve it, and the next action must know.
    otherwise = refuse(ABOVE_RECORD, f"With earlier actions, the {argument} is more than {record} allows.", "total")
    for key in _balance_keys(claim, asked, history) if claim.bound.balance else ():
        draw = Draw(
            key=key,
            amount_minor=numbers.as_count(amount),
            limit_minor=numbers.as_count(limit),
            floor_minor=numbers.as_count(used),
            otherwise=otherwise,
        )
        result.draws.append(draw)


def _record_ids(claim: _Claim) -> list[Json]:
    """The ids that name the record, such as an order's and its line's. An envelope's id names only the call."""
    # The first version of JSON-RPC has no `jsonrpc` key.
    parts = [part for part in claim.enclosing("id") if "jsonrpc" not in part and set(part) != {"id", "result", "error"}]
    return [part["id"] for part in parts if part is parts[-1] or is_record(part)]


def _balance_keys(claim: _Claim, asked: Input, history: RunHistory) -> Iterator[str]:
    """A balance has one key from the read's arguments and one from the record's ids, so `7` and `007` share it."""
    names = {"asked": asked} if asked else {}
    if ids := _record_ids(claim):
        names["record"] = {str(depth): id for depth, id in enumerate(ids)}
    for kind, name in (names or {"subject": history.subject}).items():
        spelt = {key: words.one_spelling(as_text(value)) for key, value in name.items()}
        yield as_text(["at_most", claim.rule.needs[claim.need].tool, claim.bound.balance_name, kind, spelt])


def _merged(draws: list[Draw]) -> list[Draw]:
    """Two arguments that one field bounds draw on it together."""
    by_key: dict[str, Draw] = {}
    for draw in draws:
        earlier = by_key[draw.key].amount_minor if draw.key in by_key else 0
        by_key[draw.key] = draw.model_copy(update={"amount_minor": min(earlier + draw.amount_minor, MAX_NUMBER)})
    return list(by_key.values())
