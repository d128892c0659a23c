import pytest


@pytest.fixture
def shopify(monkeypatch):
    """The simulator, with the default workspace's secrets set. Load `shopify.policy()` to use it."""
    from tests.support.shopify.server import Simulator  # here, since graphql is slow to import

    with Simulator() as simulator:
        for name, value in simulator.environment().items():
            monkeypatch.setenv(name, value)
        yield simulator
