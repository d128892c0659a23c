"""Witnesses' signatures on checkpoints, as c2sp.org/tlog-cosignature defines them for Ed25519.

The witness signs `cosignature/v1`, `time SECONDS` and the checkpoint's text. Its line in the note holds its key id,
the time as eight big-endian bytes, and the signature. Its keys have type 0x04, so they never pass for a log's.
"""

from collections.abc import Iterable

from counterfoil.notes import Signer, Verifier, split_note, to_base64


class WitnessKey(Verifier):
    kind = b"\x04"


def witness_key(signer: Signer) -> WitnessKey:
    return WitnessKey(signer.verifier.name, signer.verifier.public)


def cosign(text: str, *, signer: Signer, seconds: int) -> str:
    """The line to append to the checkpoint's note."""
    key = witness_key(signer)
    return f"— {key.name} {to_base64(key.id + seconds.to_bytes(8) + signer.key.sign(_message(text, seconds)))}\n"


def check_cosignatures(note: str, witnesses: Iterable[WitnessKey]) -> dict[WitnessKey, int]:
    """When each of these witnesses signed, for those that did. Strangers are ignored; a bad known one fails."""
    text, signatures = split_note(note)
    known = {(key.name, key.id): key for key in witnesses}
    signed = {}
    for name, blob in signatures:
        if key := known.get((name, blob[:4])):
            signed[key] = int.from_bytes(blob[4:12])
            key.check(_message(text, signed[key]), blob[12:])
    return signed


def _message(text: str, seconds: int) -> bytes:
    return f"cosignature/v1\ntime {seconds}\n{text}".encode()
