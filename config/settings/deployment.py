"""What differs from one installation to the next. It comes from variables; importing this writes no file."""

import logging
import os
import re
import secrets
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured
from django.utils.functional import lazy

from config.settings.mounted import for_the_environment, read_variables
from counterfoil.files import read_or_create_secret

_env = environ.Env()

MOUNTED_SECRETS = read_variables(_env.str("COUNTERFOIL_SECRETS", ""))
os.environ.update(for_the_environment(MOUNTED_SECRETS))


def _variable(name: str) -> str:
    return _env.str(name, "").strip() or MOUNTED_SECRETS.get(name, "")


def _setting(name: str, pattern: str, form: str, default: str = "") -> str:
    """The value is never echoed, since an address may hold a password."""
    if (value := _variable(name)) and not re.fullmatch(pattern, value):
        raise ImproperlyConfigured(f"{name} must be {form}.")
    return value or default


COUNTERFOIL_HOME = Path(_env.str("COUNTERFOIL_HOME", "") or ".counterfoil").resolve()
COUNTERFOIL_URL = _setting(
    "COUNTERFOIL_URL", r"https?://[^/\s]\S*", "an address such as https://gate.example.com", "http://127.0.0.1:8000"
).rstrip("/")
COUNTERFOIL_ORIGIN = _setting("COUNTERFOIL_ORIGIN", r"[^\s+]+", "a name with no space or +")
COUNTERFOIL_PASSKEY_DOMAIN = _setting("COUNTERFOIL_PASSKEY_DOMAIN", r"[a-z0-9.-]+", "a domain such as example.com")
COUNTERFOIL_PASSKEY_ORIGINS = _setting(
    "COUNTERFOIL_PASSKEY_ORIGINS", r"(https?://[^/\s,]+\s*)+", "addresses such as https://help.example.com, with spaces"
).split()
COUNTERFOIL_MODEL = _variable("COUNTERFOIL_MODEL")
COUNTERFOIL_WITNESSES = _variable("COUNTERFOIL_WITNESSES")
COUNTERFOIL_TSA_URL = _variable("COUNTERFOIL_TSA_URL")
COUNTERFOIL_TSA_ROOTS = _variable("COUNTERFOIL_TSA_ROOTS")
# Workers normally start within a second or two. This leaves room for restarting one.
COUNTERFOIL_OVERDUE_SECONDS = float(_setting("COUNTERFOIL_OVERDUE_SECONDS", r"\d+(\.\d+)?", "a number", "30"))
# For each token, in each web process. 0 turns the limit off.
COUNTERFOIL_REQUESTS_PER_MINUTE = int(
    _setting("COUNTERFOIL_REQUESTS_PER_MINUTE", "[0-9]{1,9}", "a whole number", "6000")
)
REDIS_URL = _setting("REDIS_URL", r"[a-z+]+://.+", "an address such as redis://127.0.0.1:6379/0")

COUNTERFOIL_OIDC_ISSUER = _setting(
    "COUNTERFOIL_OIDC_ISSUER",
    r"(?=.{,255}$)(https://[^/\s@?#]+|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?)(/[^\s?#]*)?",
    "the provider's issuer, such as https://login.example.com (http only on loopback)",
)
COUNTERFOIL_OIDC_CLIENT_ID = _setting("COUNTERFOIL_OIDC_CLIENT_ID", r"[ -~]+", "printable ASCII")
COUNTERFOIL_OIDC_CLIENT_SECRET = _setting("COUNTERFOIL_OIDC_CLIENT_SECRET", r"[ -~]+", "printable ASCII")
COUNTERFOIL_OIDC_SCOPES = _setting(
    "COUNTERFOIL_OIDC_SCOPES", r"[!-~]+( +[!-~]+)*", "scopes with spaces between them", "openid profile email"
)
COUNTERFOIL_OIDC_GROUPS_CLAIM = _setting("COUNTERFOIL_OIDC_GROUPS_CLAIM", r"\S+", "the name of a claim", "groups")
# How long the provider's word on a person holds. Someone whom it has dropped keeps their access for this long at most.
COUNTERFOIL_OIDC_MINUTES = int(_setting("COUNTERFOIL_OIDC_MINUTES", r"[1-9][0-9]{,3}", "a number from 1 to 9999", "60"))
COUNTERFOIL_PASSWORDS = _setting("COUNTERFOIL_PASSWORDS", "on|off", "on or off", "on") == "on"
if len({bool(it) for it in (COUNTERFOIL_OIDC_ISSUER, COUNTERFOIL_OIDC_CLIENT_ID, COUNTERFOIL_OIDC_CLIENT_SECRET)}) > 1:
    raise ImproperlyConfigured(
        "Set all of COUNTERFOIL_OIDC_ISSUER, COUNTERFOIL_OIDC_CLIENT_ID and COUNTERFOIL_OIDC_CLIENT_SECRET, or none."
    )


@cache
def _secret_key() -> str:
    return read_or_create_secret(COUNTERFOIL_HOME / "keys" / "django.secret", _new_secret_key)


def _new_secret_key() -> str:
    """This key signs only logins and forms, so a lost one is simply replaced."""
    if (COUNTERFOIL_HOME / "keys" / "log.key").exists():
        logging.getLogger(__name__).warning(
            "keys/django.secret was missing, and is made anew: everyone must log in again. Back up the keys again."
        )
    return secrets.token_urlsafe(64)


DEBUG = False
SECRET_KEY = lazy(_secret_key, str)()
ALLOWED_HOSTS = [urlsplit(COUNTERFOIL_URL).hostname or "", "127.0.0.1", "localhost", "[::1]"]
CSRF_TRUSTED_ORIGINS = [COUNTERFOIL_URL]

if COUNTERFOIL_URL.startswith("https://"):
    # `serve` speaks plain HTTP, so an https address means that a proxy stands in front.
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_REDIRECT_EXEMPT = [r"^healthz$", r"^metrics$"]  # monitors call these without the proxy
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

if _url := _setting("DATABASE_URL", r"(postgres(ql)?|pg?sql|sqlite)://.*", "a postgres:// or sqlite:// address"):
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
    # Whatever the server's default: a read that follows a lock must see what was committed during the wait.
    _database["OPTIONS"]["isolation_level"] = 1  # READ COMMITTED
    # Values travel apart from the SQL, which PostgreSQL writes to its log when a statement fails.
    _database["OPTIONS"]["server_side_binding"] = True
    _database["CONN_HEALTH_CHECKS"] = True
DATABASES = {"default": _database}

_log = _setting("COUNTERFOIL_LOG", "json|text", "json or text", "json")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "config.logs.JsonFormatter"}, "text": {}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": _log}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django.request": {"level": "ERROR"}},
}
