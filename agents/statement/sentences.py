"""Writing the statement. None of an agent's words can reach it: `subjects.py` says what of an input does."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from agents.statement.standings import OF_EFFECTS, OF_ESCALATIONS, Standing, is_escalation, standings
from agents.statement.subjects import Subject, capitalised, fill, named, subject_of
from agents.statement.wording import Wording, wording_of
from sealing.checks.values import PastAction, RunHistory, Value
from sealing.policy import Policy
from sealing.states import State


class Statement(Value):
    text: str
    language: str  # the one that it is written in, which may not be the one that was asked for


class Passage(NamedTuple):
    text: str
    action: str | None  # its id; None for the sentence that says nothing has been done
    true: bool
    language: str


class _Entry(NamedTuple):
    """All that an action's sentences depend on, in any language."""

    possible: tuple[Standing, ...]
    subject: Subject = Subject()


_NO_ACTION = _Entry((Standing.NOTHING,))


def statement_of(policy: Policy, history: RunHistory, language: str = "en") -> Statement:
    """One line for each action that the customer is told of, oldest first."""
    wording = wording_of(policy)
    tag = wording.served(language)
    lines = (_sentences(wording, entry, tag)[standing] for _, entry, standing in _rows(policy, history) if standing)
    return Statement(text="\n".join(lines), language=tag)


def passages(policy: Policy, history: RunHistory) -> Iterator[Passage]:
    """Every line that a statement on these actions could have, in any language and standing.

    A line that regions share comes once, under the widest tag. A line that is true of one action is never given as
    false of another that reads the same.
    """
    wording = wording_of(policy)
    rows = [(id, standing, _in_every_language(wording, entry)) for id, entry, standing in _rows(policy, history)]
    true = {text for _, standing, lines in rows for text, said, _ in lines if said == standing}
    for id, standing, lines in rows:
        for text, said, tag in lines:
            if said == standing or text not in true:
                yield Passage(text, id, said == standing, tag)


def _rows(policy: Policy, history: RunHistory) -> list[tuple[str | None, _Entry, Standing | None]]:
    rows = [(action.id, _entry(policy, action), standing) for action, standing in standings(policy, history)]
    return [*rows, (None, _NO_ACTION, None if any(standing for _, _, standing in rows) else Standing.NOTHING)]


def _entry(policy: Policy, action: PastAction) -> _Entry:
    if is_escalation(policy, action):
        return _Entry(OF_ESCALATIONS)
    return _Entry(OF_EFFECTS, subject_of(policy, action.tool, action.input, refused=action.state == State.REFUSED))


@lru_cache(maxsize=512)  # the most actions that a run has by default, at about 40 KB each
def _in_every_language(wording: Wording, entry: _Entry) -> tuple[tuple[str, Standing, str], ...]:
    first: dict[tuple[str, Standing], str] = {}
    for tag in wording.tags:
        for standing, text in _sentences(wording, entry, tag).items():
            first.setdefault((text, standing), tag)
    return tuple((text, standing, tag) for (text, standing), tag in first.items())


def _sentences(wording: Wording, entry: _Entry, tag: str) -> dict[Standing, str]:
    what = named(wording, entry.subject, tag)
    return {standing: capitalised(fill(wording, tag, standing, what=what)) for standing in entry.possible}
