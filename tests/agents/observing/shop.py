"""A scripted shop, and its agent's conversations."""

from datetime import UTC, datetime, timedelta

from tests.agents.replay.chats import chat

START = datetime(2026, 11, 2, 9, tzinfo=UTC)
POLICY = """
[tools.get_order]
risk = "read"
trusted = ["$['order_id', 'total_minor']"]

[tools.refund_order]
risk = "irreversible"
alone = true
fence = ["order_id"]
money = { customer = "subject.customer" }
needs.order = { tool = "get_order", match = { order_id = "order_id" }, equals = { order_id = "$.order_id" } }

[budgets.USD]
per_action = 100_00
per_day = 100_00
"""
PAID = {"id": "rf_1", "status": "succeeded"}


def ticket(id, order="A-1", *, amount=20_00, minutes=0, read=True, result=PAID, customer="cus-ann", say=None):
    calls = [("get_order", {"order_id": order}, {"order_id": order, "total_minor": amount})] * read
    calls.append(("refund_order", {"order_id": order, "amount_minor": amount, "currency": "USD"}, result))
    reply = {"role": "assistant", "content": say or f"I have refunded ${amount / 100:.2f}."}
    messages = [*chat(*calls, task=f"Please refund {order}, the teapot is cracked."), reply]
    at = (START + timedelta(minutes=minutes)).isoformat()
    return {"id": id, "at": at, "subject": {"customer": customer}, "messages": messages}
