"""The `http` section of a tool, and the exact request that it builds from a call's arguments. No I/O."""

from datetime import timedelta
from typing import Annotated, Literal, NotRequired, Self, TypedDict
from urllib.parse import urlsplit

from pydantic import Field, StringConstraints, model_validator

from agents.adapters import bodies, encodings, urls
from agents.adapters.oauth import HeaderName, OAuth
from agents.adapters.rules import AnswerRules
from counterfoil.canonical import Json
from sealing.policy import Duration, Flag, JsonPath, SecretName, Table

HeaderValue = Annotated[str, StringConstraints(pattern=r"^[!-~]([ -~]*[!-~])?$")]


class Request(TypedDict):
    """Without headers or secrets. An effect's request is stored before it is sent."""

    method: str
    url: str
    body: NotRequired[dict[str, Json]]


class LookUp(Table):
    """A GET that shows an effect. Its slots take the action's arguments, `idempotency_key` and `provider_ref`."""

    url: urls.Template
    found: JsonPath  # the effect itself, such as `$.data[*]`; required, since `{"data": []}` is an answer too


class Http(AnswerRules):
    key = "http"

    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"]
    url: urls.Template
    headers: dict[HeaderName, HeaderValue] = {}
    secret_headers: dict[HeaderName, SecretName] = {}
    oauth: OAuth | None = None
    body: bodies.Template | None = None  # by default, the arguments that fill no slot of the url
    encoding: encodings.Encoding = "json"
    timeout: Duration = timedelta(seconds=30)
    idempotency_header: HeaderName | None = None
    delete_body: Flag = False  # send a DELETE's arguments as a body, not as the query
    # What this provider's status codes mean, beyond the defaults.
    done_on: list[Annotated[int, Field(ge=200, le=299)]] = []
    failed_on: list[Annotated[int, Field(ge=300, le=599)]] = []
    empty_on: list[Annotated[int, Field(ge=400, le=499)]] = []
    look_up: LookUp | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.resend_within and not self.idempotency_header:
            raise ValueError("resend_within needs an idempotency_header")
        if self.delete_body and self.method != "DELETE":
            raise ValueError("delete_body goes only with the method DELETE")
        if (self.body is not None or self.encoding != "json") and not self._has_body:
            raise ValueError("body and encoding go only with POST, PUT, PATCH, or a DELETE that has delete_body")
        if self.body is not None and self.pages and self.pages.argument not in self.slots:
            raise ValueError("pages.argument needs a slot in body, such as {cursor?}")
        if self.done_on and self.status:
            raise ValueError("done_on does not go with status, which decides for every 2xx")
        if self.pages and not self.pages.argument and self.method != "GET":
            raise ValueError("pages needs an argument for the cursor, since only a GET can follow an address")
        if self.status and self.status.pending and not self.look_up:
            raise ValueError("status.pending needs a look_up, or a pending effect would never end")
        if self.look_up:
            if urlsplit(self.look_up.url)[:2] != urlsplit(self.url)[:2]:
                raise ValueError("look_up.url must have the origin of url, since it is sent the same secrets")
            if not (slots := urls.slots(self.look_up.url)):
                raise ValueError("look_up.url needs a slot that names the effect, such as {idempotency_key}")
            if "provider_ref" in slots and not self.provider_ref:
                raise ValueError("look_up.url uses {provider_ref}, so provider_ref must say where the answer has it")
        return self

    @property
    def _has_body(self) -> bool:
        return self.method != "GET" and (self.method != "DELETE" or self.delete_body)

    @property
    def slots(self) -> dict[str, bodies.Slot]:
        in_url = {name: bodies.Slot(name, "string", is_list=False, optional=False) for name in urls.slots(self.url)}
        return in_url | bodies.slots(self.body)

    @property
    def longest_call(self) -> timedelta:
        return self.timeout + (self.oauth.timeout if self.oauth else timedelta())

    def request(self, arguments: dict[str, Json]) -> Request:
        """Raises ValueError if the arguments do not fit."""
        url, slots = urls.fill(self.url, arguments), urls.slots(self.url)
        rest = {name: value for name, value in arguments.items() if name not in slots}
        if not self._has_body:
            return {"method": self.method, "url": urls.with_query(url, rest)}
        # A reviewer would approve such an argument, and it would never be sent.
        if self.body is not None and rest.keys() - self.slots.keys():
            raise ValueError(f"this tool takes only these arguments: {', '.join(self.slots) or 'none'}")
        body = rest if self.body is None else bodies.fill(self.body, arguments)
        if self.encoding == "form":
            encodings.encode(body, self.encoding)
        return {"method": self.method, "url": url, "body": body}

    def endpoint(self, arguments: dict[str, Json]) -> dict[str, Json]:
        """What conditions see as `context.http`."""
        url = self.request(arguments)["url"]
        parts = urlsplit(url)
        return {
            "method": self.method,
            "url": url,
            "origin": f"{parts.scheme}://{parts.netloc}",
            "host": parts.hostname,
            "path": parts.path or "/",
            "query": parts.query,
        }
