"""Shopify's webhooks. Their time, topic and shop are not signed, so an event is only a prompt to read again."""

import base64
import hmac
import json
import logging

from cases.rails.shopify.orders import ORDER_ID
from cases.rails.shopify.settings import ShopifySettings
from cases.rails.shopify.transactions import action_of
from cases.reconciliation.schedule import reconcile_soon
from cases.store.binding import fence_of_order
from sealing.actions import fences
from sealing.effects import quarantine
from sealing.effects.recheck import recheck_soon
from sealing.models import Action, Workspace
from sealing.refusals import Malformed, Unavailable
from sealing.states import State
from sealing.workspaces import policies
from sealing.workspaces.setup import secret

logger = logging.getLogger(__name__)


def receive(*, slug: str, body: bytes, signature: str) -> None:
    """Only queues jobs, since Shopify waits five seconds for the answer."""
    workspace = _verified(slug, body, signature)
    order_id, action_id = _parse(body)
    for action in fences.ever_held_by(fences.keys(workspace, [fence_of_order(order_id)])):
        if action.sends:
            quarantine.look_again.enqueue(action.id)
        elif action.state in (State.WAITING, State.PERMITTED):
            recheck_soon.enqueue(action.id)  # so that nobody is asked to approve what the shop has done already
    if action_id and not Action.objects.filter(id=action_id, sends__gt=0).exists():
        reconcile_soon.enqueue(workspace.id)  # in our name, but we have no record of sending it


def _verified(slug: str, body: bytes, signature: str) -> Workspace:
    """Whoever cannot sign learns nothing, not even whether the workspace exists."""
    workspace = Workspace.objects.filter(slug=slug).first()
    if workspace and (settings := policies.current(workspace).section(ShopifySettings)):
        try:
            key = secret(slug, settings.webhook_secret or settings.client_secret).strip()
        except Unavailable as error:
            logger.warning("a Shopify webhook could not be checked: %s", error)
        else:
            expected = base64.b64encode(hmac.digest(key.encode(), body, "sha256"))
            if key and hmac.compare_digest(expected, signature.encode(errors="replace")):
                return workspace
    raise Malformed("The X-Shopify-Hmac-SHA256 does not hold for this workspace.", "bad_signature")


def _parse(body: bytes) -> tuple[str, str]:
    """The order that the event is about, and the action that a refund's note names. Nothing else is read."""
    try:
        event = json.loads(body)
        # A refund, a transaction and a dispute each name their order. An order's own note is the customer's text.
        number, note = (event["order_id"], event.get("note")) if "order_id" in event else (event.get("id"), None)
        return f"{ORDER_ID}{number if isinstance(number, int) else 0}", action_of({"note": note})
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise Malformed("That is not a Shopify event. Subscribe with the format JSON.") from None
