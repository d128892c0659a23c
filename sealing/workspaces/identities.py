"""Which logins belong to the identity provider, and whether its word on them still holds."""

from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.utils import timezone

from sealing.models import Identity


def is_federated(user: User) -> bool:
    """Whether this login is tied to a subject at a provider. If so, it has no other way in, and no other roles."""
    return Identity.objects.filter(user=user.pk).exists()


def good_for() -> timedelta:
    return timedelta(minutes=settings.COUNTERFOIL_OIDC_MINUTES)


def good_until(identity: Identity) -> datetime | None:
    """When the provider's word runs out. None if it already has, or if another provider has taken its place."""
    if identity.confirmed_at is None or identity.issuer != settings.COUNTERFOIL_OIDC_ISSUER:
        return None
    until = identity.confirmed_at + good_for()
    return until if timezone.now() < until else None


def is_vouched_for(user: User) -> bool:
    identity = Identity.objects.filter(user=user.pk).first()
    return identity is not None and good_until(identity) is not None


def has_lapsed(user: User) -> bool:
    """Whether this is a provider's person who must sign in again. They keep their roles, but cannot use them."""
    identity = Identity.objects.filter(user=user.pk).first()
    return identity is not None and good_until(identity) is None
