from tests.support.stripe.fixtures import live_shop, shop, stripe  # noqa: F401
