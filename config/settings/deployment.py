"""What differs from one installation to the next. It all comes from the environment; importing this writes nothing."""

import secrets
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import environ
from django.utils.functional import lazy

from ledger.keys import keep_secret

_env = environ.Env()

COUNTERFOIL_HOME = Path(_env.str("COUNTERFOIL_HOME", "") or ".counterfoil").resolve()
COUNTERFOIL_URL = (_env.str("COUNTERFOIL_URL", "") or "http://127.0.0.1:8000").rstrip("/")
COUNTERFOIL_ORIGIN = _env.str("COUNTERFOIL_ORIGIN", "")
COUNTERFOIL_MODEL = _env.str("COUNTERFOIL_MODEL", "")
REDIS_URL = _env.str("REDIS_URL", "")


@cache
def _secret_key() -> str:
    return keep_secret(COUNTERFOIL_HOME / "keys" / "django.secret", lambda: secrets.token_urlsafe(64))


DEBUG = False
SECRET_KEY = lazy(_secret_key, str)()
ALLOWED_HOSTS = [urlsplit(COUNTERFOIL_URL).hostname or "", "127.0.0.1", "localhost", "[::1]"]
CSRF_TRUSTED_ORIGINS = [COUNTERFOIL_URL]

if _url := _env.str("DATABASE_URL", ""):
    _database = _env.db_url_config(_url)
else:
    _database = {"ENGINE": "django.db.backends.sqlite3", "NAME": COUNTERFOIL_HOME / "counterfoil.sqlite3"}
if _database["ENGINE"].endswith("sqlite3"):
    # IMMEDIATE, because a read that turns into a write fails at once otherwise, whatever the timeout.
    _database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
    }
else:
    _database.setdefault("OPTIONS", {})["pool"] = {"min_size": 1, "max_size": 20, "timeout": 10}
    _database["CONN_HEALTH_CHECKS"] = True
DATABASES = {"default": _database}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"stderr": {"class": "logging.StreamHandler"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django.request": {"level": "ERROR"}},
}
