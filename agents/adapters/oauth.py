"""The `oauth` table of an HTTP tool or an MCP server: how to get a token by client credentials (RFC 6749, 4.4)."""

from datetime import timedelta
from typing import Annotated, Self

from pydantic import StringConstraints, model_validator

from agents.adapters import urls
from agents.adapters.encodings import Encoding, encode
from sealing.policy import Duration, Flag, SecretName, Table

HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$")]


class OAuth(Table):
    token_url: urls.Template
    client_id: SecretName
    client_secret: SecretName
    scope: str = ""
    parameters: dict[str, str | int] = {}  # more fields of the token request, such as `audience`
    encoding: Encoding = "form"
    basic: Flag = False  # send the client's id and secret as HTTP Basic, not in the body
    header: HeaderName = "Authorization"
    scheme: Annotated[str, StringConstraints(pattern=r"^[A-Za-z-]*$")] = "Bearer"
    timeout: Duration = timedelta(seconds=10)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if urls.slots(self.token_url):
            raise ValueError("token_url has no slots")
        if reserved := {"grant_type", "client_id", "client_secret"} & self.parameters.keys():
            raise ValueError(f"parameters.{min(reserved)}: the gate sets this itself")
        encode(self.parameters, self.encoding)
        return self
