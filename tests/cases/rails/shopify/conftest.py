import pytest

from cases.store.settings import rail_of
from sealing.workspaces import policies
from tests.support.shopify.books import Item
from tests.support.shopify.store import Store


@pytest.fixture
def rail(gate, shopify):
    gate.load(shopify.policy())
    return rail_of(policies.current(gate.workspace))


@pytest.fixture
def order(shopify):
    """82.25 EUR, of which 10.00 was paid by gift card."""
    items = Item("Mug", 3, 1200, discount=100, tax=665), Item("Teapot", 1, 3000, tax=477)
    return shopify.order(*items, shipping=490, shipping_tax=93, gift_card=1000)


@pytest.fixture
def store(gate, shopify):
    """Whatever a test does to the store, the ledger must verify afterwards."""
    yield Store(gate, shopify)
    assert gate.findings() == []
