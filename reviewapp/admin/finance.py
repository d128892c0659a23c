"""The finance page: a period's totals, and its CSV."""

import codecs
from datetime import date

from django import forms
from django.http import HttpResponse
from django.utils import timezone

from reviewapp.admin.auth.session import DeskRequest
from reviewapp.admin.site import page, site
from reviewapp.finance import Period


class Day(forms.DateField):
    input_formats = ["%Y-%m-%d"]
    widget = forms.DateInput({"type": "date"})


class PeriodForm(forms.Form):
    first = Day(label="From")
    last = Day(label="To")

    def clean_last(self) -> date:
        if (last := self.cleaned_data["last"]) < self.cleaned_data.get("first", last):
            raise forms.ValidationError("The period ends before it begins. Choose a later day.")
        return last


@page("finance/", name="finance", nav="Finance")
def finance(request: DeskRequest) -> HttpResponse:
    today = timezone.now().date()
    form = PeriodForm({"first": today.replace(day=1), "last": today} | request.GET.dict())
    if not form.is_valid():
        return site.render(request, "desk/finance.html", status=400, title="Finance", form=form)
    period = Period(request.actor, **form.cleaned_data)
    if "csv" not in request.GET:
        return site.render(request, "desk/finance.html", title="Finance", form=form, period=period)
    name = f"counterfoil-{request.actor.workspace.slug}-{period.first}-{period.last}.csv"
    response = HttpResponse(codecs.BOM_UTF8, content_type="text/csv; charset=utf-8")
    response.headers["Content-Disposition"] = f'attachment; filename="{name}"'
    period.write_csv(response)
    return response
