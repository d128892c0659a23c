"""Home: what needs a person now, the freeze switch, and the last 30 days."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from reviewapp import wording
from reviewapp.admin import open_next, panels, presses, queue
from reviewapp.admin.auth.session import DeskRequest
from reviewapp.admin.review.fields import Note
from reviewapp.admin.site import page, site
from reviewapp.admin.trends import trends
from sealing.actions.restore_holds import tools_in_doubt
from sealing.effects.freeze import set_frozen
from sealing.refusals import Malformed
from sealing.workspaces.actors import Role

# Counting further would slow the page.
MAX_COUNTED = 999
_TONES = {"expiring": "warn", "stuck": "warn", "unfinished": "bad", "quarantined": "bad", "reversed": "bad"}


class FreezeForm(forms.Form):
    frozen = forms.TypedChoiceField(choices=[("yes", ""), ("no", "")], coerce="yes".__eq__)
    note = Note("Why?", required=False)


@page("", name="index", nav="Home", roles=())
def home(request: DeskRequest, *, status: int = 200, typed_note: str = "") -> HttpResponse:
    actor, needs = request.actor, []
    views = queue.views(actor)
    for name in queue.FOR_PEOPLE:
        label, condition = views[name]
        count = queue.one_each(actor.actions().filter(condition))[: MAX_COUNTED + 1].count()
        if name == "unfinished" and not count:  # many teams never have one
            continue
        shown = f"{MAX_COUNTED}+" if count > MAX_COUNTED else count
        needs.append((name, label, shown, _TONES.get(name, "") if count else "quiet"))
    charts = trends(actor)
    chosen = [chart for chart in charts["money"] if chart.currency == request.GET.get("currency")] or charts["money"]
    return site.render(
        request,
        "desk/home.html",
        status=status,
        title="What needs a person",
        typed_note=typed_note,
        needs=needs,
        tools_in_doubt=tools_in_doubt(actor.workspace),
        next_url=queue.needing_a_decision(request).exists() and open_next.link(request),
        chart=chosen[0] if chosen else None,
        panels=panels.render(panels.on_home, request, actor.workspace) if actor.roles else [],
        **charts,
    )


@page("freeze/", name="freeze", roles=[Role.OPERATOR], methods=["POST"])
def freeze(request: DeskRequest) -> HttpResponse:
    form = FreezeForm(request.POST)
    if not form.is_valid():
        raise Malformed("Say whether to freeze, with a note of plain text.")
    try:
        presses.require_seen(request)  # or a double click on Freeze would unfreeze
    except presses.NotCounted as refusal:
        messages.warning(request, wording.refusal(refusal))
        return home.view(request, status=refusal.status, typed_note=form.cleaned_data["note"])
    set_frozen(actor=request.actor, **form.cleaned_data)
    frozen = request.actor.workspace.frozen
    messages.success(request, "Frozen." if frozen else "Unfrozen. What was approved now goes out.")
    return redirect("admin:index")
