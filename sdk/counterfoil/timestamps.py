"""RFC 3161 timestamps over a checkpoint's text. One shows when a tree existed, not that it is the only one."""

from collections.abc import Sequence
from datetime import datetime

from cryptography import x509
from rfc3161_client import (
    HashAlgorithm,
    TimeStampRequest,
    TimestampRequestBuilder,
    VerificationError,
    VerifierBuilder,
    decode_timestamp_response,
)

from counterfoil.errors import BrokenIntegrity


def request_timestamp(text: str) -> TimeStampRequest:
    return TimestampRequestBuilder(text.encode(), HashAlgorithm.SHA256).build()


def check_timestamp(
    response: bytes, *, text: str, roots: Sequence[x509.Certificate], nonce: int | None = None
) -> datetime:
    """The time that an authority under one of these roots gave to this text."""
    try:
        decoded = decode_timestamp_response(response)
        VerifierBuilder(roots=list(roots), nonce=nonce).build().verify_message(decoded, text.encode())
    except (VerificationError, ValueError) as error:
        raise BrokenIntegrity(f"the timestamp does not hold ({error})") from None
    return decoded.tst_info.gen_time
