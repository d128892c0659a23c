"""`SEEDS=FIRST-LAST` chooses the seeds, and `make simulate` runs many. A seed that fails prints every move."""

import logging
import os
from datetime import UTC, datetime
from itertools import count, islice

import pytest
import time_machine

from tests.simulation.auditor import Auditor, Broken, require
from tests.simulation.guards import GUARDS, ORDER_GUARDS
from tests.simulation.orders.providers import PostedOrders, ShopifyOrders
from tests.simulation.orders.world import OrderWorld
from tests.simulation.providers import SandboxRail, Shop, StripeRail
from tests.simulation.world import World
from tests.support.custody import forgotten
from tests.support.gate import Gate
from tests.support.upstream import Upstream

STEPS = 200
IS_LONG = "SEEDS" in os.environ
FIRST, LAST = map(int, os.environ.get("SEEDS", "1-3").split("-"))
ORDER_SEEDS, ORDER_STEPS = (range(FIRST, LAST + 1), STEPS) if IS_LONG else ([1, 3], 40)
SHOPIFY_SEEDS = [pytest.param(n, marks=() if IS_LONG else pytest.mark.long) for n in ORDER_SEEDS if not n % 3]


def control(guard):
    rule, *rest = (GUARDS | ORDER_GUARDS)[guard]
    return rule, [rest[start : start + 3] for start in range(0, len(rest), 3)]


@pytest.fixture
def simulate(db, stripe, caplog, home):
    def run(seed, orders=None, steps=STEPS):
        """With no source of orders, every third seed refunds on Stripe, and the others at the sandbox bank."""
        (home / "sandbox-bank.sqlite3").unlink(missing_ok=True)
        start = time_machine.travel(datetime(2027, 3, 1, 9, tzinfo=UTC), tick=False)
        with forgotten(), start as clock, Upstream() as upstream:
            if orders:
                world = OrderWorld(seed, Gate(), clock, upstream, orders)
            else:
                rail = SandboxRail() if seed % 3 else StripeRail(stripe)
                world = World(seed, Gate(), clock, Shop(upstream), rail, Auditor())
            try:
                world.live(steps)
                crashes = [record for record in caplog.records if record.levelno >= logging.ERROR]
                require(not crashes, "crash", "\n".join(map(caplog.handler.format, crashes)))
            except Exception as error:
                error.add_note("\n".join([f"Seed {seed}:", *world.log]))
                raise
        return world.counts

    return run


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_no_sequence_of_moves_breaks_a_rule(simulate, record_property, seed):
    record_property("simulated", dict(simulate(seed), seeds=1))


@pytest.mark.parametrize("seed", [seed for seed in ORDER_SEEDS if seed % 3])
def test_no_sequence_of_moves_on_posted_orders_breaks_a_rule(simulate, record_property, seed):
    record_property("simulated", dict(simulate(seed, PostedOrders(), ORDER_STEPS), seeds=1))


@pytest.mark.parametrize("seed", SHOPIFY_SEEDS)
def test_no_sequence_of_moves_on_shopify_orders_breaks_a_rule(simulate, record_property, shopify, seed):
    record_property("simulated", dict(simulate(seed, ShopifyOrders(shopify), ORDER_STEPS), seeds=1))


@pytest.mark.parametrize("guard", GUARDS | ORDER_GUARDS if IS_LONG else ["later messages"])
def test_control_without_a_guard_the_auditor_finds_its_rule_broken(simulate, monkeypatch, guard):
    rule, patches = control(guard)
    for patch in patches:
        monkeypatch.setattr(*patch)
    with pytest.raises(Broken) as caught:
        for seed in islice((seed for seed in count(1) if seed % 3), 100):
            simulate(seed, PostedOrders() if guard in ORDER_GUARDS else None)
    print(f"Without {guard}: {caught.value.rule}, at seed {seed}")
    assert caught.value.rule == rule, caught.value


def test_every_control_names_a_function_that_exists():
    """Most controls run only in the long simulation, which would be slow to notice a rename."""
    patches = [patch for guard in GUARDS | ORDER_GUARDS for patch in control(guard)[1]]
    assert [name for owner, name, _ in patches if not hasattr(owner, name)] == []
