"""Who is acting, and what they may see and do. Identity comes from authentication alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from ledger.queries import Query
from sealing.models import Action, Resolution, Run, RunGrant, Workspace, WorkspaceGrant
from sealing.refusals import Forbidden, NotFound

GATE = "gate"
_PERSON = "user:"
_GRANTS = Query(
    lambda name, workspace: WorkspaceGrant.objects.filter(user__username=name, content_object=workspace),
    joined=["permission"],
)
_RUN = Query(lambda id, workspace: Run.objects.filter(id=id, workspace=workspace))
_ACTION = Query(lambda id, workspace: Action.objects.filter(id=id, workspace=workspace), joined=["run"])


class Role(StrEnum):
    HOST = "host"
    RUN = "run"
    AGENT = "agent"
    REVIEWER = "reviewer"
    AUDITOR = "auditor"
    OPERATOR = "operator"
    OBSERVER = "observer"


PEOPLE = (Role.REVIEWER, Role.AUDITOR, Role.OPERATOR)


@dataclass(frozen=True)
class Actor:
    workspace: Workspace
    roles: frozenset[str]
    user_id: int | None = None  # None for the gate itself and its command line
    name: str = ""
    run_id: str | None = None  # the one run that a token is scoped to
    second_factor: bool = False

    def __str__(self) -> str:
        return GATE if self.user_id is None else ledger_name(self.user_id)

    def require(self, *roles: Role) -> None:
        if self.roles.isdisjoint(roles):
            raise Forbidden("wrong_role", f"This needs the role {' or '.join(roles)}.")

    def require_inside(self, run: Run) -> None:
        """Allow only the run's own token and the host that opened the run."""
        self.require(Role.HOST, Role.RUN, Role.AGENT)
        if run.workspace_id != self.workspace.id or self.run_id not in (None, run.id):
            raise NotFound("run")
        if run.host_id != self.user_id:
            raise Forbidden("wrong_role", "Another host opened this run.")

    def may_review(self, run: Run) -> bool:
        if run.workspace_id != self.workspace.id:
            return False
        return Role.REVIEWER in self.roles or (not self.roles and self._assigned().filter(content_object=run).exists())

    def runs(self) -> QuerySet[Run]:
        return Run.objects.filter(self._scope(""), workspace=self.workspace)

    def actions(self) -> QuerySet[Action]:
        return Action.objects.filter(self._scope("run__"), workspace=self.workspace)

    def resolutions(self) -> QuerySet[Resolution]:
        return Resolution.objects.filter(self._scope("run__"), workspace=self.workspace)

    def run(self, id: str) -> Run:
        if (run := _RUN.first(id, self.workspace.id)) is None or not self._sees(run):
            raise NotFound("run")
        run.workspace = self.workspace
        return run

    def action(self, id: str) -> Action:
        if (action := _ACTION.first(id, self.workspace.id)) is None or not self._sees(action.run):
            raise NotFound("action")
        action.workspace = action.run.workspace = self.workspace
        return action

    def resolution(self, id: str) -> Resolution:
        if (resolution := self.resolutions().select_related("run").filter(id=id).first()) is None:
            raise NotFound("resolution")
        resolution.workspace = resolution.run.workspace = self.workspace
        return resolution

    def _sees(self, run: Run) -> bool:
        """The same test as `_scope`, for one run."""
        return run.id == self.run_id if self.run_id is not None else bool(self.roles) or self.may_review(run)

    def _scope(self, prefix: str) -> Q:
        if self.run_id is not None:
            return Q(**{f"{prefix}id": self.run_id})
        return Q() if self.roles else Q(**{f"{prefix}id__in": self._assigned().values("content_object")})

    def _assigned(self) -> QuerySet[RunGrant]:
        return RunGrant.objects.filter(user_id=self.user_id or 0)


def ledger_name(user_id: int) -> str:
    """What events call a login, and the name of its own stream."""
    return f"{_PERSON}{user_id}"


def user_id_of(name: str) -> int | None:
    """None for the gate, and for any other name that is not a login's."""
    return int(name.removeprefix(_PERSON)) if name.startswith(_PERSON) else None


def logins(names: Iterable[str]) -> dict[str, str]:
    """The login behind each of these ledger names that has one, in one query."""
    users = User.objects.filter(id__in=set(filter(None, map(user_id_of, names))))
    return {ledger_name(id): login for id, login in users.values_list("id", "username")}


def gate(workspace: Workspace) -> Actor:
    """The gate's own rules, workers and commands. It can do all but approve."""
    return Actor(workspace, frozenset({Role.HOST, Role.OPERATOR, Role.AUDITOR}))


def person(user: User, workspace: Workspace, *, second_factor: bool = False) -> Actor:
    """Someone logged in. With no role in the workspace, they reach only the runs assigned to them."""
    if not user.is_active:
        raise Forbidden("wrong_role", "This login is disabled.")
    return Actor(workspace, roles_of(user, workspace), user.pk, user.username, second_factor=second_factor)


def roles_of(user: User, workspace: Workspace) -> frozenset[str]:
    if user.is_superuser:
        return frozenset(PEOPLE)
    # Not guardian's `has_perm`, which costs four times a whole request.
    return frozenset(grant.permission.codename for grant in _GRANTS.all(user.username, workspace.id))


def workspaces_of(user: User) -> QuerySet[Workspace]:
    if user.is_superuser:
        return Workspace.objects.all()
    granted = WorkspaceGrant.objects.filter(user=user).values("content_object")
    assigned = RunGrant.objects.filter(user=user).values("content_object__workspace")
    return Workspace.objects.filter(Q(id__in=granted) | Q(id__in=assigned))
