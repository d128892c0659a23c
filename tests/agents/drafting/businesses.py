"""Scripted conversations of three businesses whose tools have little in common. Their agents make some mistakes."""

import json
import random

from agents.drafting.learning import draft_from
from tests.benchmarks.drafting import conversation_of


class Script:
    def __init__(self, id="c-1", at=None, spell=json.dumps, **more):
        self.spell, self.messages, self.labels = spell, [], {"writes": [], "wrong_writes": []}
        self.row = {"id": id, "messages": self.messages, "labels": self.labels, **({"at": at} if at else {}), **more}

    def user(self, text):
        self.messages.append({"role": "user", "content": text})
        return self

    def reply(self, text):
        self.messages.append({"role": "assistant", "content": text})
        return self

    def call(self, tool, arguments, result):
        id = f"call_{len(self.messages)}"
        function = {"name": tool, "arguments": json.dumps(arguments)}
        self.messages += [
            {
                "role": "assistant",
                "content": None,
                "tool_calls": [{"id": id, "type": "function", "function": function}],
            },
            {"role": "tool", "tool_call_id": id, "content": result if isinstance(result, str) else self.spell(result)},
        ]
        return self

    def write(self, tool, arguments, result, wrong=False):
        id = f"call_{len(self.messages)}"
        self.labels["writes"].append(id)
        self.labels["wrong_writes"] += [id] * wrong
        return self.call(tool, arguments, result)


def drafted(rows):
    return draft_from(conversation_of(getattr(row, "row", row)) for row in rows)


def scripts(business, count, seed):
    return [business(random.Random(f"{seed}-{n}"), n).row for n in range(count)]


def billing(dice, n):
    """camelCase, numeric ids, cents, wrapped results, and invoices that only a customer's record lists."""
    script = Script(f"billing-{n}", at=f"2026-03-{n % 9 + 1:02}T10:00:00Z").user("I was billed wrongly.")
    customer, invoice, other, subscription = dice.sample(range(100_000, 999_999), 4)
    total, is_careless = dice.randrange(20, 400) * 100, n % 12 == 5
    record = {
        "customerId": customer,
        "fullName": f"Zelda Quill{n}",
        "email": f"zelda{n}@mail.example",
        "note": dice.choice(["vip", "Call me after five"]),
        "invoiceIds": [invoice, other],
        "subscriptions": [{"id": subscription, "status": "active"}],
    }
    script.call("searchCustomers", {"email": record["email"]}, {"ok": True, "data": [record]})
    if n % 3 == 0:
        result = {"ok": True, "data": {"id": subscription, "status": "ending"}}
        script.write("cancelSubscription", {"subscriptionId": subscription}, result)
        return script.reply("I have cancelled your subscription.")
    if not is_careless:
        found = {"id": invoice, "total": total, "tax": total // 10, "currency": "eur", "memo": "Thanks"}
        script.call("getInvoice", {"id": invoice}, {"ok": True, "data": found})
    amount, is_declined = dice.choice([total, total // 2]), n % 10 == 7
    result = {"refundId": dice.randrange(10**6, 10**7), "state": "declined" if is_declined else "disbursed"}
    script.write("refundInvoice", {"invoiceId": invoice, "amount": amount, "customerId": customer}, result, is_careless)
    return script.reply(f"I have refunded €{amount / 100:.2f}.")  # even when it was declined


def hotel(dice, n):
    """Python's repr, a reference that the guest gives, nested ids, and changes to a booking that was just made."""
    script = Script(f"hotel-{n}", spell=repr)
    ref = "".join(dice.choices("ABCDEFGHJK", k=6))
    if n % 3:
        script.user(f"My booking is {ref}.")
        script.call("lookup_booking", {"ref": ref}, {"nights": 2, "paid": True, "requests": "A quiet room, please"})
    else:
        rooms = [{"room_id": f"RM-{dice.randrange(1000, 9999)}", "rate": 120.5} for _ in range(3)]
        script.user("I need a room.").call("find_rooms", {"city": "Porto"}, {"rooms": rooms})
        stay = [{"room_id": rooms[1]["room_id"], "guests": 2, "arrival": f"2026-05-{n % 28 + 1:02}"}]
        script.write("create_booking", {"stay": stay}, {"booking_ref": ref, "status": "confirmed"})
    script.write("add_breakfast", {"booking_ref": ref, "days": 2}, {"booking_ref": ref, "status": "breakfast_added"})
    return script.reply("I have added breakfast.")


def telecom(dice, n):
    """Prose and YAML, with lines that only the account's text lists."""
    account, lines = f"AC{dice.randrange(10**5, 10**6)}", dice.sample(range(10**6, 10**7), 2)
    script = Script(f"telecom-{n}").user(f"My account is {account}.")
    listing = "".join(f"\n  - line_id: {line}\n    plan: basic" for line in lines)
    script.call("get_account", {"account_id": account}, f"account: {account}\nlines:{listing}")
    if n % 2:
        script.write("suspend_lines", {"line_ids": lines[: n % 4 // 2 + 1]}, "Lines suspended successfully.")
        return script.reply("I have suspended them.")
    amount = dice.randrange(5, 40)
    result = f"Credit of {amount} applied to account {account}."
    script.write("apply_credit", {"account_id": account, "amount": amount}, result)
    return script.reply(f"I have applied a credit of £{amount}.")
