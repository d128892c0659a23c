"""`Idempotency-Key`: for 24 hours, the same token and key get the first answer again.

An answer can hold a token or personal data, so it is encrypted under the caller's own token, which is never stored.
"""

import hmac
import json
import secrets
from datetime import timedelta
from typing import NamedTuple

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.contrib.sessions.backends.db import SessionStore
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from agents.models import Observation
from cases.intake.documents import case_key
from cases.models import Case
from counterfoil.canonical import Json
from counterfoil.limits import MAX_KEY_CHARS
from ledger import streams
from ledger.locks import lock
from ledger.models import Event
from reviewapp.models import KeyedRequest
from sealing.audit.erasure import Scope
from sealing.ids import ID
from sealing.jobs.queue import job
from sealing.models import Workspace
from sealing.refusals import Conflict, Malformed, Refused, TooMany

LIFE = timedelta(hours=24)
# Longer than any request takes. After this, the first request is presumed dead and a retry may run.
ABANDONED_AFTER = timedelta(minutes=2)
_NONCE_BYTES = 12


class KeyReused(Refused):
    status = 422


class Erased(Refused):
    status = 410


class Answer(NamedTuple):
    status: int
    body: Json


class Keyed:
    def __init__(self, *, workspace: Workspace, token: str, key: str, path: str, body: bytes) -> None:
        key = key.strip().strip('"')  # the draft standard quotes it; Stripe's clients do not
        if not 0 < len(key) <= MAX_KEY_CHARS:
            raise Malformed(f"Idempotency-Key: give 1 to {MAX_KEY_CHARS} characters.")
        self._workspace, self._token, self._path = workspace, token.encode(), path
        self._key = self._derive(b"key", key.encode()).hex()
        self._fingerprint = self._derive(b"request", path.encode() + b"\0" + body).hex()
        self._cipher = AESGCM(self._derive(b"answer", key.encode()))

    def begin(self) -> Answer | None:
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
                raise Erased("erased", "The first request with this key was answered; that answer has been erased.")
            return Answer(*json.loads(self._cipher.decrypt(stored[:_NONCE_BYTES], stored[_NONCE_BYTES:], None)))
        unanswered = KeyedRequest.objects.filter(key=self._key, answer=None)
        # A start time in the future counts too: the clock was wrong when that request began.
        abandoned = unanswered.exclude(started_at__range=(now - ABANDONED_AFTER, now + ABANDONED_AFTER))
        if not abandoned.update(started_at=now):
            raise Conflict("request_in_progress", "The first request with this key is still running.")
        return None

    def finish(self, status: int, body: Json) -> None:
        row = KeyedRequest.objects.filter(key=self._key)
        if status >= 500 or status == TooMany.status:
            row.delete()
            return
        text, nonce = json.dumps([status, body]), secrets.token_bytes(_NONCE_BYTES)
        about = set(ID.findall(self._path + text))
        if isinstance(body, dict) and body.get("case_id"):
            about.add(case_key(self._workspace, body["case_id"]))
        with transaction.atomic():
            lock(_lock_name(self._workspace), shared=True)  # an erasure runs wholly before or after this
            if _mentions_erased(about):
                row.update(answer=b"")
            else:
                answer = nonce + self._cipher.encrypt(nonce, text.encode(), None)
                row.update(answer=answer, about=" ".join(sorted(about)))

    def _derive(self, purpose: bytes, value: bytes) -> bytes:
        return hmac.digest(self._token, purpose + b"\0" + value, "sha256")


@job("requests.forget", every=timedelta(hours=1))
def forget_old_requests(_: str) -> None:
    now = timezone.now()
    KeyedRequest.objects.filter(started_at__lt=now - LIFE).delete()
    # These were stored while the clock was ahead. Their 24 hours begin now.
    KeyedRequest.objects.filter(started_at__gt=now + ABANDONED_AFTER).update(started_at=now)
    SessionStore.clear_expired()  # one may hold a form that could not be sent


def erase_answers(scope: Scope) -> None:
    """Keeps each key, so that a retry cannot bring the data back."""
    lock(_lock_name(scope.workspace))
    rows = KeyedRequest.objects.filter(workspace=scope.workspace).exclude(about="").values_list("key", "about")
    keys = [key for key, about in rows.iterator() if not scope.names.isdisjoint(about.split())]
    KeyedRequest.objects.filter(key__in=keys).update(answer=b"", about="")


def _lock_name(workspace: Workspace) -> str:
    return f"answers {workspace.id}"


def _mentions_erased(about: set[str]) -> bool:
    """Whether any of these ids names an erased run, case or observation, or something inside an erased run."""
    runs = Event.objects.filter(subject__in=about, stream__startswith="run_").values("stream")
    return (
        Event.objects.filter(subject__in=runs, kind=streams.ERASED).exists()
        or Case.objects.filter(Q(key__in=about) | Q(id__in=about), case_id="").exists()
        or Observation.objects.filter(id__in=about, erased=True).exists()
    )
