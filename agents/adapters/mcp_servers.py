"""The policy's `[mcp_servers.NAME]` tables, and the `mcp` section that makes a tool one of theirs."""

import hashlib
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import StringConstraints, model_validator

from agents.adapters import urls
from agents.adapters.endpoints import HeaderName, HeaderValue
from counterfoil.canonical import Json, encode
from sealing.policy import Duration, JsonPath, Policy, SecretName, Section, Table, ToolRule

# All that a server says of what a tool does and takes. Icons and `_meta` are left out: they change for no reason.
_PINNED = ("name", "title", "description", "inputSchema", "outputSchema", "annotations")


class Server(Table):
    url: urls.Template | None = None
    headers: dict[HeaderName, HeaderValue] = {}
    secret_headers: dict[HeaderName, SecretName] = {}
    command: list[str] = []
    cwd: str | None = None
    env: dict[str, str] = {}
    secret_env: dict[str, SecretName] = {}
    timeout: Duration = timedelta(seconds=30)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.url) == bool(self.command):
            raise ValueError("give either url or command")
        for key in ("cwd", "env", "secret_env") if self.url else ("headers", "secret_headers"):
            if getattr(self, key):
                raise ValueError(f"{key} does not go with {'url' if self.url else 'command'}")
        if urls.slots(self.url or ""):
            raise ValueError("a server's url has no slots")
        return self


@Policy.register
class Servers(Section):
    key = "mcp_servers"
    model_config = Section.model_config | {"extra": "allow"}
    __pydantic_extra__: dict[str, Server]


def servers_of(policy: Policy) -> dict[str, Server]:
    section = policy.section(Servers)
    return section.__pydantic_extra__ if section else {}


class LookUp(Table):
    tool: str  # a read tool of this policy
    arguments: dict[str, str]  # the read's argument = the action's, or `idempotency_key`
    found: JsonPath  # the effect itself, in the read's output


@ToolRule.register
class Mcp(Section):
    key = "mcp"

    server: str
    tool: str | None = None  # the server's name for it, if that is another
    pin: Annotated[str, StringConstraints(pattern=r"^sha256:[0-9a-f]{64}$")]
    on_error: Literal["failed", "quarantined"] | None = None
    idempotency_argument: str | None = None
    resend_within: Duration | None = None
    look_up: LookUp | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.resend_within and not self.idempotency_argument:
            raise ValueError("resend_within needs an idempotency_argument")
        return self


def pin_of(definition: dict[str, Json]) -> str:
    return "sha256:" + hashlib.sha256(encode({key: definition.get(key) for key in _PINNED})).hexdigest()
