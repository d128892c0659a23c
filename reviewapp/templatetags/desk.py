"""What `{% load desk %}` gives a template."""

from django.template import Library
from django.utils.safestring import SafeString

from reviewapp import wording
from reviewapp.admin import presses
from reviewapp.admin.display import ago, badge, headline, pretty, span, ticket, url_of, utc, visible, words

register = Library()
register.simple_tag(presses.form_fields, takes_context=True)
for function in (ago, badge, headline, pretty, span, ticket, url_of, utc, visible, wording.with_amount, words):
    register.filter(function)
register.filter(wording.explanation)
register.filter(wording.tender)


@register.filter
def prose(text: str) -> SafeString:
    """As `visible`, but for the no-break spaces with which many languages write an amount."""
    return visible(text.replace("\u00a0", " ").replace("\u202f", " "))
