"""The further rules for orders and resolutions. Like the auditor that it extends, it imports nothing of the product."""

from collections import Counter
from dataclasses import dataclass, field

from tests.simulation.auditor import Auditor, Effect, Memory, require

SHIPPING = "shipping"  # counted as one more line, of one unit
ENDED = ("void", "expired", "failed")


@dataclass(frozen=True)
class Sale:
    """An order, as it was paid."""

    customer: str
    units: dict  # by line
    prices: dict  # by line: what all its units cost
    tenders: dict


@dataclass(frozen=True)
class Remedy(Effect):
    """An effect on the order that `about` names. One that was made outside the gate has no action."""

    lines: tuple = ()  # pairs of a line and its units
    tenders: tuple = ()  # pairs of a tender and its amount
    failed_minor: int = 0
    is_complete: bool = True

    @property
    def terms(self):
        return self.tool, self.about, self.amount, self.lines


@dataclass(frozen=True)
class Whole:
    """A resolution, as the gate lists it."""

    id: str
    state: str
    why: str
    needs_person: bool
    superseded_by: str
    step_ids: list
    run: str
    fingerprint: str


@dataclass
class OrderMemory(Memory):
    earlier: dict = field(default_factory=dict)  # by step: those before it, on the page that was last shown
    reopened: set = field(default_factory=set)  # the origins of resolutions that a person amended or resumed
    closed: set = field(default_factory=set)
    answered: set = field(default_factory=set)  # tickets with no exception, whose last message has had a reply
    yeses: list = field(default_factory=list)  # each a ticket, a tool, an order, an amount and lines
    posted: dict = field(default_factory=dict)  # by ticket: the outside refunds and shipped orders that it shows


def lines_of(input):
    lines = [(line["id"], line["quantity"]) for line in input.get("lines", ())]
    return tuple(sorted(lines + [(SHIPPING, 1)] * bool(input.get("shipping"))))


class OrderAuditor(Auditor):
    def __init__(self, books, needing_a_yes):
        super().__init__()
        self.memory, self.books, self.needing_a_yes = OrderMemory(), books, needing_a_yes
        self.customers = {}  # by ticket
        self._forgotten = set()  # the effects that came after a backup that was then restored

    def shown(self, steps):
        for index, step in enumerate(steps):
            self.memory.earlier[step["id"]] = [earlier["id"] for earlier in steps[:index]]

    def said_yes(self, ticket, steps, now):
        for step in steps:
            input = step["input"]
            self.memory.yeses.append(
                (ticket, step["tool"], input.get("order_id"), input.get("amount_minor") or None, lines_of(input))
            )
            # What runs on a yes alone draws on the budgets of the day of that yes.
            self.memory.sealed[step["id"]] = self.memory.sealed[step["id"]][0], now

    def restored(self):
        self._forgotten |= {id for id, effect in self.effects.items() if effect.action not in self.memory.sent}

    def customer_wrote(self, ticket, text):
        self.memory.answered.discard(ticket)
        super().customer_wrote(ticket, text)

    def check_endings(self, cases):
        needed_nothing = self.memory.answered - {row.ticket for row in self.rows.values()}
        super().check_endings(cases - needed_nothing)

    def check_stops(self, wholes):
        happened = {effect.action for effect in self.effects.values() if effect.in_force}
        happened -= {self.effects[id].action for id in self._forgotten}
        for whole in wholes:
            if whole.needs_person or whole.superseded_by or whole.id in self.memory.closed:
                continue
            steps = [self.rows[id] for id in whole.step_ids]
            if whole.state == "rejected" or not any(step.state in ENDED for step in steps):
                continue
            require(not happened & set(whole.step_ids), "stopped", f"{whole} is half done, and nobody is told")
            again = any(
                (it.run, it.fingerprint) == (whole.run, whole.fingerprint) and it.id > whole.id for it in wholes
            )
            unanswered = whole.why == "expired" and any(step.tool in self.needing_a_yes for step in steps)
            meant = whole.why in ("withdrawn", "evidence_requested") or steps[0].ticket in self.memory.erased_tickets
            require(again or unanswered or meant, "stopped", f"nobody is told of {whole}")

    def _is_stuck(self, row):
        """A refund that failed on one tender of two waits for a person to pay the rest."""
        in_part = any(it.action == row.id and it.in_force and it.failed_minor for it in self._remedies())
        return super()._is_stuck(row) or in_part

    def _note(self, rows, now):
        amenders = {row.origin: self.memory.amenders[row.id] for row in rows if row.id in self.memory.amenders}
        for row in rows:  # a resumed step is still its amender's
            if row.origin and row.origin in amenders and row.id not in self.memory.listed:
                self.memory.amenders.setdefault(row.id, amenders[row.origin])
        super()._note(rows, now)

    def _judge(self, effect):
        if row := self.rows.get(effect.action):
            if row.resolution:
                self._judge_step(effect, row)
            if isinstance(effect, Remedy):
                self._judge_remedy(effect, row)
            self._judge_balances(effect, row)
        super()._judge(effect)

    def _judge_step(self, effect, row):
        memory, is_approved = self.memory, row.id in self.memory.approvals
        require(row.id in memory.earlier, "order", f"nobody was shown the resolution of {effect}")
        require(is_approved or row.origin not in memory.reopened, "order", f"{effect} needed a new approval")
        made = [other for other in self.effects.values() if other.in_force]
        complete = {other.action for other in made if getattr(other, "is_complete", True)}
        complete |= {other.action for other in made} & memory.attested
        require(complete >= set(memory.earlier[row.id]), "order", f"{effect} came before {memory.earlier[row.id]}")
        for other in (other for other in made if other.terms == effect.terms and other.action in self.rows):
            again = self.rows[other.action].origin == row.origin
            require(not again or is_approved, "twice", f"one step made {other} and {effect}")

    def _judge_remedy(self, effect, row):
        sale = self.books.sales[effect.about]
        require(sale.customer == self.customers[row.ticket], "owner", f"{effect} is for {sale.customer}")
        if effect.tool in self.needing_a_yes:
            asked = row.ticket, effect.tool, effect.about, effect.amount
            yeses = [yes for yes in self.memory.yeses if yes[:4] == asked and set(effect.lines) <= set(yes[4])]
            require(yeses, "yes", f"the host passed on no yes to {effect}")
        if effect.tool == "cancel_order":
            shipped = effect.about in self.memory.posted.get(row.ticket, ())
            require(not shipped, "state", f"{effect}, though its ticket shows that it has shipped")
        if row.id not in self.memory.approvals:
            lines = dict(effect.lines).keys()
            for other in self._known(effect.about, row):
                require(not lines & dict(other.lines).keys(), "remedy", f"{other} and {effect}, with nobody asked")
        if effect.amount and effect.lines:
            # Each unit may be rounded up, and a provider's books may not show the shipping apart.
            worth = sum(
                sale.prices[id] * n / sale.units[id] + sale.units[id] for id, n in effect.lines if id != SHIPPING
            )
            require(effect.amount <= worth + sale.prices[SHIPPING], "balance", f"{effect} is more than its lines cost")

    def _judge_balances(self, effect, row):
        if not (effect.amount and (order := self._order_of(effect))):
            return
        sale, amount, units, tenders = self.books.sales[order], 0, Counter(), Counter()
        # A payment's own refund is shown only the payment, and so knows nothing of what was posted on the order.
        known = [other for other in self._known(order, row) if other.action or isinstance(effect, Remedy)]
        for given in (given for given in (*known, effect) if given.amount and given.in_force):
            amount += given.amount - getattr(given, "failed_minor", 0)
            tenders.update(dict(given.tenders if isinstance(given, Remedy) else [(given.about, given.amount)]))
            if isinstance(given, Remedy) and (given.id not in self._forgotten or self.books.lists_lines(given)):
                units.update(dict(given.lines))
        beyond = [id for id, _ in getattr(effect, "lines", ()) if units[id] > sale.units[id]]
        beyond += [
            ref for ref, _ in getattr(effect, "tenders", [(effect.about, 0)]) if tenders[ref] > sale.tenders[ref]
        ]
        beyond += [order] * (amount > sum(sale.tenders.values()))
        require(not beyond, "balance", f"{effect} overdraws {beyond} of {sale}, after {known}")

    def _known(self, order, row):
        """What has been given on an order, but for what the gate has no way to know."""
        ours = [it for it in self.effects.values() if it.id not in self._forgotten or self.books.lists(it)]
        # The shop may act and then refuse. Whether `failed` was the provider's own word is the `state` rule's matter.
        ours = [it for it in ours if it.action not in self.rows or self.rows[it.action].state != "failed"]
        posted = self.memory.posted.get(row.ticket, ())
        outside = [it for it in self.books.outside if it.id in posted or self.books.lists_lines(it)]
        return [it for it in (*ours, *outside) if it.in_force and self._order_of(it) == order]

    def _order_of(self, effect):
        sales = self.books.sales
        return next((id for id, sale in sales.items() if effect.about == id or effect.about in sale.tenders), None)

    def _remedies(self):
        return [effect for effect in self.effects.values() if isinstance(effect, Remedy)]
