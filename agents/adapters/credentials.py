"""The secrets of one call: taken from the environment or a token endpoint, and redacted from the answer.

Tokens are kept in this process's memory only, so they reach neither the database nor a backup.
"""

import base64
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from urllib.parse import quote, quote_plus

from agents.adapters import encodings, transport
from agents.adapters.calling import NotSent, pause_of
from agents.adapters.oauth import OAuth
from counterfoil.canonical import Json
from counterfoil.limits import KB
from sealing.refusals import Unavailable
from sealing.workspaces import setup

_REDACTED = "[secret]"
_MAX_TOKEN_ANSWER_BYTES = 64 * KB
# For a token whose answer gives no `expires_in`. A 401 ends it sooner.
_DEFAULT_LIFE_SECONDS = 300
# A token is renewed this long before its end, or halfway through a shorter life, so that it outlasts the call.
_MARGIN_SECONDS = 60


@dataclass(frozen=True)
class _Token:
    value: str = field(repr=False)
    renew_at: float  # on the monotonic clock


# By workspace, grant, client id and client secret, so that a changed scope or secret never finds an old token.
_tokens: dict[tuple[str, ...], _Token] = {}


class Credentials:
    def __init__(self, workspace: str, names: Mapping[str, str], oauth: OAuth | None = None) -> None:
        """`names` maps a header or variable to its secret's name. May fetch a token. Raises NotSent."""
        self.values = {place: _secret(workspace, name) for place, name in names.items()}
        # Whether the token was fetched for an earlier call. If so, a 401 may mean only that it has been revoked.
        self.reused = False
        self._key: tuple[str, ...] = ()
        self._token: _Token | None = None
        secrets = list(self.values.values())
        if oauth:
            client_id, client_secret = _secret(workspace, oauth.client_id), _secret(workspace, oauth.client_secret)
            self._key = (workspace, oauth.model_dump_json(), client_id, client_secret)
            self._token = _tokens.get(self._key)
            if self._token and time.monotonic() < self._token.renew_at:
                self.reused = True
            else:
                self._token = _tokens[self._key] = _fetch(oauth, client_id, client_secret)
            self.values[oauth.header] = f"{oauth.scheme} {self._token.value}".strip()
            secrets += [self.values[oauth.header], client_secret]
        spellings = {spelling for value in secrets for spelling in _spellings(value) if spelling}
        # Longest first, or a short match would leave the rest of a long one visible.
        self._pattern = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))

    def headers(self) -> dict[str, str]:
        for header, value in self.values.items():
            if not (value.isascii() and value.isprintable()):
                raise NotSent(f"the secret for {header} holds a character that no header may")
        return self.values

    def strike_out(self) -> None:
        """Forget the token after a 401, so that the next call fetches another."""
        if _tokens.get(self._key) is self._token:
            _tokens.pop(self._key, None)

    def redact(self, value: Json) -> Json:
        if not self._pattern:
            return value
        if isinstance(value, dict):
            return {self.redact(key): self.redact(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.redact(item) for item in value]
        if isinstance(value, str):
            return re.sub(self._pattern, _REDACTED, value)
        return _REDACTED if type(value) is int and re.fullmatch(self._pattern, str(value)) else value


def _secret(workspace: str, name: str) -> str:
    try:
        return setup.secret(workspace, name).strip()
    except Unavailable as error:
        raise NotSent(str(error)) from None


def _fetch(oauth: OAuth, client_id: str, client_secret: str) -> _Token:
    body: dict[str, Json] = oauth.parameters | {"grant_type": "client_credentials"}
    headers = {"Content-Type": encodings.CONTENT_TYPES[oauth.encoding]}
    if oauth.scope:
        body["scope"] = oauth.scope
    if oauth.basic:
        pair = f"{quote_plus(client_id)}:{quote_plus(client_secret)}"  # RFC 6749, section 2.3.1
        headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
    else:
        body |= {"client_id": client_id, "client_secret": client_secret}
    content, asked_at = encodings.encode(body, oauth.encoding), time.monotonic()
    try:
        answer = transport.send(
            "POST", oauth.token_url, headers, content, timeout=oauth.timeout, max_bytes=_MAX_TOKEN_ANSWER_BYTES
        )
    except Unavailable as error:
        raise NotSent(f"no access token: {error}") from None
    # The answer is never quoted, since it may hold a token or repeat the client's secret.
    if not answer.ok:
        throttled = answer.status == HTTPStatus.TOO_MANY_REQUESTS
        pause = pause_of(answer.headers.get("retry-after", "")) if throttled else None
        raise NotSent(f"no access token: the token endpoint answered {answer.status}", pause)
    fields = answer.body if isinstance(answer.body, dict) else {}
    if not (isinstance(token := fields.get("access_token"), str) and re.fullmatch("[!-~]+", token)):
        raise NotSent("no access token: the token endpoint's answer has no usable access_token")
    given = str(fields.get("expires_in"))
    life = float(given) if re.fullmatch(r"[0-9]{1,10}(\.[0-9]+)?", given) else _DEFAULT_LIFE_SECONDS
    return _Token(token, asked_at + max(life - _MARGIN_SECONDS, life / 2))


def _spellings(secret: str) -> set[str]:
    """A server may echo a credential without its scheme, decoded, or encoded again."""
    scheme, _, bare = secret.partition(" ")
    plain = {secret, bare.strip()}
    if scheme.lower() == "basic":
        with suppress(ValueError):
            pair = base64.b64decode(bare).decode()
            user, _, password = pair.partition(":")
            plain |= {pair, password or user}
    in_base64 = {base64.b64encode(text.encode()).decode() for text in plain}
    return {*plain, *in_base64, *map(quote_plus, plain), *(quote(text, safe="") for text in plain)}
