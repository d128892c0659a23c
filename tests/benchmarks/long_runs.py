"""Processor time and bytes stored for each action, in a run of 300 actions against runs of 30."""

from itertools import count

from django.db.models import Sum
from django.db.models.functions import Length

from ledger.models import Event, Payload
from sealing.actions import approvals, proposals, resealing
from sealing.checks.values import Proposal
from sealing.runs import receipts
from sealing.states import State
from sealing.tools import Outcome, Tool, builtins
from sealing.worker import sweeper
from tests.benchmarks.harness import processor_clock, report, seconds
from tests.support.gate import Gate

POLICY = """
trust_task = true
budgets.USD = { per_action = 100_000, per_day = 1_000_000_000 }
[tools.invoice]
risk = "read"
builtin = "benchmark.invoices"
trusted = ["$.id", "$.account", "$.total", "$.currency", "$.status"]
"""
PAYS = """
[tools.NAME]
risk = "irreversible"
builtin = "benchmark.invoices"
money = {}
grounded = ["account"]
needs.invoice = { tool = "invoice", match = { id = "invoice" }, recheck = ["$.status", "$.total"] }
"""
TOOLS = {"pay": 'fence = ["invoice"]', "pay_alone": 'fence = ["invoice"]\nalone = true', "pay_unfenced": "alone = true"}
POLICY += "".join(PAYS.replace("NAME", name) + more for name, more in TOOLS.items())
# The tool, and how many actions pass between two messages of the customer.
KINDS = {
    "approved": ("pay", 0),
    "run alone": ("pay_alone", 0),
    "a message every fourth action": ("pay_alone", 4),
    "no fence": ("pay_unfenced", 0),
}
SHORT, LONG = 30, 300
_numbers = count(100_000)


class Invoices(Tool):
    """It answers in this process, so that no upstream's time hides the gate's own."""

    has_executor = True

    def read(self, call):
        id = call.arguments["id"]
        lines = [{"text": f"Fasteners, box {box} of 4", "amount": 625} for box in range(1, 5)]
        return {"id": id, "account": f"DE-{id}", "total": 2500, "currency": "USD", "status": "open", "lines": lines}

    def execute(self, attempt):
        return Outcome(State.DONE, {"id": f"paid-{attempt.input['invoice']}", "status": "sent"})


builtins["benchmark.invoices"] = Invoices


class Payer:
    """An agent that pays one invoice after another in one run."""

    def __init__(self, gate, tool, message_every=0):
        self.run, self.host, self.reviewer = gate.open_run(), gate.actor("host"), gate.actor("reviewer")
        self.tool, self.message_every, self.paid = tool, message_every, 0

    def propose(self):
        id = f"INV-{next(_numbers)}"
        receipt = receipts.read(run=self.run, tool="invoice", arguments={"id": id}, actor=self.host)
        input = {"invoice": id, "account": receipt.output["account"], "amount_minor": 2500, "currency": "USD"}
        proposal = Proposal(tool=self.tool, input=input, evidence=(receipt.id,))
        return proposals.propose(run=self.run, proposal=proposal, actor=self.host)

    def pay(self):
        if self.message_every and self.paid % self.message_every == 0:
            resealing.add_message(run=self.run, text=f"Go on from number {self.paid}, please.", actor=self.host)
        action = self.propose()
        if self.tool == "pay":
            approvals.approve(action=action, seal=action.seal, actor=self.reviewer)
        sweeper.advance(action.id)
        self.paid += 1


def stored_bytes(run):
    """Of its events and their payloads. An action's other rows have a fixed size."""
    assert set(run.actions.values_list("state", flat=True)) == {State.DONE}
    events = list(Event.objects.filter(stream=run.id))
    named = Payload.objects.filter(digest__in=[each for event in events for each in event.entry["payloads"].values()])
    return sum(len(event.body) for event in events) + named.aggregate(bytes=Sum(Length("body")))["bytes"]


def compare(gate, tool, message_every):
    """One long run and ten short ones take turns, action by action. Returns the seconds and bytes of each side."""
    long, shorts = Payer(gate, tool, message_every), [Payer(gate, tool, message_every) for _ in range(LONG // SHORT)]
    spent, clock = [0.0, 0.0], processor_clock()
    for number in range(LONG):
        for side, payer in enumerate((long, shorts[number // SHORT])):
            spent[side] += seconds(payer.pay, clock)
    return spent, [stored_bytes(long.run), sum(stored_bytes(payer.run) for payer in shorts)]


def main():
    (gate := Gate()).load(POLICY)
    Payer(gate, "pay").pay()  # a warm-up
    for kind, how in KINDS.items():
        (long, short), (more, fewer) = compare(gate, *how)
        took = f"{1000 * long / LONG:.1f} ms against {1000 * short / LONG:.1f}: {long / short:.2f}x"
        report(f"{kind}: {took}; {more // LONG:,} bytes against {fewer // LONG:,}: {more / fewer:.2f}x")
    assert gate.findings() == []
