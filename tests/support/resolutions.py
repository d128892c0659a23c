"""A shop's own HTTP tools, and a ticket that proposes resolutions of them over REST."""

from tests.support.gate import Api

POLICY = """
{top}
[tools.get_order]
risk = "read"
http = {{ method = "GET", url = "{url}/orders/{{order_id}}" }}

[tools.cancel]
risk = "irreversible"
http = {{ method = "POST", url = "{url}/cancel" }}
money = false
fence = ["order_id"]
needs.order = {{ tool = "get_order", match = {{ order_id = "order_id" }} }}
changes = {{ get_order = {{ "$.status" = "cancelled" }} }}
{cancel}

[tools.refund]
risk = "irreversible"
http = {{ method = "POST", url = "{url}/refund" }}
money = {{ fixed_currency = "USD" }}
fence = ["order_id"]
changes = {{ get_order = {{ "$.refunded" = {{ plus = "amount_minor" }} }} }}
needs.order.tool = "get_order"
needs.order.match = {{ order_id = "order_id" }}
needs.order.at_most = {{ amount_minor = {{ path = "$.total", used = "$.refunded" }} }}
{refund}

[tools.mail]
risk = "safe"

[tools.ship]
risk = "irreversible"
money = false
"""
ALONE = {"cancel": "alone = true", "refund": "alone = true"}
MAIL, SHIP = {"tool": "mail", "input": {}}, {"tool": "ship", "input": {}}


def budget(per_action=10_000, per_day=100_000, more=""):
    return f"budgets.USD = {{ per_action = {per_action}, per_day = {per_day}{more} }}\n"


def cancel(order="A"):
    return {"tool": "cancel", "input": {"order_id": order}}


def refund(amount, order="A"):
    return {"tool": "refund", "input": {"order_id": order, "amount_minor": amount}}


def states(resolution):
    return resolution["state"], [action["state"] for action in resolution["actions"]]


def reasons(resolution):
    return [{reason["code"] for reason in action["reasons"]} for action in resolution["actions"]]


class Shop:
    def __init__(self, gate, upstream):
        self.gate, self.upstream = gate, upstream
        self.host, self.reviewer = gate.api("host"), gate.api("reviewer")
        upstream.answers = {"/cancel": (200, {"id": "c-1"}), "/refund": (200, {"id": "r-1"})}
        for order in "AB":
            self.set(order)
        self.load()

    def load(self, top="", cancel="", refund="", **cedar):
        self.gate.load(POLICY.format(url=self.upstream.url, top=top, cancel=cancel, refund=refund), **cedar)

    def set(self, order, **fields):
        record = {"id": order, "status": "paid", "total": 10_000, "refunded": 0}
        self.upstream.answers[f"/orders/{order}"] = (200, record | fields)

    def ticket(self, **opening):
        """Open a run that has read both orders."""
        opened = self.host.post("/runs", {"task": "Help.", "ref": "T-7", **opening}).json()
        self.run, self.model = opened["id"], Api(opened["token"])
        for order in "AB":
            self.model.post(f"/runs/{self.run}/calls", {"tool": "get_order", "arguments": {"order_id": order}})
        return self

    def propose(self, *steps):
        answer = self.model.post(f"/runs/{self.run}/resolutions", {"steps": steps})
        assert answer.status_code == 201, answer.json()
        return answer.json()

    def post(self, api, subject, verb, **body):
        kind = "resolutions" if "actions" in subject else "actions"
        sealed = {} if verb in ("withdraw", "resume", "close") else {"seal": subject["seal"]}
        return api.post(f"/{kind}/{subject['id']}/{verb}", sealed | body).json()

    def approve(self, subject, by=None):
        return self.post(self.gate.api("reviewer", by), subject, "approve")

    def get(self, id):
        return self.host.get(f"/{'resolutions' if id.startswith('rsl_') else 'actions'}/{id}").json()

    def settled(self, subject):
        self.gate.work()
        return self.get(subject["id"])

    def perform(self, resolution, index, outcome="done"):
        """Redeem a handed-out step, and report it."""
        step = self.get(resolution["id"])["actions"][index]
        assert self.host.post("/permits/redeem", {k: step[k] for k in ("permit", "tool", "input")}).status_code == 200
        self.report(step, outcome)
        return step

    def report(self, step, outcome):
        report = {"permit": step["permit"], "outcome": outcome, "evidence": {"log": "kept"}}
        assert self.host.post(f"/actions/{step['id']}/report", report).status_code == 200

    def sent(self):
        """As the shop received them: an amount for a refund, and None for a cancellation."""
        return [body.get("amount_minor") for body in self.upstream.posted()]
