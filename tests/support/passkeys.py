"""A passkey in software, which answers as a browser and its authenticator would."""

import json
import secrets
from hashlib import sha256

from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256
from webauthn.helpers import encode_cbor

from counterfoil.passkeys import to_base64url
from sealing.workspaces import assertions, passkeys, roles

PRESENT, VERIFIED, HAS_CREDENTIAL = 0x01, 0x04, 0x40


class Device:
    """`counts` is false for a synced passkey, which always says that it has made 0 signatures."""

    def __init__(self, algorithm="ES256", *, counts=False):
        self.id, self.counts, self.count = secrets.token_bytes(32), counts, 0
        if algorithm == "ES256":
            key = ec.generate_private_key(ec.SECP256R1())
            point = key.public_key().public_numbers()
            self.cose = {1: 2, 3: -7, -1: 1, -2: point.x.to_bytes(32, "big"), -3: point.y.to_bytes(32, "big")}
            self.sign = lambda message: key.sign(message, ec.ECDSA(SHA256()))
        elif algorithm == "RS256":
            key = rsa.generate_private_key(65537, 2048)
            self.cose = {1: 3, 3: -257, -1: key.public_key().public_numbers().n.to_bytes(256, "big"), -2: b"\1\0\1"}
            self.sign = lambda message: key.sign(message, padding.PKCS1v15(), SHA256())
        else:
            key = ed25519.Ed25519PrivateKey.generate()
            self.cose, self.sign = {1: 1, 3: -8, -1: 6, -2: key.public_key().public_bytes_raw()}, key.sign

    def create(self, options, *, origin=None, flags=PRESENT | VERIFIED):
        credential = bytes(16) + len(self.id).to_bytes(2, "big") + self.id + encode_cbor(self.cose)
        data = self._authenticator_data(options["rp"]["id"], flags | HAS_CREDENTIAL) + credential
        return self._credential(
            clientDataJSON=_client_data("webauthn.create", options, origin),
            attestationObject=encode_cbor({"fmt": "none", "attStmt": {}, "authData": data}),
        )

    def answer(self, request, *, origin=None, flags=PRESENT | VERIFIED, kind="webauthn.get"):
        """Sign what `assertions.request` asked for."""
        self.count += self.counts
        client = _client_data(kind, request["options"], origin)
        data = self._authenticator_data(request["options"]["rpId"], flags)
        signature = self.sign(data + sha256(client).digest())
        credential = self._credential(clientDataJSON=client, authenticatorData=data, signature=signature)
        return {"statement": request["statement"], "credential": credential}

    def enrol(self, name, *, endorsed_by=None):
        user, challenge = roles.principal(name), secrets.token_bytes(32)
        made = passkeys.read_credential(self.create(passkeys.creation_options(user, challenge)), challenge)
        request = assertions.request(passkeys.endorsement_claims(user, made), user_id=user.pk)
        endorsement = endorsed_by and endorsed_by.answer(request)
        self.key = passkeys.enrol(user=user, credential=made, label="Laptop", endorsement=endorsement)
        return self

    def _authenticator_data(self, rp_id, flags):
        return sha256(rp_id.encode()).digest() + bytes([flags]) + self.count.to_bytes(4, "big")

    def _credential(self, **response):
        id, response = to_base64url(self.id), {name: to_base64url(value) for name, value in response.items()}
        return {"id": id, "rawId": id, "type": "public-key", "response": response}


def _client_data(kind, options, origin):
    origin = origin or assertions.origins()[0]
    return json.dumps(
        {"type": kind, "challenge": options["challenge"], "origin": origin, "crossOrigin": False}
    ).encode()


def add_virtual_authenticator(page):
    """Chromium's own. Returns a function that sends it a command of the DevTools protocol."""
    session = page.context.new_cdp_session(page)
    session.send("WebAuthn.enable")
    abilities = ("hasResidentKey", "hasUserVerification", "isUserVerified", "automaticPresenceSimulation")
    options = {"protocol": "ctap2", "transport": "internal", **dict.fromkeys(abilities, True)}
    device = session.send("WebAuthn.addVirtualAuthenticator", {"options": options})
    return lambda command, **values: session.send(f"WebAuthn.{command}", device | values)
