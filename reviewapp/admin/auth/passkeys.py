"""The Passkeys page: adding and removing one's own, and resetting a colleague's."""

import secrets
from collections.abc import Iterator
from typing import Any

from django import forms
from django.contrib import auth, messages
from django.contrib.auth.models import User
from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import redirect

from counterfoil.passkeys import fingerprint_of
from reviewapp import wording
from reviewapp.admin import addresses, presses
from reviewapp.admin.auth import backends, ceremonies, session
from reviewapp.admin.auth.session import DeskRequest
from reviewapp.admin.site import READING, page, site
from sealing.refusals import Malformed, NotFound, Refused
from sealing.workspaces import assertions, passkeys
from sealing.workspaces.actors import Actor, Role

# Keys of the session: the challenge for making a passkey, and a new one that awaits an older one's signature.
_CHALLENGE, _NEW = "passkey_challenge", "passkey_new"


class NameForm(forms.Form):
    label = forms.CharField(label="Name it after its device", max_length=60, initial="Laptop")


@page("passkeys/", name="passkeys", roles=(), methods=(*READING, "POST"))
def own_passkeys(request: DeskRequest) -> HttpResponse:
    if request.method != "POST":
        return _show(request, NameForm())
    if not (form := NameForm(request.POST)).is_valid():
        return _show(request, form, status=400)
    try:
        presses.require_seen(request)
        answer, label = ceremonies.answer_in(request.POST), form.cleaned_data["label"]
        if "endorse" in request.POST:
            if _NEW not in request.session:
                raise Malformed("There is no new passkey to confirm. Add it again.", "bad_passkey")
            passkeys.enrol(user=request.user, credential=request.session[_NEW], label=label, endorsement=answer)
        else:
            credential = passkeys.read_credential(answer, _challenge(request))
            del request.session[_CHALLENGE]
            if passkeys.needs_endorsement(request.user):
                request.session[_NEW] = credential
                return _show(request, form, endorsing=True)
            passkeys.enrol(user=request.user, credential=credential, label=label)
    except Refused as refusal:
        endorsing = "endorse" in request.POST and _NEW in request.session
        return _show(request, form, status=refusal.status, refusal=wording.refusal(refusal), endorsing=endorsing)
    request.session.pop(_NEW, None)
    messages.success(request, "The passkey was added.")
    return redirect(addresses.onward(request) if "next" in request.GET else "admin:passkeys")


@page("passkeys/remove/", name="passkey_remove", roles=(), methods=["POST"])
def remove(request: DeskRequest) -> HttpResponse:
    presses.require_seen(request)
    passkeys.remove(user=request.user, id=(id := request.POST.get("id", "")))
    if request.session.get(session.PASSKEY) == id:
        auth.logout(request)
    messages.success(request, "The passkey was removed.")
    return redirect("admin:passkeys")


@page("passkeys/reset/", name="passkey_reset", roles=[Role.OPERATOR], methods=["POST"])
def reset(request: DeskRequest) -> HttpResponse:
    presses.require_seen(request)
    person = next((it for it, _ in _colleagues(request.actor) if str(it.pk) == request.POST.get("person")), None)
    if person is None:
        raise NotFound("colleague whose passkeys you can reset")
    passkeys.reset(user=person, actor=request.actor)
    messages.success(request, f"{person} has no passkey now, and can add one after logging in again.")
    return redirect("admin:passkeys")


def _show(request: DeskRequest, form: NameForm, *, endorsing: bool = False, **context: Any) -> HttpResponse:
    user, keys = request.user, list(assertions.live_keys(request.user.pk))
    if endorsing:
        asked = assertions.request(passkeys.endorsement_claims(user, request.session[_NEW]), user_id=user.pk)
    else:
        asked = {"options": passkeys.creation_options(user, _challenge(request))}
    return site.render(
        request,
        "desk/passkeys/list.html",
        title="Passkeys",
        form=form,
        keys=[(key, fingerprint_of(key.public_key)) for key in keys],
        ceremony=ceremonies.asking(asked),
        endorsing=endorsing,
        obstacle=assertions.obstacle(),
        locked=not keys and passkeys.needs_endorsement(user),
        logs_in=backends.uses_passkey(user),
        colleagues=list(_colleagues(request.actor)),
        next=request.GET.get("next", ""),
        **context,
    )


def _challenge(request: DeskRequest) -> bytes:
    return bytes.fromhex(request.session.setdefault(_CHALLENGE, secrets.token_hex(32)))


def _colleagues(actor: Actor) -> Iterator[tuple[User, int]]:
    """Those whose passkeys this person may reset, each with how many they have."""
    if Role.OPERATOR not in actor.roles:
        return
    live = Count("passkeys", filter=Q(passkeys__removed_at=None))
    for user in User.objects.filter(passkeys__isnull=False).annotate(live=live).order_by("username"):
        try:
            passkeys.require_may_reset(user, actor)
        except Refused:
            continue
        if passkeys.needs_endorsement(user):
            yield user, user.live
