"""Enrolling an authenticator app, and giving its code after the password."""

from base64 import b32encode
from functools import partial

import django_otp
import segno
from django import forms
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect
from django_otp.plugins.otp_totp.models import TOTPDevice

from reviewapp.admin import addresses
from reviewapp.admin.auth.session import DeskRequest, is_open, is_verified
from reviewapp.admin.site import READING, page, site
from sealing.models import Workspace
from sealing.workspaces import actors, passkeys


class CodeForm(forms.Form):
    code = forms.CharField(
        label="The six digits from your authenticator app",
        max_length=16,
        widget=forms.TextInput({"inputmode": "numeric", "autocomplete": "one-time-code", "autofocus": True}),
    )


@page("second-factor/", name="second_factor", roles=(), methods=(*READING, "POST"))
def second_factor(request: DeskRequest) -> HttpResponse:
    show = partial(
        site.render, request, "desk/second_factor.html", title="Second factor", next=addresses.onward(request)
    )
    workspaces = list(actors.workspaces_of(request.user).order_by("slug"))
    if (slug := addresses.workspace_in(request.path)) in (workspace.slug for workspace in workspaces):
        addresses.carry(slug)
    has_app = django_otp.user_has_device(request.user)
    if is_verified(request) and ("next" in request.GET or has_app):
        return redirect(addresses.onward(request)) if "next" in request.GET else show()
    # Otherwise a stolen password would be enough to add an app, and so to do without the passkey.
    if not (has_app or is_verified(request)) and passkeys.needs_endorsement(request.user):
        return show(only_passkey=True, open_without=_open_without(request, workspaces))
    device = _device_of(request.user)
    form = CodeForm(request.POST or None)
    if form.is_valid():
        if _accepts(device, form.cleaned_data["code"].replace(" ", "")):
            request.session.cycle_key()
            django_otp.login(request, device)
            return redirect(addresses.onward(request))
        form.add_error("code", "That code is wrong or used, or came too soon after a wrong one. Try the next.")
    if device.confirmed:
        return show(form=form)
    picture = segno.make(device.config_url).svg_data_uri(scale=4, light="white")
    key, others = b32encode(device.bin_key).decode(), _open_without(request, workspaces)
    return show(title="Add a second factor", form=form, picture=picture, key=key, open_without=others)


def _open_without(request: DeskRequest, workspaces: list[Workspace]) -> list[tuple[str, Workspace]]:
    usable = [it for it in workspaces if is_open(request, it)]
    return [(addresses.home_of(it.slug), it) for it in usable] if len(usable) < len(workspaces) else []


def _device_of(user: User) -> TOTPDevice:
    with transaction.atomic():
        User.objects.select_for_update().get(pk=user.pk)  # two tabs must be shown one key
        return TOTPDevice.objects.get_or_create(user_id=user.pk, defaults={"name": "app", "confirmed": False})[0]


def _accepts(device: TOTPDevice, code: str) -> bool:
    """Locks the device, so that parallel guesses are throttled and a code works only once."""
    with transaction.atomic():
        device.refresh_from_db(from_queryset=TOTPDevice.objects.select_for_update())
        if accepted := device.verify_token(code):
            device.confirmed = True
            device.save()
    return accepted
