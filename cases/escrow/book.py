"""Escrow's part in `reconcile`. Its refunds are in the rail's list of refunds, and its holds are asked for by name."""

from collections.abc import Iterator
from datetime import datetime

from cases.escrow.movements import Movement
from cases.escrow.rails import holding_rail_of
from cases.escrow.steps import once
from cases.reconciliation import Book, Entry, book
from sealing.checks.values import Binding
from sealing.tools import Tool


@book
class EscrowBook(Book):
    def keeps(self, tool: Tool) -> bool:
        return isinstance(tool, Movement)

    def entries(self, since: datetime, until: datetime) -> Iterator[Entry]:
        for it in holding_rail_of(self.policy).listed(self.workspace.slug, since, until):
            summary = f"An escrow's {it.step.removeprefix('escrow_')} of {it.money}."
            binding = Binding(input=dict(it.money), summary=summary, money=it.money)
            yield Entry(it.action_id, it.outcome, it.at, it.step, once(binding, it.guard) if it.guard else binding)
