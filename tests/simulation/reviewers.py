"""What reviewers do with the actions that wait."""

# ruff: noqa: RET503  (a move that finds nothing to act on has nothing to log)

from sealing.actions.records import record_of
from sealing.models import Action
from tests.simulation.stage import AMOUNTS, PEOPLE, Stage, move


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
