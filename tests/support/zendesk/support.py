"""A gate whose workspace is connected to the simulator."""

from django.test import Client

from sealing.models import Run
from tests.support.zendesk.simulator import CLIENT_ID, CLIENT_SECRET, WEBHOOK_SECRET


def variables(slug="default"):
    secrets = {"CLIENT_ID": CLIENT_ID, "CLIENT_SECRET": CLIENT_SECRET, "WEBHOOK_SECRET": WEBHOOK_SECRET}
    return {f"COUNTERFOIL_{slug.upper()}_ZENDESK_{name}": value for name, value in secrets.items()}


def section(zendesk, slug="default"):
    """The policy's lines, for the host token that `Gate` makes."""
    return f'[helpdesk]\nurl = "{zendesk.url}"\nhost = "{slug}-host"\n'


class Support:
    def __init__(self, gate, zendesk):
        self.gate, self.zendesk, self.host = gate, zendesk, gate.api("host")

    def deliver(self, body, headers):
        path = f"/api/v1/helpdesk/webhooks/{self.gate.slug}"
        return Client().post(path, body, content_type="application/json", headers=headers)

    def work(self):
        """Until neither side has anything to do, which never comes if the gate's own comments loop."""
        self.gate.work()
        while self.zendesk.fire(self.deliver):
            self.gate.work()

    def runs(self, ticket):
        """Oldest first."""
        return self.host.get("/helpdesk/runs", ref=ticket).json()["results"][::-1]

    def open(self, text="Two of the three mugs arrived broken.", email="ada@example.com", **metadata):
        ticket = self.zendesk.open_ticket(email, text, **metadata)
        self.work()
        return ticket, Run.objects.get(id=self.runs(ticket)[0]["id"])

    def reply(self, run, text):
        return self.host.post(f"/helpdesk/runs/{run.id}/reply", {"text": text})
