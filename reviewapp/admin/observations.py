"""Watch: the report on observed conversations, each group's findings, and one conversation with its marks."""

import json
from collections import defaultdict
from datetime import date, timedelta
from itertools import islice
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Max
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.utils.http import content_disposition_header

from agents.models import Observation
from agents.observing import marks, store
from agents.replay.digests import Digest
from reviewapp import wording
from reviewapp.admin import presses
from reviewapp.admin.auth.session import DeskRequest
from reviewapp.admin.finance import Day, PeriodForm
from reviewapp.admin.site import page, site
from reviewapp.report import causes, pages
from reviewapp.report.exhibits import Exhibit, anchor_of
from reviewapp.report.figures import Entry
from reviewapp.report.observed import Observed
from reviewapp.report.transcripts import shelf
from sealing.refusals import Malformed, NotFound
from sealing.workspaces.actors import Role

_USUAL_PERIOD = timedelta(days=29)
_ON_THE_REPORT, _ON_A_PAGE = 3, 25
_MOST_CHARS = 20_000
_MARKERS = (Role.REVIEWER, Role.OPERATOR)


class GroupForm(forms.Form):
    first = Day(required=False)
    last = Day(required=False)
    cause = forms.CharField()
    tool = forms.CharField(required=False, strip=False)
    page = forms.IntegerField(required=False, min_value=1, max_value=10**6)


class FindingForm(forms.Form):
    step = forms.IntegerField(min_value=0)
    cause = forms.CharField()


class MarkForm(FindingForm):
    mark = forms.ChoiceField(choices=[("right", "right"), ("wrong", "wrong")])


@page("watch/", name="watch", nav="Watch")
def watch(request: DeskRequest) -> HttpResponse:
    workspace, template = request.actor.workspace, "desk/watch/report.html"
    rows = store.listed(workspace)
    if not rows.exists() and not store.waiting(workspace):
        flag = "" if workspace.slug == "default" else f" --workspace {workspace.slug}"
        return site.render(request, template, title="Watch", flag=flag)
    # Ending at the newest conversation, since the first logs that a team sends are often weeks old.
    now = timezone.now()
    last = (rows.filter(at__lte=now).aggregate(at=Max("at"))["at"] or now).date()
    form = PeriodForm({"first": max(last, date.min + _USUAL_PERIOD) - _USUAL_PERIOD, "last": last} | request.GET.dict())
    if not form.is_valid():
        return site.render(request, template, status=400, title="Watch", form=form)
    observed = Observed(workspace, **form.cleaned_data)
    report, open = observed.report(), observed.open
    if "file" in request.GET:
        name = f"counterfoil-{workspace.slug}-{observed.first}-{observed.last}.html"
        return _download(name, pages.as_file(report, open), "text/html; charset=utf-8")
    span = QueryDict(mutable=True)
    span.update({"workspace": workspace.slug, "first": str(observed.first), "last": str(observed.last)})
    context = pages.context(report, open, _ON_THE_REPORT) | {"outside": max(0, rows.count() - report.conversations)}
    return site.render(request, template, title="Watch", form=form, span=span, **context)


@page("watch/findings/", name="watch_findings")
def findings(request: DeskRequest) -> HttpResponse:
    if {"first", "last"} <= request.GET.keys() and not PeriodForm(request.GET).is_valid():
        return watch.view(request)  # which has the fields in which to mend the period
    asked = _valid(GroupForm(request.GET))
    observed, number = Observed(request.actor.workspace, asked["first"], asked["last"]), asked["page"] or 1
    start, words = (number - 1) * _ON_A_PAGE, causes.words(asked["cause"])
    entries = list(islice(observed.entries(asked["cause"], asked["tool"]), start, start + _ON_A_PAGE + 1))
    open = shelf(observed.open)
    return site.render(
        request,
        "desk/watch/findings.html",
        title=words.heading,
        why=words.why,
        tool=asked["tool"],
        exhibits=[Exhibit(entry, open) for entry in entries[:_ON_A_PAGE]],
        page=number,
        more=len(entries) > _ON_A_PAGE,
    )


@page("watch/<str:id>/", name="watch_conversation")
def conversation(request: DeskRequest, id: str) -> HttpResponse:
    observation, open = _find(request, id), shelf(Observed(request.actor.workspace).open, _MOST_CHARS)
    digest = Digest.model_validate(observation.digest or {})
    at = observation.at if digest.dated else None
    # The parts that were not read are equal findings, and one card lists them all.
    found = sorted(dict.fromkeys(causes.distinct(digest.findings)), key=lambda finding: causes.rank(finding.cause))
    exhibits = [Exhibit(Entry(id, at, finding), open) for finding in found]
    lines = []
    if transcript := open(id):
        spans: defaultdict[int | None, list[tuple[int, int]]] = defaultdict(list)
        for exhibit in exhibits:
            spans[exhibit.finding.step] += exhibit.marks
        lines = [transcript.line(step, spans[step]) for step in range(len(transcript.conversation.steps))]
    return site.render(
        request,
        "desk/watch/conversation.html",
        title=observation.name or "An erased conversation",
        observation=observation,
        at=at,
        exhibits=exhibits,
        lines=lines,
        found={step for exhibit in exhibits for step in exhibit.found_steps},
        evidence={step for exhibit in exhibits for step in exhibit.evidence_steps},
        may_mark=not request.actor.roles.isdisjoint(_MARKERS),
    )


@page("watch/<str:id>/mark/", name="watch_mark", roles=_MARKERS, methods=["POST"])
def mark(request: DeskRequest, id: str) -> HttpResponse:
    observation, asked = _find(request, id), _valid(MarkForm(request.POST))
    step, cause, url = asked["step"], asked["cause"], reverse("admin:watch_conversation", args=[id])
    try:
        presses.require_seen(request)
    except presses.NotCounted as refusal:
        messages.warning(request, wording.refusal(refusal))
        return redirect(url)
    marks.mark(observation=observation, step=step, cause=cause, right=asked["mark"] == "right", actor=request.actor)
    return redirect(f"{url}#{anchor_of(step, cause)}")


@page("watch/<str:id>/example/", name="watch_example")
def example(request: DeskRequest, id: str) -> HttpResponse:
    observation, asked = _find(request, id), _valid(FindingForm(request.GET))
    content = json.dumps(marks.example_of(observation, asked["step"], asked["cause"]), indent=2)
    return _download(f"{id}-{anchor_of(asked['step'], asked['cause'])}.json", content + "\n", "application/json")


def _find(request: DeskRequest, id: str) -> Observation:
    if observation := Observation.objects.filter(workspace=request.actor.workspace, id=id).first():
        return observation
    raise NotFound("conversation")


def _valid(form: forms.Form) -> dict[str, Any]:
    if not form.is_valid():
        raise Malformed("That names no finding. Open it again from the report, under Watch.")
    return form.cleaned_data


def _download(name: str, content: str, kind: str) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(content, content_type=kind, headers=headers)
