"""The policy's `[mcp_servers.NAME]` tables, a tool's `mcp` section, and its pin."""

import hashlib
from contextlib import suppress
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import StringConstraints, model_validator

from agents.adapters import storable, urls
from agents.adapters.endpoints import HeaderValue
from agents.adapters.oauth import HeaderName, OAuth
from agents.adapters.rules import AnswerRules
from counterfoil.canonical import Json, encode
from counterfoil.errors import InvalidJson
from sealing.policy import Duration, JsonPath, Policy, SecretName, Section, Table

# Icons and `_meta` are not pinned, because they change while the tool does not.
_PINNED = ("name", "title", "description", "inputSchema", "outputSchema", "annotations")
# Keywords of a schema, in turn: whose lists are sets, whose values are data, and whose keys are names.
_UNORDERED = ("required", "enum", "type", "anyOf", "oneOf", "allOf")
_DATA = ("const", "default", "enum", "examples")
_BY_NAME = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")


class Server(Table):
    url: urls.Template | None = None
    headers: dict[HeaderName, HeaderValue] = {}
    secret_headers: dict[HeaderName, SecretName] = {}
    oauth: OAuth | None = None
    command: list[str] = []
    cwd: str | None = None
    env: dict[str, str] = {}
    secret_env: dict[str, SecretName] = {}
    timeout: Duration = timedelta(seconds=30)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.url) == bool(self.command):
            raise ValueError("give either url or command")
        for key in ("cwd", "env", "secret_env") if self.url else ("headers", "secret_headers", "oauth"):
            if getattr(self, key):
                raise ValueError(f"{key} does not go with {'url' if self.url else 'command'}")
        if urls.slots(self.url or ""):
            raise ValueError("a server's url has no slots")
        return self


class Servers(Section):
    key = "mcp_servers"
    model_config = Section.model_config | {"extra": "allow"}
    __pydantic_extra__: dict[str, Server]


def servers_of(policy: Policy) -> dict[str, Server]:
    section = policy.section(Servers)
    return section.__pydantic_extra__ if section else {}


class LookUp(Table):
    tool: str  # a read tool of this policy
    arguments: dict[str, str]  # the read's argument = the action's, `idempotency_key` or `provider_ref`
    found: JsonPath  # the effect itself, in the read's output


class Mcp(AnswerRules):
    key = "mcp"

    server: str
    tool: str | None = None  # the server's name for the tool, if it differs
    pin: Annotated[str, StringConstraints(pattern=r"^sha256:[0-9a-f]{64}$")]
    on_error: Literal["failed", "quarantined"] | None = None
    idempotency_argument: str | None = None
    look_up: LookUp | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.resend_within and not self.idempotency_argument:
            raise ValueError("resend_within needs an idempotency_argument")
        if self.status and self.status.pending and not self.look_up:
            raise ValueError("status.pending needs a look_up, or a pending effect would never end")
        if self.pages and not self.pages.argument:
            raise ValueError("pages needs next and argument: the cursor's path, and the argument that takes it")
        return self


def pin_of(definition: dict[str, Json]) -> str:
    """A hash that ignores order where order has no meaning. Raises InvalidJson."""
    repaired = storable.repaired(definition)
    return _hashed(repaired | {key: _sorted(repaired.get(key)) for key in ("inputSchema", "outputSchema")})


def pins_of(definition: dict[str, Json]) -> set[str]:
    """Each valid pin of a definition. Release 0.1.0 hashed lists in the server's order."""
    pins = set()
    for pin in (pin_of, _hashed):
        with suppress(InvalidJson):
            pins.add(pin(definition))
    return pins


def _hashed(definition: dict[str, Json]) -> str:
    return "sha256:" + hashlib.sha256(encode({key: definition.get(key) for key in _PINNED})).hexdigest()


def _sorted(schema: Json) -> Json:
    if isinstance(schema, list):
        return [_sorted(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    keywords = {}
    for keyword, value in schema.items():
        if keyword in _BY_NAME and isinstance(value, dict):
            value = {name: _sorted(item) for name, item in value.items()}
        elif keyword not in _DATA:
            value = _sorted(value)
        keywords[keyword] = sorted(value, key=encode) if keyword in _UNORDERED and isinstance(value, list) else value
    return keywords
