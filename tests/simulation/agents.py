"""What hosts and their agents do: cases, runs, proposals and the customer's messages."""

# ruff: noqa: RET503  (a move that finds nothing to act on has nothing to log)

from cases.models import Case
from cases.store.reads import FIELDS
from tests.simulation.auditor import (
    PAID,
)
from tests.simulation.stage import AMOUNTS, TOOLS, Stage, Ticket, move
from tests.support.gate import Api


class Agents(Stage):
    @move(3)
    def open_case(self, has_a_gap=False):
        ticket, exception = self._new_ticket(), self.random.choice(["damaged_item", "duplicate_payment"])
        if self.random.random() < 0.15 and (twin := self._ticket(lambda it: it.case and not it.orders)):  # same order
            ticket.customer, facts = twin.customer, twin.case | twin.withheld
        else:
            names = [f"{ticket.name}-{number}" for number in range(1 + (exception == "duplicate_payment"))]
            refs = [self.rail.new_payment(name, PAID, ticket.customer) for name in names]
            facts = {"exception": exception, "currency": "USD", **self.rail.facts(refs, PAID, ticket.customer)}
            facts["order"] = {"id": f"order-{ticket.name}", "amount_minor": PAID, "status": "paid"}
            facts["decide"] = exception == "duplicate_payment" or self.random.random() < 0.2
            facts["not_consulted"] = self.random.choice([[], ["order_system"]])
        ticket.case = facts | {"case_id": ticket.name, "evidence": {"customer_message": ticket.secret}}
        if has_a_gap:
            self._withhold_a_fact(ticket)
        self._post_case(ticket)
        if not ticket.case["decide"]:
            self.open_run(ticket)
        return ticket.name

    @move(3)
    def open_case_with_a_gap(self):
        return self.open_case(has_a_gap=True)

    @move(3)
    def revise_case(self):
        if ticket := self._ticket(lambda it: it.case and "order" in it.case):
            order = ticket.case["order"] | {"status": self.random.choice(["paid", "shipped", "returned"])}
            proof = ticket.case["evidence"] | {"delivery_proof": self.random.random() < 0.5}
            changes = [{"order": order}, {"order": order, "not_consulted": []}, {"evidence": proof}, {"decide": True}]
            changes += [ticket.withheld] if ticket.withheld else []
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

    def _new_ticket(self):
        self.made += 1
        ticket = self.tickets[f"t{self.made}"] = Ticket(f"t{self.made}", f"cus_{self.made}_of_ours")
        return ticket

    def _withhold_a_fact(self, ticket):
        case, (*others, last) = ticket.case, ticket.case["payments"]
        gaps = [{"order": case["order"] | {"amount_minor": None}}]
        if "refund_destination" in case:  # on Stripe, the provider has the rest
            keys = ("payment_ref", "amount_minor", "refunded_minor", "status", "payer")
            gaps += [{"refund_destination": None}, {"currency": None}]
            gaps += [{"payments": [*others, last | {key: None}]} for key in keys]
        gap = self.random.choice(gaps)
        ticket.case, ticket.withheld = case | gap | {"decide": True}, {key: case[key] for key in gap}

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
