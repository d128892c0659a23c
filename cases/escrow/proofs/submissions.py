"""Receiving a proof. An incomplete or falsely signed one is refused, and can be sent again."""

import base64
from typing import Annotated

from pydantic import AfterValidator, StringConstraints

from cases.escrow.proofs import attesters
from cases.escrow.terms import Name, ProofRules, Strict
from cases.models import Attester, Execution
from counterfoil.attestations import InvalidAttestation, check_attestation
from counterfoil.canonical import Json, encode
from counterfoil.limits import MAX_PROOF_FILE_BYTES, MAX_REQUEST_BYTES, MAX_TEXT_CHARS, MAX_URL_CHARS
from ledger import payloads
from sealing.refusals import Malformed

Text = Annotated[str, StringConstraints(max_length=MAX_TEXT_CHARS)]


def _base64(content: str) -> str:
    content = "".join(content.split())  # the `base64` command wraps its lines
    try:
        base64.b64decode(content, validate=True)
    except ValueError:
        raise ValueError("not base64") from None
    return content


class Upload(Strict):
    name: Name
    content: Annotated[str, AfterValidator(_base64)]

    def data(self) -> bytes:
        return base64.b64decode(self.content)


class Attestation(Strict):
    attester: Name
    payload: Text
    signature: Name


class Proof(Strict):
    """`text` and `data` are the payee's own word. Models and people read them; no validator does."""

    text: Text = ""
    data: dict[str, Json] = {}
    url: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_URL_CHARS)] | None = None
    file: Upload | None = None
    attestation: Attestation | None = None


class Received(Proof):
    key: str = ""  # the id of the attester's key, as it was registered then


def receive(proof: Proof, rules: ProofRules, execution: Execution) -> Received:
    for part, rule in rules:
        if (rule is None) != (getattr(proof, part) is None):
            raise Malformed(f"{part}: the agreement {'asks for' if rule else 'does not accept'} one.", "wrong_proof")
    if proof.file and len(proof.file.data()) > MAX_PROOF_FILE_BYTES:
        raise Malformed(f"file: it may have {MAX_PROOF_FILE_BYTES:,} bytes. Send a smaller one.", "too_large")
    if len(encode(proof.data)) > MAX_REQUEST_BYTES:  # the request's larger limit is for the file alone
        raise Malformed(f"data: it may have {MAX_REQUEST_BYTES:,} bytes.", "too_large")
    if not rules.parts() and not proof.text.strip():
        raise Malformed("text: the agreement asks for it.", "wrong_proof")
    if proof.attestation is None or rules.attestation is None:
        return Received(**dict(proof))
    name = proof.attestation.attester
    if name not in rules.attestation.attesters or not (attester := attesters.named(execution.workspace, name)):
        detail = "attestation.attester: not one of the agreement's, or their key is revoked."
        raise Malformed(detail, "unknown_attester")
    try:
        claims_of(proof.attestation, attester, execution.id)
    except InvalidAttestation as error:
        raise Malformed(f"attestation: {error}.", "invalid_attestation") from None
    return Received(**dict(proof), key=attester.id)


def claims_of(signed: Attestation, attester: Attester, execution_id: str) -> dict[str, Json]:
    key = attesters.key_of(attester)
    return check_attestation(payload=signed.payload, signature=signed.signature, execution=execution_id, key=key)


def proof_of(execution: Execution) -> Received | None:
    stored = payloads.read(execution.proof)
    return None if stored is None else Received.model_validate(stored)
