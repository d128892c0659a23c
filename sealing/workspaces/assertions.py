"""Asking a passkey to sign a statement, and accepting its answer. `counterfoil.passkeys` has the formats.

An answer is `{"statement": ..., "credential": ...}`: the statement as it was issued, and the browser's assertion.
No statement is stored, and none can be used twice. A seal takes one approval from each person, a key is enrolled
once, and a login must be newer than the key's last.
"""

import secrets
from datetime import datetime, timedelta
from ipaddress import ip_address
from urllib.parse import urlsplit

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from counterfoil.canonical import Json
from counterfoil.errors import BrokenIntegrity
from counterfoil.passkeys import FORMAT, challenge_of, check_signed, from_base64url, to_base64url
from ledger.streams import timestamp
from sealing.addresses import desk_url
from sealing.models import Passkey
from sealing.refusals import Forbidden
from sealing.times import CLOCK_SLACK

# A statement is issued with its page, which a reviewer may take this long to read.
LIFE = timedelta(hours=1)
LOGIN: dict[str, Json] = {"purpose": "login"}


class _Response(BaseModel):
    """Bounded, since these values go into an event."""

    authenticator_data: str = Field(alias="authenticatorData", max_length=1024)
    client_data: str = Field(alias="clientDataJSON", max_length=1024)
    signature: str = Field(max_length=1024)


class _Credential(BaseModel):
    id: str = Field(pattern=r"^[A-Za-z0-9_-]{1,1364}$")
    response: _Response


class _Statement(BaseModel):
    issued_at: AwareDatetime
    nonce: str = Field(pattern=r"^[0-9a-f]{32}$")


class _Answer(BaseModel):
    statement: _Statement
    credential: _Credential


def rp_id() -> str:
    """The domain that passkeys are tied to."""
    return settings.COUNTERFOIL_PASSKEY_DOMAIN or urlsplit(desk_url()).hostname or ""


def origins() -> list[str]:
    """Where a page that asks for a passkey may be served from, as a browser spells it."""
    urls = map(urlsplit, (desk_url(), *settings.COUNTERFOIL_PASSKEY_ORIGINS))
    usual_port = {"http": ":80", "https": ":443"}
    return [f"{url.scheme}://{url.netloc.lower().removesuffix(usual_port[url.scheme])}" for url in urls]


def obstacle() -> str:
    """Why no browser will make a passkey at this installation's address, if that is so."""
    url = urlsplit(desk_url())
    try:
        ip_address(url.hostname or "")
    except ValueError:
        if url.scheme != "https" and not f".{url.hostname}".endswith(".localhost"):
            return "Browsers allow passkeys only over https, or on localhost."
        return "" if f".{url.hostname}".endswith(f".{rp_id()}") else f"The desk's address is not under {rp_id()}."
    return "Browsers allow no passkey on an IP address, so the desk's address needs a name."


def live_keys(user_id: int | None) -> QuerySet[Passkey]:
    return Passkey.objects.filter(user=user_id or 0, removed_at=None, rp_id=rp_id()).order_by("id")


def request(claims: dict[str, Json], *, user_id: int | None = None) -> dict[str, Json]:
    """A new statement, and the options for `PublicKeyCredential.parseRequestOptionsFromJSON` that get it signed."""
    statement = {"format": FORMAT, "issued_at": timestamp(timezone.now()), "nonce": secrets.token_hex(16), **claims}
    options = {
        "challenge": to_base64url(challenge_of(statement)),
        "rpId": rp_id(),
        "allowCredentials": [{"type": "public-key", "id": key.credential_id} for key in live_keys(user_id)],
        "userVerification": "required",
    }
    return {"statement": statement, "options": options}


def accept(answer: Json, claims: dict[str, Json], *, user_id: int | None) -> Json:
    """The signature as an event keeps it, if one of this person's keys has just signed these claims."""
    return _accept(answer, claims, live_keys(user_id))[1]


def authenticate(answer: Json) -> Passkey:
    """The key that has just signed a login."""
    with transaction.atomic():
        key, _, issued_at = _accept(answer, LOGIN, Passkey.objects.filter(removed_at=None, rp_id=rp_id()))
        unspent = Passkey.objects.filter(Q(used_at=None) | Q(used_at__lt=issued_at), id=key.id)
        if not unspent.update(used_at=max(issued_at, timezone.now())):
            raise _refusal("The page was out of date. Try again.")
    return key


def _accept(answer: Json, claims: dict[str, Json], keys: QuerySet[Passkey]) -> tuple[Passkey, Json, datetime]:
    """The caller's transaction keeps the key's row locked, so a removal comes wholly before it or after."""
    try:
        read = _Answer.model_validate(answer)
    except ValidationError:
        raise _refusal("Its answer could not be read.") from None
    if (key := keys.select_for_update().filter(credential_id=read.credential.id).first()) is None:
        raise _refusal("It is not one of yours here, or it has been removed.")
    statement, issued_at = answer["statement"], read.statement.issued_at
    if statement.keys() != {"format", "issued_at", "nonce", *claims}:
        raise _refusal("It signed for something else.")
    if not -CLOCK_SLACK <= timezone.now() - issued_at <= LIFE:
        raise _refusal("The page was out of date. Try again.")
    signed = {"passkey": key.id, "statement": statement, **read.credential.response.model_dump()}
    try:
        # The very check that `verify` makes, so that nothing is accepted now and found wanting later.
        origin = check_signed(signed, claims, public_key=key.public_key, rp_id=key.rp_id)
    except BrokenIntegrity as error:
        raise _refusal(f"{str(error).capitalize()}.") from None
    if origin not in origins():
        raise _refusal(f"Open the desk at {origins()[0]}.")
    _count(key, int.from_bytes(from_base64url(signed["authenticator_data"])[33:37], "big"))
    return key, signed, issued_at


def _count(key: Passkey, count: int) -> None:
    """A device counts its signatures, unless its key is synced, when it always says 0."""
    if key.sign_count and count <= key.sign_count:
        raise _refusal("Its count of signatures went back, so it may have been copied. Remove it, and add another.")
    Passkey.objects.filter(id=key.id).update(sign_count=count)


def _refusal(why: str) -> Forbidden:
    return Forbidden("bad_passkey", f"The passkey was not accepted. {why}")
