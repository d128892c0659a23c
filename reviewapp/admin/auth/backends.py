"""The ways in. A session names the backend that let it in, and each request asks that backend whether it still may."""

from typing import Any

from django.conf import settings
from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.models import User
from django.http import HttpRequest

from sealing.workspaces import identities

PROVIDER, LINK, PASSKEY = (f"{__name__}.{name}" for name in ("Provider", "Link", "Passkey"))


class Password(ModelBackend):
    def user_can_authenticate(self, user: Any) -> bool:
        return super().user_can_authenticate(user) and uses_password(user)


class _NoPassword(ModelBackend):
    def authenticate(self, request: HttpRequest | None, *args: Any, **credentials: Any) -> None:
        """Its view checks the proof, and calls `login`."""


class Provider(_NoPassword):
    def user_can_authenticate(self, user: Any) -> bool:
        return super().user_can_authenticate(user) and identities.is_vouched_for(user)


class Link(_NoPassword):
    """It asks nothing of the provider, which may be down. Its sessions are short instead."""


class Passkey(_NoPassword):
    def user_can_authenticate(self, user: Any) -> bool:
        return super().user_can_authenticate(user) and uses_passkey(user)


def uses_password(user: User) -> bool:
    return settings.COUNTERFOIL_PASSWORDS and not identities.is_federated(user)


def uses_passkey(user: User) -> bool:
    """To log in. It would outlive the groups that give a provider's person their roles."""
    return not (_only_the_provider() or identities.is_federated(user))


def ways_in(request: HttpRequest) -> dict[str, Any]:
    """A context processor."""
    ways = {"password": settings.COUNTERFOIL_PASSWORDS, "provider": bool(settings.COUNTERFOIL_OIDC_ISSUER)}
    return {"ways_in": ways | {"passkey": not _only_the_provider()}}


def _only_the_provider() -> bool:
    return bool(settings.COUNTERFOIL_OIDC_ISSUER) and not settings.COUNTERFOIL_PASSWORDS
