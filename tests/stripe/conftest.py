from tests.support.stripe.fixtures import stripe  # noqa: F401
