"""Who is at the desk, in which workspace, and whether they still owe a second factor."""

from django.contrib.auth.models import User
from django.http import HttpRequest
from django_otp import user_has_device

from reviewapp.admin import addresses
from reviewapp.admin.unsent import Typed
from sealing.models import Workspace
from sealing.refusals import Forbidden, NotFound
from sealing.workspaces import actors, policies
from sealing.workspaces.actors import Actor

PASSKEY = "passkey"  # in the session: the id of the passkey that was given


class DeskRequest(HttpRequest):
    user: User
    actor: Actor
    workspaces: list[Workspace]
    unsent: Typed | None


class SecondFactorOwed(Exception):
    pass


class Elsewhere(Exception):
    """The page is to be shown at this address, which names its workspace."""

    def __init__(self, address: str) -> None:
        self.address = address


def admit(request: DeskRequest) -> None:
    """Set `request.actor`. The session's workspace is only for an address that names none, as all tabs share it."""
    if not is_verified(request) and user_has_device(request.user):
        raise SecondFactorOwed
    request.workspaces = list(actors.workspaces_of(request.user).order_by("slug"))
    if not request.workspaces:
        raise Forbidden("wrong_role", "You have no role in any workspace yet. Ask an operator for one.")
    by_slug = {workspace.slug: workspace for workspace in request.workspaces}
    named = request.POST.get("workspace") or request.GET.get("workspace") or addresses.workspace_in(request.path)
    if named and named not in by_slug:
        raise NotFound("workspace")
    enter(request, by_slug[named] if named else _usual(request))


def enter(request: DeskRequest, workspace: Workspace) -> None:
    if len(request.workspaces) > 1 or addresses.workspace_in(request.path):
        _stay_in(request, workspace)
    if not is_open(request, workspace):
        raise SecondFactorOwed
    request.actor = actor_in(request, workspace)
    if request.session.get("workspace") != workspace.slug:
        request.session["workspace"] = workspace.slug


def is_open(request: DeskRequest, workspace: Workspace) -> bool:
    return not policies.current(workspace).review.second_factor or is_verified(request)


def _usual(request: DeskRequest) -> Workspace:
    """The one last used, or the first. One that demands a second factor must not stand in the way of the others."""
    ranked = sorted(request.workspaces, key=lambda workspace: workspace.slug != request.session.get("workspace"))
    return ranked[0] if len(ranked) == 1 else next((it for it in ranked if is_open(request, it)), ranked[0])


def _stay_in(request: DeskRequest, workspace: Workspace) -> None:
    addresses.carry(workspace.slug)
    # A reload, a search and a link to the next page all reuse the tab's own address. A program has no tabs.
    in_a_tab = request.method == "GET" and "text/html" in request.headers.get("Accept", "")
    if in_a_tab and addresses.workspace_in(request.path) != workspace.slug:
        raise Elsewhere(addresses.within(workspace.slug, request.get_full_path()))


def actor_in(request: DeskRequest, workspace: Workspace) -> Actor:
    return actors.person(request.user, workspace, second_factor=is_verified(request))


def is_verified(request: DeskRequest) -> bool:
    return PASSKEY in request.session or request.user.is_verified()  # type: ignore[attr-defined]  # django-otp's middleware adds it
