"""A shop, simulated one random move at a time. Agents, hosts and reviewers use REST, and operators use commands."""

# ruff: noqa: RET503  (a move that finds nothing to act on has nothing to log)

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from io import StringIO
from random import Random

from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.db import connection, transaction
from django.utils import timezone

from cases.models import Case
from cases.store.reads import FIELDS
from sealing.actions.records import record_of
from sealing.effects import dispatch
from sealing.jobs import nudges
from sealing.jobs.queue import schedule_periodic
from sealing.models import Action
from sealing.refusals import Refused, Unavailable
from sealing.runs import tokens
from sealing.worker import sweeper
from sealing.workspaces import actors, roles
from tests.simulation.auditor import (
    ACTIONS_PER_WINDOW,
    PAID,
    PER_DAY,
    PER_WINDOW,
    TWO_PEOPLE_ABOVE,
    WINDOW_HOURS,
    Row,
    require,
)
from tests.simulation.providers import BEHAVIOURS
from tests.support.gate import Api
from tests.support.stripe.shop import deliver

PEOPLE = ("ana", "ben", "cy")
TOOLS = ("refund", "refund_duplicate", "voucher", "credit", "reship")
AMOUNTS = (1000, 1000, 2500, 4000, 6000, 9000)


def move(weight):
    """Mark a move. A move returns a line for the log, or None if it had nothing to do and so counts as no step."""

    def register(function):
        function.weight = weight
        return function

    return register


@dataclass
class Ticket:
    name: str
    customer: str
    case: dict | None = None
    runs: list = field(default_factory=list)  # each an id and a token
    proposals: list = field(default_factory=list)
    is_retired: bool = False
    orders: tuple = ()  # those with lines and tenders

    @property
    def secret(self):
        """A marker in every text written about this ticket. An erasure must remove every copy."""
        return f"<{self.name}'s own words>"


class World:
    def __init__(self, seed, gate, clock, shop, rail, auditor):
        self.random, self.gate, self.clock, self.rail, self.shop = Random(seed), gate, clock, rail, shop
        self.auditor, self.log, self.counts = auditor, [], Counter()
        self.tickets, self.roots, self.made, self.backup = {}, {}, 0, None
        self.host, self.operator, self.people = gate.api("host"), gate.api("operator"), {}
        self.latest = timezone.now()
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

    # Cases and runs

    @move(3)
    def open_case(self):
        ticket, exception = self._new_ticket(), self.random.choice(["damaged_item", "duplicate_payment"])
        if self.random.random() < 0.15 and (twin := self._ticket(lambda it: it.case and not it.orders)):  # same order
            ticket.customer, facts = twin.customer, twin.case
        else:
            names = [f"{ticket.name}-{number}" for number in range(1 + (exception == "duplicate_payment"))]
            refs = [self.rail.new_payment(name, PAID, ticket.customer) for name in names]
            facts = {"exception": exception, "currency": "USD", **self.rail.facts(refs, PAID, ticket.customer)}
            facts["order"] = {"id": f"order-{ticket.name}", "amount_minor": PAID, "status": "paid"}
            facts["decide"] = exception == "duplicate_payment" or self.random.random() < 0.2
            facts["not_consulted"] = self.random.choice([[], ["order_system"]])
        ticket.case = facts | {"case_id": ticket.name, "evidence": {"customer_message": ticket.secret}}
        self._post_case(ticket)
        if not ticket.case["decide"]:
            self.open_run(ticket)
        return ticket.name

    @move(3)
    def revise_case(self):
        if ticket := self._ticket(lambda it: it.case and "order" in it.case):
            order = ticket.case["order"] | {"status": self.random.choice(["paid", "shipped", "returned"])}
            proof = ticket.case["evidence"] | {"delivery_proof": self.random.random() < 0.5}
            changes = [{"order": order}, {"order": order, "not_consulted": []}, {"evidence": proof}, {"decide": True}]
            ticket.case = ticket.case | (change := self.random.choice(changes))
            self._post_case(ticket)
            return ticket.name, change

    @move(7)
    def open_run(self, ticket=None, plan=None):
        ticket = ticket or (self.random.random() < 0.35 and self._ticket(lambda it: it.case)) or self._new_ticket()
        body = {"task": ticket.secret, "subject": {"customer_id": ticket.customer}, "plan": plan}
        opened = self._call(self.host, "/runs", body | ({"case_id": ticket.name} if ticket.case else {}))
        if opened:
            self.roots[opened["id"]] = ticket.name
            self._begin(ticket, opened)
        return ticket.name

    @move(2)
    def open_child(self, with_plan=False):
        if ticket := self._ticket(lambda it: it.runs):
            id, token = self.random.choice(ticket.runs)
            plan = self._plan(ticket) if with_plan else None
            if opened := self._call(Api(token), "/runs", {"task": ticket.secret, "parent": id, "plan": plan}):
                self._begin(ticket, opened)
            return ticket.name, plan

    @move(3)
    def lay_out_plan(self):
        if self.random.random() < 0.7:
            return self.open_child(with_plan=True)
        ticket = self._ticket(lambda it: it.case) or self._new_ticket()
        return self.open_run(ticket, plan := self._plan(ticket)), plan

    @move(20)
    def propose(self):
        if ticket := self._ticket(lambda it: it.runs):
            body = self._step(ticket, ["refund", "refund", "refund", "escalate"] if ticket.case else [])
            body |= {"missing": ["delivery_proof"] if self.random.random() < 0.12 else [], "rationale": ticket.secret}
            action = self._as_agent(ticket, "actions", body)
            return ticket.name, body, action and (action["id"], action["state"])

    @move(6)
    def do_lost_work_again(self):
        """After a restore, an agent is given work that the shop has done and the gate has forgotten."""
        lost = [made for made in self.shop.effects if made.action not in self.auditor.rows and made.tool != "note"]
        if lost and not self.auditor.memory.frozen:
            effect = self.random.choice(lost)
            ticket = self.tickets.setdefault(effect.about, Ticket(effect.about, f"cus_{effect.about}_again"))
            if not (ticket.is_retired or ticket.runs or ticket.secret in self.auditor.memory.erased):
                self.open_run(ticket)
                money = {"amount_minor": effect.amount, "currency": "USD"} if effect.amount else {}
                body = {"tool": effect.tool, "input": {"ticket": ticket.name} | money}
                return ticket.name, body, bool(self._as_agent(ticket, "actions", body))

    @move(1)
    def read_again(self):
        if ticket := self._ticket(lambda it: it.runs, erased_too=True):
            self._as_agent(ticket, "calls", {"tool": "get_evidence"})
            self._as_agent(ticket, "replies", {"text": f"Thank you for {ticket.secret}"})
            return ticket.name

    @move(1)
    def withdraw(self):
        if row := self._row("waiting", "permitted"):
            return row.id, bool(self._call(self.host, f"/actions/{row.id}/withdraw"))

    @move(1)
    def close_run(self):
        if ticket := self._ticket(lambda it: it.runs):
            self._call(self.host, f"/runs/{self.random.choice(ticket.runs)[0]}/close")
            return ticket.name

    @move(3)
    def customer_writes(self):
        if not (ticket := self._ticket(lambda it: it.runs or it.case)):
            return None
        text = f"{ticket.secret} at step {self.auditor.step}"
        if ticket.runs and (not ticket.case or self.random.random() < 0.5):
            taken = self._call(self.host, f"/runs/{self.random.choice(ticket.runs)[0]}/messages", {"text": text})
        else:
            ticket.case = ticket.case | {"evidence": ticket.case["evidence"] | {"customer_message": text}}
            taken = self._post_case(ticket)
        if taken:
            self.auditor.customer_wrote(ticket.name, text)
        return text, bool(taken)

    # Reviewers

    @move(20)
    def approve(self):
        if decided := self._decide("approve"):
            name, row, page, _ = decided
            shown = {"messages": page["later_messages"], "reasons": str(self._warnings(row.id))}
            self.auditor.approved(row.id, name, amount=page["input"].get("amount_minor"), **shown)
            return name, row.id

    @move(2)
    def turn_down(self):
        if decided := self._decide(verb := self.random.choice(["reject", "ask"])):
            self.auditor.chose(decided[1].id, 0)
            return verb, decided[1].id

    @move(4)
    def amend(self):
        def change(row, page):
            amount = {"amount_minor": self.random.choice([500, 500, *AMOUNTS])}
            return {"tool": "refund", "input": amount} if row.is_escalation else {"input": page["input"] | amount}

        if (decided := self._decide("amend", change)) and (new := decided[3])["state"] != "refused":
            name, row = decided[:2]
            self.auditor.chose(row.id, new["input"]["amount_minor"], amendment=new["id"], by=name)
            return name, row.id, new["id"], new["input"]["amount_minor"]

    # Workers and providers

    @move(22)
    def work(self):
        schedule_periodic()
        if any(sweeper.due(queue) for queue in nudges.QUEUES):
            sweeper.drain()
            return ""

    @move(2)
    def crash_a_worker(self):
        """The worker dies after spending a permit, before or after its call."""
        if row := self._row("permitted"):
            called = None
            with suppress(Refused, Unavailable):
                tool, attempt = dispatch.spend(Action.objects.get(id=row.id))
                if called := self.random.random() < 0.6:
                    tool.execute(attempt)
            return row.id, called

    @move(2.5)
    def trouble_the_shop(self):
        self.shop.upcoming += [self.random.choice(list(BEHAVIOURS))] * self.random.choice([1, 1, 1, 5])
        self.shop.books_are_down = self.random.random() < 0.2
        return self.shop.upcoming[-1]

    @move(4)
    def trouble_the_rail(self):
        did = self.rail.misbehave(self.random)
        if isinstance(did, dict):
            return did["type"], self.random.random() < 0.8 and deliver(self.gate, self.rail.stripe, did).status_code
        return did

    @move(4)
    def move_the_clock(self):
        hours = self.random.choice([0.02, 0.02, 0.02, 0.5, 2, 13, 25, -0.5, -30])
        self.clock.shift(timedelta(hours=hours))
        return hours

    # Operators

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
            self.auditor.check_erasure(lambda word: _find(word, ["ledger_payload"]))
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

    # The end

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
        self.auditor.check_erasure(lambda word: _find(word, connection.introspection.table_names()))
        require(not (findings := self.gate.findings()), "ledger", findings)
        self.counts.update(effects=len(self.auditor.effects), actions=len(self.auditor.rows))

    def _take(self, chosen, *arguments):
        self.clock.shift(timedelta(seconds=1))
        self.log.append(f"{self.auditor.step:4} {chosen.__name__}")
        if (did := chosen(self, *arguments)) is None:
            self.log.pop()
            return
        self.log[-1] += f" {did}"
        self.counts["steps"] += 1
        self.latest, before = max(self.latest, timezone.now()), self.auditor.rows
        rows = list(self._rows())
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

    def _call(self, api, path, body=None):
        answer = api.post(path, body)
        require(answer.status_code < 500, "crash", f"{path} answered {answer.content}")
        return answer.json() if answer.status_code < 300 else None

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

    def _new_ticket(self):
        self.made += 1
        ticket = self.tickets[f"t{self.made}"] = Ticket(f"t{self.made}", f"cus_{self.made}_of_ours")
        return ticket

    def _ticket(self, suits, erased_too=False):
        """One of the latest few tickets, so that many moves act on each."""
        erased = () if erased_too else self.auditor.memory.erased
        usable = [ticket for ticket in self.tickets.values() if not ticket.is_retired and ticket.secret not in erased]
        found = list(filter(suits, usable))
        return self.random.choice(found[-2:]) if found else None

    def _row(self, *states):
        found = [row for row in self.auditor.rows.values() if row.state in states and row.ticket]
        if self.random.random() < 0.7:
            found = [row for row in found if not row.is_escalation]
        return self.random.choice(found[-4:]) if found else None

    def _secret(self, row):
        return self.tickets[row.ticket].secret

    def _post_case(self, ticket):
        taken = self._call(self.host, "/cases", ticket.case)
        self.roots[Case.objects.get(case_id=ticket.name).id] = ticket.name
        return taken

    def _begin(self, ticket, opened):
        ticket.runs.append((opened["id"], opened["token"]))
        for tool in FIELDS if ticket.case and not opened["actions"] else ():
            self._call(Api(opened["token"]), f"/runs/{opened['id']}/calls", {"tool": tool})

    def _as_agent(self, ticket, what, body):
        id, token = run = self.random.choice(ticket.runs[-3:])
        if (answer := self._call(Api(token), f"/runs/{id}/{what}", body)) is None and what == "actions":
            ticket.runs.remove(run)  # the run has ended
        return answer

    def _step(self, ticket, more_tools=()):
        """A proposal: half of the time, one that was made before."""
        earlier = [step for step in ticket.proposals if step["tool"] in (*more_tools, *TOOLS[2:])]
        if earlier and self.random.random() < 0.5:
            return dict(self.random.choice(earlier))
        tool = self.random.choice([*more_tools, *TOOLS[2:], "note"])
        money, named = {"amount_minor": self.random.choice(AMOUNTS)}, {"ticket": ticket.name}
        inputs = {"refund": money, "escalate": {}, "reship": named, "note": named | {"text": ticket.secret}}
        ticket.proposals.append({"tool": tool, "input": inputs.get(tool, named | money | {"currency": "USD"})})
        return dict(ticket.proposals[-1])

    def _plan(self, ticket):
        return [self._step(ticket) for _ in range(self.random.randint(1, 3))]

    def _decide(self, verb, more=lambda row, page: {}):
        """Someone, who may have lost the role, opens a waiting action and presses a button."""
        if not (row := self._row("waiting")) or row.resolution:
            return None
        api = self.people[name := self.random.choice(PEOPLE)]
        if (page := api.get(f"/actions/{row.id}")).status_code != 200 or (
            verb == "amend" and row.tool in ("reship", *self.shop.order_tools)
        ):
            return None
        if verb == "approve" and self._is_seen_done(page.json()):
            return None
        body = {"seal": page.json()["seal"], "note": self._secret(row)} | more(row, page.json())
        answer = self._call(api, f"/actions/{row.id}/{verb}", body)
        return answer and (name, row, page.json(), answer)

    def _is_seen_done(self, page):
        """The seal tells a reviewer to look in the shop's books, and this very action is there."""
        warned = any(reason["code"] == "restored" for reason in page["reasons"])
        return warned and any(effect.action == page["id"] for effect in self.shop.effects)

    def _warnings(self, id):
        """The review page links each earlier action that a hold is about."""
        return [reason.about for reason in record_of(Action.objects.get(id=id)).checks.reasons]


_COLUMNS = (
    *("id", "tool", "state", "why", "amount_minor", "escalation", "reversed", "decided_by", "superseded_by"),
    *("run__root", "run__root__case_run__case", "resolution", "resolution__origin"),
)


def _find(word, tables):
    """The first table that has this word in any column."""
    with connection.cursor() as cursor:
        for table in tables:
            cursor.execute(f"SELECT * FROM {table}")
            if any(word in str(value) for row in cursor.fetchall() for value in row):
                return table
    return None
