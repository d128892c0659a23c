"""What `{% load desk %}` gives a template."""

from django.template import Library

from reviewapp import wording
from reviewapp.admin import folding, more, presses
from reviewapp.admin.characters import prose
from reviewapp.admin.display import (
    ago,
    as_json,
    badge,
    headline,
    is_escrow,
    span,
    ticket,
    url_of,
    utc,
    visible,
    words,
)
from reviewapp.admin.freezes import last_freeze
from reviewapp.admin.review import tampering

register = Library()
register.simple_tag(presses.form_fields, takes_context=True)
for function in (ago, badge, headline, span, ticket, url_of, utc, visible, wording.with_amount, words):
    register.filter(function)
register.filter(wording.explanation)
register.filter(wording.claim_words)
register.filter(wording.explained)
register.filter(wording.reason)
register.filter(wording.refusal)
register.filter(wording.tender)
register.filter(wording.verified)
register.filter(is_escrow)
register.filter(prose)
register.filter(as_json)
register.filter("joined", lambda pieces: "".join(pieces))  # Django's `join` escapes, and so hides what `visible` needs
register.filter(last_freeze)
register.filter(tampering.copy_of)
register.simple_tag(tampering.links_to)
register.simple_tag(more.latest)
register.inclusion_tag("desk/more/exact.html")(folding.exact)
register.inclusion_tag("desk/story/message.html")(folding.message)
register.inclusion_tag("desk/story/conversation.html")(folding.conversation)
