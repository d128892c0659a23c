"""Each race is run by real processes, and its effects are counted at the shop."""

from contextlib import suppress

from sealing.actions import resolutions, steps
from sealing.checks.values import Proposal
from sealing.effects import dispatch
from sealing.models import Run
from sealing.refusals import Conflict
from tests.support.racing import race
from tests.support.resolutions import ALONE, Shop, budget, cancel, refund


def test_eight_processes_that_approve_and_send_every_step_make_each_effect_once_and_in_order(live_gate, upstream):
    shop = Shop(live_gate, upstream).ticket()
    id, reviewer = shop.propose(cancel(), refund(1), refund(2, "B"))["id"], live_gate.actor("reviewer")

    def act(number, id):
        resolution = steps.load(id)
        with suppress(Conflict):
            resolutions.approve(resolution=resolution, seal=resolution.seal, actor=reviewer)
        for _ in range(3):
            for step in reversed(steps.steps_of(resolution)):
                with suppress(Conflict):
                    if step.state == "permitted":
                        dispatch.dispatch(step)

    race(act, rounds=[id])
    assert (shop.settled({"id": id, "actions": []})["state"], shop.sent()) == ("done", [None, 1, 2])
    assert live_gate.findings() == []


def test_of_eight_resolutions_that_want_two_orders_in_either_order_one_gets_both(live_gate, upstream):
    shop = Shop(live_gate, upstream)
    shop.load(budget(), **ALONE)
    runs, host = [shop.ticket().run for _ in range(8)], live_gate.actor("host")

    def act(number, _):
        wanted = [Proposal(**refund(100, order)) for order in ("AB" if number % 2 else "BA")]
        return resolutions.propose(run=Run.objects.get(id=runs[number]), steps=wanted, actor=host).state

    assert sorted(race(act, rounds=[None])[0]) == ["refused"] * 7 + ["running"]
    assert live_gate.findings() == []
