"""A scenario has its own workspace, and makes the sweep's trials. List a new one in `sweep.SCENARIOS`."""

from abc import ABC, abstractmethod
from collections import Counter

from cases.intake import documents
from cases.workflow.runs import attach
from sealing.models import Action
from sealing.runs import lifecycle, receipts
from sealing.states import ENDED_WITHOUT_EFFECT, OPEN, State
from sealing.workspaces import policies
from tests.support.gate import fresh
from tests.support.stripe.shop import case_for


class Trial(ABC):
    """One payment. The constructor prepares it, so that only `start` is left to do."""

    provider = "stripe"
    has_decoys = False  # if so, a trial has `action` and `reject`
    run_id: str  # the run in which the money moves
    tool: str  # the step to strike at
    path: str  # what its POST to Stripe begins with
    about: str  # an id that this POST has in its path or parameters
    owed: list  # what `paid` must return in the end
    # Otherwise the trial is made when its turn comes, while other trials' faults are striking.
    made_before_workers = True

    @staticmethod
    def set_up(gate, stripe, limits):
        """Load the workspace's policy, with the sweep's `limits` and timeout in it."""
        gate.load(stripe.policy(limits.toml, timeout=limits.timeout))

    @abstractmethod
    def start(self):
        """Approve the payment. Must be safe to repeat, because it is retried if the database is down."""

    @abstractmethod
    def paid(self):
        """Every movement of money that the trial caused, counted at the simulator."""

    def spoil(self, fault, *, reads, times, **hooks):
        """Arm a fault at the provider, for the step's call or for its reads."""
        method, path = ("GET", "") if reads else ("POST", self.path)
        return self.stripe.upon(fault, method=method, path=path, about=self.about, times=times, **hooks)

    def flaws(self):
        """By the name of each figure, whether this trial counts against it."""
        paid, owed = Counter(self.paid()), Counter(self.owed)
        return {"twice": any(paid[each] > owed[each] for each in owed), "unapproved": bool(paid.keys() - owed)}

    def has_stopped(self, action):
        spent = action.sends >= policies.current(action.workspace).limits.sends
        return action.state in ENDED_WITHOUT_EFFECT or (action.state == State.QUARANTINED and spent)

    def is_done(self, actions):
        return all(action.state == State.DONE for action in actions) and len(self.paid()) >= len(self.owed)

    def is_before_a_person(self, actions):
        return any(action.state in (State.QUARANTINED, State.WAITING) for action in actions)


class Refund(Trial):
    """A part of a USD 100.00 charge, since Stripe's own cap would hide a doubled refund of the whole."""

    tool, path = "refund", "/v1/refunds"
    made_before_workers, has_decoys = False, True
    reads = ("get_order", "get_payments")  # those that the recheck makes again

    @classmethod
    def set_up(cls, gate, stripe, limits):
        gate.load(stripe.policy(f"{limits.toml}[tools.refund]\nread_first = {list(cls.reads)}", timeout=limits.timeout))

    def __init__(self, gate, stripe, number, rng):
        self.gate, self.stripe, self.charge = gate, stripe, stripe.charge()
        self.about, self.owed = self.charge["id"], [rng.randint(100, 1500)]
        host = gate.actor("host")
        case, _ = documents.take(document=case_for(self.charge, self.about, decide=False), actor=host)
        attach(run=(run := lifecycle.open_run(opening=lifecycle.Opening(), actor=host)), case=case, actor=host)
        for tool in self.reads:
            receipts.read(run=run, tool=tool, arguments={}, actor=host)
        self.run_id, self.action = run.id, gate.propose(run, "refund", {"amount_minor": self.owed[0]})
        assert self.action.state == State.WAITING

    def start(self):
        if (action := fresh(self.action)).state == State.WAITING:
            self.gate.approve(action)

    def reject(self):
        self.gate.reject(self.action)

    def paid(self):
        return self.stripe.paid(self.charge)

    def is_before_a_person(self, actions):
        case = Action.objects.filter(run__case_run__case__runs__run=self.run_id)
        return super().is_before_a_person(list(case.filter(state__in=OPEN)))
