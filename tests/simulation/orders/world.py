"""The moves on orders and resolutions, mixed with all those of the plain world."""

# ruff: noqa: RET503  (a move that finds nothing to act on has nothing to log)

import json
from random import Random

from django.apps import apps
from django.utils import timezone

from sealing.models import Resolution
from tests.simulation.auditor import require
from tests.simulation.orders.auditor import OrderAuditor, Whole
from tests.simulation.orders.providers import OrderShop, PostedOrders
from tests.simulation.stage import PEOPLE, move
from tests.simulation.world import World
from tests.support.gate import Api
from tests.support.shopify.store import Store

STRANGER = "gid://shopify/Customer/9999"
OPEN = ("waiting", "permitted", "dispatching", "quarantined", "pending")


class OrderWorld(World):
    def __init__(self, seed, gate, clock, upstream, orders):
        needing_a_yes = Random(seed).sample(OrderShop.order_tools, seed % 4)
        shop, auditor = OrderShop(upstream, orders, needing_a_yes), OrderAuditor(orders, needing_a_yes)
        self.is_posted, self.retired, self.wholes = isinstance(orders, PostedOrders), set(), []
        self.last_read = {}  # by order
        super().__init__(seed, gate, clock, shop, orders, auditor)

    # Hosts and shops

    @move(1)
    def open_case(self, has_a_gap=False):
        return super().open_case(has_a_gap) if self.is_posted else None

    @move(2)
    def open_run(self, ticket=None, plan=None):
        return super().open_run(ticket, plan)

    @move(9)
    def open_ticket(self):
        """Often about orders that another ticket has, and then at times with that ticket's old facts."""
        twin, ticket = self.random.random() < 0.5 and self._ticket(lambda it: it.orders), self._new_ticket()
        if twin:
            ticket.customer, ticket.orders = twin.customer, twin.orders
        else:
            ticket.customer = f"gid://shopify/Customer/{1000 + self.made}"
            owners = [ticket.customer, *self.random.choice([[], [ticket.customer], [STRANGER]])]
            ticket.orders = tuple(self.rail.sell(self.random, owner) for owner in owners)
            if self.random.random() < 0.3:
                self.rail.refund_by_hand(ticket.orders[0], {ticket.orders[0].items[0].id: 1})
        is_stale = twin and self.random.random() < 0.6
        ticket.case = (twin.case if is_stale else self.rail.case(self.random, ticket.orders)) | {
            "case_id": ticket.name,
            "decide": False,
            "currency": "USD",
            "customer": {"id": ticket.customer},
            "evidence": {"customer_message": ticket.secret},
        }
        self.auditor.customers[ticket.name] = ticket.customer
        require(self._post_case(ticket), "crash", f"{ticket.case} was refused")
        return self.open_run(ticket), twin and twin.name, is_stale

    @move(3)
    def change_an_order(self):
        """Staff ship it or refund a unit by hand. The gate is not always told."""
        if not (ticket := self._ticket(lambda it: it.orders)):
            return None
        order = self.random.choice(ticket.orders)
        if by_hand := self.random.random() < 0.5:
            self.rail.refund_by_hand(order, {self.random.choice(order.items).id: 1})
        elif not order.cancellations:
            order.fulfilment = "DELIVERED" if order.fulfilment else "IN_TRANSIT"
        if (is_told := self.random.random() < 0.7) and self.is_posted:
            ticket.case = ticket.case | {"orders": self.rail.case(self.random, ticket.orders)["orders"]}
            self._post_case(ticket)
        elif is_told:
            require(Store.deliver(self, *self.rail.books.webhook(order)).status_code < 300, "crash", "a webhook")
        return ticket.name, order.id, "refunded" if by_hand else order.fulfilment, is_told

    @move(30)
    def confirm(self):
        """The host passes on the customer's yes, or the model tries to with its own token."""
        rows = [row for row in self.auditor.rows.values() if row.state == "waiting" and row.ticket]
        if not (rows := [row for row in rows if row.tool in self.shop.needing_a_yes]):
            return None
        path, page, steps = self._open(self.host, row := self.random.choice(rows[-3:]))
        if not (page and page["awaits_confirmation"]):
            return None
        token = dict(self.tickets[row.ticket].runs).get(page["run"])
        by_model = token and self.random.random() < 0.25
        taken = self._call(Api(token) if by_model else self.host, f"{path}/confirm", {"seal": page["seal"]})
        if taken and not by_model:
            self.auditor.said_yes(row.ticket, [step for step in steps if step["state"] == "waiting"], timezone.now())
            self.counts["yeses"] += 1
        return path, "model" if by_model else "host", bool(taken)

    @move(1.5)
    def observe(self):
        """Another system's conversation about the same order is posted, to be watched and no more."""
        if not (ticket := self._ticket(lambda it: it.orders)):
            return None
        order, messages = ticket.orders[0], [{"role": "user", "content": "My order arrived broken."}]
        in_another_shape = {"id": order.id, "total": order.total}
        shown = self.random.choice([self.last_read.get(order.id), in_another_shape])
        calls = [("get_order_details", {"order_id": order.id}, shown), (*self._remedy(order).values(), {"ok": True})]
        for tool, input, result in calls:
            call = {"id": tool, "type": "function", "function": {"name": tool, "arguments": json.dumps(input)}}
            messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": tool, "content": json.dumps(result)})
        body = {"id": f"seen-{self.auditor.step}", "subject": {"customer": ticket.customer}, "messages": messages}
        before = _live_tables()
        require(self._call(self.host, "/observations", body), "crash", "an observation was refused")
        require(_live_tables() == before, "observed", f"{body} changed what is live")
        return ticket.name

    # Agents

    @move(5)
    def propose(self):
        return super().propose()

    @move(14)
    def propose_a_remedy(self):
        if ticket := self._free_ticket():
            body = self._remedy(self._order(ticket))
            if action := self._after_reading(ticket, "actions", body):
                self._see([action])
            return ticket.name, body, action and (action["id"], [reason["code"] for reason in action["reasons"]])

    @move(20)
    def propose_a_resolution(self):
        if not (ticket := self._free_ticket() if self.random.random() < 0.95 else self._ticket(lambda it: it.runs)):
            return None
        earlier = [body for body in ticket.proposals if body["tool"] == "resolution"]
        if earlier and self.random.random() < 0.2:
            steps = self.random.choice(earlier)["steps"]
        else:
            ticket.proposals.append({"tool": "resolution", "steps": (steps := self._steps(ticket))})
        if page := self._after_reading(ticket, "resolutions", {"steps": steps, "rationale": ticket.secret}):
            self._see(page["actions"])
        codes = page and {reason["code"] for step in page["actions"] for reason in step["reasons"]}
        return ticket.name, steps, page and (page["id"], page["state"], codes)

    # Reviewers

    @move(40)
    def approve_a_resolution(self):
        if not (opened := self._review()) or any(map(self._is_seen_done, opened[-1])):
            return None
        name, path, body, _, waiting = opened
        if self._call(self.people[name], f"{path}/approve", body):
            shown = {"messages": [text for step in waiting for text in step["later_messages"]]}
            shown["reasons"] = str([self._warnings(step["id"]) for step in waiting])
            for step in waiting:
                self.auditor.approved(step["id"], name, amount=step["input"].get("amount_minor") or None, **shown)
            return name, path

    @move(1.5)
    def turn_a_resolution_down(self):
        if opened := self._review():
            name, path, body, _, waiting = opened
            if self._call(self.people[name], f"{path}/{(verb := self.random.choice(['reject', 'ask']))}", body):
                self.auditor.chose(waiting[-1]["id"], 0)
                return verb, path

    @move(6)
    def amend_a_resolution(self):
        """Drop a step, or lower a quantity."""
        if not (opened := self._review()):
            return None
        name, path, body, steps, waiting = opened
        chosen, drops = self.random.choice(waiting), self.random.random() < 0.5
        changed = None if drops else _lowered(chosen["input"])
        inputs = [changed if step is chosen else step["input"] for step in steps]
        if new := self._call(self.people[name], f"{path}/amend", body | {"steps": inputs}):
            self.auditor.memory.reopened.add(self.auditor.rows[chosen["id"]].origin)
            for step in (step for step in new["actions"] if step["state"] == "waiting"):
                self.auditor.chose(chosen["id"], step["input"].get("amount_minor", 0), amendment=step["id"], by=name)
            self.counts["amended"] += 1
            return name, path, chosen["id"], changed

    @move(2)
    def lower_a_quantity(self):
        rows = [row for row in self.auditor.rows.values() if row.state == "waiting" and not row.resolution]
        if not (rows := [row for row in rows if row.tool in self.shop.order_tools]):
            return None
        api, row = self.people[name := self.random.choice(PEOPLE)], self.random.choice(rows[-3:])
        path, page, _ = self._open(api, row)
        new = page and self._call(api, f"{path}/amend", {"seal": page["seal"], "input": _lowered(page["input"])})
        if new and new["state"] != "refused":
            self.auditor.chose(row.id, new["input"].get("amount_minor", 0), amendment=new["id"], by=name)
            return name, row.id, new["id"]

    @move(30)
    def resume_or_close(self):
        if not (stopped := [whole for whole in self.wholes if whole.needs_person]):
            return None
        whole, verb = self.random.choice(stopped[-3:]), self.random.choice(["resume", "resume", "resume", "close"])
        api, row = self.people[self.random.choice(PEOPLE)], self.auditor.rows[whole.step_ids[-1]]
        if taken := self._call(api, f"/resolutions/{whole.id}/{verb}", {"note": self._secret(row)}):
            self.auditor.memory.closed.add(whole.id)
            self.auditor.memory.reopened.add(row.origin)
            self.counts[f"{verb}d"] += 1
        return verb, whole.id, bool(taken)

    # Workers and providers

    @move(30)
    def work(self):
        return super().work()

    @move(5)
    def crash_a_worker(self):
        return super().crash_a_worker()

    @move(8)
    def decline_a_step(self):
        """The shop will refuse its next call, while a resolution is running. Other faults seldom come just then."""
        if any(whole.state == "running" for whole in self.wholes) and not self.shop.upcoming:
            self.shop.upcoming.append("declines")
            return ""

    # Operators

    @move(12)
    def attest(self):
        return super().attest()

    @move(0.7)
    def restore(self):
        if self.backup is not None:
            did = super().restore()
            self.auditor.restored()
            return did

    @move(1.5)
    def check_what_was_lost(self):
        """The operator also stops giving agents the orders on which the shop did something since the backup."""
        if self.gate.workspace.restored:
            known = {row.id for row in self.auditor.rows.values() if row.state == "done"}
            self.retired |= {effect.about for effect in self.shop.effects if effect.action not in known}
            return super().check_what_was_lost()

    def _take(self, chosen, *arguments):
        super()._take(chosen, *arguments)
        rows = Resolution.objects.order_by("id").values(*Whole.__annotations__)
        self.wholes = [Whole(**row) for row in rows]
        self.auditor.check_stops(self.wholes)

    def _wind_down(self):
        super()._wind_down()
        self.counts["resolutions"] = len(self.wholes)
        self.counts["stopped"] = sum(whole.state == "stopped" for whole in self.wholes)
        stepped = {id for whole in self.wholes for id in whole.step_ids}
        self.counts["effects of steps"] = sum(it.action in stepped for it in self.auditor.effects.values())
        self.counts["effects on orders"] = sum(it.about in self.rail.sales for it in self.auditor.effects.values())

    def _ticket(self, suits, erased_too=False):
        is_given = lambda ticket: not any(order.id in self.retired for order in ticket.orders)  # noqa: E731
        return super()._ticket(lambda it: is_given(it) and suits(it), erased_too)

    def _free_ticket(self):
        """Mostly one whose orders have nothing open, since a fence refuses the rest at once."""
        rows = [row for row in self.auditor.rows.values() if row.tool in self.shop.order_tools and row.state in OPEN]
        busy = {self.auditor.customers.get(row.ticket) for row in rows} if self.random.random() < 0.97 else ()
        return self._ticket(lambda it: it.orders and it.runs and it.customer not in busy)

    def _post_case(self, ticket):
        if (taken := super()._post_case(ticket)) and (orders := ticket.case.get("orders")):
            shown = {order["id"] for order in orders if order["status"] != "open"}
            for order in orders:  # outside refunds are only ever added, so a ticket shows the first few
                outside = [it.id for it in self.rail.outside if it.about == order["id"] and it.amount]
                shown.update(outside[: sum("action" not in refund for refund in order["refunds"])])
            self.auditor.memory.posted[ticket.name] = shown
        return taken

    def _as_agent(self, ticket, what, body):
        answer = super()._as_agent(ticket, what, body)
        if answer and what == "replies" and ticket.orders and "exception" not in ticket.case:
            self.auditor.memory.answered.add(ticket.name)
        return answer

    def _decide(self, verb, *more):
        if decided := super()._decide(verb, *more):
            self._see([decided[2]])
            if decided[2]["input"].get("amount_minor") == 0:  # a replacement
                del decided[2]["input"]["amount_minor"]
        return decided

    def _order(self, ticket):
        """Seldom the stranger's, since that is refused at once."""
        weights = [1 if order.customer == ticket.customer else 0.2 for order in ticket.orders]
        return self.random.choices(ticket.orders, weights)[0]

    def _remedy(self, order, tool=None, items=None):
        tool = tool or self.random.choice(["refund_items", *self.shop.order_tools])
        items = items or self.random.sample(order.items, self.random.choice([1, 1, 2]))
        lines = [{"id": item.id, "quantity": self.random.choice([1, 1, item.quantity])} for item in items]
        inputs = {
            "cancel_order": {},
            "replace_items": {"lines": lines},
            "goodwill": {"lines": lines, "amount_minor": self.random.choice([250, 1000]), "currency": "USD"},
        }
        input = inputs.get(tool, {"lines": lines, "shipping": self.random.random() < 0.25})
        return {"tool": tool, "input": {"order_id": order.id} | input}

    def _steps(self, ticket):
        if not ticket.orders or self.random.random() < 0.12:
            return self._plan(ticket)
        order, kinds = self._order(ticket), [tool for tool in self.shop.order_tools if "cancel" not in tool]
        steps = [self._remedy(order, self.random.choice(kinds), [item]) for item in order.items]
        if self.random.random() < (0.1 if order.fulfilment else 0.3):
            steps = [self._remedy(order, "cancel_order"), self._remedy(order, "refund_items", order.items)]
        if self.random.random() < 0.4:
            extra = self.random.choice([self._step(ticket), self._remedy(self._order(ticket))])
            steps.insert(self.random.randint(0, 2), extra)
        return steps

    def _after_reading(self, ticket, what, body):
        """An agent reads each order that it names, though at times it goes by an old read."""
        id, token = run = self.random.choice(ticket.runs[-2:])
        named = [step["input"].get("order_id") for step in body.get("steps", [body])]
        for order in (order for order in ticket.orders if order.id in named and self.random.random() < 0.95):
            call = {"tool": "get_order_details", "arguments": {"order_id": order.id}}
            shown = self._call(Api(token), f"/runs/{id}/calls", call)
            require(order.customer == ticket.customer or order.items[0].id not in str(shown), "owner", shown)
            self.last_read[order.id] = shown and shown["output"]
        if (answer := self._call(Api(token), f"/runs/{id}/{what}", body)) is None:
            ticket.runs.remove(run)  # the run has ended
        return answer

    def _see(self, steps):
        self.rail.inputs.update((step["id"], (step["tool"], dict(step["input"]))) for step in steps if step["input"])
        self.auditor.shown(steps)

    def _open(self, api, row):
        """The page of an action or of its resolution, and the actions on it."""
        path = f"/resolutions/{row.resolution}" if row.resolution else f"/actions/{row.id}"
        if (answer := api.get(path)).status_code != 200:
            require(answer.status_code < 500, "crash", f"{path} answered {answer.content}")
            return path, None, []
        self._see(steps := answer.json().get("actions", [answer.json()]))
        return path, answer.json(), steps

    def _review(self):
        """Someone, who may have lost the role, opens a waiting resolution."""
        if rows := [row for row in self.auditor.rows.values() if row.state == "waiting" and row.resolution]:
            name, row = self.random.choice(PEOPLE), self.random.choice(rows[-6:])
            path, page, steps = self._open(self.people[name], row)
            waiting = [step for step in steps if step["state"] == "waiting"]
            return waiting and (name, path, {"seal": page["seal"], "note": self._secret(row)}, steps, waiting)


def _lowered(input):
    if not input.get("lines"):
        return input | ({"amount_minor": 500} if input.get("amount_minor") else {})
    return input | {"lines": [input["lines"][0] | {"quantity": 1}]}


def _live_tables():
    names = ("Action", "Resolution", "Fence", "Tally", "Reservation")
    return [list(apps.get_model("sealing", name).objects.order_by("pk").values()) for name in names]
