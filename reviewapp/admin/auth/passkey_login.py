"""Logging in with a passkey, or giving one as a second factor."""

from django.contrib import auth
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.cache import never_cache

from reviewapp import wording
from reviewapp.admin import addresses
from reviewapp.admin.auth import backends, ceremonies, session
from reviewapp.admin.auth.login import lobby, with_next
from sealing.refusals import Forbidden, Refused
from sealing.workspaces import assertions


@never_cache
def passkey_login(request: HttpRequest) -> HttpResponse:
    onward = addresses.onward(request)
    if request.method != "POST":
        return redirect(with_next("admin:login", onward))
    try:
        key = assertions.authenticate(ceremonies.answer_in(request.POST))
        if key.user == request.user:
            request.session.cycle_key()
        elif not backends.uses_passkey(key.user):
            raise Forbidden("wrong_role", "Log in with single sign-on. Your passkey signs your approvals.")
        elif not (key.user.is_active and key.user.is_staff):
            raise Forbidden("wrong_role", "This login is disabled.")
        else:
            auth.login(request, key.user, backends.PASSKEY)
    except Refused as refusal:
        context = {"title": "Log in", "refusal": wording.refusal(refusal), "next": onward}
        return lobby(request, "desk/passkeys/login.html", status=refusal.status, **context)
    request.session[session.PASSKEY] = key.id
    return redirect(onward)


routes = [path("login/passkey/", passkey_login, name="passkey_login")]
