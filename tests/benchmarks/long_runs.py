"""What each action costs in a run, a case or a family of 300 actions, against ones of 30."""

from collections import Counter
from functools import partial
from itertools import count

from django.db import connection
from django.db.models import Sum
from django.db.models.functions import Length

from cases.intake import documents
from cases.workflow.runs import attach
from ledger.models import Event, Payload
from sealing.actions import approvals, proposals, resealing
from sealing.checks.values import Proposal
from sealing.models import Action, Run
from sealing.runs import lifecycle, receipts, tokens
from sealing.states import State
from sealing.tools import Outcome, Tool, builtins
from sealing.worker import sweeper
from tests.benchmarks.harness import processor_clock, report, seconds
from tests.support.factories import CaseFactory
from tests.support.gate import Gate

POLICY = """
extends = "store"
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
# The tool, how many actions pass between two messages of the customer, and where the actions are.
KINDS = {
    "approved": ("pay", 0),
    "run alone": ("pay_alone", 0),
    "a message every fourth action": ("pay_alone", 4),
    "no fence": ("pay_unfenced", 0),
    "in a case": ("pay_alone", 0, "case"),
    "in a case, with messages": ("pay_alone", 4, "case"),
    "a child run for each action": ("pay", 0, "children"),
    "a child run for each action, with messages": ("pay", 4, "children"),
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
    """An agent that pays one invoice after another in one run, or in a child of it for each."""

    def __init__(self, gate, tool, message_every=0, where=""):
        self.run, self.host, self.reviewer = gate.open_run(), gate.actor("host"), gate.actor("reviewer")
        self.tool, self.message_every, self.where, self.paid = tool, message_every, where, 0
        self.model = tokens.authenticate(tokens.issue_for_run(self.run, self.host))
        if where == "case":
            case, _ = documents.take(document=CaseFactory(case_id=f"c-{next(_numbers)}", decide=False), actor=self.host)
            attach(run=self.run, case=case, actor=self.host)

    def propose(self):
        id, run = f"INV-{next(_numbers)}", self.run
        if self.where == "children":
            run = lifecycle.open_run(opening=lifecycle.Opening(), parent=run, actor=self.model)
        receipt = receipts.read(run=run, tool="invoice", arguments={"id": id}, actor=self.host)
        input = {"invoice": id, "account": receipt.output["account"], "amount_minor": 2500, "currency": "USD"}
        proposal = Proposal(tool=self.tool, input=input, evidence=(receipt.id,))
        return proposals.propose(run=run, proposal=proposal, actor=self.host)

    def pay(self):
        if self.message_every and self.paid % self.message_every == 0:
            resealing.add_message(run=self.run, text=f"Go on from number {self.paid}, please.", actor=self.host)
        action = self.propose()
        if self.tool == "pay":
            approvals.approve(action=action, seal=action.seal, actor=self.reviewer)
        sweeper.advance(action.id)
        self.paid += 1


def stored_bytes(run):
    """Of its family's events and their payloads. An action's other rows have a fixed size."""
    assert set(Action.objects.filter(run__root=run).values_list("state", flat=True)) == {State.DONE}
    events = list(Event.objects.filter(stream__in=Run.objects.filter(root=run).values("id")))
    named = Payload.objects.filter(digest__in=[each for event in events for each in event.entry["payloads"].values()])
    return sum(len(event.body) for event in events) + named.aggregate(bytes=Sum(Length("body")))["bytes"]


def compare(gate, *how):
    """One long run and ten short ones take turns, action by action. Returns what each side cost."""
    long, shorts = Payer(gate, *how), [Payer(gate, *how) for _ in range(LONG // SHORT)]
    costs, clock = (Counter(), Counter()), processor_clock()
    for number in range(LONG):
        for cost, payer in zip(costs, (long, shorts[number // SHORT]), strict=True):
            with connection.execute_wrapper(partial(_count, cost)):
                cost["ms"] += 1000 * seconds(payer.pay, clock)
    for cost, payers in zip(costs, ([long], shorts), strict=True):
        cost["bytes"] = sum(stored_bytes(payer.run) for payer in payers)
    return costs


def _count(cost, execute, sql, params, many, context):
    result, cursor = execute(sql, params, many, context), context["cursor"]
    cost.update(statements=1, rows=cursor.rowcount if cursor.description else 0)
    return result


def main():
    (gate := Gate()).load(POLICY)
    Payer(gate, "pay").pay()  # a warm-up
    for kind, how in KINDS.items():
        long, short = compare(gate, *how)
        figures = (
            f"{long[it] / LONG:,.0f} {it} against {short[it] / LONG:,.0f}: {long[it] / short[it]:.2f}x" for it in long
        )
        report(f"{kind}: {'; '.join(figures)}")
    assert gate.findings() == []
