"""`Idempotency-Key`: for 24 hours, the same token and key get the first answer again.

An answer can hold a token or personal data, so it is encrypted under the caller's own token, which is never stored.
"""

import hmac
import json
import secrets
from datetime import timedelta

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.utils import timezone

from cases.intake import case_key
from counterfoil.canonical import Json
from counterfoil.limits import MAX_KEY_CHARS
from reviewapp.models import KeyedRequest
from sealing.erasure import Scope, eraser
from sealing.ids import ID
from sealing.jobs import job
from sealing.models import Workspace
from sealing.refusals import Conflict, Malformed, Refused

LIFE = timedelta(hours=24)
# Longer than any request takes: past it, the first one died, and a retry may run.
ABANDONED_AFTER = timedelta(minutes=2)
_NONCE_BYTES = 12


class KeyReused(Refused):
    status = 422


class Erased(Refused):
    status = 410


class Keyed:
    def __init__(self, *, workspace: Workspace, token: str, key: str, path: str, body: bytes) -> None:
        key = key.strip().strip('"')  # the draft standard quotes it; Stripe's clients do not
        if not 0 < len(key) <= MAX_KEY_CHARS:
            raise Malformed(f"Idempotency-Key: give 1 to {MAX_KEY_CHARS} characters.")
        self._workspace, self._token, self._path = workspace, token.encode(), path
        self._key = self._derive(b"key", key.encode()).hex()
        self._fingerprint = self._derive(b"request", path.encode() + b"\0" + body).hex()
        self._cipher = AESGCM(self._derive(b"answer", key.encode()))

    def begin(self) -> tuple[int, Json] | None:
        """The first answer, or None if this request is now the one that runs."""
        now = timezone.now()
        fresh = {"workspace": self._workspace, "fingerprint": self._fingerprint, "started_at": now}
        row, created = KeyedRequest.objects.get_or_create(key=self._key, defaults=fresh)
        if created:
            return None
        if row.fingerprint != self._fingerprint:
            raise KeyReused("idempotency_key_reused", "This key was first sent with another request.")
        if row.answer is not None:
            if not (stored := bytes(row.answer)):
                raise Erased("erased", "The first request with this key was carried out; its answer has been erased.")
            status, body = json.loads(self._cipher.decrypt(stored[:_NONCE_BYTES], stored[_NONCE_BYTES:], None))
            return status, body
        abandoned = KeyedRequest.objects.filter(key=self._key, answer=None, started_at__lt=now - ABANDONED_AFTER)
        if not abandoned.update(started_at=now):
            raise Conflict("request_in_progress", "The first request with this key is still running.")
        return None

    def finish(self, status: int, body: Json) -> None:
        row = KeyedRequest.objects.filter(key=self._key)
        if status >= 500:
            row.delete()
            return
        text, nonce = json.dumps([status, body]), secrets.token_bytes(_NONCE_BYTES)
        about = set(ID.findall(self._path + text))
        if isinstance(body, dict) and body.get("case_id"):
            about.add(case_key(self._workspace, body["case_id"]))
        row.update(answer=nonce + self._cipher.encrypt(nonce, text.encode(), None), about=" ".join(sorted(about)))

    def _derive(self, purpose: bytes, value: bytes) -> bytes:
        return hmac.digest(self._token, purpose + b"\0" + value, "sha256")


@job("requests.forget", every=timedelta(hours=1))
def _forget(_: str) -> None:
    KeyedRequest.objects.filter(started_at__lt=timezone.now() - LIFE).delete()


@eraser
def _erase_answers(scope: Scope) -> None:
    """The key is kept, so that a retry cannot bring the data back."""
    rows = KeyedRequest.objects.filter(workspace=scope.workspace).exclude(about="").values_list("key", "about")
    keys = [key for key, about in rows.iterator() if not scope.names.isdisjoint(about.split())]
    KeyedRequest.objects.filter(key__in=keys).update(answer=b"", about="")
