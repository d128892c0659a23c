"""Proposing a change of limits, and deciding on one."""

from hashlib import sha256
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from counterfoil.canonical import encode
from ledger import payloads
from reviewapp.admin import presses
from reviewapp.admin.auth.session import DeskRequest
from reviewapp.admin.panels import panel
from reviewapp.admin.policy import previews, reading
from reviewapp.admin.policy.forms import LimitsForm, currencies_of
from reviewapp.admin.policy.pages import file_changes
from reviewapp.admin.review.fields import Note
from reviewapp.admin.site import READING, page, site
from sealing.models import Action, Workspace
from sealing.money import digits
from sealing.refusals import Malformed, NotFound, Refused
from sealing.workspaces import policies, policy_changes, policy_edits, roles
from sealing.workspaces.actors import Role, logins
from sealing.workspaces.policy_changes import Stage

_RECENT = 500  # actions, whose currencies are on the form from the start
_DONE = {
    "approve": "Approved. The change is in force.",
    "reject": "Rejected. The policy stays as it is.",
    "withdraw": "Withdrawn. The policy stays as it is.",
}


class Additions(forms.Form):
    """Each puts more fields on the form."""

    new_currency = forms.CharField(label="Another currency", required=False, help_text="Its code, such as EUR.")
    new_reviewer = forms.ChoiceField(label="A reviewer who is to have their own limit", required=False)

    def __init__(self, workspace: Workspace, data: Any = None) -> None:
        super().__init__(data)
        names = roles.reviewers(workspace).values_list("username", flat=True)
        self.fields["new_reviewer"].choices = [("", "Nobody"), *((name, name) for name in names)]  # type: ignore[attr-defined]

    def clean_new_currency(self) -> str:
        if (code := self.cleaned_data["new_currency"].upper()) and digits(code) is None:
            raise forms.ValidationError("Give a currency's three-letter code, such as USD, EUR or JPY.")
        return code


class Why(forms.Form):
    use_required_attribute = False
    why = Note("Why? The second operator reads this, and it stays with the version.")


class Decision(forms.Form):
    note = Note("Note (a rejection needs one)", required=False)


@page("policy/limits/", name="policy_limits", roles=[Role.OPERATOR], methods=[*READING, "POST"])
def limits(request: DeskRequest) -> HttpResponse:
    """The first press shows what the change would do. Only what was shown can then be proposed."""
    workspace, posted = request.actor.workspace, request.POST
    if request.method != "POST":
        return _show_form(request, _first_form(request))
    additions = Additions(workspace, posted)
    form = _posted_form(request, additions)
    if posted.get("version") != str(workspace.policy_version):
        notice = f"Version {workspace.policy_version} came into force meanwhile. Your changes are kept, on top of it."
        messages.warning(request, notice)
    if additions.errors:
        return _show_form(request, form, additions, failed=True)
    if "add" in posted or additions.has_changed() or not form.is_valid():
        return _show_form(request, form, failed=bool(form.errors))
    stored = policies.stored(workspace.policy_digest)
    try:
        if form.document == stored["document"]:
            raise Malformed("Nothing is changed yet. Type a new value in any field.")
        source = policy_edits.edited(stored, form.document)
    except Refused as refusal:
        return _show_form(request, form, refusal=refusal, failed=True)
    shown = sha256(encode([workspace.policy_digest, form.document])).hexdigest()
    why, refused = Why(initial={"why": posted.get("why", "")}), None
    if "propose" in posted and posted.get("previewed") != shown:
        messages.warning(request, "Nothing is proposed yet, since the change is not the one that you saw. Look again.")
    elif "propose" in posted and (why := Why(posted)).is_valid():
        try:
            given = {"base": workspace.policy_version, "document": form.document, "why": why.cleaned_data["why"]}
            id = presses.once(request, lambda: policy_changes.propose(**given, actor=request.actor))
            return redirect("admin:policy_change", id)
        except Refused as refusal:
            refused = refusal
    preview = previews.context(workspace, source.policy)
    return _show_form(request, form, why=why, previewed=shown, refusal=refused, failed=bool(refused), **preview)


@page("policy/changes/<str:id>/", name="policy_change", methods=[*READING, "POST"])
def change(request: DeskRequest, id: str) -> HttpResponse:
    actor, form, refusal = request.actor, Decision(request.POST or None), None
    policy_changes.find(actor.workspace, id)
    if request.method == "POST" and form.is_valid():
        actor.require(Role.OPERATOR)
        try:
            presses.once(request, lambda: _decide(request, id, form.cleaned_data["note"]))
            messages.success(request, _DONE[request.POST["verdict"]])
            return redirect("admin:policy_change", id)
        except Refused as error:
            refusal = error
            actor.workspace.refresh_from_db()
    return _show_change(request, id, form, refusal)


@panel("desk/policy/panel.html")
def waiting_changes(request: DeskRequest, workspace: Workspace) -> dict[str, Any] | None:
    if Role.OPERATOR not in request.actor.roles or not (waiting := policy_changes.waiting(workspace)):
        return None
    names, notes = logins(it.proposer for it in waiting), payloads.read_many(it.why for it in waiting)
    return {"waiting": [(it, names[it.proposer], notes.get(it.why, "")) for it in waiting]}


def _decide(request: DeskRequest, id: str, note: str) -> None:
    match request.POST.get("verdict"):
        case "approve":
            policy_changes.approve(id=id, digest=request.POST.get("digest", ""), note=note, actor=request.actor)
        case "reject":
            policy_changes.reject(id=id, note=note, actor=request.actor)
        case "withdraw":
            policy_changes.withdraw(id=id, note=note, actor=request.actor)
        case _:
            raise Malformed("Press one of the buttons.")


def _show_change(request: DeskRequest, id: str, form: Decision, refusal: Refused | None) -> HttpResponse:
    workspace = request.actor.workspace
    change, operators = policy_changes.find(workspace, id), policy_changes.operators(workspace)
    base, candidate = policies.versions(workspace)[change.base], policies.by_digest(change.digest)
    names, is_open = logins([change.proposer, change.decider]), change.stage == Stage.PROPOSED
    context = {"differences": reading.differences(policies.by_digest(base.digest), candidate)}
    return site.render(
        request,
        "desk/policy/change.html",
        status=refusal.status if refusal else 400 if form.errors else 200,
        title="A change of policy",
        change=change,
        proposer=names[change.proposer],
        decider=names.get(change.decider),
        why=payloads.read(change.why),
        note=payloads.read(change.note),
        form=form,
        refusal=refusal,
        is_operator=str(request.actor) in operators,
        is_proposer=str(request.actor) == change.proposer,
        proposer_left=change.proposer not in operators,
        others=[name for actor, name in operators.items() if actor != change.proposer],
        file_changes=list(file_changes(policies.stored(base.digest), policies.stored(change.digest))),
        **(previews.context(workspace, candidate) if is_open else context),
    )


def _form(digest: str, currencies: list[str], reviewers: list[str], typed: dict[str, Any] | None = None) -> LimitsForm:
    """The form of this version, with these values typed over those in force."""
    given = (policies.by_digest(digest), policies.stored(digest)["document"], currencies, reviewers)
    blank = LimitsForm(*given)
    return blank if typed is None else LimitsForm(*given, data=blank.as_in_force | typed)


def _first_form(request: DeskRequest) -> LimitsForm:
    """Given `again`, it starts with what an earlier proposal changed."""
    workspace = request.actor.workspace
    recent = Action.objects.filter(workspace=workspace).order_by("-id").values_list("currency", flat=True)[:_RECENT]
    currencies = [code for code in set(recent) if digits(code) is not None]
    if not (id := request.GET.get("again")):
        return _form(workspace.policy_digest, currencies, [])
    change = policy_changes.find(workspace, id)
    base = policies.versions(workspace)[change.base].digest
    both = [policies.by_digest(digest) for digest in (base, change.digest)]
    currencies += [currency for policy in both for currency in currencies_of(policy)]
    reviewers = [name for policy in both for name in policy.review.limits]
    before, proposed = (_form(digest, currencies, reviewers).as_in_force for digest in (base, change.digest))
    typed = {name: proposed.get(name) for name in before | proposed if proposed.get(name) != before.get(name)}
    return _form(workspace.policy_digest, currencies, reviewers, typed)


def _posted_form(request: DeskRequest, additions: Additions) -> LimitsForm:
    """What was typed is found against the version that the page showed, so a stale page undoes nobody's change."""
    workspace, posted = request.actor.workspace, request.POST
    versions = {str(number): version for number, version in policies.versions(workspace).items()}
    if (shown := versions.get(posted.get("version", ""))) is None:
        raise NotFound("version")
    currencies = [code for code in posted.getlist("currency") if digits(code) is not None]
    reviewers = posted.getlist("reviewer")
    document = policies.stored(shown.digest)["document"]
    sent = LimitsForm(policies.by_digest(shown.digest), document, currencies, reviewers, data=posted)
    added = additions.cleaned_data if additions.is_valid() else {}
    currencies += filter(None, [added.get("new_currency")])
    reviewers += filter(None, [added.get("new_reviewer")])
    return _form(workspace.policy_digest, currencies, reviewers, sent.typed)


def _show_form(
    request: DeskRequest, form: LimitsForm, additions: Additions | None = None, *, failed: bool = False, **context: Any
) -> HttpResponse:
    workspace = request.actor.workspace
    return site.render(
        request,
        "desk/policy/limits.html",
        status=400 if failed else 200,
        title="Change a limit",
        form=form,
        additions=additions or Additions(workspace),
        typed_why=request.POST.get("why", ""),
        others=[name for actor, name in policy_changes.operators(workspace).items() if actor != str(request.actor)],
        **context,
    )
