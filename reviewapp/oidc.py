"""Talking to the OpenID Connect provider: the code flow with PKCE and a nonce, through Authlib."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.django_client import OAuth
from django.conf import settings
from django.http import HttpRequest
from joserfc.errors import JoseError

from counterfoil.limits import OIDC_TIMEOUT_SECONDS
from sealing import outside
from sealing.refusals import Forbidden, Unavailable
from sealing.workspaces.sign_ins import Word

CALLBACK_PATH = "/admin/login/provider/callback/"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_NAME_CLAIMS = ("preferred_username", "email", "name")
_HINTS = {
    "invalid_client": "it does not accept this client's id and secret",
    "invalid_grant": "the code that it gave was already used, or had run out",
    "invalid_scope": "it does not offer every scope of COUNTERFOIL_OIDC_SCOPES",
}


class BadAnswer(Unavailable):
    """The provider answered, but not with anything that can be trusted."""


class Denied(Forbidden):
    def __init__(self) -> None:
        super().__init__("wrong_role", "You cancelled, or the provider does not let your account use Counterfoil.")


class TooManyGroups(Forbidden):
    def __init__(self) -> None:
        super().__init__("wrong_role", "You are in so many groups that the provider left them all out.")


def begin(request: HttpRequest, *, onward: str, afresh: bool) -> str:
    """The address to send the browser to. `afresh` has the provider ask who they are, even if it knows."""
    callback = request.build_absolute_uri(CALLBACK_PATH)
    with _provider() as client:
        started = client.create_authorization_url(callback, **({"prompt": "login"} if afresh else {}))
        client.save_authorize_data(request, redirect_uri=callback, onward=onward, **started)
    return str(started["url"])


def onward_of(request: HttpRequest) -> str | None:
    """What `begin` was given. None unless this browser began the sign-in that this callback ends, and it is open."""
    begun = _client().framework.get_state_data(request.session, request.GET.get("state"))
    return begun["onward"] if begun else None


def finish(request: HttpRequest) -> Word:
    try:
        if request.GET.get("error") in ("access_denied", "consent_required", "login_required"):
            raise Denied
        with _provider() as client:
            claims = _claims(client, request)
    finally:
        _client().framework.clear_state_data(request.session, request.GET.get("state"))
    names = [claims[name] for name in _NAME_CLAIMS if claims.get(name) and isinstance(claims[name], str)]
    return Word(claims["sub"], _groups(claims), names)


def probe() -> None:
    """Fetch what a sign-in would. Only a real one can try the client's secret."""
    with _provider() as client:
        if not client.fetch_jwk_set()["keys"]:
            raise BadAnswer("it publishes no keys")


def _claims(client: Any, request: HttpRequest) -> dict[str, Any]:
    audience = {"aud": {"essential": True, "value": settings.COUNTERFOIL_OIDC_CLIENT_ID}}
    token = client.authorize_access_token(request, claims_options=audience)
    # Without an ID token Authlib checks nothing, and `userinfo` would be whatever the answer had under that name.
    if "id_token" not in token:
        raise BadAnswer("it sent no ID token")
    claims, wanted = dict(token["userinfo"]), settings.COUNTERFOIL_OIDC_GROUPS_CLAIM
    if wanted not in claims and (wanted in claims.get("_claim_names", ()) or claims.get("hasgroups")):
        raise TooManyGroups
    lacking = wanted not in claims or claims.keys().isdisjoint(_NAME_CLAIMS)
    if lacking and client.load_server_metadata().get("userinfo_endpoint"):
        return dict(client.userinfo(token=token)) | claims
    return claims


def _groups(claims: Mapping[str, Any]) -> list[str]:
    name = settings.COUNTERFOIL_OIDC_GROUPS_CLAIM
    groups = claims.get(name)
    if groups is None or (name == "email" and claims.get("email_verified") is not True):
        return []
    groups = [groups] if isinstance(groups, str) else groups
    if not (isinstance(groups, list) and all(isinstance(group, str) for group in groups)):
        raise BadAnswer(f"its claim {name} is not a list of names")
    return [group for group in groups if group.isprintable()]  # PostgreSQL cannot store a NUL


@contextmanager
def _provider() -> Iterator[Any]:
    """A client whose every failure is `Unavailable`. Nothing is cached, so new keys count at once."""
    try:
        client = _client()
        outside.return_connection()
        metadata = client.load_server_metadata()
        _check_endpoints(metadata)
        methods = metadata.get("token_endpoint_auth_methods_supported") or ()
        if "client_secret_post" in methods and "client_secret_basic" not in methods:
            client.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
        yield client
    except requests.HTTPError as error:
        status = error.response.status_code if error.response is not None else 500
        raise (Unavailable if status >= 500 else BadAnswer)(f"it answered with status {status}") from None
    except requests.exceptions.SSLError:
        raise BadAnswer("its certificate is not trusted") from None
    except (requests.ConnectionError, requests.Timeout):
        raise Unavailable("it did not answer") from None
    except (AuthlibBaseError, JoseError) as error:
        raise BadAnswer(_HINTS.get(str(error.error)) or str(error.description or error.error)[:300]) from None
    except (requests.RequestException, ValueError, LookupError, TypeError, AttributeError):
        raise BadAnswer("its answer is not what OpenID Connect describes") from None


def _client() -> Any:
    issuer = settings.COUNTERFOIL_OIDC_ISSUER
    return OAuth().register(
        "provider",
        client_id=settings.COUNTERFOIL_OIDC_CLIENT_ID,
        client_secret=settings.COUNTERFOIL_OIDC_CLIENT_SECRET,
        issuer=issuer,
        server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": " ".join(dict.fromkeys(["openid", *settings.COUNTERFOIL_OIDC_SCOPES.split()])),
            "code_challenge_method": "S256",
            "default_timeout": OIDC_TIMEOUT_SECONDS,
        },
    )


def _check_endpoints(metadata: Mapping[str, Any]) -> None:
    local = urlsplit(settings.COUNTERFOIL_OIDC_ISSUER).hostname in _LOOPBACK
    optional = ["userinfo_endpoint"] if metadata.get("userinfo_endpoint") else []
    for name in ("authorization_endpoint", "token_endpoint", "jwks_uri", *optional):
        address = urlsplit(metadata[name])
        if address.scheme != "https" and not (local and address.scheme == "http" and address.hostname in _LOOPBACK):
            raise BadAnswer(f"its {name} is not an https address")
