"""Hashes an edited copy of a sealed record, to show that the seal changes. Nothing here writes."""

import re
from typing import Any

from counterfoil.events import digest_payload
from counterfoil.limits import KB
from ledger.models import Payload
from reviewapp.admin import folding, more
from reviewapp.admin.characters import escape_of, visible
from sealing.models import Action, Resolution

# As HTML, which the page has twice. An ordinary record is under half of this.
MAX_SHOWN_BYTES = 24 * KB


def links_to(sealed: Payload, row: Action | Resolution) -> dict[str, Any] | None:
    """Links to the record and to its copy, if it is too large to be on the page."""
    page, body = more.current.get(), sealed.body
    if page is None or len(visible(body[: MAX_SHOWN_BYTES + 1]).encode()) <= MAX_SHOWN_BYTES:
        return None
    whole = folding.text_part(body, "The sealed record", "bytes")
    context = {"row": row, "sealed": sealed}
    copy = more.Part("Try to tamper", "desk/review/tamper.html", lambda: [sealed], context)
    return {
        "record": page.link(row.seal, whole, f"Read all {len(body):,} characters of the record"),
        "copy": page.link(row.seal, copy, "Try to tamper with a copy"),
    }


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
