"""Rails: the providers through which money moves. CONTRIBUTING.md has the steps to add one."""

from cases.rails.base import Rail
from cases.rails.sandbox.refunds import Sandbox
from cases.rails.shopify.rail import Shopify
from cases.rails.stripe.refunds import Stripe

# The names that a policy's `store.rail` accepts.
BY_NAME: dict[str, type[Rail]] = {"sandbox": Sandbox, "stripe": Stripe, "shopify": Shopify}
