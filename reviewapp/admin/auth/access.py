"""Roles and tokens. The desk makes no logins, so nobody can make a second one to approve their own work."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import logout
from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.html import format_html
from django_otp.plugins.otp_totp.models import TOTPDevice

from ledger.models import Event
from reviewapp import wording
from reviewapp.admin import display, panels, presses
from reviewapp.admin.auth.session import DeskRequest
from reviewapp.admin.panels import panel
from reviewapp.admin.policy import who_may
from reviewapp.admin.scoped import Cells, ScopedAdmin, row_view
from reviewapp.admin.site import page, site
from reviewapp.admin.timeline import timeline
from sealing.models import Identity, Token, Workspace, WorkspaceGrant
from sealing.refusals import Refused
from sealing.runs import tokens
from sealing.workspaces import actors, groups, identities, offboarding, policies, roles
from sealing.workspaces.actors import PEOPLE, Actor, Role, ledger_name, logins

MAX_CHANGES = 30
# After a double click the browser shows only the second response, which must still have the secret.
SECRET_SHOWN_FOR = timedelta(minutes=1)
_PROGRAMS = {
    Role.HOST: "Host: your own program, which posts cases and opens runs",
    Role.AGENT: "Agent: an MCP client with no host",
    Role.OBSERVER: "Observer: sends logs and traces, and can do nothing else",
}


class RoleForm(forms.Form):
    name = forms.CharField(label="Login", max_length=150)
    role = forms.ChoiceField(choices=[(role.value, role.capitalize()) for role in PEOPLE])

    def clean_name(self) -> User:
        name = self.cleaned_data["name"]
        if user := User.objects.filter(username=name).first():
            return user
        raise forms.ValidationError(
            "There is no login of that name. Check its spelling and capitals, or have one made with "
            "counterfoil create_user."
        )


class TokenForm(forms.Form):
    role = forms.ChoiceField(label="For")
    name = forms.CharField(label="The program's name", max_length=150, required=False)

    def __init__(self, actor: Actor, data: Any = None) -> None:
        super().__init__(data)
        own = {role: f"Yourself, as {role}" for role in PEOPLE if role in actor.roles}
        programs = _PROGRAMS if Role.OPERATOR in actor.roles else {}
        self.fields["role"] = forms.ChoiceField(label="For", choices=programs | own)
        if not programs:
            del self.fields["name"]

    def clean(self) -> None:
        if self.cleaned_data.get("role") in _PROGRAMS and self.cleaned_data.get("name") == "":
            self.add_error("name", "Give the program a name, such as shop. It is shown beside all that it does.")


class LeavingForm(forms.Form):
    def __init__(self, made: list[Token], data: Any = None) -> None:
        super().__init__(data)
        for token in made:
            self.fields[token.id] = forms.TypedChoiceField(
                label=f"The {token.role} token of {token.user}, made {display.utc(token.created_at)}",
                choices=[("", "Choose"), ("revoke", "Revoke it"), ("keep", "Keep it working")],
                coerce="revoke".__eq__,
            )


@dataclass(frozen=True)
class Member:
    user: User
    roles: list[str]
    has_second_factor: bool
    identity: Identity | None

    @property
    def good_until(self) -> datetime | None:
        return identities.good_until(self.identity) if self.identity else None


@page("people/", name="people", nav="People")
def people(request: DeskRequest, *, status: int = 200, form: RoleForm | None = None) -> HttpResponse:
    workspace = request.actor.workspace
    held: dict[User, set[str]] = {}
    for grant in WorkspaceGrant.objects.filter(content_object=workspace).select_related("user", "permission"):
        held.setdefault(grant.user, set()).add(grant.permission.codename)
    enrolled = set(TOTPDevice.objects.filter(user__in=held, confirmed=True).values_list("user", flat=True))
    linked = {identity.user_id: identity for identity in Identity.objects.filter(user__in=held)}
    superusers = list(User.objects.filter(is_superuser=True, is_active=True))
    of_logins = Q(stream__in=[ledger_name(user.pk) for user in (*held, *superusers)], kind__startswith="login.")
    changes = Event.objects.filter(Q(stream=workspace.id, kind__startswith="role.") | of_logins).order_by("-id")
    mapping = groups.groups_of(workspace)
    return site.render(
        request,
        "desk/people.html",
        status=status,
        title="People",
        people=[Member(it, sorted(held[it]), it.pk in enrolled, linked.get(it.pk)) for it in sorted(held, key=str)],
        superusers=superusers,
        who_may=list(who_may(policies.current(workspace))),
        mapping=[(role, mapping.giving(role)) for role in PEOPLE if mapping.giving(role)],
        minutes=settings.COUNTERFOIL_OIDC_MINUTES,
        panels=panels.render([left_to_operators], request, workspace),
        form=form or RoleForm(),
        changes=timeline(list(changes[:MAX_CHANGES])),
    )


@page("people/role/", name="role", roles=[Role.OPERATOR], methods=["POST"])
def set_role(request: DeskRequest) -> HttpResponse:
    form, granted = RoleForm(request.POST), "remove" not in request.POST
    if not form.is_valid():
        return people.view(request, status=400, form=form)
    user, role = form.cleaned_data["name"], Role(form.cleaned_data["role"])
    try:
        roles.require_may_set(user=user, role=role, granted=granted, actor=request.actor)
        if not granted:
            return _take_role(request, user, role)
        presses.require_seen(request)
        roles.set_role(user=user, role=role, granted=True, actor=request.actor)
    except Refused as refusal:
        messages.warning(request, wording.refusal(refusal))
        return people.view(request, status=refusal.status, form=form if granted else None)
    messages.success(request, f"{user} now has the role {role}.")
    return redirect("admin:people")


def _take_role(request: DeskRequest, user: User, role: Role) -> HttpResponse:
    """Ask first. A yes counts only for the consequence that the page showed."""
    workspace, asked = request.actor.workspace, "confirmed" in request.POST
    if role not in (held := actors.roles_of(user, workspace)):
        messages.info(request, f"{user} no longer has the role {role}.")
        return redirect("admin:people")
    consequence = "leaving" if held == {role} else "one"
    made = offboarding.tokens_made_by(user, workspace) if held == {role} else []
    answers, status = LeavingForm(made, request.POST if asked else None), 409 if asked else 200
    if asked and request.POST["confirmed"] != consequence:
        messages.warning(request, f"The roles of {user} have changed since you were asked. Read this again.")
    elif answers.is_valid():
        try:
            presses.require_seen(request)
        except presses.NotCounted as refusal:
            messages.warning(request, wording.refusal(refusal))
        else:
            roles.set_role(user=user, role=role, granted=False, revoke_made=answers.cleaned_data, actor=request.actor)
            return _role_taken(request, user, role)
    context = {"person": user, "role": role, "form": answers, "consequence": consequence}
    return site.render(
        request, "desk/leaving.html", status=status, title=f"Take the role {role} from {user}?", **context
    )


def _role_taken(request: DeskRequest, user: User, role: Role) -> HttpResponse:
    words = f"{user} no longer has the role {role}."
    if not actors.roles_of(user, request.actor.workspace):
        words += " It was their last, so their sessions and their own tokens have ended."
        if user == request.user:
            logout(request)
    messages.success(request, words)
    return redirect("admin:people")


@panel("desk/panels/access.html")
def left_to_operators(request: DeskRequest, workspace: Workspace) -> dict[str, Any] | None:
    """What the loss of someone's groups has left for a person to settle."""
    suspended = list(offboarding.suspended_tokens(workspace))
    removals = Event.objects.filter(stream=workspace.id, kind="role.removed")
    no_operator = not roles.operators(workspace) and any(event.data["role"] == Role.OPERATOR for event in removals)
    context = {"suspended": suspended, "no_operator": no_operator, "actor": request.actor}
    return context if suspended or no_operator else None


@page("sealing/token/new/", name="new_token", methods=["POST"])
def new_token(request: DeskRequest) -> HttpResponse:
    form = TokenForm(request.actor, request.POST)
    again = partial(site.render, request, "desk/new_token.html", title="Make a token", form=form)
    if not form.is_valid():
        return again(status=400)
    role, now = Role(form.cleaned_data["role"]), timezone.now().timestamp()
    name = request.actor.name if role in PEOPLE else form.cleaned_data["name"]
    try:
        # No redirect follows, because it would have to keep the secret in a cookie or the session.
        secret, made_at = presses.once(request, lambda: [tokens.issue(name=name, role=role, actor=request.actor), now])
    except Refused as refusal:
        form.add_error(None, wording.refusal(refusal))
        return again(status=refusal.status)
    secret = secret if now - made_at < SECRET_SHOWN_FOR.total_seconds() else None
    return site.render(request, "desk/new_token.html", title=f"A new {role} token for {name}", secret=secret)


class TokenAdmin(ScopedAdmin):
    nav = "Tokens"
    columns = ["Name", "Role", "Made", "Status", "Manage"]
    list_template = "desk/tokens.html"
    empty_words = "There is no token yet."

    def rows(self, actor: Actor) -> QuerySet[Token]:
        """Leaves out run tokens, which end with their runs."""
        rows = super().rows(actor).filter(role__in=[*_PROGRAMS, *PEOPLE]).select_related("user")
        return rows.filter(user=actor.user_id) if actor.roles.isdisjoint({Role.OPERATOR, Role.AUDITOR}) else rows

    def show_list(self, request: DeskRequest, **extra: Any) -> HttpResponse:
        return super().show_list(request, form=TokenForm(request.actor))

    def cells(self, request: DeskRequest, rows: list[Token]) -> Iterator[Cells]:
        working = set(Token.objects.filter(tokens.WORKS, id__in=[row.id for row in rows]).values_list("id", flat=True))
        makers = offboarding.makers(rows)
        names = logins(makers.values())
        for row in rows:
            made = format_html("{} by {}", display.ago(row.created_at), names.get(makers[row.id], "the command line"))
            allowed = row.revoked_at is None and (Role.OPERATOR in request.actor.roles or row.user == request.user)
            buttons = render_to_string("desk/token_buttons.html", {"token": row}, request) if allowed else ""
            yield row.user.username, row.role, made, _status(row, works=row.id in working), buttons

    @row_view("revoke", methods=["POST"])
    def revoke(self, request: DeskRequest, token: Token) -> HttpResponse:
        presses.require_seen(request)
        tokens.revoke(token=token, actor=request.actor)
        messages.success(request, f"The token of {token.user} is revoked.")
        return redirect("admin:sealing_token_changelist")

    @row_view("keep", methods=["POST"])
    def keep(self, request: DeskRequest, token: Token) -> HttpResponse:
        presses.require_seen(request)
        tokens.keep(token=token, actor=request.actor)
        messages.success(request, f"The token of {token.user} works again.")
        return redirect("admin:sealing_token_changelist")

    @row_view("renew", methods=["POST"])
    def renew(self, request: DeskRequest, token: Token) -> HttpResponse:
        presses.once(request, lambda: tokens.renew(token=token, actor=request.actor))
        messages.success(request, f"{token.user} has a new standing run, with no history. Its token is the same.")
        return redirect("admin:sealing_token_changelist")


def _status(token: Token, *, works: bool) -> str:
    if token.revoked_at:
        return "Revoked"
    if token.suspended_at:
        return "Suspended: its maker has left"
    if not works:
        return "Ended with its role"
    return "Paused until they sign in" if token.user.is_staff and identities.has_lapsed(token.user) else "In use"
