"""Keeping the pure checks out of the transaction that seals, since on SQLite a transaction excludes every other writer.

When a transaction needs a judgement that is not at hand, it is rolled back, the checks run, and it is run again with
the same ids. The judgement is then used only if the checks would be given the same again. Inside a transaction that
something else began, the checks simply run under its lock.
"""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import ParamSpec, TypeVar

from django.db import connection

from sealing.actions.judging import Judged, Question, answer
from sealing.ids import Issued
from sealing.runs.history import timeline_of

# Checks that took longer than this are worth giving up the lock for again, but a busy run must get its turn.
_SLOW_SECONDS, _MAX_OVERTAKEN = 0.05, 2
# Of the things that one transaction seals. Each costs a rollback, and so a repeat of all before it.
_MAX_AHEAD = 8
Arguments = ParamSpec("Arguments")
Sealed = TypeVar("Sealed")


@dataclass
class _Tries:
    """What one transaction keeps when it is rolled back."""

    ahead: list[Judged]  # in the order of sealing
    ids: Issued = field(default_factory=Issued)
    overtaken: int = 0
    sealed: int = 0  # so far in this try


class _StartOver(BaseException):
    """Not an Exception, so that nothing between the checks and `run` takes it for a failure."""

    def __init__(self, question: Question | None = None) -> None:
        self.question = question


_tries = ContextVar[_Tries | None]("tries", default=None)


def checks_outside_the_lock(seals: Callable[Arguments, Sealed]) -> Callable[Arguments, Sealed]:
    """For a function that may seal. It must be one transaction that reads its rows afresh and does not call out."""

    @wraps(seals)
    def wrapped(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Sealed:
        return run(lambda: seals(*args, **kwargs))

    return wrapped


def run(lock_and_seal: Callable[[], Sealed], expected: Callable[[], Question] | None = None) -> Sealed:
    """A caller that knows what it will ask spares the first rollback with `expected`."""
    if connection.in_atomic_block:
        return lock_and_seal()
    tries = _Tries([answer(expected())] if expected else [])
    while True:
        if expected:  # its drafts keep their own ids
            tries.ids.forget()
        token, tries.sealed = _tries.set(tries), 0
        try:
            with tries.ids.again():
                return lock_and_seal()
        except _StartOver as stop:
            question = stop.question
        finally:
            _tries.reset(token)
        if question:
            timeline_of(question.run)  # the rollback has undone the one in memory, and reading it again takes time
            tries.ahead[tries.sealed - 1 :] = [answer(question)]


def judged(question: Question) -> Judged:
    """What the checks make of the run as it stands. The caller has locked it."""
    if (tries := _tries.get()) is None:
        return answer(question)
    tries.sealed += 1
    if tries.sealed > _MAX_AHEAD or tries.overtaken > _MAX_OVERTAKEN:
        return answer(question)
    if tries.sealed > len(tries.ahead):
        raise _StartOver(question)
    if (ahead := tries.ahead[tries.sealed - 1]).answers(question):
        return ahead.with_hashes_of(question)
    if ahead.seconds > _SLOW_SECONDS and tries.overtaken < _MAX_OVERTAKEN:
        tries.overtaken += 1
        raise _StartOver(question)
    return answer(question)


def start_over_if_repeated(id: str) -> None:
    """For an id that must not be from an earlier try, since a later one has come into use."""
    if (tries := _tries.get()) and id in tries.ids.repeated:
        tries.overtaken += 1
        tries.ids.forget()
        tries.ahead.clear()
        raise _StartOver
