"""The routes that an action's admin and a case's admin gain. Each reads one form and makes one call into the domain."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from cases.models import Case
from cases.orders import choices
from cases.orders.tools import OrderTool
from cases.workflow import manual
from reviewapp import wording
from reviewapp.admin import presses
from reviewapp.admin.auth.session import DeskRequest
from reviewapp.admin.display import url_of
from reviewapp.admin.manual import offers
from reviewapp.admin.manual.asking import Reopen
from reviewapp.admin.manual.tools import OrderForm, OwnToolForm
from reviewapp.admin.review import balances
from reviewapp.admin.review.page import Review
from reviewapp.admin.scoped import ScopedAdmin, row_view
from reviewapp.admin.site import site
from sealing.models import Action
from sealing.money import Money
from sealing.refusals import Conflict, Refused, Unavailable
from sealing.tools import Tool
from sealing.workspaces.actors import Role


class TurningIntoTools(ScopedAdmin):
    @row_view("turn", methods=["GET", "HEAD", "POST"])
    def turn(self, request: DeskRequest, action: Action) -> HttpResponse:
        review = Review(action, request.actor)
        review.require_reviewer()
        tool = offers.with_own_pages(review).get(request.GET.get("tool", ""))
        data = request.POST if request.method == "POST" else None
        if data is None and not (tool and review.is_open):
            return redirect(url_of(action))
        if tool is None:
            raise Conflict("wrong_state", "This cannot be turned into that action.")
        context = _page_for(review, tool, request.GET.get("order", ""), data)
        status = 200 if data is None else 400
        if (form := context.get("form")) and form.is_valid():
            try:
                presses.require_seen(request)
                new = manual.turn_into(action=action, actor=request.actor, tell=balances.told, **form.arguments())
            except Refused as refusal:
                status, context["refusal"] = refusal.status, refusal
            else:
                messages.success(request, "It now waits for another reviewer to approve it.")
                return redirect(url_of(new.resolution or new))
        title = wording.plain(tool.name)
        return site.render(request, "desk/manual/turn.html", status=status, title=title, review=review, **context)


class Reopening(ScopedAdmin):
    @row_view("reopen", methods=["POST"])
    def reopen(self, request: DeskRequest, case: Case) -> HttpResponse:
        request.actor.require(Role.REVIEWER, Role.OPERATOR)
        if not (form := Reopen(request.POST)).is_valid():
            return self.show(request, case, status=400, reopening=form)
        try:
            presses.require_seen(request)
            review = manual.reopen(case=case, note=form.cleaned_data["note"], actor=request.actor)
        except Refused as refusal:
            form.add_error(None, wording.refusal(refusal))
            return self.show(request, case, status=refusal.status, reopening=form)
        messages.success(request, "Reopened. The case is back in the queue as a manual review.")
        return redirect(url_of(review or case))


def _page_for(review: Review, tool: Tool, order_id: str, data: Any) -> dict[str, Any]:
    if not isinstance(tool, OrderTool):
        return {"tool": tool, "form": OwnToolForm(review, tool, data)}
    context: dict[str, Any] = {"tool": tool, "typed": data and data.get("note")}
    try:
        if not order_id and len(orders := choices.orders_of(review.action.run, tool.policy)) != 1:
            listed = [
                (it, it["total_minor"] and Money(amount_minor=it["total_minor"], currency=it["currency"]))
                for it in orders
            ]
            return context | {"orders": listed, "obstacle": "" if orders else "This customer has no orders."}
        order = choices.order_of(review.action.run, tool.policy, order_id or orders[0]["id"])
    except Unavailable as error:
        return context | {"obstacle": f"The orders could not be read: {error}."}
    if obstacle := choices.obstacle(tool, order):
        return context | {"order": order, "obstacle": obstacle}
    return context | {"order": order, "form": OrderForm(review, tool, order, data)}
