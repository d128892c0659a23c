import pytest

from tests.support.orders import SHOP


@pytest.fixture
def gate(gate):
    gate.load(SHOP)
    return gate
