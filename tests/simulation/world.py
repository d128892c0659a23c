"""A shop, simulated one random move at a time. Its people and programs use REST, the desk and commands."""

from contextlib import suppress
from datetime import timedelta

from django.db import connection
from django.utils import timezone

from sealing.audit.explain import explain
from sealing.models import Action
from sealing.refusals import Conflict
from tests.simulation.agents import Agents
from tests.simulation.auditor import (
    Row,
    require,
)
from tests.simulation.operators import Operators
from tests.simulation.reviewers import Reviewers
from tests.simulation.stage import PEOPLE, find_word
from tests.simulation.workers import Workers
from tests.support.stripe.shop import deliver

_COLUMNS = (
    *("id", "tool", "state", "why", "amount_minor", "escalation", "reversed", "decided_by", "superseded_by"),
    *("run__root", "run__root__case_run__case", "resolution", "resolution__origin"),
)


class World(Operators, Workers, Reviewers, Agents):
    def __init__(self, *setting):
        super().__init__(*setting)
        # Each seed favours some moves over others, so that rare combinations of features come up.
        methods = {name: method for cls in reversed(type(self).__mro__) for name, method in vars(cls).items()}
        moves = [method for method in methods.values() if hasattr(method, "weight")]
        self.weights = {move: move.weight * self.random.choice([0.4, 1, 1, 2.5]) for move in moves}
        for name in PEOPLE:
            self._add_reviewer(name)
        self.change_policy()

    def live(self, steps):
        while self.auditor.step < steps:
            self._take(*self.random.choices(list(self.weights), self.weights.values()))
        self._wind_down()

    def _wind_down(self):
        """End the faults, close the runs, and let the workers do all that they can without a person."""
        self.shop.calm()
        self.clock.move_to(self.latest)
        for event in self.rail.calm():
            deliver(self.gate, self.rail.stripe, event)
        for id, _ in [run for ticket in self.tickets.values() for run in ticket.runs]:
            self._call(self.host, f"/runs/{id}/close")
        for _ in range(3):
            self._take(World.freeze_or_thaw, False)
            self.clock.shift(timedelta(hours=2))
            self._take(World.work)
        erased = self.auditor.memory.erased
        cases = {name for name, ticket in self.tickets.items() if ticket.case and ticket.secret not in erased}
        self.auditor.check_endings(cases)
        self.auditor.check_erasure(lambda word: find_word(word, connection.introspection.table_names()))
        require(not (findings := self.gate.findings()), "ledger", findings)
        for action in Action.objects.select_related("run", "workspace"):
            with suppress(Conflict):  # it is unsealed or erased, or came from the provider's records
                require(not (parts := explain(action).differences), "ledger", f"{action.id} sealed other {parts}")
        self.counts.update(effects=len(self.auditor.effects), actions=len(self.auditor.rows))

    def _take(self, chosen, *arguments):
        self.clock.shift(timedelta(seconds=1))
        self.log.append(f"{self.auditor.step:4} {chosen.__name__}")
        did = chosen(self, *arguments)
        rows, before = list(self._rows()), self.auditor.rows
        if did is None and rows == list(before.values()):  # even a refused move may have expired an action
            self.log.pop()
            return
        self.log[-1] += f" {did}"
        self.counts["steps"] += 1
        self.latest = max(self.latest, timezone.now())
        self.log += [
            f"{'':9}{row.ticket} {row.id} {row.tool} {row.amount} {row.state} {row.why}"
            for row in rows
            if before.get(row.id) != row
        ]
        self.auditor.look(rows, [self.rail, self.shop], timezone.now())

    def _rows(self):
        for action in Action.objects.order_by("id").values(*_COLUMNS):
            case = action["run__root__case_run__case"]
            yield Row(
                id=action["id"],
                ticket=self.roots.get(case or action["run__root"]),
                has_case=bool(case),
                tool=action["tool"],
                state=action["state"],
                why=action["why"],
                amount=action["amount_minor"],
                is_escalation=action["escalation"],
                is_reversed=action["reversed"],
                is_from_provider=action["decided_by"] == "reconcile",
                successor=action["superseded_by"],
                resolution=action["resolution"],
                origin=action["resolution__origin"],
            )
