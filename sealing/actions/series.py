"""What plans and resolutions share: steps go one at a time, and one that does not end `done` stops the rest."""

from abc import ABC, abstractmethod
from typing import ClassVar

from ledger.streams import Stream
from sealing.actions import transitions
from sealing.models import Action
from sealing.states import ENDED_WITHOUT_EFFECT, UNDISPATCHED, State, Why


class Series(ABC):
    """Every method needs the run's lock."""

    name: ClassVar[str]
    why: ClassVar[Why]  # given to the steps that never start

    def follow(self, stream: Stream, step: Action, previous: State | None) -> None:
        """Answer a step's move, in that move's transaction, so that no crash can come between the two."""
        if step.state in ENDED_WITHOUT_EFFECT or previous == State.DONE:
            self.stop(stream, step)
        elif step.state in (State.DONE, State.PERMITTED):
            turn = next((each for each in self.steps() if each.state != State.DONE), None)
            if turn is None:
                self.mark_done(stream)
            elif not self.is_stopped:
                self.begin(stream, turn)

    def stop(self, stream: Stream, cause: Action | None = None) -> None:
        if self.is_stopped:
            return
        self.mark_stopped(stream, cause)
        for step in self.steps():
            if step.state in UNDISPATCHED:
                detail = transitions.detail_payload(f"The {self.name} stopped.")
                transitions.move(stream, step, State.VOID, why=self.why, payloads=detail)

    @property
    @abstractmethod
    def is_stopped(self) -> bool: ...

    @abstractmethod
    def steps(self) -> list[Action]:
        """The current ones, in order, as they now stand."""

    @abstractmethod
    def begin(self, stream: Stream, step: Action) -> None:
        """Start the first step that is not done, unless it has started."""

    @abstractmethod
    def mark_done(self, stream: Stream) -> None: ...

    @abstractmethod
    def mark_stopped(self, stream: Stream, cause: Action | None) -> None: ...
