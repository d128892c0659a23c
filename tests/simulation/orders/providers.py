"""Where orders come from, and the books in which what is done to them is counted."""

from dataclasses import replace

from tests.simulation.orders.auditor import SHIPPING, Remedy, Sale, lines_of
from tests.simulation.providers import SandboxRail, Shop
from tests.support.factories import PaymentFactory
from tests.support.shopify.books import CARD, FAILED, GIFT_CARD, Books, Item, UserError


class OrderShop(Shop):
    """The shop's API also carries out what the rail cannot, and has `goodwill`, a credit of the team's own."""

    order_tools = ("refund_items", "give_store_credit", "replace_items", "cancel_order", "goodwill")

    def __init__(self, upstream, books, needing_a_yes):
        super().__init__(upstream)
        self.books, self.needing_a_yes = books, needing_a_yes
        upstream.answers |= {f"/{tool}": self._act for tool in self.order_tools}

    def policy(self, alone):
        own = 'risk = "irreversible"\nmoney = {}\norder = { gives = "credit", lines = "lines" }\n'
        rules = super().policy(alone)
        for tool in self.order_tools:
            rules += f"[tools.{tool}]\nalone = {str(tool in alone).lower()}\ngate_only = false\n"
            rules += f"confirm = {str(tool in self.needing_a_yes).lower()}\n" + own * (tool == "goodwill")
            if tool not in self.books.carries_out:
                rules += f'http = {{ method = "POST", url = "{self.url}/{tool}", idempotency_header = "Key" }}\n'
        return rules

    def _effect(self, id, action, tool, body):
        if tool in self.order_tools:
            effect = Remedy(id, action, tool, body["order_id"], body.get("amount_minor") or None, lines=lines_of(body))
        else:
            effect = super()._effect(id, action, tool, body)
        self.books.note(effect)
        return effect


class Orders:
    """A rail with orders. Its `effects` include the shop's, so that all are in the order in which they happened."""

    reached = frozenset()

    def __init__(self, books):
        self.books, self.sales, self.outside, self._journal = books, {}, [], {}
        self.inputs = {}  # by action: its tool and sealed input, as they were shown to somebody

    @property
    def effects(self):
        self._journal.update((effect.id, effect) for effect in self._read())
        return list(self._journal.values())

    @property
    def refused(self):
        return {effect.action for effect in self._journal.values() if not effect.in_force}

    def note(self, effect):
        self._journal = {each.id: each for each in (*self.effects, effect)}

    def sell(self, random, customer):
        mugs = Item("Mug", 3, random.choice([333, 1200]), discount=random.choice([0, 100]), tax=random.choice([0, 170]))
        items = [mugs, Item("Teapot", random.choice([1, 2]), 2100, tax=335)]
        terms = {"shipping": 490, "shipping_tax": 78, "taxes_included": random.random() < 0.5, "currency": "USD"}
        terms |= {"gift_card": random.choice([0, 700, 2000]), "fulfilment": random.choice([None, None, "DELIVERED"])}
        order = self.books.order(*items, customer=customer, email=None, **terms)
        prices = {item.id: item.price * item.quantity - item.discount + order.added(item.tax) for item in items}
        self.sales[order.id] = Sale(
            customer,
            units={item.id: item.quantity for item in items} | {SHIPPING: 1},
            prices=prices | {SHIPPING: order.total - sum(prices.values())},
            tenders={payment.id: payment.amount for payment in order.payments},
        )
        return order

    def refund_by_hand(self, order, quantities):
        try:
            self.outside.append(_as_remedy(order, order.refund(quantities), "by hand"))
        except UserError:
            return False
        return True


class PostedOrders(Orders, SandboxRail):
    """The host posts orders, and the sandbox bank pays every refund. Only the gate stands in the way of too much."""

    carries_out = ("refund_items",)

    def __init__(self):
        super().__init__(Books())

    def policy(self, more):
        return f'extends = "shop"\n{more}'

    def lists(self, effect):
        """Whether the gate can find this effect again after a restore."""
        return effect.tool in ("refund", "refund_items")

    def lists_lines(self, effect):
        return False

    def case(self, random, orders):
        """The orders as they now stand, and at times the first one's card payment, for the store's own `refund`."""
        first, given = orders[0], [it for it in self.effects if isinstance(it, Remedy) and it.tool == "refund_items"]
        given = self.outside + (given if random.random() < 0.4 else [])
        facts = {"orders": [_as_posted(order, [it for it in given if it.about == order.id]) for order in orders]}
        if random.random() < 0.4:
            card = first.payments[-1]
            facts |= {"exception": "damaged_item", "refund_destination": f"card-of-{first.customer}"}
            facts["payments"] = [PaymentFactory(payment_ref=card.id, amount_minor=card.amount, payer=first.customer)]
            facts["order"] = {"id": first.id, "amount_minor": card.amount, "status": "paid"}
        return facts

    def _read(self):
        """The bank has a row for each tender, and knows nothing of lines."""
        refunds = {}
        for row in SandboxRail.effects.fget(self):
            tool, input = self.inputs.get(row.action, ("refund", None))
            if tool != "refund_items":
                refunds[row.id] = row
                continue
            key, share = row.action, (row.about, row.amount)
            while key in refunds and row.about in dict(refunds[key].tenders):  # it was sent again
                key += "+"
            so_far = refunds.get(key) or Remedy(row.id, row.action, tool, input["order_id"], 0, lines=lines_of(input))
            refunds[key] = replace(so_far, amount=so_far.amount + row.amount, tenders=(*so_far.tenders, share))
        return refunds.values()


class ShopifyOrders(Orders):
    carries_out = ("refund_items", "give_store_credit", "cancel_order")

    def __init__(self, shopify):
        super().__init__(shopify)
        shopify.answer = self._answer
        shopify.restore_rate = 100_000  # since the clock stands still, a wait would restore nothing

    def _answer(self, *request):
        answer = type(self.books).answer(self.books, *request)
        self._journal = {effect.id: effect for effect in self.effects}
        return answer

    def policy(self, more):
        return f'extends = "shopify-store"\nshopify.shop = "{self.books.url}"\n{more}'

    def lists(self, effect):
        return effect.tool in (*self.carries_out, "by hand")

    lists_lines = lists

    def case(self, random, orders):
        return {}

    def misbehave(self, random):
        from tests.support.shopify.server import Fault  # here, since graphql is slow to import

        shopify = self.books
        match did := random.choice(["fault", "fault", "fault", "outage", "slow", "job", "settle", "settle"]):
            case "fault":
                field, fault = (
                    random.choice(["refundCreate", "refundCreate", "orderCancel"]),
                    random.choice(list(Fault)),
                )
                shopify.fail(field, fault, times=random.choice([1, 1, 4]))
                return field, fault
            case "outage":
                shopify.fail(random.choice(["order", "node"]), Fault.BAD_GATEWAY, times=random.randint(1, 3))
            case "slow":
                shopify.next_refund = {random.choice([CARD, CARD, GIFT_CARD]): random.choice(["PENDING", "FAILURE"])}
            case "job":
                ends = random.choice(["SUCCEEDED", "FAILED"])
                shopify.next_cancellation = {"polls": 3, "ends": ends, "empties": random.random() < 0.5}
            case "settle":
                shopify.settle(random.choice(["SUCCESS", "FAILURE"]))
        return did

    def calm(self):
        self.books.heal()
        self.books.settle()
        return []

    def _read(self):
        for order in self.books.orders:
            for job in order.cancellations:
                state = {"in_force": job.status != "FAILED", "is_complete": job.status == "SUCCEEDED"}
                yield Remedy(job.id, job.note, "cancel_order", order.id, None, **state)
            for refund in (refund for refund in order.refunds if refund.note):
                yield _as_remedy(
                    order, refund, "refund_items" if refund.transactions[0].parent else "give_store_credit"
                )


def _as_remedy(order, refund, tool):
    lines = [(item.id, quantity) for item, quantity, *_ in refund.lines] + [(SHIPPING, 1)] * any(refund.shipping)
    standing = [it for it in refund.transactions if it.status not in FAILED]
    amount = sum(it.amount for it in refund.transactions)
    return Remedy(
        *(refund.id, refund.note, tool, order.id, amount),
        in_force=bool(standing),
        lines=tuple(sorted(lines)),
        tenders=tuple((it.parent.id, it.amount) for it in standing if it.parent),
        failed_minor=amount - sum(it.amount for it in standing),
        is_complete=all(it.status == "SUCCESS" for it in refund.transactions),
    )


def _as_posted(order, given):
    def line(item):
        prices = {"unit_minor": item.price, "discount_minor": item.discount, "tax_minor": item.tax}
        return {"id": item.id, "title": item.title, "quantity": item.quantity} | prices

    def tender(payment):
        kind = "card" if payment.gateway == CARD else "gift_card"
        return {"payment_ref": payment.id, "kind": kind, "amount_minor": payment.amount, "status": "captured"}

    def refund(remedy):
        return {
            "lines": [{"id": id, "quantity": quantity} for id, quantity in remedy.lines if id != SHIPPING],
            "tenders": [{"payment_ref": ref, "amount_minor": amount} for ref, amount in remedy.tenders],
            "amount_minor": remedy.amount,
        } | ({"action": remedy.action} if remedy.action else {})

    return {
        **{name: getattr(order, name) for name in ("id", "name", "currency", "taxes_included")},
        "customer": {"id": order.customer},
        "status": {None: "open", "IN_TRANSIT": "shipped", "DELIVERED": "delivered"}[order.fulfilment],
        "created_at": order.at.isoformat(),
        "lines": [line(item) for item in order.items],
        "shipping": {"amount_minor": order.shipping, "tax_minor": order.shipping_tax},
        "tenders": [tender(payment) for payment in order.payments],
        "refunds": [refund(remedy) for remedy in given if remedy.amount],
    }
