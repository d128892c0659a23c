"""Telling whether a number in a tool's output counts major units (dollars) or minor units (cents).

Payment providers write 20.00 USD as 2000, and other systems write 2,000.00 USD the same way. A whole number is
therefore an amount only where its field's name, the policy or the tool's other outputs give its unit.
"""

from enum import Enum, auto

from agents.reader.sentences import words
from agents.replies.wording import claims_of
from counterfoil.canonical import Json
from sealing import jsonpath
from sealing.policy import ToolRule

_MAJOR_ENDINGS = {"major", "dollars", "euros"}


class Unit(Enum):
    MAJOR = auto()
    MINOR = auto()


def named_unit(key: str, rule: ToolRule | None) -> Unit | None:
    """The unit that a field has by its name alone."""
    declared = rule.unit_of(key) if rule else None
    if key.lower().endswith(("minor", "cents")) or declared == "minor":
        return Unit.MINOR
    return Unit.MAJOR if declared or _MAJOR_ENDINGS.intersection(words(key)[-1:]) else None


def marked_units(rule: ToolRule | None, value: Json) -> dict[jsonpath.Location, Unit]:
    """The places that the policy marks in a tool's output. A place that it marks both ways is minor."""
    claims = claims_of(rule)
    marks = {Unit.MAJOR: claims.major, Unit.MINOR: claims.minor}
    return {place: unit for unit, marked in marks.items() for path in marked for place in jsonpath.locate(path, value)}


def nearest_mark(marks: dict[jsonpath.Location, Unit], place: jsonpath.Location) -> Unit | None:
    """A mark covers all that is inside the place it names, unless another mark is nearer."""
    return next((marks[place[:depth]] for depth in range(len(place), -1, -1) if place[:depth] in marks), None)


def has_decimals(value: Json) -> bool:
    return isinstance(value, float) or (isinstance(value, str) and "." in value)
