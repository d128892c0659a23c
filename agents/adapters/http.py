"""Tools that are HTTP endpoints. `read`, `execute` and `look_up` also serve a builtin with an `http` section."""

from datetime import datetime

from agents.adapters import urls
from agents.adapters.endpoints import Http, Status
from agents.adapters.exchange import Answer, NotSent, exchange
from counterfoil.canonical import Json
from sealing.checks import paths
from sealing.checks.binding import as_text
from sealing.checks.values import Binding, Proposal, Trace, refuse
from sealing.policy import Policy
from sealing.refusals import Unavailable, Unreadable
from sealing.states import State
from sealing.tools import Attempt, Call, Outcome, Tool, selected_by

_ACCEPTED, _NOT_FOUND = 202, 404
# Client errors that do not say that nothing happened: a timeout, and a conflict with the same request.
_INCONCLUSIVE = (408, 409, 499)


def read(http: Http, arguments: dict[str, Json], *, workspace: str, max_bytes: int) -> Json:
    """The endpoint's output, None if it has no such thing. Raises Unavailable."""
    return _output(exchange(http, http.request(arguments), workspace=workspace, max_bytes=max_bytes))


def execute(http: Http, attempt: Attempt, *, max_bytes: int) -> Outcome:
    """Send `attempt.request`, which `http.request` made, once. Raises Unavailable if nobody knows."""
    # That a resend failed says nothing of the sending before it.
    failed = State.FAILED if attempt.number == 1 else State.QUARANTINED
    key = attempt.idempotency_key
    try:
        answer = exchange(http, attempt.request, workspace=attempt.workspace, max_bytes=max_bytes, idempotency_key=key)
    except NotSent as error:
        return Outcome(failed, {"error": str(error)})
    if not answer.ok:
        declined = 400 <= answer.status < 500 and answer.status not in _INCONCLUSIVE
        result = {"error": f"the endpoint answered {answer.status}", "answer": answer.body}
        return Outcome(failed if declined else State.QUARANTINED, result)
    state = State.PENDING if answer.status == _ACCEPTED and http.look_up else State.DONE
    return Outcome(
        _state(http.status, answer.body) if http.status else state,
        {"note": answer.flaw} if answer.flaw else answer.body,
        _provider_ref(http, answer.body),
    )


def look_up(http: Http, attempt: Attempt, *, max_bytes: int) -> Outcome | None:
    """What the provider shows of the effect, if the section says where to ask. Raises Unavailable."""
    if http.look_up is None:
        return None
    known = attempt.input | {"idempotency_key": attempt.idempotency_key, "provider_ref": attempt.provider_ref}
    try:
        request = {"method": "GET", "url": urls.fill(http.look_up.url, known)}
    except ValueError:  # the reference was in the answer that was lost
        return None
    output = _output(exchange(http, request, workspace=attempt.workspace, max_bytes=max_bytes))
    found = [each for each in paths.select(http.look_up.found, output) if each]
    if len(found) != 1:
        return None
    return Outcome(
        _state(http.status, found[0]) if http.status else State.DONE, found[0], _provider_ref(http, found[0])
    )


@selected_by("http")
class HttpTool(Tool):
    has_executor = True

    def __init__(self, name: str, policy: Policy) -> None:
        super().__init__(name, policy)
        self.http = self.rule.required_section(Http)
        self.timeout, self.resend_within = self.http.timeout, self.http.resend_within
        self.max_bytes = policy.limits.output_bytes

    def check_rule(self) -> None:
        for key in ("idempotency_header", "provider_ref", "status", "look_up") if self.rule.risk == "read" else ():
            if getattr(self.http, key):
                raise ValueError(f"tools.{self.name}.http.{key}: a read has no effect")

    def input_schema(self) -> Json:
        slots = [slot for slot in urls.slots(self.http.url) if slot not in self.rule.bind]
        if self.rule.arguments or not slots:
            return super().input_schema()
        return {"type": "object", "properties": {slot: {"type": "string"} for slot in slots}, "required": slots}

    def bind(self, proposal: Proposal, trace: Trace, now: datetime) -> Binding:
        binding = super().bind(proposal, trace, now)
        try:
            endpoint = self.http.endpoint(binding.input)
        except ValueError as error:
            return binding.model_copy(update={"reasons": (*binding.reasons, refuse("invalid_input", str(error)))})
        return binding.model_copy(update={"http": endpoint, "summary": f"{endpoint['method']} {endpoint['url']}"})

    def read(self, call: Call) -> Json:
        return read(self.http, call.arguments, workspace=call.workspace, max_bytes=self.max_bytes)

    def request(self, action_id: str, input: dict[str, Json]) -> Json:
        return self.http.request(input)

    def execute(self, attempt: Attempt) -> Outcome:
        return execute(self.http, attempt, max_bytes=self.max_bytes)

    def look_up(self, attempt: Attempt) -> Outcome | None:
        return look_up(self.http, attempt, max_bytes=self.max_bytes)


def _output(answer: Answer) -> Json:
    if answer.status == _NOT_FOUND:
        return None
    if not answer.ok:
        raise Unavailable(f"the endpoint answered {answer.status}")
    if answer.flaw:
        raise Unreadable(answer.flaw)
    return answer.body


def _state(status: Status, effect: Json) -> State:
    said = [as_text(word) for word in paths.select(status.path, effect)]
    lists = {State.DONE: status.done, State.PENDING: status.pending, State.FAILED: status.failed}
    states = [state for state, words in lists.items() if len(said) == 1 and said[0] in map(as_text, words)]
    return states[0] if len(states) == 1 else State.QUARANTINED


def _provider_ref(http: Http, effect: Json) -> str:
    found = paths.select(http.provider_ref, effect) if http.provider_ref else []
    return as_text(found[0]) if found and found[0] is not None else ""
