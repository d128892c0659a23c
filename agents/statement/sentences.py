"""Writing the statement. Of an action's input, only its amount and two sets of four digits can reach the text."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from agents.statement.languages import shipped, widenings, written
from agents.statement.standings import OF_EFFECTS, OF_ESCALATIONS, Standing, is_escalation, standings
from agents.statement.wording import SLOT, SLOTS, Wording, tool_wording, wording_of
from counterfoil.canonical import Json
from sealing.checks.values import PastAction, RunHistory, Value
from sealing.money import Money
from sealing.policy import MoneyArguments, Policy
from sealing.states import State

# At least half stays hidden. Only digits are shown, since four letters can spell PAID.
_MASKABLE = re.compile(r"[\w#]{4,60}([0-9]{4})", re.ASCII)


class Statement(Value):
    text: str
    language: str  # the one that it is written in, which may not be the one that was asked for


class Passage(NamedTuple):
    text: str
    action: str | None  # its id; None for the sentence that says nothing has been done
    true: bool
    language: str


class _Subject(NamedTuple):
    """All that an action's sentences depend on, in any language."""

    possible: tuple[Standing, ...]
    tool: str = ""
    like: str | None = None
    money: Money | None = None
    to: str = ""
    about: str = ""


_NO_ACTION = _Subject((Standing.NOTHING,))


def statement_of(policy: Policy, history: RunHistory, language: str = "en") -> Statement:
    """One line for each action that the customer is told of, oldest first."""
    wording = wording_of(policy)
    tag = wording.served(language)
    lines = (_sentences(wording, subject, tag)[standing] for _, subject, standing in _rows(policy, history) if standing)
    return Statement(text="\n".join(lines), language=tag)


def passages(policy: Policy, history: RunHistory) -> Iterator[Passage]:
    """Every line that a statement on these actions could have, in any language and standing.

    A line that regions share comes once, under the widest tag. A line that is true of one action is never given as
    false of another that reads the same.
    """
    wording = wording_of(policy)
    rows = [(id, standing, _in_every_language(wording, subject)) for id, subject, standing in _rows(policy, history)]
    true = {text for _, standing, lines in rows for text, said, _ in lines if said == standing}
    for id, standing, lines in rows:
        for text, said, tag in lines:
            if said == standing or text not in true:
                yield Passage(text, id, said == standing, tag)


def _rows(policy: Policy, history: RunHistory) -> list[tuple[str | None, _Subject, Standing | None]]:
    rows = [(action.id, _subject(policy, action), standing) for action, standing in standings(policy, history)]
    return [*rows, (None, _NO_ACTION, None if any(standing for _, _, standing in rows) else Standing.NOTHING)]


def _subject(policy: Policy, action: PastAction) -> _Subject:
    if is_escalation(policy, action):
        return _Subject(OF_ESCALATIONS)
    if (rule := policy.tools.get(action.tool)) is None:
        return _Subject(OF_EFFECTS)
    tool, input = tool_wording(policy, action.tool), action.input
    subject = _Subject(OF_EFFECTS, action.tool, tool.like, about=_last_digits(input.get(tool.about or "")))
    if action.state == State.REFUSED:  # no check has accepted its amount or its destination
        return subject
    # A builtin that moves money derives its own input, under the default names.
    arguments = rule.money or (MoneyArguments() if rule.builtin and rule.risk == "irreversible" else None)
    return subject._replace(
        money=arguments.money_in(input) if arguments else None, to=_last_digits(input.get(tool.to or ""))
    )


def _last_digits(value: Json) -> str:
    found = type(value) in (str, int) and _MASKABLE.fullmatch(str(value).replace(" ", "").replace("-", ""))
    return found[1] if found else ""


@lru_cache(maxsize=512)  # the most actions that a run has by default, at about 40 KB each
def _in_every_language(wording: Wording, subject: _Subject) -> tuple[tuple[str, Standing, str], ...]:
    first: dict[tuple[str, Standing], str] = {}
    for tag in wording.tags:
        for standing, text in _sentences(wording, subject, tag).items():
            first.setdefault((text, standing), tag)
    return tuple((text, standing, tag) for (text, standing), tag in first.items())


def _sentences(wording: Wording, subject: _Subject, tag: str) -> dict[Standing, str]:
    phrases = _phrases(wording, tag)

    def fill(key: str, **slots: str) -> str:
        return SLOT.sub(lambda slot: slots[slot[1]], phrases[key])

    what = _name(wording, subject, tag)
    if what is None:
        what = fill("unnamed", tool=re.sub(r"[_.-]+", " ", subject.tool)) if subject.tool else fill("other")
    if subject.money:
        what = fill("amount", what=what, amount=written(subject.money, tag))
    for key, last in (("to", subject.to), ("about", subject.about)):
        what = fill(key, what=what, digits=last) if last else what
    texts = {standing: fill(standing, what=what) for standing in subject.possible}
    return {standing: text[0].upper() + text[1:] for standing, text in texts.items()}


@lru_cache(maxsize=1024)
def _phrases(wording: Wording, tag: str) -> dict[str, str]:
    return {key: wording.phrase(tag, key) or "" for key in SLOTS}


def _name(wording: Wording, subject: _Subject, tag: str) -> str | None:
    names, tags = wording.tools[subject.tool].name if subject.tool in wording.tools else {}, widenings(tag)
    own = next((names[wider] for wider in tags if wider in names), None)
    return own or shipped(tags[-1], f"name.{subject.like or subject.tool}")
