"""Granting and taking away people's roles, and assigning runs. Each change is an event."""

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from guardian.shortcuts import assign_perm, remove_perm

from ledger import streams
from sealing.actors import PEOPLE, Actor, Role
from sealing.models import Run, RunGrant, Workspace, WorkspaceGrant
from sealing.refusals import Forbidden, Malformed, NotFound


def principal(name: str) -> User:
    """The user of this name, made without a password if there is none. One name is one identity, on every route."""
    try:
        User._meta.get_field("username").clean(name, User())
    except ValidationError:
        raise Malformed("A name has 1 to 150 letters, digits or @.+-_ characters.") from None
    return User.objects.get_or_create(username=name, defaults={"password": "!"})[0]


def reviewers(workspace: Workspace) -> QuerySet[User]:
    grants = WorkspaceGrant.objects.filter(content_object=workspace, permission__codename=Role.REVIEWER)
    return User.objects.filter(id__in=grants.values("user"), is_active=True).order_by("username")


def set_role(*, user: User, role: Role, held: bool, actor: Actor) -> None:
    actor.require(Role.OPERATOR)
    if role not in PEOPLE:
        raise Malformed(f"A person's role is one of {', '.join(PEOPLE)}.")
    if held and user.pk == actor.user_id:
        raise Forbidden("self_grant", "Nobody grants themselves a role.")
    with streams.writing(actor.workspace.id) as stream:
        (assign_perm if held else remove_perm)(role.value, user, actor.workspace)
        if role == Role.REVIEWER and not held:  # an assignment would let them go on approving in that run
            RunGrant.objects.filter(user=user, content_object__workspace=actor.workspace).delete()
        kind = "role.granted" if held else "role.removed"
        stream.append(kind, actor=str(actor), subject=f"user:{user.pk}", data={"role": role})


def assign(*, run: Run, user: User | None, actor: Actor) -> None:
    """Make one person the run's reviewer, or nobody."""
    actor.require(Role.REVIEWER, Role.OPERATOR)
    if run.workspace_id != actor.workspace.id:
        raise NotFound("run")
    with streams.writing(run.id) as stream:
        RunGrant.objects.filter(content_object=run).delete()
        if user is not None:
            assign_perm("assignee", user, run)
        stream.append("run.assigned", actor=str(actor), subject=run.id, data={"to": user and f"user:{user.pk}"})
