"""What `{% load manual %}` gives a template."""

from django.template import Library

from cases.models import Case
from cases.workflow import reopening
from reviewapp.admin.manual import offers
from reviewapp.admin.manual.asking import Reopen
from reviewapp.admin.review.page import Review

register = Library()


@register.filter
def other_tools(review: Review) -> list[str]:
    return list(offers.with_own_pages(review)) if review.is_escalation and review.may_decide else []


@register.filter
def reopening_form(case: Case | None) -> Reopen | None:
    return Reopen() if case and not reopening.obstacle_to(case) else None
