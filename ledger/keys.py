"""Signing keys: files in the home, readable by their owner alone, made on first use."""

import os
import secrets
import tempfile
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from django.conf import settings

from counterfoil.errors import BrokenIntegrity
from counterfoil.notes import Signer, Verifier


def keep_secret(path: Path, make: Callable[[], str]) -> str:
    """The secret in a file, which is made if absent. Of several processes that race, all get the same one."""
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(make())
            draft.flush()
            os.fsync(draft.fileno())
            try:
                os.link(draft.name, path)
            except FileExistsError:
                return path.read_text()
    return path.read_text()


def log_signer() -> Signer:
    """The key that signs checkpoints and receipts. Its name is the log's origin."""
    return _signer(settings.COUNTERFOIL_HOME / "keys" / "log.key")


def log_verifiers() -> list[Verifier]:
    return [log_signer().verifier]


def permit_signer() -> Signer:
    return _signer(settings.COUNTERFOIL_HOME / "keys" / "permit.key")


def permit_verifiers() -> list[Verifier]:
    return [permit_signer().verifier]


@lru_cache
def _signer(path: Path) -> Signer:
    return Signer.parse(keep_secret(path, lambda: _new_key(path)))


def _new_key(path: Path) -> str:
    from ledger.models import Checkpoint  # the settings import this module before the apps are loaded

    if path.stem == "permit":
        return Signer(log_signer().verifier.name).export()
    if Checkpoint.objects.exists():
        raise BrokenIntegrity(f"this ledger was signed by a key that is not in {path.parent}; put the keys back")
    return Signer(settings.COUNTERFOIL_ORIGIN or f"counterfoil.invalid/{secrets.token_hex(8)}").export()
