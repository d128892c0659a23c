"""The policy's `[groups]` section, which turns the provider's groups into roles. Nothing on the desk can change it."""

from collections.abc import Collection
from typing import Annotated

from pydantic import StringConstraints

from ledger import streams
from sealing.models import Identity, Workspace
from sealing.policy import Section
from sealing.workspaces import actors, identities, policies, roles
from sealing.workspaces.actors import PEOPLE, Role

Group = Annotated[str, StringConstraints(min_length=1)]


class Groups(Section):
    key = "groups"

    reviewer: list[Group] = []
    auditor: list[Group] = []
    operator: list[Group] = []

    def giving(self, role: Role) -> list[str]:
        return list(getattr(self, role))

    def roles_for(self, groups: Collection[str]) -> set[Role]:
        return {role for role in PEOPLE if not set(groups).isdisjoint(self.giving(role))}


def groups_of(workspace: Workspace) -> Groups:
    return policies.current(workspace).section(Groups) or Groups()


def give_any_role(groups: Collection[str]) -> bool:
    return any(groups_of(workspace).roles_for(groups) for workspace in Workspace.objects.all())


def follow_person(identity: Identity) -> None:
    """Bring one person's roles into line with their groups, in every workspace."""
    for workspace in Workspace.objects.order_by("id"):  # one order of locks for everyone
        with streams.writing(workspace.id):
            workspace.refresh_from_db()  # a policy may have been loaded during the wait
            roles.follow_provider(identity.user, workspace, groups_of(workspace).roles_for(identity.groups or []))


def follow_policy(workspace: Workspace) -> None:
    """Bring everyone's roles into line with a new policy. An old word of the provider takes roles, but gives none."""
    mapping = groups_of(workspace)
    for identity in Identity.objects.filter(groups__isnull=False).select_related("user").order_by("id"):
        due = mapping.roles_for(identity.groups or [])
        if identities.good_until(identity) is None:
            due.intersection_update(actors.roles_of(identity.user, workspace))
        roles.follow_provider(identity.user, workspace, due)
