"""Escrow's part in `reconcile`. Its refunds are in the rail's list of refunds, and its holds are asked for by name."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from cases.escrow.models import Execution
from cases.escrow.movements import Movement, out_of_the_capture
from cases.escrow.rails import holding_rail_of
from cases.escrow.reads import standing_of
from cases.escrow.states import ENDED, Step
from cases.escrow.steps import once
from cases.reconciliation import Book, Entry, book
from counterfoil.canonical import Json
from ledger import payloads
from sealing.checks.values import Binding
from sealing.models import Action
from sealing.restore import unreconciled
from sealing.tools import Tool


@book
class EscrowBook(Book):
    unlisted = (Step.AUTHORIZE, Step.CANCEL)

    def keeps(self, tool: Tool) -> bool:
        return isinstance(tool, Movement)

    def entries(self, since: datetime, until: datetime) -> Iterator[Entry]:
        if not self._may_have_moved_money():
            return  # a store's every payment is an intent, and its key may not be allowed to read transfers
        for it in holding_rail_of(self.policy).listed(self.workspace.slug, since, until):
            summary = f"An escrow's {it.step.removeprefix('escrow_')} of {it.money}."
            input = dict(it.money) | it.input | {"execution": it.guard.partition(":")[0]}
            binding = Binding(input=input, summary=summary, money=it.money)
            yield Entry(it.action_id, it.outcome, it.at, it.step, once(binding, it.guard) if it.guard else binding)

    def adopt(self, entry: Entry) -> Entry:
        """A lost movement goes into its execution's run. Otherwise the execution would owe that money still."""
        input = entry.binding.input
        if (execution := self._execution_of(input)) is None:
            return entry
        standing, step = standing_of(execution), Step.REFUND if "payment_ref" in input else Step(entry.tool)
        input = input | {"execution": execution.id, "hearing": execution.hearing}
        if step == Step.TRANSFER:
            input["payee"] = standing.record.agreement.payees[int(input["guard"].rpartition(":")[2])].payee
        draws = () if step == Step.CAPTURE else (out_of_the_capture(standing, input["amount_minor"]),)
        binding = entry.binding.model_copy(update={"input": input, "draws": (*entry.binding.draws, *draws)})
        return replace(entry, tool=step, binding=binding, run=execution.run)

    def _may_have_moved_money(self) -> bool:
        """A restore can lose a workspace's first execution whole, and leave only movements to take in."""
        return (
            Execution.objects.filter(workspace=self.workspace).exists()
            or unreconciled(self.workspace) is not None
            or Action.objects.filter(workspace=self.workspace, tool__in=self.tools).exists()
        )

    def _execution_of(self, input: dict[str, Json]) -> Execution | None:
        """Of those that have not ended, and whose funding the ledger shows to have been sent."""
        fundings = Action.objects.filter(workspace=self.workspace, tool=Step.AUTHORIZE, sends__gt=0)
        for funding in fundings.exclude(run__execution__state__in=ENDED).select_related("run__execution"):
            execution, answer = funding.run.execution, payloads.read(funding.result)
            charge = answer.get("charge") if isinstance(answer, dict) else None
            if input.get("execution") == execution.id or (charge and input.get("payment_ref") == charge):
                return execution
        return None
