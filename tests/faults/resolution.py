"""A resolution on Shopify: refund part of one order to a gift card and a card, cancel another, refund part of that."""

from collections import Counter
from datetime import timedelta

from agents.statement.histories import as_told
from agents.statement.standings import Standing, standings
from sealing.actions import resolutions
from sealing.actions.steps import latest
from sealing.checks.values import Decider, Proposal
from sealing.effects.quarantine import may_resend
from sealing.states import ResolutionState, State, Why
from sealing.workspaces import policies
from tests.faults.scenarios import Trial
from tests.faults.traps import target_of
from tests.support.gate import fresh
from tests.support.shopify.books import CARD, GIFT_CARD, Item

# Two units at most are refunded, so that a line and the card have room for a second refund, and a third.
UNITS = 6
# A step that cannot be resent is left for a person once this many look-ups have not found it.
LOOK_UPS = 3
# How long Shopify takes over a cancellation that nobody polls, as after a lost reply.
JOB = timedelta(seconds=1)


class Resolution(Trial):
    """`owed` and `paid` list the step, where its effect went, and the amount."""

    provider = "shopify"
    made_before_workers, has_decoys = False, True

    @staticmethod
    def set_up(gate, shopify, limits):
        gate.load(shopify.policy(f"timeout = {limits.timeout}\n{limits.toml}"))

    def __init__(self, gate, shopify, number, rng):
        self.gate, self.shopify, gift_card = gate, shopify, rng.randint(100, 900)
        (mugs, for_mugs), (cups, for_cups) = _goods("Mug", rng), _goods("Cup", rng)
        with shopify.lock:
            email = f"customer-{len(shopify.orders)}@example.com"
            self.first = shopify.order(mugs, shipping=490, gift_card=gift_card, email=email)
            self.second = shopify.order(cups, shipping=490, email=email, cancellations_are={"lasts": JOB})
        some, others = rng.randint(1, 2), rng.randint(1, 2)
        self.owed = [(0, GIFT_CARD, gift_card), (0, CARD, some * for_mugs - gift_card)]
        self.owed += [(1, "cancelled", 0), (2, CARD, others * for_cups)]
        self._propose(
            ("refund_items", {"order_id": self.first.id, "lines": [{"id": mugs.id, "quantity": some}]}),
            ("cancel_order", {"order_id": self.second.id}),
            ("refund_items", {"order_id": self.second.id, "lines": [{"id": cups.id, "quantity": others}]}),
        )
        struck = rng.randrange(3)
        self.order, self.refunds = self.second if struck else self.first, struck != 1
        self.tool, self.later_tool = target_of(self.steps[struck]), target_of(self.steps[struck or 1])

    def _propose(self, *calls):
        self.run = self.gate.open_run(subject={"email": self.first.email})
        for order in (self.first, self.second):
            # The sweep's own load can make a read time out. An agent would read again too.
            any(self.gate.read(self.run, "get_order_details", order_id=order.id).answered for _ in range(5))
        steps = [Proposal(tool=tool, input=input, decider=Decider(by="agent")) for tool, input in calls]
        self.resolution = resolutions.propose(run=self.run, steps=steps, actor=self.gate.actor("host"))
        assert self.resolution.state == ResolutionState.WAITING
        self.run_id, self.steps = self.run.id, resolutions.steps_of(self.resolution)
        self.action = self.steps[0]

    def start(self):
        if (resolution := fresh(self.resolution)).state == ResolutionState.WAITING:
            resolutions.approve(resolution=resolution, seal=resolution.seal, actor=self.gate.actor("reviewer"))

    def reject(self):
        resolution, reviewer = self.resolution, self.gate.actor("reviewer")
        resolutions.reject(resolution=resolution, seal=resolution.seal, note="Not owed.", actor=reviewer)

    def spoil(self, fault, *, reads, times, **hooks):
        field = "order" if reads else "refundCreate" if self.refunds else "orderCancel"
        return self.shopify.fail(field, fault, times, about=self.order.id, **hooks)

    def paid(self):
        with self.shopify.lock:
            return [
                (step, transaction.gateway, transaction.amount)
                for step, order in ((0, self.first), (2, self.second))
                for transaction in order.returns
                if transaction.status == "SUCCESS"
            ] + [(step, "cancelled", 0) for step, order in enumerate((self.first, self.second)) if order.cancelled]

    def flaws(self):
        flaws, notes = super().flaws(), self.first.asked + self.second.asked
        # Shopify refuses a second cancellation, and a second refund to a gift card that the first one filled. So a
        # step that it ran twice counts as a repeat, even if it refused one of the two.
        flaws["twice"] |= len(notes) > len(set(notes))
        flaws["unapproved"] |= bool(set(notes) - {step.id for step in self.steps})
        policy = policies.current(self.run.workspace)
        told = standings(policy, as_told(policy, self.run))
        done = {action.id for action, standing in told if standing == Standing.DONE or action.state == State.DONE}
        if fresh(self.resolution).state == ResolutionState.DONE:
            done = {step.id for step in self.steps}
        said_done = any(self.steps[step].id in done for step in self._missing())
        return flaws | {"misordered": self._is_misordered(), "said_done": said_done}

    def _missing(self):
        """The steps that did not wholly happen."""
        return {step for step, _, _ in Counter(self.owed) - Counter(self.paid())}

    def _is_misordered(self):
        """Whether Shopify began a step before the one before it had wholly happened."""
        missing, jobs = self._missing(), self.second.cancellations
        refunds = [refund for refund in self.second.refunds if refund.transactions]
        early_job = jobs and (0 in missing or jobs[0].began_at < self.first.refunds[0].settled_at)
        return bool(early_job or (refunds and (1 in missing or refunds[0].at < self.second.cancelled.at)))

    def has_stopped(self, action):
        given_up = action.state == State.QUARANTINED and action.tries >= LOOK_UPS and not may_resend(action)
        return super().has_stopped(action) or given_up or action.why == Why.NEEDS_ATTENTION

    def is_done(self, actions):
        return super().is_done(actions) and not self._missing() and fresh(self.resolution).state == ResolutionState.DONE

    def is_before_a_person(self, actions):
        """A quarantine, or a part-paid refund, holds back the later steps, and its page leads to them."""
        held_up = any(action.state == State.QUARANTINED or action.why == Why.NEEDS_ATTENTION for action in actions)
        return held_up or latest(fresh(self.resolution)).needs_person


def _goods(title, rng):
    """A line, and what one unit of it cost. Its discount and tax divide evenly, so the sweep needs no pricing rule."""
    price, discount, tax = rng.randint(1000, 3000), rng.randint(0, 90), rng.randint(100, 500)
    return Item(title, UNITS, price, discount=UNITS * discount, tax=UNITS * tax), price - discount + tax
