"""What reviewers do with the actions that wait."""

# ruff: noqa: RET503  (a move that finds nothing to act on has nothing to log)

import re

from django.contrib.auth.models import User

from sealing.actions.records import record_of
from sealing.models import Action
from tests.simulation.auditor import PAID, require
from tests.simulation.stage import AMOUNTS, PEOPLE, Stage, move
from tests.support.desk import Person, decide, url_of


class Reviewers(Stage):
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

    @move(6)
    def supply_facts(self):
        """On the desk, someone turns a manual review into a refund, and types the truth where the records lack it."""
        reviews = [row for row in self.auditor.rows.values() if row.is_escalation and row.state == "waiting"]
        if not (reviews := [row for row in reviews if row.ticket and self.tickets[row.ticket].withheld]):
            return None
        row, name = self.random.choice(reviews[-3:]), self.random.choice(PEOPLE)
        desk, review, ticket = _at_the_desk(name), Action.objects.get(id=row.id), self.tickets[row.ticket]
        fields = re.findall(r'name="act-([^"]+)"', desk.get(url_of(review)).text)
        truth = dict(_as_typed(ticket.case | ticket.withheld))
        if not (facts := {field: truth[field] for field in fields if field in truth}):
            return None
        amount = self.random.choice([*AMOUNTS, PAID])
        refund = self.random.choice([{"tool": "refund", "amount": amount // 100}, {"tool": "refund_duplicate"}])
        refund |= {"payment": self.random.choice("01")} if "payment" in fields else {}
        answer = decide(desk, review, "act", evidence=ticket.secret, **refund, **facts)
        require(answer.status_code < 500, "crash", f"the desk answered {answer.status_code}")
        review.refresh_from_db()
        if review.why == "amended":
            chosen = amount if "amount" in refund else PAID
            self.auditor.chose(row.id, chosen, amendment=review.superseded_by, by=name)
            self.counts["reviews given facts"] += 1
        return name, row.id, refund, facts, review.superseded_by or answer.status_code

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


def _at_the_desk(name):
    """A new login each time, since sessions end when the clock jumps or a backup is restored."""
    User.objects.filter(username=name).update(is_staff=True)
    desk = Person()
    desk.user = User.objects.get(username=name)
    desk.force_login(desk.user)
    return desk


def _as_typed(case):
    """Each fact that a reviewer could be asked for, by the name of its field."""
    yield from ((name, case.get(name)) for name in ("currency", "refund_destination"))
    records = {"order": case["order"]} | {f"payments[{index}]": each for index, each in enumerate(case["payments"])}
    for name, record in records.items():
        for key, value in record.items():
            yield f"{name}.{key}", value // 100 if key.endswith("_minor") else value
