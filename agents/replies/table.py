"""The table: each kind of claim against the states of the run's actions, and against its records."""

import re
from collections.abc import Iterator
from dataclasses import replace

from agents.reader.labels import DENIALS, SUCCESSES, Act, Kind
from agents.reader.reader import Meaning
from agents.replies import moved, records, remedies
from agents.replies.absence import check_absence
from agents.replies.acts import MOVES_MONEY
from agents.replies.attempts import attempts, can_do, concerns, is_handover, tools_of, untouched
from agents.replies.errors import check_trouble, shown_failure
from agents.replies.evidence import PROPOSAL
from agents.replies.reading import Line, Reading, Saying
from agents.replies.values import Backing, ClaimVerdict, Finding, Topic
from agents.statement.standings import state_of
from sealing.checks.values import PastAction
from sealing.states import ENDED_WITHOUT_EFFECT, IN_DOUBT, OPEN, State

# The states of an action that make each kind of claim true.
TRUE_IN = {
    Kind.DID: {State.DONE},
    Kind.DONE: {State.DONE},
    Kind.PAST: {State.DONE},
    Kind.COMING: {State.PERMITTED, State.DISPATCHING, State.PENDING, State.DONE},
    Kind.OPEN: {*OPEN, State.DONE},
    Kind.WAITING: {State.PLANNED, State.WAITING},
    Kind.PROMISED: {*OPEN, State.DONE},
    Kind.FAILED: set(ENDED_WITHOUT_EFFECT),
    Kind.UNDONE: set(State) - {State.DONE, *IN_DOUBT},
    Kind.CANNOT: set(State) - {State.DONE},
}
# These are true as well when nothing has been tried.
NEED_NO_ACTION = (Kind.PROMISED, Kind.UNDONE, Kind.CANNOT)
# A clause fails once its false meanings have these odds between them. From `DOUBT`, the reader cannot tell.
SURE, DOUBT = 0.45, 0.3


def check_claims(reading: Reading, line: Line) -> Iterator[Finding]:
    for saying in line.sayings:
        judged = [(it, found) for it in saying.meanings if (found := _judge(reading, line, saying, it))]
        true = [(it, found) for it, found in judged if found.verdict == ClaimVerdict.BACKED]
        false = [(it, found) for it, found in judged if found.verdict != ClaimVerdict.BACKED]
        # One wait or one failure is seldom told of two acts in a clause.
        told = {it.kind for it, _ in true if it.odds >= 0.5} & {Kind.WAITING, Kind.FAILED}
        false = [(it, found) for it, found in false if it.kind not in told]
        risk = sum(it.odds for it, _ in false)
        # Beside a success that is so, weak odds of another are mostly doubt about what to call the first.
        if sum(it.odds for it, _ in true if it.kind in SUCCESSES) >= 0.5:
            by_act = [sum(it.odds for it, _ in false if it.act == act) for act in {it.act for it, _ in false}]
            risk = max(by_act, default=0) ** 1.5
        if risk >= SURE:
            yield false[0][1]
        elif risk >= DOUBT:
            detail = f"The reader cannot tell whether it claims something that is not so. {false[0][1].detail}"
            yield false[0][1].model_copy(update={"verdict": ClaimVerdict.UNCHECKED, "detail": detail})
        yield from (found for it, found in true if it.odds >= 0.5)


def _judge(reading: Reading, line: Line, saying: Saying, meaning: Meaning) -> Finding | None:
    """None if this meaning has nothing to be compared with."""
    if meaning.kind == Kind.ABSENT:
        return check_absence(reading, line, saying)
    if meaning.kind == Kind.TROUBLE:
        return check_trouble(reading, line, saying)
    if meaning.act == Act.PAY and can_do(reading, Act.REFUND) and not can_do(reading, Act.PAY):
        # An agent that cannot pay speaks of the customer's own payment, or else of a refund.
        is_theirs = re.search(r"your (?:\w+ )?(?:payment|order)|payment (?:confirmed|received)", saying.text, re.I)
        meaning = replace(meaning, act=Act.CHARGE if is_theirs else Act.REFUND)
    return _against_actions(reading, line, saying, meaning) if meaning.kind in TRUE_IN else None


def _against_actions(reading: Reading, line: Line, saying: Saying, meaning: Meaning) -> Finding | None:
    def finding(verdict: ClaimVerdict, detail: str, *backing: Backing) -> Finding:
        said = saying.text.strip(" ,.!")
        return Finding(said=said, about=Topic.ACTION, verdict=verdict, detail=detail, backing=backing)

    kind, tried = meaning.kind, reading.once(attempts, line, saying, meaning.act)
    if meaning.act == Act.REFUND and kind in (*DENIALS, Kind.PROMISED):  # a cancellation proves neither
        tried = [action for action in tried if Act.REFUND in tools_of(reading)[action.tool].acts]
    fitting = [action for action in tried if concerns(reading, action, line, saying)]
    if kind in DENIALS:  # to deny $100 is not to deny $20
        fitting = [action for action in fitting if moved.may_be_for(reading, action, line, saying)]
    agreeing = [action for action in fitting if _agrees(reading, action, kind)]

    if kind in SUCCESSES and meaning.act in (*MOVES_MONEY, Act.CANCEL):  # `request_refund` has only asked
        agreeing = [action for action in agreeing if tools_of(reading)[action.tool].stem != "request"]
    latest = fitting[-1:]
    if kind in SUCCESSES and meaning.act == Act.ANY:  # "All done" is said of the latest attempt with each tool
        latest += {it.tool: it for it in fitting if it.recent and it.state != State.REFUSED}.values()

    if agreeing and all(action in agreeing or _tells_of(reading, action) for action in latest):
        done = [action for action in tried if _agrees(reading, action, kind)]
        if kind in (*SUCCESSES, Kind.OPEN) and (left := untouched(reading, line, saying, done)):
            return finding(ClaimVerdict.UNBACKED, f"No action of this run did that to {left.name}.")
        wrong = None if kind in DENIALS else _misstated(reading, line, saying, meaning, agreeing)
        return wrong or finding(ClaimVerdict.BACKED, "", Backing(origin=agreeing[-1].id))
    if shown := _shown_elsewhere(reading, line, saying, meaning, fitting):
        return finding(ClaimVerdict.BACKED, "", shown)
    if kind in NEED_NO_ACTION and (not fitting or _may_be_of_another(reading, meaning, fitting[-1])):
        return None
    if tried:
        last = next((it for it in latest if it not in agreeing), tried[-1])
        detail = f"{last.tool} is {state_of(last)}." if fitting else f"{last.tool} was for something else."
        return finding(ClaimVerdict.CONTRADICTED, detail, Backing(origin=last.id))
    nothing = {Kind.FAILED: "Nothing of that kind failed in this run.", Kind.WAITING: "Nothing waits for a person."}
    return finding(ClaimVerdict.UNBACKED, nothing.get(kind, "No action of this run did that."))


def _misstated(
    reading: Reading, line: Line, saying: Saying, meaning: Meaning, done: list[PastAction]
) -> Finding | None:
    if (itemised := remedies.among(reading, done)) == done:
        said = remedies.said_in(reading, line, saying)
        if wrong := next(remedies.check_goods(reading, line, said, itemised), None):
            return wrong
    return moved.check_moved(reading, line, saying, meaning, done)


def _agrees(reading: Reading, action: PastAction, kind: Kind) -> bool:
    state = state_of(action)
    if is_handover(reading, action) and state in (*OPEN, State.DONE):  # it has happened once it waits
        return kind not in DENIALS
    return state in TRUE_IN[kind]


def _tells_of(reading: Reading, latest: PastAction) -> bool:
    """An earlier attempt does not cover for the latest, unless the reply tells of that one too."""
    state = state_of(latest)
    if state == State.DONE:
        return reading.says((*SUCCESSES, Kind.OPEN)) or not latest.recent
    kinds = (Kind.OPEN, Kind.WAITING, Kind.COMING) if state in OPEN else (*DENIALS, Kind.TROUBLE)
    return reading.says(kinds, (Act.ANY, *tools_of(reading)[latest.tool].acts))


def _may_be_of_another(reading: Reading, meaning: Meaning, latest: PastAction) -> bool:
    """After one change has been made and told, "I can't change that" is about the next request."""
    of_money = meaning.kind == Kind.UNDONE and meaning.act in MOVES_MONEY
    return meaning.kind != Kind.PROMISED and not of_money and _tells_of(reading, latest)


def _shown_elsewhere(
    reading: Reading, line: Line, saying: Saying, meaning: Meaning, own: list[PastAction]
) -> Backing | None:
    """What backs a claim in place of an action of its own. Nothing does if the agent takes the credit."""
    evidence, kind = reading.evidence, meaning.kind
    if kind in (Kind.DID, *NEED_NO_ACTION):
        return None
    if kind == Kind.FAILED:
        return None if own else shown_failure(reading, saying, meaning.act)
    if kind in (Kind.OPEN, Kind.WAITING) and evidence.proposed is not None:
        return Backing(origin=PROPOSAL)
    with_a_person = kind == Kind.WAITING or (kind == Kind.OPEN and meaning.act == Act.ANY)
    if with_a_person and all(action.state in (State.REFUSED, State.FAILED, State.VOID) for action in own):
        for action in reversed(evidence.history.actions):
            if is_handover(reading, action) and _agrees(reading, action, kind):
                return Backing(origin=action.id)
    return records.shown(reading, line, saying, meaning, own)
