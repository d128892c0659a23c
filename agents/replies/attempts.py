"""Which of a run's actions a clause is about: by the act that it claims, and by the order or item that it names."""

import re

from agents.reader.labels import DENIALS, Act
from agents.reader.languages import ENGLISH
from agents.replies import acts, remedies
from agents.replies.outputs import normal
from agents.replies.reading import Anchor, Line, Reading, Saying, stranger
from sealing import jsonpath
from sealing.checks.values import PastAction
from sealing.states import State


def tools_of(reading: Reading) -> dict[str, acts.Wording]:
    return reading.once(_wordings)


def can_do(reading: Reading, act: Act) -> bool:
    return any(act in tool.acts for tool in tools_of(reading).values())


def is_handover(reading: Reading, action: PastAction) -> bool:
    return Act.ESCALATE in tools_of(reading)[action.tool].acts


def attempts(reading: Reading, line: Line, saying: Saying, act: Act) -> list[PastAction]:
    """The actions of every tool that could have done this."""
    actions = [it for it in reading.evidence.history.actions if it.state != State.SUPERSEDED]
    if saying.tools or not actions:
        return [it for it in actions if it.tool in saying.tools]
    tools, in_english = tools_of(reading), line.language == ENGLISH
    names = acts.tools_for(tools, act, saying.text if in_english else "")
    found = [it for it in actions if it.tool in names]
    # "Refunded as store credit" and "credited to your card" say by the tender which of the two it was.
    paid = remedies.paying(reading, actions) if act in (Act.REFUND, Act.COMPENSATE) else []
    if paid and remedies.said_in(reading, line, saying).tenders:
        found = [it for it in actions if it in found or it in paid]
    if not found or not in_english or act in (*acts.MOVES_MONEY, Act.ANY):
        return found
    # A new address does not back "your items were updated", nor the last turn's table "your taxi is booked".
    subject = re.split(r" (?:to|with|using|from) ", saying.text)[0]
    best = max((acts.fit(tools[name], subject) for name in names if act in tools[name].acts), default=0)
    return [
        it
        for it in found
        if acts.fit(tools[it.tool], line.plain) >= best or (it.recent and act in (Act.BOOK, Act.OTHER))
    ]


def concerns(reading: Reading, action: PastAction, line: Line, saying: Saying) -> bool:
    """False if the words name an order, say, and the action was on another."""
    if remedies.among(reading, [action]):
        said = remedies.said_in(reading, line, saying)
        if said.orders or said.items:
            return remedies.concerns(reading, action, said)
    evidence, named = reading.evidence, line.named_by(saying) or _named_before(reading, line)
    if not named:
        return True
    held = reading.once(_values_in, action.id)
    kinds = {kind for name in held for kind in evidence.kinds.get(name, ())} - {"name"}
    if spoken_of := kinds & {kind for it in named for kind in it.kinds}:
        return all(any(it.name in held for it in named if kind in it.kinds) for kind in spoken_of)
    # An item that is named with no id belongs to some order.
    taken = {kind: {name} for name in map(normal, action.input.values()) for kind in evidence.kinds.get(name, ())}
    items = [record for it in named for record in evidence.records if record.names.get("name") == it.name]
    return not items or not all(stranger(record, taken) for record in items)


def _named_before(reading: Reading, line: Line) -> list[Anchor]:
    """What "it" stands for in "I checked order A1. I have cancelled it."."""
    before = reading.lines[line.number - 1] if line.number and re.search(r"ed it\b|^It\b", line.plain) else None
    return before.anchors if before and not any(it.is_likely(DENIALS) for it in before.sayings) else []


def untouched(reading: Reading, line: Line, saying: Saying, done: list[PastAction]) -> Anchor | None:
    """A thing that the clause or its list names, of the kind that these actions take, and that none of them took."""
    named = line.named_by(saying) or reading.once(_listed_as_done, line)
    if not named:
        return None
    taken = (normal(value) for action in done for value in action.input.values())
    kinds = {kind for name in taken for kind in reading.evidence.kinds.get(name, ())} - {"name"}
    held = set().union(*(reading.once(_values_in, action.id) for action in done))
    return next((it for it in named if it.kinds & kinds and it.name not in held), None)


def _wordings(reading: Reading) -> dict[str, acts.Wording]:
    return acts.wordings(reading.evidence)


def _listed_as_done(reading: Reading, line: Line) -> list[Anchor]:
    entries = [entry for entry in reading.listed_under(line) if entry.anchors]
    return [entry.anchors[0] for entry in entries if not any(it.is_likely(DENIALS) for it in entry.sayings)]


def _values_in(reading: Reading, action_id: str) -> set[str]:
    action = reading.evidence.actions[action_id]
    return {normal(leaf) for _, leaf in jsonpath.leaves([action.input, action.result])}
