"""A gate on the simulator, in this process."""

from datetime import timedelta

import time_machine
from django.test import Client
from django.utils import timezone

from tests.support.gate import fresh


def lines(order, **quantities):
    """An agent's `lines`: lines(order, Mug=2) names two units of the item with that title."""
    return [{"id": item.id, "quantity": quantities[item.title]} for item in order.items if item.title in quantities]


class Store:
    def __init__(self, gate, shopify):
        self.gate, self.shopify = gate, shopify
        gate.load(shopify.policy())

    def run_on(self, *orders):
        """A run for the first order's customer, with each order read."""
        run = self.gate.open_run(subject={"email": orders[0].email})
        for order in orders:
            self.gate.read(run, "get_order_details", order_id=order.name)
        return run

    def propose(self, tool, order, **input):
        return self.gate.propose(self.run_on(order), tool, {"order_id": order.name} | input)

    def send(self, action):
        self.gate.approve(action)
        self.gate.work()
        return fresh(action)

    def work_later(self, **span):
        with time_machine.travel(timezone.now() + timedelta(**span)):
            self.gate.work()

    def keep_working(self, rounds=6):
        """Long enough for every resend, and well inside the life of a key."""
        for round in range(1, rounds + 1):
            self.work_later(minutes=round * 2)

    def deliver(self, body, headers):
        path = f"/api/v1/shopify/webhooks/{self.gate.slug}"
        return Client().post(path, body, content_type="application/json", headers=headers)
