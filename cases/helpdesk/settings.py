"""The policy's `[helpdesk]` section: where a helpdesk's API is, and where its answers keep what the gate needs."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from agents.adapters import urls
from agents.adapters.endpoints import HeaderValue, Http
from agents.adapters.oauth import HeaderName
from counterfoil.canonical import Json
from counterfoil.limits import MAX_NAME_CHARS
from sealing import jsonpath
from sealing.policy import Count, Duration, JsonPath, Policy, SecretName, Section, Table

# The gate-only tools that every write goes through. The `helpdesk` policy has them.
READ, POST, UNPOSTED = "helpdesk_ticket", "helpdesk_post", "helpdesk_unposted"
# Keys of the section that each of its calls takes, unless it has its own.
_SHARED = ("headers", "secret_headers", "oauth", "timeout")
_READS, _WRITES = ("me", "ticket", "requester", "comments", "history"), ("note", "reply")
# Lets a shipped policy be checked before a team has given it a `url`. Nothing is ever sent there.
_NO_URL = "https://helpdesk.invalid"


def _checked(condition: str) -> str:
    jsonpath.checked(f"$[?{condition}]")
    return condition


# A JSONPath filter, such as `@.public == true`.
Condition = Annotated[str, AfterValidator(_checked)]


def holds(condition: str | None, value: Json) -> bool:
    return condition is not None and bool(jsonpath.select(f"$[?{condition}]", [value]))


class Webhook(Table):
    secret: SecretName  # used as it is written, never decoded
    signature_header: HeaderName
    timestamp_header: HeaderName | None = None
    signed: str = "{body}"
    algorithm: Literal["sha1", "sha256", "sha512"] = "sha256"
    encoding: Literal["base64", "hex"] = "hex"
    prefix: str = ""
    tolerance: Duration = timedelta(minutes=5)
    ticket: Annotated[list[JsonPath], Field(min_length=1)]  # the first of these that finds an id counts

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.signed.count("{body}") != 1:
            raise ValueError("signed: must have {body} once")
        if ("{timestamp}" in self.signed) != bool(self.timestamp_header):
            raise ValueError("signed: must have {timestamp} if, and only if, there is a timestamp_header")
        return self


class Me(Table):
    http: Http
    id: JsonPath


class Ticket(Table):
    http: Http
    id: JsonPath
    requester: JsonPath
    closed: Condition | None = None
    stamp: JsonPath | None = None  # changes with each update


class Requester(Table):
    http: Http
    email: JsonPath


class Comments(Table):
    http: Http
    items: JsonPath  # the list; the other paths start at one comment
    newest_first: bool = False
    id: JsonPath
    author: JsonPath
    text: JsonPath
    public: Condition
    vouched: Condition | None = None  # without it, no sender's address is believed


class History(Table):
    """Where a post can be found again by the mark that was sent with it."""

    http: Http
    items: JsonPath
    mark: JsonPath


class Helpdesk(Section):
    key = "helpdesk"

    url: urls.Template | None = None
    host: Annotated[str, StringConstraints(min_length=1, max_length=MAX_NAME_CHARS)] = "helpdesk"
    case_prefix: Annotated[str, StringConstraints(max_length=64)] = "ticket-"
    ticket_url: urls.Template | None = None
    format: Literal["text", "markdown", "html"]
    max_bytes: Annotated[Count, Field(ge=1000)] = 64_000
    statement_after: Duration = timedelta(minutes=1)
    give_up_after: Duration = timedelta(hours=6)
    close_after: Duration = timedelta(hours=1)
    headers: dict[HeaderName, HeaderValue] = {}
    secret_headers: dict[HeaderName, SecretName] = {}
    oauth: dict[str, Json] | None = None
    timeout: Duration | None = None

    webhook: Webhook
    me: Me
    ticket: Ticket
    requester: Requester
    comments: Comments
    history: History | None = None
    note: Http
    reply: Http

    @model_validator(mode="before")
    @classmethod
    def _complete_calls(cls, table: Json) -> Json:
        if not isinstance(table, dict):
            return table
        base = table["url"].rstrip("/") if isinstance(table.get("url"), str) else _NO_URL
        shared = {key: table[key] for key in _SHARED if key in table}

        def absolute(owner: Json, key: str) -> Json:
            is_path = isinstance(owner, dict) and isinstance(owner.get(key), str) and owner[key].startswith("/")
            return owner | {key: base + owner[key]} if is_path else owner

        def complete(call: Json) -> Json:
            if not isinstance(call, dict):
                return call
            call = absolute(shared | call, "url")
            return call | {"oauth": absolute(call["oauth"], "token_url")} if "oauth" in call else call

        reads = {key: read for key in _READS if isinstance(read := table.get(key), dict) and "http" in read}
        calls = {key: read | {"http": complete(read["http"])} for key, read in reads.items()}
        return absolute(table, "ticket_url") | calls | {key: complete(table[key]) for key in _WRITES if key in table}

    @model_validator(mode="after")
    def _check_slots(self) -> Self:
        for key in _READS:
            if read := getattr(self, key):
                read.http.check_keys(f"{key}.http", is_read=True)
                known = set() if key == "me" else {"ticket", "requester"} if key == "requester" else {"ticket"}
                cursor = read.http.pages.argument if read.http.pages else None
                _require_slots(f"{key}.http", set(read.http.slots) - {cursor}, set(), known)
        _require_slots("ticket_url", set(urls.slots(self.ticket_url or "")), set(), {"ticket"})
        # A stamp that is not sent would let a resend post twice, and a mark that is not sent would never be found.
        wanted = {"ticket", "text", *["stamp"] * bool(self.ticket.stamp), *["mark"] * bool(self.history)}
        for key in _WRITES:
            call = getattr(self, key)
            call.check_keys(key, is_read=False)
            if call.look_up:
                raise ValueError(f"{key}.look_up: a post is looked up in `history`")
            _require_slots(key, set(call.slots), wanted, wanted)
            if "text" in urls.slots(call.url):
                raise ValueError(f"{key}.url: {{text}} belongs in the body")
        if (self.note.url, self.note.body) == (self.reply.url, self.reply.body):
            raise ValueError("note: is the same call as reply, so the customer would see it")
        return self

    def check_against(self, policy: Policy) -> None:
        if missing := [name for name in (READ, POST, UNPOSTED) if name not in policy.tools or name in policy.forbidden]:
            raise ValueError(f'helpdesk: needs the tool {missing[0]}; add "helpdesk" to `extends`')
        if not (policy.tools[UNPOSTED].escalation and policy.tools[UNPOSTED].gate_only):
            raise ValueError(f"tools.{UNPOSTED}: needs escalation = true and gate_only = true")


def _require_slots(place: str, slots: set[str], wanted: set[str], known: set[str]) -> None:
    if missing := wanted - slots:
        raise ValueError(f"{place}: needs the slot {{{min(missing)}}}")
    if unknown := slots - known:
        raise ValueError(f"{place}: the gate has nothing to put in the slot {{{min(unknown)}}}")


def helpdesk_of(policy: Policy) -> Helpdesk | None:
    """None until the policy says where the helpdesk is."""
    section = policy.section(Helpdesk)
    return section if section and section.url else None
