"""The decorator that puts a function of your own behind the gate."""

import inspect
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, TypeVar, cast, get_type_hints

import httpx2
from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from counterfoil.canonical import Json, admit, encode
from counterfoil.client.actions import Outcome
from counterfoil.client.answers import Action
from counterfoil.client.exchange import Steps
from counterfoil.client.failures import NotDone, Refused, Unavailable
from counterfoil.client.runs import AsyncRun, Run, RunOperations, entered
from counterfoil.limits import MAX_REQUEST_BYTES

logger = logging.getLogger(__name__)

F = TypeVar("F", bound=Callable[..., Any])


def gated(
    tool: str | None = None,
    *,
    run: Run | AsyncRun | None = None,
    wait: float | None = None,
    unsealed: Sequence[str] = (),
    fails_on: tuple[type[Exception], ...] = (),
    otherwise: Callable[[NotDone | Refused], Any] | None = None,
) -> Callable[[F], F]:
    """Run a function, plain or async, only with a permit, at most once, and with the arguments that were sealed.

    tool: its name in the policy; by default, the function's.
    run: by default, the run whose `with` block the call is in.
    wait: seconds to wait for a person; by default, until the action expires.
    unsealed: parameters that are no part of the input, such as a framework's context.
    fails_on: exceptions that prove that nothing happened. Any other leaves the action quarantined.
    otherwise: what to return in place of raising `NotDone` or `Refused`. `str` gives words for a model.
    """
    if callable(tool):
        raise TypeError("Write @gated(), with its brackets.")

    def decorate(function: F) -> F:
        wrapped = _GatedFunction(function, tool or function.__name__, wait, {"self", *unsealed}, fails_on, otherwise)

        def blocking(*args: Any, **kwargs: Any) -> Any:
            if isinstance(current := run or _innermost(), Run):
                return current.drive(wrapped.call(current, args, kwargs))
            with httpx2.Client() as http:
                return Run(current.api, http, current.id).drive(wrapped.call(current, args, kwargs))

        async def awaiting(*args: Any, **kwargs: Any) -> Any:
            if isinstance(current := run or _innermost(), AsyncRun):
                return await current.drive(wrapped.call(current, args, kwargs))
            async with httpx2.AsyncClient() as http:
                return await AsyncRun(current.api, http, current.id).drive(wrapped.call(current, args, kwargs))

        return cast(F, wraps(function)(awaiting if inspect.iscoroutinefunction(function) else blocking))

    return decorate


@dataclass
class _GatedFunction:
    function: Callable[..., Any]
    tool: str
    wait: float | None
    unsealed: set[str]
    fails_on: tuple[type[Exception], ...]
    otherwise: Callable[[NotDone | Refused], Any] | None

    def __post_init__(self) -> None:
        self.signature = inspect.signature(self.function)
        if any(arg.kind in (arg.VAR_POSITIONAL, arg.VAR_KEYWORD) for arg in self.signature.parameters.values()):
            raise TypeError("A gated function names all its parameters: they are what a reviewer is shown.")
        if inspect.isgeneratorfunction(self.function) or inspect.isasyncgenfunction(self.function):
            raise TypeError("A generator cannot be gated: it would be reported done before it had run.")

    def call(self, run: RunOperations[Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Steps[Any]:
        bound = self.signature.bind(*args, **kwargs)
        bound.apply_defaults()
        # Copies, so that nothing can change an argument between its seal and its use.
        given = {name: deepcopy(value) for name, value in bound.arguments.items() if name not in self.unsealed}
        bound.arguments.update(given)
        input = to_jsonable_python(given)
        try:
            listed = (yield from RunOperations.tools.steps(run, all=True)).find(self.tool)
            if listed and listed.has_executor:
                raise TypeError(f"The gate carries out {self.tool} itself: call run.read or run.propose.")
            if listed and listed.risk == "read":
                return (yield from self._read(run, bound, input))
            return (yield from self._act(run, bound, input))
        except (NotDone, Refused) as stop:
            if self.otherwise is None:
                raise
            return self.otherwise(stop)

    def _read(self, run: RunOperations[Any], bound: inspect.BoundArguments, input: Json) -> Steps[Any]:
        admitted = yield from RunOperations.admit_read.steps(run, self.tool, input)
        output = yield self._prepared(bound, input, admitted)
        reading = yield from RunOperations.report_read.steps(run, self.tool, admitted, to_jsonable_python(output))
        if reading.receipt.outcome == "malformed":
            raise Refused(400, "malformed", f"The output has no receipt: {reading.output['error']}.")
        return output

    def _act(self, run: RunOperations[Any], bound: inspect.BoundArguments, input: Json) -> Steps[Any]:
        action = yield from RunOperations.propose.steps(run, self.tool, input)
        action = yield from RunOperations.wait.steps(run, action, self.wait)
        if action.tool != self.tool:  # a reviewer amended it into something that this function does not do
            raise NotDone(action)
        if action.state == "done":
            return action.result.get("returned") if isinstance(action.result, dict) else action.result
        if action.permit is None or action.input is None:
            raise NotDone(action)
        perform = self._prepared(bound, input, action.input)
        yield from RunOperations.redeem.steps(run, action.permit, action.tool, action.input)
        try:
            returned = yield perform
        except Exception as error:
            outcome: Outcome = "failed" if isinstance(error, self.fails_on) else "in_doubt"
            # Report only the type, because the message may hold a credential.
            yield from self._report(run, action, outcome, {"raised": type(error).__name__})
            raise
        yield from self._report(run, action, "done", _returned(returned))
        return returned

    def _prepared(self, bound: inspect.BoundArguments, sent: Json, sealed: Json) -> Callable[[], Any]:
        """The call, with what a reviewer amended or the policy bound, in the types that the function declares."""
        if different := sent.keys() ^ sealed.keys():
            raise Refused(400, "invalid_input", f"The function and its sealed input differ in {min(different)}.")
        for name, value in sealed.items():
            if encode(value) != encode(sent[name]):
                bound.arguments[name] = TypeAdapter(get_type_hints(self.function).get(name, Any)).validate_python(value)
        return partial(self.function, *bound.args, **bound.kwargs)

    def _report(self, run: RunOperations[Any], action: Action, outcome: Outcome, evidence: Json) -> Steps[None]:
        try:
            evidence = {"function": self.function.__name__, **evidence}
            yield from RunOperations.report.steps(run, action, action.permit or "", outcome, evidence)
        except (Refused, Unavailable) as error:
            # The function has run. Raising now would tell its caller that it had not.
            logger.error("%s ran, but was not reported (%s); a person must settle it", action.id, error)


def _innermost() -> RunOperations[Any]:
    if not (runs := entered.get()):
        raise RuntimeError("A gated function needs a run: call it inside `with gate.open_run(task):`.")
    return runs[-1]


def _returned(value: Any) -> Json:
    """A value that cannot be stored is reported by its type, so that the report still succeeds."""
    with suppress(ValueError):
        evidence = admit({"evidence": {"returned": to_jsonable_python(value)}})["evidence"]
        # Well under the limit, since a character's escape on the wire is up to three times its UTF-8.
        if len(encode(evidence)) < MAX_REQUEST_BYTES // 4:
            return evidence
    return {"not_stored": type(value).__name__}
