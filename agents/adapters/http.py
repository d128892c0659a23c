"""Tools that are HTTP endpoints. `read`, `execute` and `look_up` also serve a builtin with an `http` section."""

import re
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from http import HTTPStatus
from urllib.parse import urljoin, urlsplit

from agents.adapters import outcomes, paging, urls
from agents.adapters.calling import NotSent, pause_of
from agents.adapters.endpoints import Http, Request
from agents.adapters.exchange import Answer, exchange
from counterfoil.canonical import Json
from sealing import jsonpath
from sealing.checks import envelopes
from sealing.checks.values import Binding, Proposal, RunHistory, refuse
from sealing.policy import Policy
from sealing.refusals import Unavailable, Unreadable
from sealing.states import State
from sealing.tools import Attempt, Call, Outcome, Partial, Tool

_PLAIN_SUCCESS = (200, 201, 204)
# These prove that nothing happened. 406, 408 and 409 are left out, because each can follow the effect.
_REFUSALS = (401, 402, 403, 404, 405, 407, 410, 411, 412, 413, 414, 415, 417, 421, 422, 423, 426, 428, 429, 431, 451)
# Some servers answer 400 to any exception, even after paying. So a 400 is a refusal only if it blames the request.
_BLAMES_REQUEST = re.compile(
    r"invalid|validation|malformed|missing|required|must |insufficient|declined|exceed|too[ _](large|small|long|late)"
    r"|not[ _](allowed|permitted|refundable|eligible|found)|no such|unknown[ _](param|field)|unsupported",
    re.IGNORECASE,
)
# A 404 with one of these words is about the address or the caller, and not about a record.
_NOT_ABOUT_A_RECORD = re.compile(
    r"\b(route|endpoint|(unrecogni[sz]ed|requested|invalid|unknown)( request)? (url|path)|cannot (get|post)"
    r"|static resource|permission|authori[sz]ed|access)\b",
    re.IGNORECASE,
)


def read(http: Http, arguments: dict[str, Json], *, workspace: str, max_bytes: int) -> Json:
    """The endpoint's whole output, None if it has no such thing. Raises Unavailable."""
    output = _read_pages(http, arguments, workspace, max_bytes)
    if isinstance(output, Partial):
        raise Unreadable("the answer is only part of a list; `pages` says how to read the rest")
    return output


def ask(http: Http, request: Request, *, workspace: str, max_bytes: int) -> Answer:
    """Make a call that has no effect, and make it again at once if its token had been revoked."""
    call = partial(exchange, http, request, workspace=workspace, max_bytes=max_bytes, harmless=True)
    answer = call()
    return call() if answer.stale_token else answer


def execute(http: Http, attempt: Attempt, *, max_bytes: int, name: str = "") -> Outcome:
    """Send the stored request once. Raises Unavailable if the outcome is unknown."""
    key = attempt.idempotency_key
    try:
        answer = exchange(http, attempt.request, workspace=attempt.workspace, max_bytes=max_bytes, idempotency_key=key)
    except NotSent as error:
        outcome = Outcome(State.FAILED, {"error": str(error)}, retry_after=error.retry_after)
    else:
        outcome = _of_success(http, answer, _verbs(http, name)) if answer.ok else _of_error(http, answer)
    return outcomes.of_send(outcome, attempt.number)


def look_up(http: Http, attempt: Attempt, *, max_bytes: int, name: str = "") -> Outcome | None:
    if http.look_up is None:
        return None
    known = attempt.input | {"idempotency_key": attempt.idempotency_key, "provider_ref": attempt.provider_ref}
    try:
        request = Request(method="GET", url=urls.fill(http.look_up.url, known))
    except ValueError:  # `provider_ref` is unknown, because the answer was lost
        return None
    page = _page(http, ask(http, request, workspace=attempt.workspace, max_bytes=max_bytes))
    output = Partial(page.output) if paging.has_more(page, http) else page.output
    return outcomes.of_look_up(output, http.look_up.found, http, verbs=_verbs(http, name))


class HttpTool(Tool):
    has_executor = True

    def __init__(self, name: str, policy: Policy) -> None:
        super().__init__(name, policy)
        self.http = self.rule.required_section(Http)
        self.timeout, self.resend_within = self.http.longest_call, self.http.resend_within
        self.max_bytes = policy.limits.output_bytes

    def check_rule(self) -> None:
        self.http.check_keys(f"tools.{self.name}.http", is_read=self.rule.risk == "read")

    def input_schema(self) -> Json:
        cursor = self.http.pages.argument if self.http.pages and self.http.body else None
        slots = [slot for name, slot in self.http.slots.items() if name not in (*self.rule.bind, cursor)]
        if self.rule.arguments or not slots:
            return super().input_schema()
        required = [slot.name for slot in slots if not slot.optional]
        return {"type": "object", "properties": {slot.name: slot.schema for slot in slots}, "required": required}

    def bind(self, proposal: Proposal, history: RunHistory, now: datetime) -> Binding:
        binding = super().bind(proposal, history, now)
        try:
            endpoint = self.http.endpoint(binding.input)
        except ValueError as error:
            return binding.model_copy(update={"reasons": (*binding.reasons, refuse("invalid_input", str(error)))})
        return binding.model_copy(update={"http": endpoint, "summary": f"{endpoint['method']} {endpoint['url']}"})

    def read(self, call: Call) -> Json:
        return _read_pages(self.http, call.arguments, call.workspace, self.max_bytes)

    def request(self, action_id: str, input: dict[str, Json]) -> Request:
        return self.http.request(input)

    def execute(self, attempt: Attempt) -> Outcome:
        return execute(self.http, attempt, max_bytes=self.max_bytes, name=self.name)

    def look_up(self, attempt: Attempt) -> Outcome | None:
        return look_up(self.http, attempt, max_bytes=self.max_bytes, name=self.name)


def _of_success(http: Http, answer: Answer, verbs: set[str]) -> Outcome:
    if answer.flaw:
        attention = f"The endpoint answered {answer.status}, but {answer.flaw}. A `look_up` would settle the next one."
        return Outcome(State.QUARANTINED, {"note": answer.flaw}, attention=attention)
    outcome = outcomes.of_effect(answer.body, http, verbs=verbs, accepted=answer.status == HTTPStatus.ACCEPTED)
    if outcome.state != State.DONE or http.status or answer.status in (*_PLAIN_SUCCESS, *http.done_on):
        return outcome
    if answer.status == HTTPStatus.ACCEPTED and http.look_up:
        return replace(outcome, state=State.PENDING)
    attention = (
        f"The endpoint answered {answer.status}, which does not say that the work is finished. "
        f"If that answer is itself the effect, {http.advise(f'done_on = [{answer.status}]')}; otherwise, a `look_up`."
    )
    return replace(outcome, state=State.QUARANTINED, attention=attention)


def _of_error(http: Http, answer: Answer) -> Outcome:
    status, result = answer.status, {"error": f"the endpoint answered {answer.status}", "answer": answer.body}
    if outcomes.claims_success(answer.body, http):
        attention = f"The endpoint answered {status}, but its body says that the call went through."
        return Outcome(State.QUARANTINED, result, attention=attention)
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return Outcome(State.FAILED, result, retry_after=pause_of(answer.headers.get("retry-after", "")))
    if answer.stale_token:
        return Outcome(State.FAILED, result, retry_after=timedelta())
    if status in (*_REFUSALS, *http.failed_on) or (status == HTTPStatus.BAD_REQUEST and _is_refusal(http, answer.body)):
        return Outcome(State.FAILED, result)
    # Give no `failed_on` advice here: a server's own failure must never count as a refusal.
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in (HTTPStatus.REQUEST_TIMEOUT, 499):
        return Outcome(State.QUARANTINED, result)
    attention = (
        f"The endpoint answered {status}, which may come after the effect. "
        f"If this provider answers so only when it has done nothing, {http.advise(f'failed_on = [{status}]')}."
    )
    return Outcome(State.QUARANTINED, result, attention=attention)


def _is_refusal(http: Http, body: Json) -> bool:
    return _mentions(_BLAMES_REQUEST, body) or outcomes.of_effect(body, http).state == State.FAILED


def _read_pages(http: Http, arguments: dict[str, Json], workspace: str, max_bytes: int) -> Json:
    first = http.request(arguments)

    def fetch(cursor: Json, timeout: timedelta) -> paging.Page:
        request = first if cursor is None else _next_request(http, arguments, first["url"], cursor)
        timed = http.model_copy(update={"timeout": timeout})
        return _page(http, ask(timed, request, workspace=workspace, max_bytes=max_bytes))

    return paging.read(fetch, arguments, http, http.timeout, max_bytes)


def _next_request(http: Http, arguments: dict[str, Json], first_url: str, cursor: Json) -> Request:
    if http.pages and http.pages.argument:
        return http.request(arguments | {http.pages.argument: cursor})
    url = urljoin(first_url, str(cursor))
    if urlsplit(url)[:2] != urlsplit(first_url)[:2]:
        raise Unavailable("the next page is on another origin, to which this tool's secrets may not be sent")
    return {"method": "GET", "url": url}


def _page(http: Http, answer: Answer) -> paging.Page:
    """Raises Unavailable unless the answer to a read counts as evidence."""
    if answer.status in http.empty_on:
        return paging.Page(None)
    if answer.status == HTTPStatus.NOT_FOUND:
        if isinstance(answer.body, dict | list) and not _mentions(_NOT_ABOUT_A_RECORD, answer.body):
            return paging.Page(None)
        advice = f"if that means no such record, {http.advise('empty_on = [404]')}"
        raise Unavailable(f"the endpoint answered 404, as a wrong address would; {advice}")
    if not answer.ok or answer.status == HTTPStatus.ACCEPTED:
        raise Unavailable(f"the endpoint answered {answer.status}")
    if answer.flaw:
        raise Unreadable(answer.flaw)
    outcomes.check_read(answer.body, http)
    total = answer.headers.get("x-total-count", "")
    return paging.Page(
        answer.body,
        next_url=answer.links.get("next", ""),
        total=int(total) if re.fullmatch(r"[0-9]{1,15}", total) else 0,
        is_part=answer.status == HTTPStatus.PARTIAL_CONTENT or bool({"prev", "previous"} & answer.links.keys()),
    )


def _verbs(http: Http, name: str) -> set[str]:
    last_segment = urlsplit(http.url).path.rstrip("/").rpartition("/")[2]
    return {outcomes.verb_of(name), http.method.lower(), last_segment.lower()}


def _mentions(words: re.Pattern[str], body: Json) -> bool:
    return not envelopes.is_web_page(body) and any(words.search(str(leaf)) for _, leaf in jsonpath.leaves(body))
