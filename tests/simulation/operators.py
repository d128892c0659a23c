"""What operators do: policies, roles, freezes, erasures and restores."""

# ruff: noqa: RET503  (a move that finds nothing to act on has nothing to log)

from datetime import timedelta
from io import StringIO

from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.db import transaction

from sealing.runs import tokens
from sealing.workspaces import actors, roles
from tests.simulation.auditor import (
    ACTIONS_PER_WINDOW,
    PER_DAY,
    PER_WINDOW,
    TWO_PEOPLE_ABOVE,
    WINDOW_HOURS,
    require,
)
from tests.simulation.stage import PEOPLE, TOOLS, Stage, Ticket, find_word, move
from tests.support.gate import Api


class Operators(Stage):
    @move(1)
    def change_policy(self):
        alone = frozenset(tool for tool in (*TOOLS, *self.shop.order_tools) if self.random.random() < 0.8) | {"note"}
        per_action = self.random.choice([2500, 6000, 10_000])
        rules = "".join(f"tools.{tool}.alone = {str(tool in alone).lower()}\n" for tool in TOOLS[:2])
        window = f'{{ within = "{WINDOW_HOURS}h", amount = {PER_WINDOW}, count = {ACTIONS_PER_WINDOW} }}'
        rules += f"budgets.USD = {{ per_action = {per_action}, per_day = {PER_DAY}, rolling = [{window}] }}\n"
        rules += "limits.open_plans = 100\n"
        rules += f"review.two_people_above.USD = {TWO_PEOPLE_ABOVE}\n"
        self.gate.load(self.rail.policy(rules + self.shop.policy(alone)))
        self.auditor.memory.alone, self.auditor.memory.per_action = alone, per_action
        return sorted(alone), per_action

    @move(9)
    def freeze_or_thaw(self, frozen=None):
        if frozen is None:
            frozen = not self.auditor.memory.frozen
            if frozen and self.random.random() < 0.9:  # so that the workspace is seldom frozen
                return None
        if self._call(self.operator, "/workspace/freeze", {"frozen": frozen}):
            self.auditor.memory.frozen = frozen
        elif not frozen:  # after a restore, unfreezing needs a reconciliation first
            self.reconcile()
        return self.auditor.memory.frozen

    @move(2.5)
    def change_a_role(self):
        name, reviewers = self.random.choice(PEOPLE), self.auditor.memory.reviewers
        if (row := self._row("permitted")) and (approvals := self.auditor.memory.approvals.get(row.id)):
            name = approvals[-1].by  # the approver of an action that is about to be sent
        if name in reviewers:
            if len(reviewers) < len(PEOPLE) - 1:
                return None
            user, actor = User.objects.get(username=name), actors.gate(self.gate.workspace)
            roles.set_role(user=user, role=actors.Role.REVIEWER, granted=False, actor=actor)
            reviewers.remove(name)
        else:
            self._add_reviewer(name)
        return sorted(reviewers)

    @move(5)
    def attest(self):
        """An operator looks in the provider's books, and says what is there."""
        if row := self._row("quarantined"):
            happened = any(effect.action == row.id and effect.in_force for effect in self.auditor.effects.values())
            body = {"outcome": "done" if happened else "failed", "evidence": {"books": self._secret(row)}}
            if self._call(self.operator, f"/actions/{row.id}/resolve", body):
                self.auditor.memory.attested.add(row.id)
            return row.id, happened

    @move(0.5)
    def reconcile(self):
        return self._command("reconcile", "--since", (self.latest - timedelta(days=400)).isoformat())

    @move(1)
    def erase(self):
        if not (ticket := self._ticket(lambda it: it.runs or it.case)):
            return None
        ways = [
            ("--customer", ticket.customer),
            ("--case", ticket.name) if ticket.case else ("--run", ticket.runs[0][0]),
        ]
        self.log[-1] += f" {(way := self.random.choice(ways))}"
        if self._command("erase", *way):
            theirs = [other for other in self.tickets.values() if other.customer == way[1] or other is ticket]
            self.auditor.memory.erased |= {other.secret for other in theirs} | {way[1]} & {ticket.customer}
            self.auditor.memory.erased_tickets |= {other.name for other in theirs}
            self.auditor.check_erasure(lambda word: find_word(word, ["ledger_payload"]))
            return "erased"
        return "refused"

    @move(1)
    def back_up(self):
        tickets = {name: Ticket(**vars(ticket) | {"runs": list(ticket.runs)}) for name, ticket in self.tickets.items()}
        self.backup = transaction.savepoint(), self.auditor.backup(), tickets, dict(self.people)
        return ""

    @move(0.7)
    def restore(self):
        """Restore as the manual says. What people did since the backup is lost, and the providers forget nothing."""
        if self.backup is None:
            return None
        self.clock.move_to(self.latest + timedelta(minutes=1))
        (savepoint, self.auditor.memory, self.tickets, self.people), self.backup = self.backup, None
        transaction.savepoint_rollback(savepoint)
        require(self._command("after_restore"), "crash", "after_restore failed")
        self.auditor.memory.frozen = True
        return self.reconcile()

    @move(1.5)
    def check_what_was_lost(self):
        """The operator finds what the shop did since the backup, and stops giving agents those tickets."""
        known = {row.id for row in self.auditor.rows.values() if row.state == "done"}
        if self.gate.workspace.restored:
            for name in {effect.about for effect in self.shop.effects if effect.action not in known}:
                self.tickets.setdefault(name, Ticket(name, f"cus_{name}_again")).is_retired = True
            return self._command("after_restore", "--checked", "default")

    def _command(self, *words):
        try:
            call_command(*words, stdout=StringIO(), stderr=StringIO())
        except (CommandError, SystemExit):
            return False
        return True

    def _add_reviewer(self, name):
        self.people[name] = Api(
            tokens.issue(name=name, role=actors.Role.REVIEWER, actor=actors.gate(self.gate.workspace))
        )
        self.auditor.memory.reviewers.add(name)
