"""Granting and taking away people's roles, and assigning runs. Each change is an event."""

from collections.abc import Mapping, Set

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q, QuerySet
from guardian.shortcuts import assign_perm, remove_perm

from ledger import streams
from ledger.streams import Stream
from sealing.models import Identity, Run, RunGrant, Workspace, WorkspaceGrant
from sealing.refusals import Conflict, Forbidden, Malformed, NotFound
from sealing.workspaces import identities, offboarding
from sealing.workspaces.actors import PEOPLE, Actor, Role, gate, ledger_name, roles_of


def principal(name: str) -> User:
    """The user of this name, made without a password if there is none. One name is one identity, on every route.

    A provider's person is refused, since whatever the caller goes on to give them would be a way round the provider.
    """
    try:
        User._meta.get_field("username").clean(name, User())
    except ValidationError:
        raise Malformed("A name has 1 to 150 letters, digits or @.+-_ characters.") from None
    user = User.objects.get_or_create(username=name, defaults={"password": "!"})[0]
    if identities.is_federated(user):
        detail = f"{user} signs in through the provider, so is given no password, role or token here."
        raise Conflict("federated", f"{detail} They can make their own token on the desk.")
    return user


def reviewers(workspace: Workspace) -> QuerySet[User]:
    grants = WorkspaceGrant.objects.filter(content_object=workspace, permission__codename=Role.REVIEWER)
    return User.objects.filter(id__in=grants.values("user"), is_active=True).order_by("username")


def set_role(
    *, user: User, role: Role, granted: bool, actor: Actor, revoke_made: Mapping[str, bool] | None = None
) -> None:
    """Taking away a person's last role has the effects of `remove`."""
    with streams.writing(actor.workspace.id) as stream:
        require_may_set(user=user, role=role, granted=granted, actor=actor)
        if granted == (role in _granted(user, actor.workspace)):
            return
        _change(stream, user, role, granted, actor)
        if not roles_of(user, actor.workspace):
            offboarding.end_access(stream, user, revoke_made or {}, actor)


def require_may_set(*, user: User, role: Role, granted: bool, actor: Actor) -> None:
    actor.require(Role.OPERATOR)
    if role not in PEOPLE:
        raise Malformed(f"A person's role is one of {', '.join(PEOPLE)}.")
    if granted and user.pk == actor.user_id:
        raise Forbidden("self_grant", "Nobody grants themselves a role.")
    if identities.is_federated(user):
        raise Conflict("federated", f"The roles of {user} come from their groups. Change those at the provider.")
    if role == Role.OPERATOR and not granted:
        _require_another_operator(user, actor.workspace)


def follow_provider(user: User, workspace: Workspace, due: Set[Role]) -> None:
    """Give a provider's person exactly these roles. Nothing refuses it: not even the last operator keeps theirs."""
    with streams.writing(workspace.id) as stream:
        held, actor = set(_granted(user, workspace)), gate(workspace)
        for role in sorted(held ^ due):
            _change(stream, user, role, role in due, actor, source="groups")
        if held and not due:
            offboarding.suspend_tokens_made_by(stream, user, workspace)
            offboarding.end_own_access(stream, user, actor)


def remove(*, user: User, revoke_made: Mapping[str, bool], actor: Actor) -> None:
    """Take all of a person's roles, and end their sessions and tokens. See `offboarding.end_access`."""
    actor.require(Role.OPERATOR)
    if user.is_superuser:
        raise Conflict("superuser", "A superuser holds every role in every workspace, and cannot leave one.")
    with transaction.atomic():
        # Or a new policy would give the roles back on the provider's last word. A new sign-in still can.
        Identity.objects.filter(user=user).update(confirmed_at=None)
        with streams.writing(actor.workspace.id) as stream:
            _require_another_operator(user, actor.workspace)
            for role in _granted(user, actor.workspace):
                _change(stream, user, role, False, actor)
            offboarding.end_access(stream, user, revoke_made, actor)


def assign(*, run: Run, user: User | None, actor: Actor, instead_of: str | None = None) -> None:
    """`instead_of` is the assignee whom the caller saw, or "" for nobody. If there is another by now, this refuses."""
    actor.require(Role.REVIEWER, Role.OPERATOR)
    if run.workspace_id != actor.workspace.id:
        raise NotFound("run")
    with streams.writing(run.id) as stream:
        grants = RunGrant.objects.filter(content_object=run)
        if holder := grants.values_list("user__username", flat=True).first():
            if user is not None and holder == user.username:
                return
            if instead_of not in (None, holder):
                raise Conflict("assigned_meanwhile", f"This has been assigned to {holder} since you opened it.")
        grants.delete()
        if user is not None:
            assign_perm("assignee", user, run)
        stream.append("run.assigned", actor=str(actor), subject=run.id, data={"to": user and ledger_name(user.pk)})


def _granted(user: User, workspace: Workspace) -> list[Role]:
    grants = WorkspaceGrant.objects.filter(user=user, content_object=workspace)
    return sorted(map(Role, grants.values_list("permission__codename", flat=True)))


def _change(stream: Stream, user: User, role: Role, granted: bool, actor: Actor, **data: str) -> None:
    workspace = actor.workspace
    if not user.is_superuser:
        # On a grant too: a token that outlived an earlier removal would come back to life.
        offboarding.end_tokens(stream, offboarding.live_tokens(user, workspace).filter(role=role), actor)
    (assign_perm if granted else remove_perm)(role.value, user, workspace)
    if role == Role.REVIEWER and not granted:  # an assignment would let them go on approving in that run
        RunGrant.objects.filter(user=user, content_object__workspace=workspace).delete()
    kind = "role.granted" if granted else "role.removed"
    stream.append(kind, actor=str(actor), subject=ledger_name(user.pk), data={"role": role, **data})


def _require_another_operator(user: User, workspace: Workspace) -> None:
    """A provider's person may always leave, since the provider could take their role in any case."""
    if operators(workspace) == {user.pk} and not user.is_superuser and not identities.is_federated(user):
        detail = f"{user} is the last operator, and without one nobody could unfreeze."
        raise Conflict("last_operator", f"{detail} Give someone else the role first.")


def operators(workspace: Workspace) -> set[int]:
    """The operators who can log in. One with only a token cannot grant roles."""
    grants = WorkspaceGrant.objects.filter(content_object=workspace, permission__codename=Role.OPERATOR)
    logins = User.objects.filter(is_active=True, is_staff=True)
    return set(logins.filter(Q(id__in=grants.values("user")) | Q(is_superuser=True)).values_list("id", flat=True))
