"""An effect that takes several calls, such as a refund to two tenders. It is done only when every part is.

The parts' references are joined in `provider_ref`, so that a later look-up or resend knows how each one ended.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from counterfoil.canonical import Json
from sealing.refusals import Unavailable
from sealing.states import State
from sealing.tools import Attempt, Outcome

# These stand for a part that ended with nothing to look up.
_ENDED = {"(done)": State.DONE, "(failed)": State.FAILED}
_STORED_CHARS = 255  # a longer `provider_ref` is cut, so its parts are found by the action's id instead


class Part(NamedTuple):
    name: str  # in words, for a person
    input: dict[str, Json]
    request: Json
    send: Callable[[Attempt], Outcome]
    find: Callable[[Attempt], Outcome | None]
    has_look_up: bool = True


@dataclass(frozen=True)
class Parts:
    parts: Sequence[Part]
    separator: str = ","

    def send(self, attempt: Attempt) -> Outcome:
        """A resend sends only the parts of which the provider shows nothing, each under its first key."""
        outcomes: list[Outcome] = []
        for part, own in self._attempts(attempt):
            try:
                outcome = (_find(part, own) if attempt.number > 1 else None) or part.send(own)
            except Unavailable as error:
                outcome = Outcome(State.QUARANTINED, {"error": str(error)}, own.provider_ref)
            if outcome.state == State.FAILED and attempt.number == 1 and not outcomes:
                return replace(outcome, provider_ref=outcome.provider_ref if len(self.parts) == 1 else "")
            outcomes.append(outcome)
        return self._joined(outcomes)

    def find(self, attempt: Attempt) -> Outcome | None:
        """None while any part is unaccounted for."""
        outcomes = [outcome for part, own in self._attempts(attempt) if (outcome := _find(part, own))]
        return self._joined(outcomes) if len(outcomes) == len(self.parts) else None

    def _attempts(self, attempt: Attempt) -> list[tuple[Part, Attempt]]:
        refs = attempt.provider_ref.split(self.separator)
        if len(refs) != len(self.parts) or len(attempt.provider_ref) >= _STORED_CHARS:
            refs = [""] * len(self.parts)
        key = attempt.idempotency_key
        return [
            (
                part,
                replace(
                    attempt, input=part.input, request=part.request, idempotency_key=f"{key}-{n}", provider_ref=ref
                ),
            )
            for n, (part, ref) in enumerate(zip(self.parts, refs, strict=True), start=1)
        ]

    def _joined(self, outcomes: list[Outcome]) -> Outcome:
        if len(outcomes) == 1:
            return outcomes[0]
        pairs, states = list(zip(self.parts, outcomes, strict=True)), {outcome.state for outcome in outcomes}
        result = {"parts": [{"part": part.name, "state": each.state, "result": each.result} for part, each in pairs]}
        refs = [_ref(part, outcome) for part, outcome in pairs]
        attention = [outcome.attention for outcome in outcomes if outcome.attention]
        failed = [name for outcome in outcomes for name in outcome.failed_parts]
        if len(states) == 1:
            state = states.pop()
        elif State.FAILED not in states:
            state = State.QUARANTINED if State.QUARANTINED in states else State.PENDING
        else:
            failed += [part.name for part, outcome in pairs if outcome.state == State.FAILED]
            # A part that the provider took and then failed may undo a `done`, which can only go back to `pending`.
            taken = all(each.provider_ref for each in outcomes if each.state == State.FAILED)
            state = State.PENDING if taken and State.QUARANTINED not in states else State.QUARANTINED
            told = "; ".join(f"{part.name} is {outcome.state}" for part, outcome in pairs)
            attention.insert(
                0, f"Only part of this is paid: {told}. Pay what failed by hand, and never the whole again."
            )
        ref = self.separator.join(refs) if any(refs) else ""
        return Outcome(state, result, ref, attention=" ".join(attention), failed_parts=tuple(failed))


def _ref(part: Part, outcome: Outcome) -> str:
    if outcome.provider_ref and part.has_look_up:
        return outcome.provider_ref
    return f"({outcome.state})" if outcome.state in _ENDED.values() else ""


def _find(part: Part, attempt: Attempt) -> Outcome | None:
    if attempt.provider_ref in _ENDED:
        return Outcome(_ENDED[attempt.provider_ref])
    return part.find(attempt)
