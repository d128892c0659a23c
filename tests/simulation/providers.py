"""The outside world: a rail for refunds, and a shop's own API for everything else. Each keeps its own books."""

from urllib.parse import parse_qs, urlsplit

from cases.rails.sandbox import refunds
from cases.rails.stripe.sending import action_of
from tests.simulation.auditor import Effect
from tests.support.factories import PaymentFactory, ago
from tests.support.stripe import Fault

UNPAID = ("failed", "canceled")
PAGE = b"<!doctype html><title>Log in</title><form><input name=password></form>"
# How the shop may answer a call: whether it acts, whether the answer is a refusal, and the answer (None hangs up).
BEHAVIOURS = {
    "declines": (False, True, (402, {"error": "Insufficient funds."})),
    "throttles": (False, True, (429, {"error": "Slow down."}, {"Retry-After": 30})),
    "acts, then says 400": (True, True, (400, {"error": "The receipt is invalid."})),
    "acts, then says 500": (True, False, (500, {"error": "Something broke."})),
    "acts, then hangs up": (True, False, None),
    "acts, then answers in prose": (True, False, (200, b"Thank you", {"Content-Type": "text/plain"})),
    "hangs up": (False, False, None),
    "says 503": (False, False, (503, {})),
    "says 409": (False, False, (409, {"error": "In progress."})),
    "accepts, and never acts": (False, False, (202, {"message": "Queued."})),
    "says 200 with an error": (False, True, (200, {"ok": False, "error": "Insufficient funds."})),
    "says 200 with GraphQL errors": (False, True, (200, {"data": None, "errors": [{"message": "Denied."}]})),
    "says 200 with a strange status": (False, False, (200, {"status": "on_hold"})),
    "shows a login page": (False, False, (200, PAGE, {"Content-Type": "text/html"})),
}


class Shop:
    """`/voucher` has a status and a look-up, `/reship` and `/note` have neither, and `/credit` deduplicates."""

    order_tools = ()

    def __init__(self, upstream):
        self.url, self.effects, self.upcoming = upstream.url, [], []
        self.reached, self.refused = set(), set()
        self.books_are_down = False
        upstream.answers = dict.fromkeys(("/voucher", "/reship", "/credit", "/note"), self._act) | {"/find": self._find}

    def policy(self, alone):
        def tool(name, rule, http=""):
            return (
                f"[tools.{name}]\n{rule}\nalone = {str(name in alone).lower()}\n"
                f'[tools.{name}.http]\nmethod = "POST"\nurl = "{self.url}/{name}"\nidempotency_header = "Key"\n{http}\n'
            )

        pays, acts = 'risk = "irreversible"\nmoney = {}', 'risk = "irreversible"\nmoney = false'
        status = 'status = { path = "$.status", done = ["issued"] }'
        look_up = f'look_up = {{ url = "{self.url}/find?key={{idempotency_key}}", found = "$.data[*]" }}'
        return (
            tool("voucher", pays, f"{status}\n{look_up}")
            + tool("credit", pays, 'resend_within = "12h"')
            + tool("reship", acts)
            + tool("note", 'risk = "safe"')
        )

    def calm(self):
        self.upcoming.clear()
        self.books_are_down = False

    def _act(self, request):
        tool, action = request.path[1:], request.headers["Key"].removeprefix("counterfoil-")
        success = 200, {"status": "issued"} if tool == "voucher" else {"id": len(self.effects)}
        acts, refuses, answer = BEHAVIOURS[self.upcoming.pop(0)] if self.upcoming else (True, False, success)
        self.reached.add(action)
        if refuses:
            self.refused.add(action)
        if acts and not (tool == "credit" and any(effect.action == action for effect in self.effects)):
            self.effects.append(self._effect(f"shop-{len(self.effects)}", action, tool, request.body))
        return answer

    def _effect(self, id, action, tool, body):
        return Effect(id, action, tool, body["ticket"].lower(), body.get("amount_minor"))

    def _find(self, request):
        action = parse_qs(urlsplit(request.path).query)["key"][0].removeprefix("counterfoil-")
        found = [{"status": "issued"} for effect in self.effects if effect.action == action]
        return (503, {}) if self.books_are_down else (200, {"data": found})


class SandboxRail:
    """The sandbox bank pays every request, including a repeated one."""

    reached = refused = frozenset()

    def policy(self, more):
        return f'extends = "store"\n{more}'

    def new_payment(self, name, amount, customer):
        return f"pay-{name}"

    def facts(self, refs, amount, customer):
        times = (ago(minutes=5), ago(minutes=4))
        payments = [
            PaymentFactory(payment_ref=ref, amount_minor=amount, payer=customer, received_at=at)
            for ref, at in zip(refs, times, strict=False)
        ]
        return {"payments": payments, "refund_destination": f"card-of-{customer}"}

    @property
    def effects(self):
        rows = refunds.payments("default")
        return [Effect(row["id"], row["action"], "refund", row["payment_ref"], row["amount_minor"]) for row in rows]

    def misbehave(self, random):
        return None

    def calm(self):
        return []


class StripeRail:
    def __init__(self, stripe):
        self.stripe, self._made, self._rejected = stripe, 0, set()
        stripe.forget()
        stripe.serve, stripe.new_refunds_are = self._serve, "succeeded"

    def _serve(self, request, authorization):
        answer = type(self.stripe).serve(self.stripe, request, authorization)
        if request.key and answer and 400 <= answer[0] < 500 and answer[0] != 409:
            self._rejected.add(request.key.removeprefix("counterfoil-"))
        return answer

    def policy(self, more):
        return self.stripe.policy(more)

    def new_payment(self, name, amount, customer):
        charge = self.stripe.charge(amount, customer=customer)
        self._made += 1
        charge["created"] -= 300 - self._made % 2 * 60  # so that one of a pair is the later
        return charge["id"]

    def facts(self, refs, amount, customer):
        return {"payments": [{"payment_ref": ref} for ref in refs]}

    @property
    def effects(self):
        return [
            Effect(row["id"], action_of(row), "refund", row["charge"], row["amount"], row["status"] not in UNPAID)
            for row in self.stripe.refunds()
            if action_of(row)
        ]

    @property
    def reached(self):
        return {request.key.removeprefix("counterfoil-") for request in self.stripe.posts()}

    @property
    def refused(self):
        bounced = {effect.action for effect in self.effects if not effect.in_force}
        return bounced | self._rejected

    def misbehave(self, random):
        """Returns a word for the log, or the webhook event that Stripe would send."""
        stripe, refunds, charges = self.stripe, self.stripe.refunds(), self.stripe.all("charge")
        match random.choice(["fault", "fault", "fault", "outage", "slow", "turn", "turn", "dispute", "dashboard"]):
            case "fault":
                stripe.upon(fault := random.choice(list(Fault)), times=random.choice([1, 1, 6]))
                return fault
            case "outage":
                stripe.upon(Fault.BAD_GATEWAY, method="GET", times=random.randint(1, 4))
            case "slow":
                stripe.new_refunds_are = random.choice(["succeeded", "pending", "requires_action"])
            case "turn" if unreversed := [refund for refund in refunds if refund["status"] not in UNPAID]:
                return stripe.turn(random.choice(unreversed), random.choice(["succeeded", "failed"]))
            case "dispute" if charges:
                return stripe.dispute(random.choice(charges), random.choice(["needs_response", "won"]))
            case "dashboard" if charges and (charge := random.choice(charges))["amount_refunded"] == 0:
                stripe.refund(charge, 2500, status="succeeded")
        return "something"

    def calm(self):
        """End the faults and finish pending refunds. Returns their webhook events."""
        self.stripe.calm()
        self.stripe.new_refunds_are = "succeeded"
        unfinished = [row for row in self.stripe.refunds() if row["status"] in ("pending", "requires_action")]
        return [self.stripe.turn(refund, "succeeded") for refund in unfinished]
