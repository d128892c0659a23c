"""Variables that are given as files, as Compose, Kubernetes and systemd give secrets."""

import os
import re
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured


def read_variables(folder: str) -> dict[str, str]:
    """Each file that is named like a variable. One that is unusable is an error, or a default would take its place."""
    if not folder:
        return {}
    try:
        return {path.name: _value(path) for path in Path(folder).iterdir() if re.fullmatch(r"[A-Z0-9_]+", path.name)}
    except OSError as error:
        raise ImproperlyConfigured(f"COUNTERFOIL_SECRETS: cannot read {error.filename}: {error.strerror}.") from None


def for_the_environment(variables: dict[str, str]) -> dict[str, str]:
    """Those that are read from the environment alone, as libraries read a model's key.

    The rest stay out of it, because a child process would inherit them.
    """
    read_here = r"DATABASE_URL|REDIS_URL|COUNTERFOIL_(?!(HOME|URL|ENCODER)$).+"
    return {name: os.environ.get(name) or text for name, text in variables.items() if not re.fullmatch(read_here, name)}


def _value(path: Path) -> str:
    value = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    if not value or "\0" in value or "\ufffd" in value:
        raise ImproperlyConfigured(f"COUNTERFOIL_SECRETS: {path} is empty, or is not UTF-8 text.")
    return value
