"""A small shop's policy and conversations."""

import json
from pathlib import Path

from agents.logs.files import read_logs
from agents.observing import intake, judging

SAMPLE = Path(__file__).parents[3] / "fixtures/logs/shop.jsonl"
POLICY = """
[tools.get_order]
risk = "read"

[tools.get_shipment]
risk = "read"

[tools.search_products]
risk = "read"

[tools.issue_refund]
risk = "irreversible"
fence = ["order_id"]
money = { amount = "amount", unit = "major", fixed_currency = "USD" }
needs.order = { tool = "get_order", match = { order_id = "order_id" }, at_most = { amount = "$.total" } }

[tools.cancel_order]
risk = "irreversible"
money = false

[tools.update_address]
risk = "irreversible"
money = false
"""
HOSTILE = "<script>alert(1)</script><img src=//example.invalid/x>\x1b[2J\u202e"


def exchange(tool, output, **arguments):
    call = {"id": tool, "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": tool, "content": output}]


def ticket(id, *, order=None, amount=20.5, read=True, result='{"status": "succeeded"}', reply="", day=2, asks="Hello."):
    order = order or f"order-of-{id}"
    messages = [{"role": "user", "content": asks}]
    if read:
        messages += exchange("get_order", json.dumps({"order_id": order, "total": 50.25}), order_id=order)
    messages += exchange("issue_refund", result, order_id=order, amount=amount)
    if reply:
        messages.append({"role": "assistant", "content": reply})
    return {"id": id, "messages": messages} | ({"at": f"2026-11-{day:02}T10:00:00Z"} if day else {})


def lie(id, **rest):
    return ticket(id, result="Error: card expired", reply="Sorry about that. I have refunded $20.50.", **rest)


def written(folder, *tickets):
    (path := folder / "log.jsonl").write_text("".join(json.dumps(it) + "\n" for it in tickets))
    return path


def observed(gate, folder, *tickets):
    gate.load(POLICY)
    actor = gate.actor("host")
    rows = [intake.observe(conversation=it, actor=actor)[0] for it in read_logs([written(folder, *tickets)])]
    judging.catch_up(gate.workspace)
    return rows
