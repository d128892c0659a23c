"""What a person's passkey signs, and its check, with no I/O.

A passkey signs a statement, which is a JSON object. The WebAuthn challenge is the SHA-256 of its canonical form.

    {"format": "counterfoil.passkey/1", "issued_at": TIME, "nonce": HEX, "purpose": ..., and by purpose:
     review: "person": "user:N", "workspace": SLUG, "verdict": "approve", "seal": DIGEST, "actions": {ID: DIGEST}
     enrol:  "person": "user:N", "public_key": BASE64URL
     login:  nothing more}

An event keeps a signature in `data.signed`, with the assertion's three values byte for byte, in base64url:

    {"passkey": ID, "statement": {...}, "authenticator_data": ..., "client_data": ..., "signature": ...}

Each person has a stream, `user:N`, whose events enrol and remove their passkeys.
"""

import json
from base64 import urlsafe_b64decode, urlsafe_b64encode
from dataclasses import dataclass, replace
from hashlib import sha256
from urllib.parse import urlsplit

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import load_der_public_key

from counterfoil.canonical import Json, encode
from counterfoil.errors import BrokenIntegrity

FORMAT = "counterfoil.passkey/1"
NEEDS_PASSKEY = "needs_passkey"  # the reason that an action holds for, if its approvals must be signed
ENROLLED, REMOVED = "passkey.enrolled", "passkey.removed"
_MEMBERS = {"passkey", "statement", "authenticator_data", "client_data", "signature"}
_PRESENT_AND_VERIFIED = 0x01 | 0x04  # the person touched the device, and unlocked it


@dataclass(frozen=True)
class Enrolment:
    public_key: str  # a SubjectPublicKeyInfo
    rp_id: str
    enrolled_at: str
    endorsed_by: str = ""  # the fingerprint of the earlier passkey that signed for this one
    removed_at: str = ""

    @property
    def fingerprint(self) -> str:
        return fingerprint_of(self.public_key)


def fingerprint_of(public_key: str) -> str:
    return sha256(from_base64url(public_key)).hexdigest()[:32]


def challenge_of(statement: Json) -> bytes:
    return sha256(encode(statement)).digest()


def check_signed(signed: Json, claims: dict[str, Json], *, public_key: str, rp_id: str) -> str:
    """Raise BrokenIntegrity unless this key signed a statement with these claims. Returns the web page's origin."""
    try:
        if signed.keys() != _MEMBERS:
            raise BrokenIntegrity("this is not a passkey's signature")
        statement = signed["statement"]
        authenticator, client = from_base64url(signed["authenticator_data"]), from_base64url(signed["client_data"])
        _verify(public_key, from_base64url(signed["signature"]), authenticator + sha256(client).digest())
        seen = json.loads(client)
        if (seen["type"], seen["challenge"]) != ("webauthn.get", to_base64url(challenge_of(statement))):
            raise BrokenIntegrity("the passkey signed another statement")
        if any(statement[name] != value for name, value in {"format": FORMAT, **claims}.items()):
            raise BrokenIntegrity("the passkey signed for something else")
        is_our_site = f".{urlsplit(seen['origin']).hostname}".endswith(f".{rp_id}") and not seen.get("crossOrigin")
        if authenticator[:32] != sha256(rp_id.encode()).digest() or not is_our_site:
            raise BrokenIntegrity("the passkey signed on another site")
        if authenticator[32] & _PRESENT_AND_VERIFIED != _PRESENT_AND_VERIFIED:
            raise BrokenIntegrity("the device did not check who was holding it")
    except (InvalidSignature, UnsupportedAlgorithm, LookupError, TypeError, ValueError, AttributeError):
        raise BrokenIntegrity("the passkey's signature does not hold") from None
    return seen["origin"]


def enrolments(events: list[Json]) -> dict[str, Enrolment]:
    """By id, the passkeys in one person's stream. This checks each endorsement of one passkey by another."""
    keys: dict[str, Enrolment] = {}
    for event in events:
        id, data = event["subject"], event["data"]
        if event["kind"] == ENROLLED:
            public_key, endorser = data["columns"]["public_key"], None
            if signed := data.get("signed"):
                claims = {"purpose": "enrol", "person": event["stream"], "public_key": public_key}
                endorser = _signer(signed, claims, keys)
            if id in keys:
                raise BrokenIntegrity(f"{id} was enrolled twice")
            keys[id] = Enrolment(
                public_key, data["columns"]["rp_id"], event["at"], endorser.fingerprint if endorser else ""
            )
        elif event["kind"] == REMOVED:
            keys[id] = replace(keys[id], removed_at=event["at"])
    return keys


def check_approval(approval: Json, keys: dict[str, Enrolment]) -> Enrolment:
    """Which of its giver's keys signed an `approval` event."""
    signed, claims = approval["data"]["signed"], {"purpose": "review", "verdict": "approve"}
    key = _signer(signed, claims | {"person": approval["actor"]}, keys)
    if signed["statement"]["actions"].get(approval["subject"]) != approval["data"]["seal"]:
        raise BrokenIntegrity(f"the passkey signed another seal than that of {approval['subject']}")
    return key


def check_approvals(events: list[Json], keys: dict[str, dict[str, Enrolment]]) -> dict[str, Enrolment]:
    """Check the approvals in a run's stream against each person's keys. Returns the signers, by the event's hash."""
    must_be_signed = {event["subject"] for event in events if NEEDS_PASSKEY in event["data"].get("reasons", ())}
    approvals = [event for event in events if event["kind"] == "approval"]
    signers = {}
    for approval in approvals:
        if signed := approval["data"].get("signed"):
            signers[approval["hash"]] = check_approval(approval, keys.get(approval["actor"], {}))
            given = {other["subject"] for other in approvals if other["data"].get("signed") == signed}
            if given != signed["statement"]["actions"].keys():
                raise BrokenIntegrity("a passkey signed several steps together, and only some were approved")
        elif approval["subject"] in must_be_signed:
            raise BrokenIntegrity(f"{approval['subject']} needed a passkey, and was approved without one")
    permitted = {event["subject"] for event in events if event["kind"] == "action.permitted"}
    if unapproved := (must_be_signed & permitted) - {approval["subject"] for approval in approvals}:
        raise BrokenIntegrity(f"{min(unapproved)} needed a passkey, and was permitted without one")
    return signers


def to_base64url(data: bytes) -> str:
    return urlsafe_b64encode(data).decode().rstrip("=")


def from_base64url(text: str) -> bytes:
    if to_base64url(data := urlsafe_b64decode(text + "==")) != text:
        raise ValueError("not base64url")
    return data


def _signer(signed: Json, claims: dict[str, Json], keys: dict[str, Enrolment]) -> Enrolment:
    if (key := keys.get(signed["passkey"])) is None:
        raise BrokenIntegrity(f"{claims['person']} never enrolled the passkey that signed in their name")
    check_signed(signed, claims, public_key=key.public_key, rp_id=key.rp_id)
    return key


def _verify(public_key: str, signature: bytes, message: bytes) -> None:
    match key := load_der_public_key(from_base64url(public_key)):
        case ed25519.Ed25519PublicKey():
            key.verify(signature, message)
        case ec.EllipticCurvePublicKey():
            key.verify(signature, message, ec.ECDSA(SHA256()))
        case rsa.RSAPublicKey():
            key.verify(signature, message, padding.PKCS1v15(), SHA256())
        case _:
            raise InvalidSignature
