"""Bearer tokens. Only their hashes are kept; with 256 random bits each, a fast hash is enough."""

import secrets
from hashlib import sha256

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from ledger import streams
from ledger.queries import Query
from sealing.ids import new_id
from sealing.models import Run, Token, WorkspaceGrant
from sealing.refusals import Conflict, Forbidden, NotFound, Refused
from sealing.rows import change, create
from sealing.runs import lifecycle
from sealing.workspaces import identities, offboarding, roles
from sealing.workspaces.actors import PEOPLE, Actor, Role, roles_of

_GRANT = WorkspaceGrant.objects.filter(
    user=OuterRef("user"), content_object=OuterRef("workspace"), permission__codename=OuterRef("role")
)
# A person's token works only while they hold its role.
_ALIVE = Q(~Q(role__in=PEOPLE) | Q(user__is_superuser=True) | Exists(_GRANT), revoked_at=None, user__is_active=True)
WORKS = _ALIVE & Q(suspended_at=None)
_LIVE = Query(lambda digest: Token.objects.filter(_ALIVE, digest=digest), joined=["workspace", "user"])
UNRECORDED = frozenset({"digest"})


class Paused(Refused):
    """A real token that is refused for now. Whoever has its secret may be told why."""

    status = 401

    def __init__(self, detail: str) -> None:
        super().__init__("unauthenticated", detail)


def issue(*, name: str, role: Role, actor: Actor) -> str:
    """Make a token for a program or a person, and return its secret, which is never shown again."""
    with transaction.atomic():
        user = User.objects.filter(pk=actor.user_id or 0, username=name).first() or roles.principal(name)
        _require_may_issue(user, role, actor)
        if role in PEOPLE and role not in roles_of(user, actor.workspace):
            roles.set_role(user=user, role=role, granted=True, actor=actor)
        run = _standing_run(actor, user.pk, name) if role == Role.AGENT else None
        return _mint(actor.workspace.id, Token(user=user, role=role, run=run), actor)


def issue_for_run(run: Run, actor: Actor) -> str:
    return _mint(run.id, Token(user_id=run.host_id, role=Role.RUN, run=run), actor)


def revoke(*, token: Token, actor: Actor) -> None:
    """Operators revoke any token, and people their own."""
    if (token.user_id, token.workspace_id) != (actor.user_id, actor.workspace.id):
        _require_operator_of(token, actor)
    with streams.writing(actor.workspace.id) as stream:
        token.refresh_from_db()
        if token.revoked_at is None and token.suspended_at:
            offboarding.decide(stream, token, revoke=True, actor=actor)
        elif token.revoked_at is None:
            offboarding.end_tokens(stream, [token], actor)


def keep(*, token: Token, actor: Actor) -> None:
    """Let a program's token work again, after it was suspended because its maker left."""
    _require_operator_of(token, actor)
    with streams.writing(actor.workspace.id) as stream:
        token.refresh_from_db()
        if token.revoked_at or token.role == Role.RUN:
            raise Conflict("wrong_state", "That token has ended for good. Make the program a new one.")
        if token.suspended_at:
            offboarding.decide(stream, token, revoke=False, actor=actor)


def renew(*, token: Token, actor: Actor) -> None:
    """Give an agent's token a new standing run, with no labels and no history."""
    _require_operator_of(token, actor)
    if token.role != Role.AGENT or token.run is None or token.revoked_at:
        raise Conflict("wrong_state", "Only an agent's live token has a standing run.")
    old, run = token.run, _standing_run(actor, token.user_id, token.user.username)
    with streams.writing(actor.workspace.id) as stream:
        change(stream, token, "token.renewed", actor=str(actor), columns={"run_id": run.id})
    lifecycle.close(run=old, actor=_as_host(actor, token.user_id, token.user.username))


def authenticate(secret: str) -> Actor | None:
    if (token := _LIVE.first(_digest(secret))) is None:
        return None
    if token.suspended_at:
        raise Paused("This token is suspended, because the person who made it has left. An operator can keep it.")
    if token.user.is_staff and identities.has_lapsed(token.user):  # a program's token is spared the query
        raise Paused("This token works again once its owner has signed in on the desk through the provider.")
    return Actor(token.workspace, frozenset({token.role}), token.user_id, token.user.username, token.run_id)


def _mint(stream_name: str, token: Token, actor: Actor) -> str:
    secret = f"cf_{secrets.token_urlsafe(32)}"
    token.id, token.digest, token.created_at = new_id("tok"), _digest(secret), timezone.now()
    token.workspace = actor.workspace
    with streams.writing(stream_name) as stream:
        create(stream, token, "token.issued", actor=str(actor), unrecorded=UNRECORDED)
    return secret


def _standing_run(actor: Actor, user_id: int, name: str) -> Run:
    return lifecycle.open_run(opening=lifecycle.Opening(), actor=_as_host(actor, user_id, name))


def _as_host(actor: Actor, user_id: int, name: str) -> Actor:
    return Actor(actor.workspace, frozenset({Role.HOST}), user_id, name)


def _require_may_issue(user: User, role: Role, actor: Actor) -> None:
    """Whoever makes a token sees its secret, so one in another person's name would be a way to approve as them."""
    if actor.user_id is None:
        actor.require(Role.OPERATOR)
    elif role in PEOPLE:
        if user.pk != actor.user_id or role not in actor.roles:
            raise Forbidden("self_grant", "A person makes such a token only in their own name, for a role they hold.")
    else:
        actor.require(Role.OPERATOR)
        if user.is_staff and user.pk != actor.user_id:
            raise Forbidden("wrong_role", "That is a person's login. Give the program a name of its own.")


def _require_operator_of(token: Token, actor: Actor) -> None:
    actor.require(Role.OPERATOR)
    if token.workspace_id != actor.workspace.id:
        raise NotFound("token")


def _digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()
