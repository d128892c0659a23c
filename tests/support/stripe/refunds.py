"""The simulator's charges and refunds. Amounts here are Stripe's own."""

from tests.support.stripe.server import Rejection, Server, route

_UNPAID = ("failed", "canceled")


class Simulator(Server):
    new_refunds_are = "succeeded"

    def policy(self, more="", *, timeout=60):
        """A store on this Stripe."""
        return (
            f'extends = "store"\n{more}\n[store]\nrail = "stripe"\n'
            f'[stripe]\napi_base = "{self.url}"\ntimeout = {timeout}\n'
        )

    def environment(self, slug="default"):
        prefix = f"COUNTERFOIL_{slug.upper().replace('-', '_')}_STRIPE"
        return {f"{prefix}_KEY": self.key, f"{prefix}_WEBHOOK_SECRET": self.webhook_secret}

    def charge(self, amount=10_000, currency="usd", **changes):
        """A captured card payment, and the PaymentIntent that made it unless one is named."""
        common = {"amount": amount, "currency": currency, "customer": "cus_1", "payment_method": "pm_card_1"}
        fields = {"amount_captured": amount, "amount_refunded": 0, "captured": True, "paid": True, "refunded": False}
        fields |= {"status": "succeeded", "disputed": False, "payment_method_details": {"type": "card", "card": {}}}
        charge = self.add("ch", "charge", **common | fields | changes)
        if "payment_intent" not in charge:
            intent = self.add("pi", "payment_intent", status="succeeded", latest_charge=charge["id"], **common)
            charge["payment_intent"] = intent["id"]
        return charge

    def refund(self, charge, amount, **changes):
        """Called by a test, it is a refund from the dashboard."""
        fields = {"amount": amount, "currency": charge["currency"], "status": self.new_refunds_are}
        fields |= {"charge": charge["id"], "payment_intent": charge["payment_intent"]}
        with self.lock:
            refund = self.add("re", "refund", **fields | changes)
            self._count(charge)
        self.announce("refund.created", refund)
        return refund

    def turn(self, refund, status, **changes):
        """The bank's later word. Returns the event."""
        with self.lock:
            refund.update(status=status, **changes)
            self._count(self.objects[refund["charge"]])
        return self.announce("refund.failed" if status == "failed" else "refund.updated", refund)

    def dispute(self, charge):
        charge["disputed"] = True
        return self.announce("charge.dispute.created", self.add("dp", "dispute", charge=charge["id"]))

    def refunds(self, charge=None):
        return self.all("refund", **({"charge": charge["id"]} if charge else {}))

    def paid(self, charge=None):
        """The amounts that have left, or are leaving."""
        return [it["amount"] for it in self.refunds(charge) if it["status"] not in _UNPAID]

    def _count(self, charge):
        charge["amount_refunded"] = sum(self.paid(charge))
        charge["refunded"] = charge["amount_refunded"] == charge["amount_captured"]


@route("GET", r"/v1/(charge|payment_intent|refund)s/([^/]+)")
def _retrieve(stripe, params, kind, id):
    return stripe.find(kind, id)


@route("GET", "/v1/refunds")
def _list(stripe, params):
    return stripe.page("refund", params, "charge", "payment_intent")


@route("POST", "/v1/refunds")
def _create(stripe, params):
    if unknown := params.keys() - {"charge", "payment_intent", "amount", "metadata", "reason"}:
        raise Rejection(400, f"Received unknown parameter: {min(unknown)}", code="parameter_unknown", stored=False)
    id = params.get("charge") or stripe.find("payment_intent", params.get("payment_intent"))["latest_charge"]
    charge = stripe.find("charge", id)
    left = charge["amount_captured"] - charge["amount_refunded"]
    if "amount" in params and not (params["amount"].isdecimal() and int(params["amount"])):
        raise Rejection(400, "Invalid positive integer", param="amount", stored=False)
    amount = int(params.get("amount", left))  # no amount means all that is left
    step = {"isk": 100, "ugx": 100, **dict.fromkeys(("bhd", "jod", "kwd", "omr", "tnd"), 10)}.get(charge["currency"], 1)
    if amount % step:
        raise Rejection(400, f"The amount must be a multiple of {step}.", param="amount", stored=False)
    if charge["disputed"]:
        raise Rejection(400, f"Charge {id} has been charged back.", code="charge_disputed")
    if not charge["captured"]:
        raise Rejection(400, f"Charge {id} is not captured; cancel its PaymentIntent.")
    if not left:
        raise Rejection(400, f"Charge {id} has already been refunded.", code="charge_already_refunded")
    if amount > left:
        raise Rejection(400, "Refund amount is greater than unrefunded amount on charge.", param="amount")
    return stripe.refund(charge, amount, metadata=params.get("metadata", {}))
