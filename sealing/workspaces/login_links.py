"""The way in that needs neither a password nor the provider. Only the command line makes one."""

import secrets
from datetime import timedelta
from hashlib import sha256

from django.contrib.auth.models import User
from django.utils import timezone

from counterfoil.limits import LOGIN_LINK_MINUTES
from ledger import streams
from sealing.ids import new_id
from sealing.models import LoginLink
from sealing.refusals import Conflict, Forbidden
from sealing.workspaces import actors
from sealing.workspaces.actors import GATE


class Spent(Forbidden):
    def __init__(self) -> None:
        super().__init__("link_spent", "This link has been used, has run out, or was not copied whole.")


def make(user: User) -> str:
    """Return the secret of a new link, which takes the place of any that this person had."""
    if not (user.is_active and user.is_staff and actors.workspaces_of(user).exists()):
        raise Conflict("wrong_role", f"{user} is not a login with a role. `create_user` makes one.")
    secret, expires_at = secrets.token_urlsafe(32), timezone.now() + timedelta(minutes=LOGIN_LINK_MINUTES)
    with streams.writing(actors.ledger_name(user.pk)) as stream:
        LoginLink.objects.filter(user=user).delete()
        link = LoginLink.objects.create(id=new_id("lnk"), digest=_digest(secret), user=user, expires_at=expires_at)
        data = {"link": link.id, "expires_at": streams.timestamp(expires_at)}
        stream.append("login.link_made", actor=GATE, subject=stream.name, data=data)
    return secret


def find(secret: str) -> LoginLink:
    live = LoginLink.objects.filter(expires_at__gt=timezone.now(), user__is_active=True)
    if (link := live.filter(digest=_digest(secret)).select_related("user").first()) is None:
        raise Spent
    return link


def spend(link: LoginLink) -> None:
    """Of any number of concurrent callers, one succeeds."""
    with streams.writing(actors.ledger_name(link.user_id)) as stream:
        if not LoginLink.objects.filter(id=link.id).delete()[0]:
            raise Spent
        stream.append("login.link_used", actor=stream.name, subject=stream.name, data={"link": link.id})


def _digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()
