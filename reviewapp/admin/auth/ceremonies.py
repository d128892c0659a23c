"""Passing a request for a passkey to `passkeys.js`, and reading its answer."""

import json
from collections.abc import Mapping
from typing import Any

from counterfoil.canonical import Json, parse
from counterfoil.errors import InvalidJson
from sealing.refusals import Malformed
from sealing.workspaces import assertions

FIELD = "passkey"


def asking(request: dict[str, Json]) -> dict[str, str]:
    """The `ceremony` of `desk/passkeys/ask.html`."""
    return {"request": json.dumps(request), "site": assertions.origins()[0]}


def answer_in(posted: Mapping[str, Any]) -> Json:
    try:
        return parse(posted[FIELD].encode()) if posted.get(FIELD) else None
    except InvalidJson:
        raise Malformed("The passkey's answer could not be read. Try again.", "bad_passkey") from None
