"""Sign claims about an execution, on the attester's own machine, and print the attestation."""

import json
import sys
from argparse import ArgumentParser
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from counterfoil.attestations import sign_attestation
from counterfoil.canonical import parse
from counterfoil.files import read_within
from counterfoil.limits import MAX_TRUST_FILE_BYTES


def main(argv: list[str]) -> int:
    parser = ArgumentParser(prog="counterfoil attest", description=__doc__)
    parser.add_argument("execution")
    parser.add_argument("claims", help='a JSON object, such as {"status": "installed"}')
    parser.add_argument("--attester", required=True, help="the name under which the key is registered")
    parser.add_argument("--key", required=True, type=Path, help="an Ed25519 private key in PEM")
    given = parser.parse_args(argv)
    try:
        if not isinstance(claims := parse(given.claims), dict):
            raise ValueError("the claims must be a JSON object")
        signed = sign_attestation(claims, execution=given.execution, attester=given.attester, key=_key(given.key))
    except (OSError, ValueError) as error:
        print(f"counterfoil attest: {error}", file=sys.stderr)
        return 1
    print(json.dumps(signed))
    return 0


def _key(path: Path) -> Ed25519PrivateKey:
    pem = read_within(path, max_bytes=MAX_TRUST_FILE_BYTES)
    try:
        key = load_pem_private_key(pem, password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise ValueError(f"{path} is not an unencrypted Ed25519 private key in PEM")
    return key
