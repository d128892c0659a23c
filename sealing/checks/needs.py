"""The evidence that an action needs, and the gaps where it is lacking."""

from dataclasses import dataclass, field
from datetime import datetime

from counterfoil.canonical import Json
from sealing import jsonpath
from sealing.checks.binding import as_text
from sealing.checks.values import Findings, Gap, Input, Receipt, RunHistory, hold
from sealing.policy import Need, ToolRule


@dataclass
class Evidence(Findings):
    receipts: dict[str, Receipt] = field(default_factory=dict)  # by the need's name
    facts: dict[str, Json] = field(default_factory=dict)  # must read the same just before the effect


def gather(rule: ToolRule, input: Input, history: RunHistory, now: datetime) -> Evidence:
    evidence = Evidence()
    for name, need in rule.needs.items():
        receipt = next((read for read in reversed(history.receipts) if _meets(need, read, input)), None)
        evidence.gaps += _gaps(name, need, receipt, now)
        if receipt is None or not receipt.answered:
            continue
        evidence.receipts[name] = receipt
        bounds = [path for bound in need.at_most.values() for path in (bound.limit, bound.used) if path]
        for path in [*need.recheck, *need.equals.values(), *bounds]:
            found = jsonpath.select(path, receipt.output)
            evidence.facts[name + path[1:]] = found[0] if len(found) == 1 else found
        for argument, path in need.equals.items():
            if not _is_among(input.get(argument), jsonpath.select(path, receipt.output)):
                detail = f"The {jsonpath.in_words(argument)} does not match the {jsonpath.in_words(name)} record."
                evidence.reasons.append(hold("not_equal", detail, argument))
    return evidence


def names_record(need: Need, receipt: Receipt, input: Input) -> bool:
    """Whether the input is about this record: by the need's `match` or, if it has none, by its `equals`."""
    if need.match:
        return _meets(need, receipt, input)
    return all(_is_among(input.get(ours), jsonpath.select(path, receipt.output)) for ours, path in need.equals.items())


def _is_among(value: Json, found: list[Json]) -> bool:
    """Whether a value, or else each item of a list, is one of those found."""
    allowed = {as_text(item) for item in found if item is not None}
    items = value if isinstance(value, list) and value and as_text(value) not in allowed else [value]
    return all(item is not None and as_text(item) in allowed for item in items)


def _meets(need: Need, receipt: Receipt, input: Input) -> bool:
    return (
        receipt.tool == need.tool
        and (need.reported or not receipt.reported)
        and all(
            ours in input and theirs in receipt.arguments and as_text(receipt.arguments[theirs]) == as_text(input[ours])
            for theirs, ours in need.match.items()
        )
    )


def _gaps(name: str, need: Need, receipt: Receipt | None, now: datetime) -> list[Gap]:
    if receipt is None:
        return [Gap(name=name, why="never_asked")]
    if receipt.partial:
        return [Gap(name=name, why="partial")]
    if receipt.outcome != "ok":
        return [Gap(name=name, why="absent" if receipt.outcome == "empty" else receipt.outcome)]
    gaps = [
        Gap(name=name + path[1:], why="absent")
        for path in dict.fromkeys([*need.require, *need.equals.values()])
        if all(value in (None, "") for value in jsonpath.select(path, receipt.output))
    ]
    if isinstance(receipt.output, str) and any(path != "$" for path in need.recheck):
        gaps.append(Gap(name=name, why="malformed"))  # a login page, say, where a record should be
    if need.max_age is not None and now - receipt.at > need.max_age:
        gaps.append(Gap(name=name, why="stale"))
    return gaps
