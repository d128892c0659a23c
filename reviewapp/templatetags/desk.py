"""What `{% load desk %}` gives a template."""

from django.template import Library

from reviewapp import wording
from reviewapp.admin import folding, presses
from reviewapp.admin.characters import prose
from reviewapp.admin.display import ago, badge, headline, is_escrow, pretty, span, ticket, url_of, utc, visible, words
from reviewapp.admin.freezes import last_freeze

register = Library()
register.simple_tag(presses.form_fields, takes_context=True)
for function in (ago, badge, headline, pretty, span, ticket, url_of, utc, visible, wording.with_amount, words):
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
register.filter(last_freeze)
register.inclusion_tag("desk/story/message.html")(folding.message)
register.inclusion_tag("desk/story/conversation.html")(folding.conversation)
