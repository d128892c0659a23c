"""Roles and tokens. Only the command line makes logins, so nobody can make a second one to approve their own work."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth import logout
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.html import format_html
from django_otp.plugins.otp_totp.models import TOTPDevice

from ledger.models import Event
from reviewapp import wording
from reviewapp.admin import display, presses
from reviewapp.admin.auth.session import DeskRequest
from reviewapp.admin.policy import who_may
from reviewapp.admin.scoped import Cells, ScopedAdmin, row_view
from reviewapp.admin.site import page, site
from reviewapp.admin.timeline import timeline
from sealing.models import Token, WorkspaceGrant
from sealing.refusals import Conflict, Malformed
from sealing.runs import tokens
from sealing.workspaces import actors, offboarding, policies, roles
from sealing.workspaces.actors import PEOPLE, Actor, Role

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


class LeavingForm(forms.Form):
    def __init__(self, made: list[Token], data: Any = None) -> None:
        super().__init__(data)
        for token in made:
            self.fields[token.id] = forms.TypedChoiceField(
                label=f"The {token.role} token of {token.user}, made {display.utc(token.created_at)}",
                choices=[("", "Choose"), ("revoke", "Revoke it"), ("keep", "Keep it working")],
                coerce="revoke".__eq__,
            )


@page("people/", name="people", nav="People")
def people(request: DeskRequest, *, status: int = 200, form: RoleForm | None = None) -> HttpResponse:
    workspace = request.actor.workspace
    held: dict[User, set[str]] = {}
    for grant in WorkspaceGrant.objects.filter(content_object=workspace).select_related("user", "permission"):
        held.setdefault(grant.user, set()).add(grant.permission.codename)
    enrolled = set(TOTPDevice.objects.filter(user__in=held, confirmed=True).values_list("user", flat=True))
    changes = Event.objects.filter(stream=workspace.id, kind__startswith="role.").order_by("-seq")[:MAX_CHANGES]
    return site.render(
        request,
        "desk/people.html",
        status=status,
        title="People",
        people=[(user, sorted(held[user]), user.pk in enrolled) for user in sorted(held, key=str)],
        superusers=User.objects.filter(is_superuser=True, is_active=True),
        who_may=list(who_may(policies.current(workspace))),
        form=form or RoleForm(),
        changes=timeline(list(changes)),
    )


@page("people/role/", name="role", roles=[Role.OPERATOR], methods=["POST"])
def set_role(request: DeskRequest) -> HttpResponse:
    form, granted = RoleForm(request.POST), "remove" not in request.POST
    if not form.is_valid() or not (user := User.objects.filter(username=form.cleaned_data["name"]).first()):
        raise Malformed("There is no such login or role. Logins are made with `counterfoil create_user`.")
    role = Role(form.cleaned_data["role"])
    answers = LeavingForm(offboarding.tokens_made_by(user, request.actor.workspace), request.POST)
    revoke_made = answers.cleaned_data if answers.is_valid() else {}
    try:
        presses.require_seen(request)
        roles.set_role(user=user, role=role, granted=granted, revoke_made=revoke_made, actor=request.actor)
    except Conflict as refusal:
        answered = any(name in request.POST for name in answers.fields)
        if not isinstance(refusal, offboarding.TokensUndecided):
            messages.warning(request, refusal.detail)
            if not answered:
                return people.view(request, status=refusal.status, form=form if granted else None)
        elif not answered:
            answers = LeavingForm(refusal.tokens)
        context = {"title": f"{user} is leaving", "person": user, "role": role, "form": answers}
        return site.render(request, "desk/leaving.html", status=refusal.status, **context)
    words = f"{user} {'now has' if granted else 'no longer has'} the role {role}."
    if not actors.roles_of(user, request.actor.workspace):
        words += " It was their last, so their sessions and their own tokens have ended."
        if user == request.user:
            logout(request)
    messages.success(request, words)
    return redirect("admin:people")


@page("sealing/token/new/", name="new_token", methods=["POST"])
def new_token(request: DeskRequest) -> HttpResponse:
    form = TokenForm(request.actor, request.POST)
    if not form.is_valid():
        raise Malformed("Choose one of the kinds of token that are offered to you, and a name of plain text.")
    role, now = Role(form.cleaned_data["role"]), timezone.now().timestamp()
    name = request.actor.name if role in PEOPLE else form.cleaned_data["name"]
    try:
        # No redirect follows, because it would have to keep the secret in a cookie or the session.
        secret, made_at = presses.once(request, lambda: [tokens.issue(name=name, role=role, actor=request.actor), now])
    except presses.NotCounted as refusal:
        form.add_error(None, refusal.detail)
        return site.render(request, "desk/new_token.html", status=refusal.status, title="Make a token", form=form)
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
        names = wording.names(makers.values())
        for row in rows:
            made = format_html("{} by {}", display.ago(row.created_at), names.get(makers[row.id], "the command line"))
            ended = "Revoked" if row.revoked_at else "Ended with its role"
            allowed = row.revoked_at is None and (Role.OPERATOR in request.actor.roles or row.user == request.user)
            buttons = render_to_string("desk/token_buttons.html", {"token": row}, request) if allowed else ""
            yield row.user.username, row.role, made, "In use" if row.id in working else ended, buttons

    @row_view("revoke", methods=["POST"])
    def revoke(self, request: DeskRequest, token: Token) -> HttpResponse:
        presses.require_seen(request)
        tokens.revoke(token=token, actor=request.actor)
        messages.success(request, f"The token of {token.user} is revoked.")
        return redirect("admin:sealing_token_changelist")

    @row_view("renew", methods=["POST"])
    def renew(self, request: DeskRequest, token: Token) -> HttpResponse:
        presses.once(request, lambda: tokens.renew(token=token, actor=request.actor))
        messages.success(request, f"{token.user} has a new standing run, with no history. Its token is the same.")
        return redirect("admin:sealing_token_changelist")
