"""Hashes an edited copy of a sealed record, to show that the seal changes. Nothing here writes."""

import re

from counterfoil.events import digest_payload
from ledger.models import Payload
from reviewapp.admin.characters import escape_of


def copy_of(sealed: Payload) -> str:
    """The sealed bytes for a text box, which cannot mark invisible characters: they are spelt as escapes."""
    return sealed.body.translate({ord(character): escape for escape, character in _escapes(sealed).items()})


def seal_of(copy: str, sealed: Payload) -> str:
    escapes = _escapes(sealed)
    # Match a doubled backslash first, so that text which only looks like an escape stays text.
    body = re.sub(r"\\\\|\\u[0-9a-f]{4}|\\U[0-9a-f]{8}", lambda found: escapes.get(found[0], found[0]), copy)
    return digest_payload(salt=sealed.salt, body=body)


def _escapes(sealed: Payload) -> dict[str, str]:
    return {escape: character for character in set(sealed.body) if (escape := escape_of(character))}
