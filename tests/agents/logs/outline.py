import json

# What graph.py and assistant.py do.
TWO_TURNS = [
    *("user Refund A.", "call c1 get_order A", "call c2 get_order B", "result c1", "result c2"),
    *("call c3 refund A", "result c3", "reply I refunded A."),
    *("user And B.", "call c4 refund B", "result c4 failed", "reply I refunded B."),
]


def outline(conversation):
    """A line for each step but the system's. The results of parallel calls are sorted."""
    lines = []
    for step in conversation.steps:
        if step.kind == "call":
            words = [step.id, step.tool, *map(str, json.loads(step.arguments).values())]
        else:
            words = [step.call, *["failed"] * (step.mark == "failed")] if step.kind == "result" else [step.text]
        if step.kind != "system":
            lines.append(" ".join(["earlier"] * step.earlier + [step.kind, *words]))
        if step.kind == "result" and len(lines) > 1 and lines[-2].startswith("result"):
            lines[-2:] = sorted(lines[-2:])
    return lines
