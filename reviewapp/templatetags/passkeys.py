"""What `{% load passkeys %}` gives a template."""

from typing import Any

from django.template import Library, RequestContext

from reviewapp.admin.auth import ceremonies
from reviewapp.admin.display import url_of
from sealing.actions import signatures
from sealing.actions.records import record_of
from sealing.models import Action, Passkey, Resolution
from sealing.workspaces import assertions

register = Library()


@register.simple_tag
def login_ceremony() -> dict[str, str] | None:
    """Nothing until somebody has a passkey."""
    is_used = Passkey.objects.filter(removed_at=None, rp_id=assertions.rp_id()).exists()
    return ceremonies.asking(assertions.request(assertions.LOGIN)) if is_used else None


@register.inclusion_tag("desk/passkeys/sign.html", takes_context=True)
def signature(context: RequestContext, row: Action | Resolution) -> dict[str, Any]:
    """For the form that approves this row."""
    actor, waiting = context["actor"], signatures.waiting_in(row)
    can_sign = bool(waiting) and assertions.live_keys(actor.user_id).exists()
    return {
        "ceremony": ceremonies.asking(signatures.request_for(row.seal, waiting, actor)) if can_sign else None,
        "needed": signatures.is_needed(*map(record_of, waiting)),
        "ticked": "use_passkey" in context.request.POST,
        "back": url_of(row),
    }
