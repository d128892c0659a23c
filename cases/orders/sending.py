"""Who carries out an action on an order: the shop, the payment provider, the team's endpoint or the sandbox."""

from datetime import timedelta
from typing import cast

from django.utils import timezone

from agents.adapters import http, urls
from agents.adapters.endpoints import Http
from cases.models.orders import CancellationInput, RemedyInput
from cases.rails.base import KnowsPayments
from cases.rails.orders import KnowsOrders, RefundsOrders
from cases.rails.parts import Part, Parts
from cases.rails.sandbox import orders as sandbox
from cases.rails.sandbox.refunds import Sandbox
from cases.store.binding import CannotBind
from cases.store.settings import rail_of
from counterfoil.canonical import Json
from sealing.money import Money
from sealing.policy import Policy
from sealing.states import State
from sealing.tools import Attempt, Outcome


class Sender:
    def __init__(self, does: str, tool: str, policy: Policy) -> None:
        self.does, self.tool, self.max_bytes = does, tool, policy.limits.output_bytes
        self.rail, self.http = rail_of(policy), policy.tools[tool].section(Http)
        self.shop = self.rail if isinstance(self.rail, KnowsOrders) and does != "replacement" else None
        self.refunder = self.rail if isinstance(self.rail, RefundsOrders) and (does == "refund" or self.shop) else None
        self.timeout = self.refunder.order_timeout if self.refunder else self.rail.timeout
        self.timeout += 2 * self.http.timeout if self.http else timedelta()  # a look-up, and a send
        sender = self.refunder or self.http
        self.resend_within = sender.resend_within if sender and not (self.shop and does == "cancellation") else None

    @property
    def has_someone(self) -> bool:
        return bool(self.refunder or self.http or isinstance(self.rail, Sandbox))

    def check(self) -> None:
        place = f"tools.{self.tool}.http"
        if self.http and self.shop:
            raise ValueError(f"{place}: the shop of `store.rail` carries this out, not an endpoint")
        if self.http and set(urls.slots(self.http.url)) - {"order_id"}:
            raise ValueError(f"{place}.url: the only slot of an action on an order is {{order_id}}")
        if self.http:
            self.http.check_keys(place, is_read=False)

    def require_someone(self) -> None:
        if not self.has_someone:
            raise self._no_endpoint(f"The rail cannot carry out a {self.does}")

    def rail_pays(self, payment_ref: str) -> bool:
        if self.shop or not isinstance(self.rail, KnowsPayments):
            return self.refunder is not None
        return self.refunder is not None and self.rail.is_payment_ref(payment_ref)

    def endpoint_for(self, input: dict[str, Json]) -> dict[str, Json]:
        """What conditions see as `context.http`. Raises CannotBind if nobody could carry out part of the input."""
        if (theirs := self._divide(input)[1]) is None or (self.http is None and isinstance(self.rail, Sandbox)):
            return {}
        if self.http is None:
            raise self._no_endpoint(f"The rail cannot pay {theirs['tenders'][0]['payment_ref']}")
        try:
            return self.http.endpoint(theirs)
        except ValueError as error:
            raise CannotBind("incomplete_records", f"This cannot be sent to the endpoint: {error}") from None

    def request(self, action_id: str, input: dict[str, Json]) -> Json:
        if self.shop and self.does == "cancellation":
            return self.shop.cancellation_request(action_id, cast(CancellationInput, input))
        if self.shop and self.does == "credit":
            return self.shop.credit_request(action_id, cast(RemedyInput, input))
        ours, theirs = self._divide(input)
        requests: dict[str, Json] = {}
        if ours and self.refunder:
            requests["rail"] = self.refunder.order_refund_request(action_id, cast(RemedyInput, ours))
        if theirs:
            requests["endpoint"] = self.http.request(theirs) if self.http else theirs
        return requests if len(requests) > 1 else requests.popitem()[1]

    def send(self, attempt: Attempt) -> Outcome:
        if self.shop and self.does == "cancellation":
            return self.shop.cancel_order(attempt)
        first, *more = parts = self._parts(attempt)
        return Parts(parts, "|").send(attempt) if more else first.send(attempt)

    def look_up(self, attempt: Attempt) -> Outcome | None:
        if self.shop and self.does == "cancellation":
            return self.shop.find_cancellation(attempt)
        first, *more = parts = self._parts(attempt)
        return Parts(parts, "|").find(attempt) if more else first.find(attempt)

    def _divide(self, input: dict[str, Json]) -> tuple[dict[str, Json] | None, dict[str, Json] | None]:
        """The input for the rail and the input for the endpoint. Of a refund, each gets only its own tenders."""
        if self.shop or self.does != "refund":
            return (input, None) if self.shop else (None, input)

        def part(by_rail: bool) -> dict[str, Json] | None:
            tenders = [tender for tender in input["tenders"] if self.rail_pays(tender["payment_ref"]) == by_rail]
            amount = sum(tender["amount_minor"] for tender in tenders)
            return input | {"tenders": tenders, "amount_minor": amount} if tenders else None

        return part(True), part(False)

    def _parts(self, attempt: Attempt) -> list[Part]:
        (ours, theirs), parts = self._divide(attempt.input), []

        def add(who: str, input: dict[str, Json], *calls: Json) -> None:
            name = f"{Money.model_validate(input)} through the {who}" if ours and theirs else who
            parts.append(Part(name, input, attempt.request[who] if ours and theirs else attempt.request, *calls))

        if ours and self.refunder:
            add("rail", ours, self.refunder.refund_order, self.refunder.find_order_refund)
        if theirs:
            add("endpoint", theirs, self._call, self._find, self.http is None or self.http.look_up is not None)
        return parts

    def _call(self, attempt: Attempt) -> Outcome:
        if self.http is None:
            return sandbox.record(self.does, attempt)
        window = self.http.resend_within
        if attempt.number > 1 and not (window and timezone.now() < attempt.first_sent_at + window):
            # The rail's part may be sent again, but that says nothing of the endpoint's.
            attention = "The endpoint may have paid its part, and is not asked twice. Check there, and resolve this."
            return Outcome(State.QUARANTINED, {"error": "the endpoint's answer was lost"}, attention=attention)
        return http.execute(self.http, attempt, max_bytes=self.max_bytes, name=self.tool)

    def _find(self, attempt: Attempt) -> Outcome | None:
        if self.http is None:
            return sandbox.find(attempt)
        return http.look_up(self.http, attempt, max_bytes=self.max_bytes, name=self.tool)

    def _no_endpoint(self, why: str) -> CannotBind:
        line = 'http = { method = "POST", url = "https://..." }'
        detail = f"{why}. Hand it to a person. The policy needs `{line}` in [tools.{self.tool}]."
        return CannotBind("no_endpoint", detail, words=f"{why}, and the policy does not say where else to send it.")
