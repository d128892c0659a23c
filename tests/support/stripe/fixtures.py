import pytest

from tests.support.stripe import Simulator


@pytest.fixture
def stripe(monkeypatch):
    """The simulator, with the default workspace's secrets set. Load `stripe.policy()` to use it."""
    with Simulator() as simulator:
        for name, value in simulator.environment().items():
            monkeypatch.setenv(name, value)
        yield simulator
